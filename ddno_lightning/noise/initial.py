"""The paper's noise logits (section 3.2)."""

import torch
from torch import Tensor, nn

from ddno_lightning.noise import seeded
from ddno_lightning.noise.kl import kl_from_uniform
from ddno_lightning.noise.seeded import Stream


class InitialLogits(nn.Module):
    """ℓ₀ ~ N(0, scale²) for one job. Its argmax is the starting sequence, and exactly uniform at first."""

    def __init__(self, key: Tensor, length: int, allowed: Tensor, scale: float) -> None:
        """
        Args:
            key: The job's seed, as a scalar tensor.
            length: The number of positions.
            allowed: (vocabulary,) true for the tokens that may start a position. Only they get logits.
            scale: The standard deviation of the logits at first.
        """
        super().__init__()
        self.vocab_size = len(allowed)
        self.tokens = allowed.nonzero()[:, 0]
        keys = seeded.fold(key, Stream.START, torch.arange(length, device=key.device))
        self.logits = nn.Parameter(seeded.normal(keys, len(self.tokens)).mul_(scale))

    def start(self, temperature: float) -> tuple[Tensor, Tensor]:
        """x₀ = STE(ℓ₀, τ): the (length,) ids, and the (length, vocabulary) softmax that gives their gradient."""
        soft = (self.logits if temperature == 1 else self.logits / temperature).softmax(-1)
        if len(self.tokens) < self.vocab_size:
            soft = soft.new_zeros(len(soft), self.vocab_size).index_copy(1, self.tokens, soft)
        return self.tokens[self.logits.argmax(-1)], soft

    def kl(self) -> Tensor:
        """(length,) Eq. 11 at each position."""
        return kl_from_uniform(self.logits)
