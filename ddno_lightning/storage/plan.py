"""What is left to do in a folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Self

from ddno_lightning.errors import require
from ddno_lightning.jobs import Job
from ddno_lightning.storage.folder import OutputFolder
from ddno_lightning.storage.lines import job_of
from ddno_lightning.storage.unfinished import iterations_saved


@dataclass(frozen=True)
class Plan:
    """Rank 0 makes it, and all ranks take their share of the same one.

    Attributes:
        numbers: Each job's number in the folder, in input order. A finished job keeps its own when others are added.
        pending: The unfinished jobs under those numbers, by their newest checkpoint, or None if they have none.
        seconds: The time that the finished jobs took.
    """

    numbers: list[int]
    pending: dict[Path | None, list[Job]]
    seconds: float

    @classmethod
    def of(cls, folder: OutputFolder, jobs: Sequence[Job]) -> Self:
        finished, seconds, wanted = {}, 0.0, {job.identity for job in jobs}
        for line in folder.lines():
            with folder.reading():
                job, seconds = job_of(line, folder.results), seconds + line["seconds"]
            require(
                job.identity in wanted,
                f"{folder.path} holds sample {job.sample} of {job.prompt!r:.60}, which is not among these jobs. "
                "Prompts and samples can be added to a folder, but not changed or removed. Choose another --output.",
            )
            finished[job.identity] = job.index
        summary = folder.read_summary()
        seconds = summary["seconds"] if summary.get("jobs") == len(finished) else seconds

        newest: dict[int, tuple[int, Path]] = {}
        for path in folder.checkpoints.glob("*.pt"):
            for identity, iteration in iterations_saved(path).items():
                newest[identity] = max(newest.get(identity, (0, path)), (iteration, path))

        taken = set(finished.values())
        spare = count(max(len(jobs), max(taken, default=0) + 1))
        numbers, pending = [], defaultdict(list)
        for job in jobs:
            if (identity := job.identity) in finished:
                numbers.append(finished[identity])
                continue
            numbers.append(next(spare) if job.index in taken else job.index)
            pending[newest[identity][1] if identity in newest else None].append(replace(job, index=numbers[-1]))
        return cls(numbers, dict(sorted(pending.items(), key=lambda item: item[0] is None)), seconds)

    @property
    def unfinished(self) -> int:
        return sum(map(len, self.pending.values()))
