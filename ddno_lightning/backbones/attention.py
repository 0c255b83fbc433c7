"""Attention with rotary positions, for the adapters that have no class in `transformers`."""

from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor


class Rotary(NamedTuple):
    """Turns channel j together with channel j + size/2, by the position times base^(−2j/size)."""

    cos: Tensor
    sin: Tensor

    @classmethod
    def at(cls, positions: Tensor, head_size: int, base: float = 10_000.0) -> Self:
        frequencies = 1 / base ** (torch.arange(0, head_size, 2, device=positions.device) / head_size)
        angles = positions[:, None, :, None] * frequencies
        return cls(angles.cos(), angles.sin())

    def turn(self, heads: Tensor) -> Tensor:
        (first, second), cos, sin = heads.chunk(2, dim=-1), self.cos.to(heads.dtype), self.sin.to(heads.dtype)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


def split_heads(hidden: Tensor, heads: int) -> Tensor:
    """(batch, length, width) to (batch, heads, length, head size)."""
    return hidden.unflatten(-1, (heads, -1)).transpose(1, 2)


def attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, cap: float | None = None) -> Tensor:
    """(batch, queries, width) from split heads. `visible` is (batch, queries or 1, keys); `cap` bounds the scores."""
    if cap is None:
        mixed = F.scaled_dot_product_attention(query, key, value, visible[:, None])
    else:
        scores = cap * (query / (cap * query.shape[-1] ** 0.5) @ key.mT).tanh()
        mixed = scores.masked_fill(~visible[:, None], -torch.inf).softmax(-1) @ value
    return mixed.transpose(1, 2).flatten(2)


def bidirectional_mask(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """The mask with which a causal model of `transformers` sees every (batch, length) visible token."""
    additive = torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, torch.finfo(dtype).min)
    return additive[:, None, None].expand(-1, 1, visible.shape[1], -1)
