"""Several rewards as one."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from ddno_lightning.errors import require
from ddno_lightning.jobs import Job
from ddno_lightning.rewards.base import Reward, Samples, Scores


class WeightedSum(Reward):
    """Σ weight · reward. Its gradient is that of the same sum over the parts' objectives."""

    def __init__(self, rewards: Sequence[Reward], weights: Sequence[float] | None = None) -> None:
        """
        Args:
            rewards: The parts.
            weights: One for each part; all 1 by default.
        """
        super().__init__()
        self.rewards = list(rewards)
        self.weights = [1.0] * len(rewards) if weights is None else list(weights)
        self.differentiable = all(reward.differentiable for reward in rewards)
        require(len(rewards) > 0, "WeightedSum needs at least one reward.")
        require(
            len(self.weights) == len(rewards),
            f"WeightedSum has {len(rewards)} rewards but {len(self.weights)} weights.",
        )

    def prepare(self, device: torch.device | str = "cpu", dtype: torch.dtype | None = None) -> Self:
        for reward in self.rewards:
            reward.prepare(device, dtype)
        return super().prepare(device, dtype)

    def check(self, job: Job) -> None:
        for reward in self.rewards:
            reward.check(job)

    def check_loaded(self, job: Job) -> None:
        for reward in self.rewards:
            reward.check_loaded(job)

    def forward(self, samples: Samples) -> Tensor:
        return self.score(samples).reward

    def score(self, samples: Samples) -> Scores:
        rewards, objectives = zip(*(reward.score(samples) for reward in self.rewards), strict=True)
        return Scores(self._total(rewards), self._total(objectives))

    def _total(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.stack([weight * part.double() for weight, part in zip(self.weights, parts, strict=True)]).sum(0)
