"""Cutting the tail off a distribution. Ties with the last token kept are kept too."""

import torch
from torch import Tensor


def keep_top_k(logits: Tensor, k: int | None) -> Tensor:
    if k is None or k >= logits.shape[-1]:
        return logits
    return logits.masked_fill(logits < logits.detach().topk(k).values[..., -1:], -torch.inf)


def keep_top_p(logits: Tensor, p: float | None, within: bool = False) -> Tensor:
    """Keep the smallest set of most likely tokens whose probability reaches `p`, or the largest `within` it."""
    if p is None or p >= 1:
        return logits
    ordered = logits.detach().sort(descending=True).values
    last = ((ordered.softmax(-1).cumsum(-1) < p).sum(-1, keepdim=True) - int(within)).clamp(0, logits.shape[-1] - 1)
    return logits.masked_fill(logits < ordered.gather(-1, last), -torch.inf)
