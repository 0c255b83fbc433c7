"""A reward that costs almost nothing, for timing and testing."""

import torch
from torch import Tensor

from ddno_lightning.noise import seeded
from ddno_lightning.rewards.base import Reward, Samples


class Linear(Reward):
    """The mean, over positions, of a fixed Gaussian value for each token."""

    def __init__(self, seed: int = 0) -> None:
        """
        Args:
            seed: Fixes the values.
        """
        super().__init__()
        self.seed = seed

    def forward(self, samples: Samples) -> Tensor:
        values = seeded.normal(torch.tensor(self.seed, device=samples.tokens.device), samples.backbone.vocab_size)
        return values[samples.tokens].mean(1) if samples.relaxed is None else samples.relaxed.mean(1) @ values
