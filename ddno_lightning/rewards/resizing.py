"""Differentiable stand-ins for the libraries' image preprocessing."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def fitted(images: Tensor, size: Sequence[int], fit: str = "squash", interpolation: str = "bicubic") -> Tensor:
    """RGB images of this (height, width). To `fit` the `shortest` side crops them, and the `longest` pads them."""
    images, own = images.expand(-1, 3, -1, -1), images.shape[2:]
    scales = [wanted / side for wanted, side in zip(size, own, strict=True)]
    if fit != "squash":
        scales = [min(scales) if fit == "longest" else max(scales)] * 2
    scaled = [round(side * scale) for side, scale in zip(own, scales, strict=True)]
    rows, columns = (wanted - side for wanted, side in zip(size, scaled, strict=True))
    margins = (columns // 2, columns - columns // 2, rows // 2, rows - rows // 2)  # negative ones crop
    return F.pad(F.interpolate(images, scaled, mode=interpolation, antialias=True), margins)


def normalised(images: Tensor, mean: Sequence[float], std: Sequence[float]) -> Tensor:
    shift, scale = (torch.tensor(each, device=images.device).view(-1, 1, 1) for each in (mean, std))
    return (images - shift) / scale
