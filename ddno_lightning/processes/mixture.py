"""The mixture paths of Eq. 2, with α_t = t: a token is clean with probability t, and noise otherwise.

Their reverse step redraws a position from the predicted clean distribution with probability
ρ = (s − t) / (1 − t). Both terms of Eq. 4 are linear in the one-hot of the current token, so for a blend they
are taken as their expectation under it.
"""

import torch
from torch import Tensor

from ddno_lightning.processes.base import Process, Transition


class _Mixture(Process):
    def corrupt(self, clean: Tensor, t: Tensor, vocab_size: int) -> Tensor:
        survival, choice = torch.rand(2, *clean.shape, device=clean.device)
        noise = self.prior(choice, torch.arange(vocab_size, device=clean.device))
        return torch.where(survival < t[:, None], clean, noise)


class Uniform(_Mixture):
    """Noise is any token, all equally likely."""

    def prior(self, uniforms: Tensor, tokens: Tensor) -> Tensor:
        return tokens[(uniforms * len(tokens)).long().clamp_max(len(tokens) - 1)]

    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        rates = (s - t) / (1 - t) * clean * (1 - x)
        return Transition(rates.sum(-1), rates)


class Absorbing(_Mixture):
    """Noise is the mask token, and a revealed token never changes."""

    mask_id: int

    def __init__(self, mask_id: int) -> None:
        self.mask_id = mask_id

    def prior(self, uniforms: Tensor, tokens: Tensor) -> Tensor:
        return torch.full_like(uniforms, self.mask_id, dtype=torch.long)

    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        jump = (s - t) / (1 - t) * x[..., self.mask_id]
        return Transition(jump, jump[..., None] * clean)
