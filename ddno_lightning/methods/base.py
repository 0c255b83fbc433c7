"""The interface of a method: how one iteration is spent."""

import math
from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor

from ddno_lightning.jobs import Job
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task
from ddno_lightning.samplers import REAL, Relaxation


class Method(ABC):
    """Holds settings only. What belongs to a job lives in its `Search`.

    Attributes:
        name: What the results call it.
        is_replayable: Whether the sampler makes the method's samples from their noise alone.
    """

    name: str
    is_replayable = True

    def prompt(self, job: Job) -> str:
        """What the backbone sees. Raise `InputError` if the job lacks something; no model has loaded yet."""
        return job.prompt

    def surrogate(self) -> Relaxation:
        """The relaxation under which the method's samples are made."""
        return REAL

    def check(self, task: Task) -> None:
        """Raise `InputError` if the method cannot work on the loaded task."""
        return

    def begin(self, task: Task, search: Search) -> Any:
        """A new job's `state`. If it is a module, its parameters are the job's trainable logits."""
        return None

    def saved(self, state: Any) -> Any:
        """A job's `state` as tensors and plain values, for a checkpoint."""
        return state

    def restored(self, task: Task, search: Search, saved: Any) -> Any:
        """The `state` that `saved` gave this for."""
        return saved

    @abstractmethod
    def iterate(self, task: Task, searches: list[Search]) -> None:
        """Offer each job one more candidate, and learn from it."""

    def finish(self, task: Task, searches: list[Search]) -> None:
        """Do what is left for jobs that have ended."""
        return


def is_usable(search: Search, gradient: Tensor, telling_iteration: int = 0) -> bool:
    """Whether a job can learn from this gradient. If not, the user hears why; of a zero, only once."""
    largest = float(gradient.abs().max())
    if largest == 0 and search.iteration == telling_iteration:
        search.note("the gradient was zero, so it could not steer; a guide may help")
    if not math.isfinite(largest):
        search.note("the gradient was NaN or infinite, so the best sample so far was kept")
    return 0 < largest < math.inf


def shuffled(search: Search, gradient: Tensor) -> Tensor:
    """The control: the same values in a random order. A gain that survives this came from search alone."""
    generator = torch.Generator().manual_seed((search.key + search.iteration) % 2**63)
    order = torch.randperm(gradient.numel(), generator=generator).to(gradient.device)
    return gradient.flatten()[order].view_as(gradient)
