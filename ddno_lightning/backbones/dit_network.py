"""The diffusion transformer of SEDD, MDLM, UDLM, Duo and BD3-LM, under the names that their checkpoints use."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddno_lightning.backbones.attention import Rotary, attend, split_heads

_TIME_FREQUENCIES = 128


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, time_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1, self.norm2 = nn.LayerNorm(width, bias=False), nn.LayerNorm(width, bias=False)
        self.attn_qkv, self.attn_out = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width, bias=False)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width))
        self.adaLN_modulation = nn.Linear(time_width, 6 * width)

    def forward(self, hidden: Tensor, time: Tensor, rotary: Rotary, visible: Tensor) -> Tensor:
        shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = self.adaLN_modulation(time).chunk(6, dim=-1)
        projected = self.attn_qkv(self.norm1(hidden) * (1 + scale) + shift)
        query, key, value = split_heads(projected, 3 * self.heads).chunk(3, dim=1)
        hidden = hidden + gate * self.attn_out(attend(rotary.turn(query), rotary.turn(key), value, visible))
        return hidden + mlp_gate * self.mlp(self.norm2(hidden) * (1 + mlp_scale) + mlp_shift)


class DiTNetwork(nn.Module):
    """Maps embeddings and a noise level σ to features, from which `linear` makes the output."""

    RENAMES = (
        (r"^backbone\.", ""),
        (r"^vocab_embed\.embedding", "vocab_embed.weight"),
        (r"^sigma_map\.mlp", "sigma_map"),
        (r"^output_layer\.", ""),
    )
    UNUSED = (r"(backbone\.)?rotary_emb\.inv_freq$", r"sampling_eps_(min|max)$")

    def __init__(self, vocab_size: int, width: int, layers: int, heads: int, time_width: int) -> None:
        super().__init__()
        self.head_size = width // heads
        self.vocab_embed = nn.Embedding(vocab_size, width)
        self.sigma_map = nn.Sequential(
            nn.Linear(2 * _TIME_FREQUENCIES, time_width), nn.SiLU(), nn.Linear(time_width, time_width)
        )
        self.blocks = nn.ModuleList(_Block(width, heads, time_width) for _ in range(layers))
        self.norm_final = nn.LayerNorm(width, bias=False)
        self.adaLN_modulation, self.linear = nn.Linear(time_width, 2 * width), nn.Linear(width, vocab_size)

    def forward(self, hidden: Tensor, sigma: Tensor, positions: Tensor, visible: Tensor) -> Tensor:
        exponents = torch.arange(_TIME_FREQUENCIES, device=sigma.device) / _TIME_FREQUENCIES
        angles = sigma[:, None, None] * torch.exp(-math.log(10_000) * exponents)
        time = F.silu(self.sigma_map(torch.cat([angles.cos(), angles.sin()], dim=-1).to(hidden.dtype)))
        rotary = Rotary.at(positions, self.head_size)
        for block in self.blocks:
            hidden = block(hidden, time, rotary, visible)
        shift, scale = self.adaLN_modulation(time).chunk(2, dim=-1)
        return self.norm_final(hidden) * (1 + scale) + shift
