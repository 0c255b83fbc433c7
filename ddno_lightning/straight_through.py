"""Straight-through estimation without the dense arithmetic of Eq. 10."""

from typing import Any

import torch
from torch import Tensor


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, soft: Tensor, table: Tensor | None) -> Tensor:
        ctx.table = table
        return value.view_as(value)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        return None, gradient if ctx.table is None else (gradient @ ctx.table.T).float(), None


def straight_through(value: Tensor, soft: Tensor | None, table: Tensor | None = None) -> Tensor:
    """Return exactly `value`, with the gradient of `soft`, or of `soft @ table`.

    The product is never formed, so embedding a hard token stays a lookup. With no `soft`, `value` is returned
    as it is.
    """
    if soft is None or not soft.requires_grad:
        return value
    return _StraightThrough.apply(value.detach(), soft, table)


def one_hot(ids: Tensor, vocab_size: int) -> Tensor:
    """Float one-hot rows, without the int64 copy that `F.one_hot` makes."""
    return torch.zeros(*ids.shape, vocab_size, device=ids.device).scatter_(-1, ids[..., None], 1.0)
