"""Scores from models that played no part in the steering."""

import math
from typing import Any

from torch import Tensor

from ddno_lightning.evaluation.base import SampleMetric
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import Fluency, Reward, Samples


class Judge(SampleMetric):
    """The mean score of a reward that was not optimised."""

    higher_is_better = True

    def __init__(self, reward: Reward, threshold: float | None = None) -> None:
        """
        Args:
            reward: The judge.
            threshold: Report the share of samples that score above this, instead of the mean score.
        """
        super().__init__()
        self.reward, self.threshold = reward, threshold

    def check(self, job: Job) -> None:
        self.reward.check(job)

    def measure(self, samples: Samples) -> Tensor:
        self.reward.prepare(samples.tokens.device)
        for job in samples.jobs:
            self.reward.check_loaded(job)
        scores = self.reward.score(samples).reward
        return scores if self.threshold is None else scores > self.threshold


class GenerativePerplexity(SampleMetric):
    """The geometric mean of the continuations' perplexities under a causal model, given their prompts."""

    higher_is_better = False

    def __init__(self, name: str = "openai-community/gpt2") -> None:
        """
        Args:
            name: A hub name or a folder.
        """
        super().__init__()
        self.fluency = Fluency(name)

    def measure(self, samples: Samples) -> Tensor:
        return -self.fluency.prepare(samples.tokens.device)(samples)

    def from_mean(self, mean: Any) -> Any:
        return math.e**mean
