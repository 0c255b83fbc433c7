"""A batch of jobs, advanced one iteration at a time until each has spent its budget."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from ddno_lightning.errors import require, require_positive
from ddno_lightning.jobs import Job
from ddno_lightning.methods.base import Method
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task


@dataclass(frozen=True)
class Budget:
    """A job ends at the first of these limits that it meets.

    Attributes:
        overrun: Let the last iteration pass `max_seconds`, instead of stopping short of it. Comparisons do so,
            so that no rival gets less than its time.
    """

    iterations: int | None = None
    max_seconds: float | None = None
    target_reward: float | None = None
    overrun: bool = False

    def __post_init__(self) -> None:
        require_positive(iterations=self.iterations, max_seconds=self.max_seconds)
        require(
            self.iterations is not None or self.max_seconds is not None,
            "Set iterations or max_seconds; with neither, a job might never end.",
        )

    def share_spent(self, search: Search) -> float:
        return max(search.iteration / (self.iterations or math.inf), search.seconds / (self.max_seconds or math.inf))

    def is_spent(self, search: Search) -> bool:
        seconds = search.seconds if self.overrun else search.seconds * (1 + 1 / search.iteration)
        return (
            (self.iterations is not None and search.iteration >= self.iterations)
            or (self.max_seconds is not None and seconds > self.max_seconds)
            or (self.target_reward is not None and search.best.reward >= self.target_reward)
        )


class Step(NamedTuple):
    """The jobs that an iteration ran, and those of them that it ended."""

    ran: list[Search]
    ended: list[Search]


class Batch:
    """Jobs that run together. One that has ended leaves, and costs nothing more."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.searches = [Search(job) for job in jobs]

    @property
    def is_done(self) -> bool:
        return all(search.done for search in self.searches)

    def step(self, task: Task, method: Method, budget: Budget) -> Step:
        """Run one iteration. Its wall time is split evenly among the jobs in it."""
        ran, began = [search for search in self.searches if not search.done], time.perf_counter()
        for search in ran:
            if search.iteration == 0:
                search.key, search.prompt = search.job.key(task.seed), method.prompt(search.job)
                search.state = method.begin(task, search)
        method.iterate(task, ran)
        seconds = float(task.agreed(torch.tensor(time.perf_counter() - began, dtype=torch.float64))) / len(ran)
        for search in ran:
            search.end_iteration(seconds)
            search.done = search.done or budget.is_spent(search)

        ended = [search for search in ran if search.done]
        if ended:
            began = time.perf_counter()
            method.finish(task, ended)
            seconds = (time.perf_counter() - began) / len(ended)
            for search in ended:
                search.seconds, search.state = search.seconds + seconds, None
        return Step(ran, ended)

    def run(self, task: Task, method: Method, budget: Budget) -> list[Search]:
        """Run every job to its end, without a Trainer."""
        while not self.is_done:
            self.step(task, method, budget)
        return self.searches
