"""The files of a run. A job is finished once its line stands in `results.jsonl`, and is then never written again."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

from ddno_lightning.errors import InputError, require
from ddno_lightning.evaluation import Estimate
from ddno_lightning.noise import Noise, save_noise
from ddno_lightning.results import Result
from ddno_lightning.storage.files import append_lines, lines_at, replacing, whole_lines, write_text
from ddno_lightning.storage.lines import history_line, image_path, result_line, result_of

FORMAT_VERSION = 1


class OutputFolder:
    """Whoever writes must hold the folder's `Locks`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results, self.history = path / "results.jsonl", path / "history.jsonl"
        self.summary, self.report, self.config = (path / "summary.json", path / "report.html", path / "config.yaml")
        self.images, self.noise, self.checkpoints = path / "images", path / "noise", path / "checkpoints"
        self.evaluation, self.replay = path / "evaluation.json", path / "replay.html"
        self.locks = path / ".locks"

    @classmethod
    def numbered(cls, stem: Path) -> "OutputFolder":
        """The first of `stem-1`, `stem-2` and so on that does not exist."""
        return cls(next(path for number in count(1) if not (path := Path(f"{stem}-{number}")).exists()))

    def check(self) -> None:
        """Refuse a folder that cannot be written to, or whose files of our names are not a run's."""
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        require(nearest.is_dir(), f"Cannot use {self.path} for output: {nearest} is a file.")
        require(os.access(nearest, os.W_OK), f"Cannot use {self.path} for output: {nearest} is not writable.")
        if self.config.exists() and (self.locks.exists() or self.history.exists()):
            return
        own = (self.results, self.history, self.summary, self.report, self.config)
        for path in (*own, self.images, self.noise, self.checkpoints):
            require(not path.exists(), f"{self.path} holds a {path.name} that is no run's. Choose another --output.")

    def write_samples(self, result: Result, noise: Noise) -> None:
        """Write one job's own files. They come before its line, so every line has them."""
        if result.image is not None:
            with replacing(self.path / image_path(result)) as file:
                result.image.save(file, "png")
        with replacing(self.noise_of(result)) as file:
            save_noise(noise, file)

    def append(self, results: Sequence[Result]) -> None:
        append_lines(self.history, map(history_line, results))
        append_lines(self.results, map(result_line, results))

    def noise_of(self, result: Result) -> Path:
        return self.noise / f"{result.job.index:06d}.npz"

    def lines(self) -> Iterator[dict[str, Any]]:
        """The finished jobs' lines, one at a time."""
        with self.reading():
            version = self.read_summary().get("format_version", 0)
            require(version <= FORMAT_VERSION, f"it has format {version}, which needs a newer ddno-lightning")
            yield from (line for _, line in whole_lines(self.results))

    def read_summary(self) -> dict[str, Any]:
        return json.loads(self.summary.read_bytes()) if self.summary.exists() else {}

    def read(self, most: int | None = None) -> list[Result]:
        """The finished jobs, or the first few. They are in input order unless the run was killed."""
        for needed in (self.results, self.history, self.config):
            require(needed.is_file(), f"{self.path} is no output folder of a run: it has no {needed.name}.")
        lines = list(islice(self.lines(), most))
        with self.reading():
            offsets = _offsets(self.history)
            histories = map(json.loads, lines_at(self.history, [offsets[line["job"]] for line in lines]))
            results = [result_of(line, history, self.results) for line, history in zip(lines, histories, strict=True)]
        require(len(results) > 0, f"{self.results} holds no jobs.")
        return results

    def put_in_order(self, numbers: Sequence[int]) -> None:
        """Sort the lines by the place of their job's number in `numbers`, which holds them all."""
        finished = _offsets(self.results)
        for path, offsets in ((self.results, finished), (self.history, _offsets(self.history))):
            with replacing(path) as file:
                file.writelines(lines_at(path, [offsets[number] for number in numbers if number in finished]))

    def write_evaluation(self, figures: Mapping[str, Estimate | None]) -> None:
        write_text(self.evaluation, json.dumps(as_json(figures), indent=2) + "\n")

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot read the results in {self.path}: {error}.") from error


def as_json(figures: Mapping[str, Estimate | None]) -> dict[str, Any]:
    return {name: None if figure is None else figure._asdict() for name, figure in figures.items()}


def _offsets(path: Path) -> dict[int, int]:
    """Where each job's line is. A job that was killed between its two lines has two histories; the last counts."""
    return {line["job"]: offset for offset, line in whole_lines(path)}
