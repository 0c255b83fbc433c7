"""Prompts to jobs, and jobs to the batches that the Trainer steps through."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import lightning as L
import torch

from ddno_lightning.errors import InputError, require, require_positive
from ddno_lightning.jobs import Job
from ddno_lightning.methods import Batch
from ddno_lightning.prompt_files import Row, read_rows
from ddno_lightning.storage.unfinished import restore_batch
from ddno_lightning.strategies import SplitJobs

MAX_PROMPT_CHARACTERS = 100_000

Prompts = str | Path | Sequence[str | dict[str, Any]]


class PromptData(L.LightningDataModule):
    """Yields each batch of jobs once per iteration, until all its jobs have ended.

    Attributes:
        pending: The jobs to run, by the checkpoint that they go on from.
    """

    def __init__(
        self, prompts: Prompts | None = None, samples_per_prompt: int = 1, batch_size: int = 8, encoding: str = "utf-8"
    ) -> None:
        """
        Args:
            prompts: A .txt, .csv, .tsv, .jsonl or .json file, or a list of prompts. With none, the model samples
                unprompted.
            samples_per_prompt: How many independent jobs each prompt gets.
            batch_size: How many jobs run together.
            encoding: That of a prompt file with no byte-order mark.
        """
        super().__init__()
        require_positive(samples_per_prompt=samples_per_prompt, batch_size=batch_size)
        self.batch_size = batch_size
        self.jobs = make_jobs(prompts, samples_per_prompt, encoding)
        self.pending: dict[Path | None, list[Job]] = {None: self.jobs}

    def share(self) -> list[tuple[Path | None, list[Job]]]:
        """This rank's batches, each with its checkpoint. They are smaller if that keeps a rank from idling."""
        trainer = cast(L.Trainer, self.trainer)
        rank, ranks = (trainer.global_rank, trainer.world_size) if isinstance(trainer.strategy, SplitJobs) else (0, 1)
        size = max(min(self.batch_size, math.ceil(sum(map(len, self.pending.values())) / ranks)), 1)
        groups = self.pending.items()
        batches = [(path, jobs[at : at + size]) for path, jobs in groups for at in range(0, len(jobs), size)]
        return batches[rank::ranks]

    def train_dataloader(self) -> "_Steps":
        return _Steps(self.share(), cast(L.Trainer, self.trainer).lightning_module)

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch


@dataclass
class _Steps:
    batches: list[tuple[Path | None, list[Job]]]
    module: Any

    def __iter__(self) -> Iterator[Batch]:
        for checkpoint, jobs in self.batches:
            task, method = self.module.task, self.module.method
            batch = Batch(jobs) if checkpoint is None else restore_batch(checkpoint, jobs, task, method)
            while not batch.is_done:
                yield batch

    def __len__(self) -> int:
        """Only a bound. With no length, Lightning would fetch a step before knowing that its batch has ended."""
        return 2**31 - 1


def make_jobs(prompts: Prompts | None, samples_per_prompt: int = 1, encoding: str = "utf-8") -> list[Job]:
    """One job for each sample of each prompt, in input order."""
    if prompts is None:
        return [Job("", sample=sample, index=sample, source="The empty prompt") for sample in range(samples_per_prompt)]
    if isinstance(prompts, str | Path):
        rows = read_rows(Path(prompts).expanduser(), encoding)
    else:
        rows = [Row(value, f"Prompt {number}") for number, value in enumerate(prompts, start=1)]
        require(len(rows) > 0, "The list of prompts is empty.")

    jobs: list[Job] = []
    seen: Counter[str] = Counter()
    for row in rows:
        prompt, fields = _split(row)
        identity = json.dumps([prompt, fields], sort_keys=True)
        for sample in range(samples_per_prompt):
            jobs.append(Job(prompt, fields, seen[identity], sample, len(jobs), row.source))
        seen[identity] += 1
    return jobs


def _split(row: Row) -> tuple[str, dict[str, Any]]:
    """A row's prompt, and its other fields under lower-case names."""
    value = row.value if isinstance(row.value, dict) else {"prompt": row.value}
    fields = {str(name).strip().lower(): cell for name, cell in value.items()}
    require(len(fields) == len(value), f"{row.source} has two fields whose names differ only in case or spaces.")
    require("prompt" in fields, f"{row.source} has no 'prompt' field.")
    prompt = fields.pop("prompt")
    require(type(prompt) in (str, int), f"{row.source}: the prompt must be text, not {prompt!r:.40}.")
    prompt = str(prompt).strip()
    require(
        len(prompt) <= MAX_PROMPT_CHARACTERS,
        f"{row.source}: the prompt has {len(prompt):,} characters, over the limit of {MAX_PROMPT_CHARACTERS:,}.",
    )
    try:
        json.dumps([prompt, fields], ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"{row.source} holds a value that cannot be written to the results: {error}.") from error
    return prompt, fields
