"""How far optimised noise has moved from the base model's."""

import math

from torch import Tensor

_TINY = 1e-30


def kl_from_uniform(logits: Tensor) -> Tensor:
    """Eq. 11 for each position: KL(softmax(ℓ) ‖ uniform) = log K − H(softmax(ℓ))."""
    log_q = logits.log_softmax(-1)
    return (log_q.exp() * (log_q + math.log(logits.shape[-1]))).sum(-1)


def kl_divergence(q: Tensor, p: Tensor) -> Tensor:
    """Σ q·log(q/p) over the last axis. Impossible outcomes add nothing, in the gradient too."""
    return (q * (q.clamp_min(_TINY).log() - p.clamp_min(_TINY).log())).sum(-1)
