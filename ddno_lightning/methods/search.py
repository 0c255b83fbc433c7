"""One job's progress: its candidates so far, and the best of them."""

import logging
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ddno_lightning.jobs import Job
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Candidate:
    """A scored sample.

    Attributes:
        tokens: (length,) the generated ids.
        reward: The reward's ordinary score of exactly these tokens.
        objective: That score on the reward's own unsaturated scale, such as a probability's log-odds.
        fluency: The recipe's weighted fluency term, or zero.
        kl: How far the noise was from the base model's.
        noise: What the sampler made it from.
        iteration: When it was made, from zero.
    """

    tokens: Tensor
    reward: float
    objective: float
    fluency: float
    kl: float
    noise: Noise
    iteration: int


class Record(NamedTuple):
    """One line of a job's history. Seconds and calls are running totals."""

    reward: float
    best_reward: float
    best_iteration: int
    kl: float
    seconds: float
    denoiser_calls: int
    reward_calls: int


class Milestone(NamedTuple):
    """A sample that was the best for a while, with a sketch of its noise."""

    iteration: int
    reward: float
    tokens: list[int]
    noise: list[int]


@dataclass(eq=False)
class Search:
    """Everything that belongs to one job. Methods keep nothing else, so jobs cannot affect each other.

    Attributes:
        job: The prompt and its fields.
        key: The root of the job's randomness.
        prompt: What the backbone sees.
        state: The method's own data, such as the noise logits and their optimiser.
        first: The unoptimised candidate.
        latest: The last candidate.
        best: The candidate that the job will return.
        sampler_reward: What the real sampler scores from the best noise, if the best came from a surrogate.
        milestones: The first sample, and each that became the best.
        notes: What went wrong, for the user.
    """

    job: Job
    key: int = field(init=False)
    prompt: str = field(init=False)
    state: Any = None
    first: Candidate = field(init=False)
    latest: Candidate = field(init=False)
    best: Candidate = field(init=False)
    sampler_reward: float | None = None
    history: list[Record] = field(default_factory=list)
    milestones: list[Milestone] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    denoiser_calls: int = 0
    reward_calls: int = 0
    done: bool = False
    lowest: float = math.inf
    highest: float = -math.inf

    @property
    def iteration(self) -> int:
        return len(self.history)

    def consider(self, candidate: Candidate) -> None:
        """Keep the better of `candidate` and the best so far. Every method selects by this rule."""
        self.latest = candidate
        if not hasattr(self, "first"):
            self.first = self.best = candidate
        if not math.isfinite(candidate.reward):
            self.note("the reward of a sample was NaN or infinite, so that sample was passed over")
            return
        if math.isfinite(candidate.objective):
            self.lowest, self.highest = min(self.lowest, candidate.objective), max(self.highest, candidate.objective)
        if not math.isfinite(self.best.reward) or self.merit(candidate) > self.merit(self.best):
            self.best = candidate

    def merit(self, candidate: Candidate) -> tuple[float, float]:
        """Objective plus fluency. The objective counts in units of its range so far, so its scale does not matter."""
        spread = self.highest - self.lowest
        return candidate.objective / (spread if spread > 0 else 1.0) + candidate.fluency, candidate.reward

    def end_iteration(self, seconds: float) -> None:
        self.seconds += seconds
        latest, best = self.latest, self.best
        costs = self.seconds, self.denoiser_calls, self.reward_calls
        self.history.append(Record(latest.reward, best.reward, best.iteration, latest.kl, *costs))
        if best.iteration == self.iteration - 1:
            self.milestones.append(Milestone(best.iteration, best.reward, best.tokens.tolist(), best.noise.sketch()))

    def note(self, problem: str) -> None:
        """Tell the user, once, and keep it for the results."""
        if problem not in self.notes:
            self.notes.append(problem)
            logger.warning("%s, iteration %d: %s.", self.job.source, self.iteration, problem)


def iteration_keys(searches: list[Search], device: torch.device, fixed: bool = False) -> Tensor:
    """(batch,) keys for this iteration's noise. With `fixed`, every iteration gets those of the first."""
    keys = torch.tensor([search.key for search in searches])
    iterations = torch.tensor([0 if fixed else search.iteration for search in searches])
    return seeded.fold(keys, Stream.ITERATION, iterations).to(device)
