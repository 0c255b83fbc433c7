"""Tokens to pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class GreyLevels:
    """One token a pixel, row by row. Token 0 is black, and the last of `levels` is white."""

    height: int
    width: int
    levels: int

    def __call__(self, one_hot: Tensor) -> Tensor:
        """(batch, length, levels) tokens to (batch, 1, height, width) pixels in [0, 1]."""
        # On the 8-bit grid, so that a reward scores exactly what the PNG holds.
        shades = torch.linspace(0, 255, self.levels, device=one_hot.device).round() / 255
        return (one_hot @ shades).view(-1, 1, self.height, self.width)
