"""Checkpoints of jobs that are part of the way. They hold tensors and plain values, and no frozen weight."""

import pickle
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch

from ddno_lightning.errors import InputError, require
from ddno_lightning.jobs import Job
from ddno_lightning.methods import Batch, Method, Search, Task
from ddno_lightning.methods.search import Candidate, Milestone, Record
from ddno_lightning.noise import Noise
from ddno_lightning.storage.files import replacing

FORMAT_VERSION = 1
_PLAIN = ("key", "prompt", "notes", "seconds", "denoiser_calls", "reward_calls", "lowest", "highest")
_CANDIDATES = ("first", "latest", "best")


def save_checkpoint(path: Path, searches: Sequence[Search], method: Method) -> None:
    jobs = {search.job.identity: _saved(search, method) for search in searches}
    with replacing(path) as file:
        try:
            torch.save({"format_version": FORMAT_VERSION, "jobs": jobs}, file)
        except RuntimeError as error:  # it hides the system's own error, such as a full disk
            raise (error.__context__ or error) from None


def iterations_saved(path: Path) -> dict[int, int]:
    """How far each job has come, by its identity."""
    return {identity: len(saved["history"]) for identity, saved in _load(path, torch.device("cpu"), mmap=True).items()}


def restore_batch(path: Path, jobs: Sequence[Job], task: Task, method: Method) -> Batch:
    batch, by_job = Batch(jobs), _load(path, task.backbone.device)
    for search in batch.searches:
        saved = by_job[search.job.identity]
        for name in _PLAIN:
            setattr(search, name, saved[name])
        for name in _CANDIDATES:
            setattr(search, name, Candidate(**saved[name] | {"noise": Noise(**saved[name]["noise"])}))
        search.history = [Record(*each) for each in saved["history"]]
        search.milestones = [Milestone(*each) for each in saved["milestones"]]
        search.state = method.restored(task, search, saved["state"])
    return batch


def _saved(search: Search, method: Method) -> dict[str, Any]:
    saved = {name: getattr(search, name) for name in _PLAIN}
    for name in _CANDIDATES:
        candidate = getattr(search, name)
        saved[name] = {field.name: getattr(candidate, field.name) for field in fields(candidate)}
        saved[name]["noise"] = vars(candidate.noise)
    rows = {name: [list(each) for each in getattr(search, name)] for name in ("history", "milestones")}
    return saved | rows | {"state": method.saved(search.state)}


def _load(path: Path, device: torch.device, mmap: bool = False) -> dict[int, Any]:
    try:
        content = torch.load(path, map_location=device, weights_only=True, mmap=mmap)
    except (OSError, RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"Cannot read the checkpoint {path}. Delete it, and its jobs will start again.") from error
    version = content["format_version"]
    require(version <= FORMAT_VERSION, f"{path} has format {version}, which needs a newer ddno-lightning.")
    return content["jobs"]
