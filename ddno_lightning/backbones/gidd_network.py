"""GIDD's transformer (von Rütte et al., 2025), under the names that its checkpoints use."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddno_lightning.backbones.attention import Rotary, attend, split_heads


@dataclass(frozen=True)
class GiddShape:
    """The fields of `config.json` that the network depends on, with the format's defaults."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    attn_soft_cap: float = 30.0
    resid_scale: float = 4.0
    rms_norm_eps: float = 1e-6
    rope_theta: float = 10_000.0
    use_qk_norm: bool = True
    weight_scaling: float | str = "fan_in"
    head_scaling: float | str = 1.0
    attention_bias: bool = False
    mlp_bias: bool = False


class KeysAndValues(NamedTuple):
    keys: Tensor
    values: Tensor


class _ScaledLinear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, scale: float | str, bias: bool = False) -> None:
        super().__init__(inputs, outputs, bias)
        self.scale = {"fan_in": inputs, "fan_out": outputs}[scale] ** -0.5 if isinstance(scale, str) else scale

    def forward(self, hidden: Tensor) -> Tensor:
        return F.linear(hidden if self.scale == 1 else hidden * self.scale, self.weight, self.bias)


class _Norm(nn.Module):
    """RMS normalisation whose weight is stored less one."""

    def __init__(self, shape: GiddShape) -> None:
        super().__init__()
        self.weight, self.epsilon = nn.Parameter(torch.zeros(shape.hidden_size)), shape.rms_norm_eps

    def forward(self, hidden: Tensor) -> Tensor:
        return F.rms_norm(hidden.float(), self.weight.shape, 1 + self.weight.float(), self.epsilon).to(hidden.dtype)


class _Attention(nn.Module):
    def __init__(self, shape: GiddShape) -> None:
        super().__init__()
        width, self.shape = shape.hidden_size, shape
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (
            _ScaledLinear(width, width, shape.weight_scaling) for _ in range(4)
        )
        self.q_norm, self.k_norm = (_Norm(shape) if shape.use_qk_norm else nn.Identity() for _ in range(2))
        if shape.attention_bias:
            heads = shape.num_attention_heads
            self.k_bias, self.v_bias = (nn.Parameter(torch.zeros(heads, width // heads)) for _ in range(2))

    def forward(
        self, hidden: Tensor, rotary: Rotary, visible: Tensor, past: KeysAndValues | None
    ) -> tuple[Tensor, KeysAndValues]:
        projected = self.q_norm(self.q_proj(hidden)), self.k_norm(self.k_proj(hidden)), self.v_proj(hidden)
        query, key, value = (split_heads(each, self.shape.num_attention_heads) for each in projected)
        own = KeysAndValues(rotary.turn(key), value)
        if past is None and self.shape.attention_bias:  # one more slot, unrotated
            past = KeysAndValues(
                *(bias[:, None].expand(len(hidden), -1, -1, -1) for bias in (self.k_bias, self.v_bias))
            )
        if past is not None:
            own = KeysAndValues(*(torch.cat(pair, dim=2) for pair in zip(past, own, strict=True)))
        return self.o_proj(attend(rotary.turn(query), *own, visible, self.shape.attn_soft_cap)), own


class _Layer(nn.Module):
    def __init__(self, shape: GiddShape) -> None:
        super().__init__()
        width, inner = shape.hidden_size, shape.intermediate_size
        self.attn_layernorm, self.mlp_layernorm, self.self_attn = _Norm(shape), _Norm(shape), _Attention(shape)
        self.up_proj = _ScaledLinear(width, inner, shape.weight_scaling, shape.mlp_bias)
        self.down_proj = _ScaledLinear(inner, width, shape.weight_scaling, shape.mlp_bias)
        self.share = shape.resid_scale / shape.num_hidden_layers

    def forward(
        self, hidden: Tensor, rotary: Rotary, visible: Tensor, past: KeysAndValues | None
    ) -> tuple[Tensor, KeysAndValues]:
        attended, cache = self.self_attn(self.attn_layernorm(hidden), rotary, visible, past)
        hidden = hidden.add(attended, alpha=self.share)
        inner = self.up_proj(self.mlp_layernorm(hidden)).relu().square()
        return hidden.add(self.down_proj(inner), alpha=self.share), cache


class GiddNetwork(nn.Module):
    """Every token of one call sees all visible tokens of that call and of the cache."""

    RENAMES = ((r"^model\.", ""), (r"\.mlp\.", "."))

    def __init__(self, shape: GiddShape) -> None:
        super().__init__()
        self.shape = shape
        self.embed_tokens = nn.Embedding(shape.vocab_size, shape.hidden_size)
        self.layers = nn.ModuleList(_Layer(shape) for _ in range(shape.num_hidden_layers))
        self.norm = _Norm(shape)
        self.lm_head = _ScaledLinear(shape.hidden_size, shape.vocab_size, shape.head_scaling)

    def forward(
        self, hidden: Tensor, positions: Tensor, visible: Tensor, cache: list[KeysAndValues] | None = None
    ) -> tuple[Tensor, list[KeysAndValues]]:
        """Features and the cache, which is made if none is given. `visible` is (batch, cached + new)."""
        shape = self.shape
        rotary = Rotary.at(positions, shape.hidden_size // shape.num_attention_heads, shape.rope_theta)
        visible, grown = F.pad(visible, (int(shape.attention_bias), 0), value=True)[:, None], []
        for index, layer in enumerate(self.layers):
            hidden, own = layer(hidden, rotary, visible, cache[index] if cache else None)
            if cache is None:
                grown.append(own)
        return self.norm(hidden), cache or grown
