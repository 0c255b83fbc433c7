"""Metrics that give each sample a value, so that their means can have intervals."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from ddno_lightning.jobs import Job
from ddno_lightning.rewards import Samples


class SampleMetric(Metric):
    """`update` takes `Samples`, and `compute` gives the mean. A sample with no defined value is NaN, and left out."""

    is_differentiable = False
    full_state_update = False
    values: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("values", default=[], dist_reduce_fx="cat")

    def check(self, job: Job) -> None:
        """Raise `InputError` if this job cannot be measured. It runs before any model loads."""

    @abstractmethod
    def measure(self, samples: Samples) -> Tensor | Sequence[float]:
        """One value for each sample."""

    def from_mean(self, mean: Any) -> Any:
        """What to report for a mean of the values."""
        return mean

    def update(self, samples: Samples) -> None:
        self.values.append(torch.as_tensor(self.measure(samples), dtype=torch.float64).cpu())

    def per_sample(self) -> Tensor:
        return dim_zero_cat(self.values)

    def compute(self) -> Tensor:
        return self.from_mean(self.per_sample().nanmean())
