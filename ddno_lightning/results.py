"""What a finished job leaves behind."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image

from ddno_lightning.backbones import Backbone
from ddno_lightning.jobs import Job
from ddno_lightning.methods.search import Milestone, Record, Search
from ddno_lightning.rewards import Samples


@dataclass(frozen=True)
class Result:
    """One job's best sample, and how it was found.

    Attributes:
        job: The prompt, its fields and the sample's number.
        method: The method's name.
        tokens: The generated ids.
        text: The continuation, unless the backbone draws images.
        image: The picture, if it does.
        reward: The reward's ordinary score of that text or image. None if it never gave a finite one.
        initial_reward: The unoptimised sample's reward.
        sampler_reward: What the real sampler scores from the same noise.
        best_iteration: When the sample was found, from zero.
        seconds: The job's share of the wall time.
        denoiser_calls: How often the backbone ran for this job.
        reward_calls: How often the reward did, not counting a guide.
        notes: What went wrong, if anything.
        history: One record an iteration.
        milestones: The unoptimised sample, and each that became the best.
    """

    job: Job
    method: str
    tokens: list[int]
    text: str | None
    image: Image.Image | None
    reward: float | None
    initial_reward: float | None
    sampler_reward: float | None
    best_iteration: int
    seconds: float
    denoiser_calls: int
    reward_calls: int
    notes: list[str]
    history: list[Record]
    milestones: list[Milestone]

    @classmethod
    def of(cls, search: Search, method: str, backbone: Backbone) -> "Result":
        best, tokens = search.best, search.best.tokens.tolist()
        sample = decode(backbone, tokens)
        return cls(
            job=search.job,
            method=method,
            tokens=tokens,
            text=sample if isinstance(sample, str) else None,
            image=None if isinstance(sample, str) else sample,
            reward=finite(best.reward),
            initial_reward=finite(search.first.reward),
            sampler_reward=finite(best.reward if search.sampler_reward is None else search.sampler_reward),
            best_iteration=best.iteration,
            seconds=search.seconds,
            denoiser_calls=search.denoiser_calls,
            reward_calls=search.reward_calls,
            notes=search.notes,
            history=search.history,
            milestones=search.milestones,
        )


def decode(backbone: Backbone, tokens: list[int]) -> str | Image.Image:
    """A sample's text or picture. A list of tokens that is no whole sample is given word by word."""
    if len(tokens) != backbone.length:
        return ", ".join(backbone.text.decode([token]) if backbone.text else str(token) for token in tokens)
    return Samples([Job("")], torch.tensor([tokens], device=backbone.device), backbone).decoded[0]


def finite(value: Any) -> Any:
    """None for NaN and the infinities, which JSON cannot hold."""
    return value if math.isfinite(value) else None


def mean_of(values: list[float | None]) -> float | None:
    """The mean of the values that are there."""
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None
