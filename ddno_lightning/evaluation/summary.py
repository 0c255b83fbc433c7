"""Running metrics over finished samples, and the intervals of their means."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ddno_lightning.backbones import Backbone
from ddno_lightning.evaluation.base import SampleMetric
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import Samples

_SAMPLES_PER_UPDATE = 16
_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A mean and its 95% interval. The interval is None if there was only one prompt and one sample."""

    mean: float
    low: float | None
    high: float | None

    def __format__(self, spec: str) -> str:
        interval = "" if self.low is None or self.high is None else f" ({self.low:{spec}}–{self.high:{spec}})"
        return f"{self.mean:{spec}}{interval}"


def check_jobs(metrics: Mapping[str, SampleMetric], jobs: Sequence[Job]) -> None:
    """Refuse jobs that a metric cannot measure, before any model loads."""
    for metric in metrics.values():
        for job in jobs:
            metric.check(job)


@torch.no_grad()
def evaluate(
    metrics: Mapping[str, SampleMetric], backbone: Backbone, jobs: Sequence[Job], tokens: Sequence[list[int]]
) -> dict[str, Estimate | None]:
    """Each metric's estimate over the samples, or None where no sample has a value."""
    estimates = {}
    for name, metric in metrics.items():
        metric.reset()
        for first in range(0, len(jobs), _SAMPLES_PER_UPDATE):
            part = slice(first, first + _SAMPLES_PER_UPDATE)
            metric.update(Samples(jobs[part], torch.tensor(tokens[part], device=backbone.device), backbone))
        estimates[name] = estimate(metric.per_sample().tolist(), jobs, metric.from_mean)
    return estimates


def estimate(
    values: Sequence[float | None], jobs: Sequence[Job], from_mean: Callable[[float], float] = float
) -> Estimate | None:
    """A percentile bootstrap over prompts, because samples of one prompt are not independent of each other."""
    by_row: dict[int, list[float]] = defaultdict(list)
    for value, job in zip(values, jobs, strict=True):
        if value is not None and math.isfinite(value):
            by_row[job.row_key].append(value)
    groups = list(by_row.values()) if len(by_row) != 1 else [[value] for value in by_row.popitem()[1]]
    if not groups:
        return None
    sums, counts = np.array([(sum(group), len(group)) for group in groups]).T
    mean = from_mean(float(sums.sum() / counts.sum()))
    if len(groups) == 1:
        return Estimate(mean, None, None)
    random = np.random.default_rng(0)
    picks = (random.integers(len(groups), size=len(groups)) for _ in range(_RESAMPLES))
    low, high = np.percentile([sums[pick].sum() / counts[pick].sum() for pick in picks], [2.5, 97.5])
    return Estimate(mean, from_mean(float(low)), from_mean(float(high)))
