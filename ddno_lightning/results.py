"""What a finished job leaves behind."""

import math
from dataclasses import dataclass
from typing import Any

from PIL import Image

from ddno_lightning.backbones import Backbone
from ddno_lightning.jobs import Job
from ddno_lightning.methods.search import Candidate, Record, Search
from ddno_lightning.rewards import Samples


@dataclass(frozen=True)
class Result:
    """One job's best sample, beside its first.

    Attributes:
        job: The prompt, its fields and the sample's number.
        method: The method's name.
        tokens: The generated ids.
        text: The continuation, unless the backbone draws images.
        image: The picture, if it does.
        reward: The reward's ordinary score of that text or image. None if it never gave a finite one.
        initial_text: The unoptimised sample's text.
        initial_image: The unoptimised sample's picture.
        initial_reward: The unoptimised sample's reward.
        sampler_reward: What the real sampler scores from the same noise.
        best_iteration: When the sample was found, from zero.
        seconds: The job's share of the wall time.
        denoiser_calls: How often the backbone ran for this job.
        reward_calls: How often the reward did, not counting a guide.
        notes: What went wrong, if anything.
        history: One record an iteration.
    """

    job: Job
    method: str
    tokens: list[int]
    text: str | None
    image: Image.Image | None
    reward: float | None
    initial_text: str | None
    initial_image: Image.Image | None
    initial_reward: float | None
    sampler_reward: float | None
    best_iteration: int
    seconds: float
    denoiser_calls: int
    reward_calls: int
    notes: list[str]
    history: list[Record]

    @classmethod
    def of(cls, search: Search, method: str, backbone: Backbone) -> "Result":
        best, first = search.best, search.first
        return cls(
            search.job,
            method,
            best.tokens.tolist(),
            *_decode(search.job, best, backbone),
            finite(best.reward),
            *_decode(search.job, first, backbone),
            finite(first.reward),
            finite(best.reward if search.sampler_reward is None else search.sampler_reward),
            best.iteration,
            search.seconds,
            search.denoiser_calls,
            search.reward_calls,
            search.notes,
            search.history,
        )


def finite(value: Any) -> Any:
    """None for NaN and the infinities, which JSON cannot hold."""
    return value if math.isfinite(value) else None


def mean_of(values: list[float | None]) -> float | None:
    """The mean of the values that are there."""
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None


def _decode(job: Job, candidate: Candidate, backbone: Backbone) -> tuple[str | None, Image.Image | None]:
    (sample,) = Samples([job], candidate.tokens[None], backbone).decoded
    return (sample, None) if isinstance(sample, str) else (None, sample)
