"""The files of a run, and the rule that none is ever overwritten."""

import io
import json
import math
import os
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from ddno_lightning.errors import InputError, require
from ddno_lightning.evaluation import Estimate
from ddno_lightning.jobs import Job
from ddno_lightning.methods.search import Milestone, Record
from ddno_lightning.noise import Noise, save_noise
from ddno_lightning.results import Result, finite

FORMAT_VERSION = 1
_PLAIN_COLUMNS = (
    *("method", "reward", "initial_reward", "sampler_reward", "best_iteration"),
    *("seconds", "denoiser_calls", "reward_calls", "notes", "tokens"),
)


class OutputFolder:
    """Nothing is written until the first job ends, so a run that fails before then leaves its folder free."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results, self.history = path / "results.jsonl", path / "history.jsonl"
        self.summary, self.report, self.config = (path / "summary.json", path / "report.html", path / "config.yaml")
        self.images, self.noise = path / "images", path / "noise"
        self.evaluation, self.replay = path / "evaluation.json", path / "replay.html"
        self.is_claimed = False

    @classmethod
    def numbered(cls, stem: Path) -> "OutputFolder":
        """The first of `stem-1`, `stem-2` and so on that does not exist."""
        return cls(next(path for number in count(1) if not (path := Path(f"{stem}-{number}")).exists()))

    def check(self) -> None:
        """Refuse a folder that holds results or cannot be written to."""
        for own in (self.results, self.history, self.summary, self.report, self.config, self.images, self.noise):
            require(
                not own.exists(),
                f"{self.path} already holds {own.name}, and results are never overwritten. Choose another --output.",
            )
        nearest = next(path for path in (self.path, *self.path.absolute().parents) if path.exists())
        require(nearest.is_dir(), f"Cannot use {self.path} for output: {nearest} is a file.")
        require(os.access(nearest, os.W_OK), f"Cannot use {self.path} for output: {nearest} is not writable.")

    def claim(self) -> None:
        """Take the folder for this run. Of two runs that race for it, only one succeeds."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self.results.touch(exist_ok=False)
        except FileExistsError as error:
            raise InputError(f"Another run has begun to write to {self.path}. Choose another --output.") from error
        self.noise.mkdir(exist_ok=True)
        self.is_claimed = True

    def append(self, result: Result, noise: Noise) -> None:
        """Write one job. Its line in the results comes last, so every line has its files."""
        if result.image is not None:
            self.images.mkdir(exist_ok=True)
            result.image.save(self.path / _image_path(result))
        save_noise(noise, self.noise_of(result))
        _write_lines(self.history, [_history_line(result)], "a")
        _write_lines(self.results, [_result_line(result)], "a")

    def noise_of(self, result: Result) -> Path:
        return self.noise / f"{result.job.index:06d}.npz"

    def read(self) -> list[Result]:
        """The finished jobs, in input order."""
        for needed in (self.results, self.history, self.config):
            require(needed.is_file(), f"{self.path} is no output folder of a run: it has no {needed.name}.")
        try:
            version = json.loads(self.summary.read_text())["format_version"] if self.summary.exists() else 0
            require(version <= FORMAT_VERSION, f"it has format {version}, which needs a newer ddno-lightning")
            histories = {line["job"]: line for line in _read_lines(self.history)}
            results = [self._result(line, histories[line["job"]]) for line in _read_lines(self.results)]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"Cannot read the results in {self.path}: {error}.") from error
        require(len(results) > 0, f"{self.results} holds no jobs.")
        return sorted(results, key=lambda result: result.job.index)

    def write_evaluation(self, figures: Mapping[str, Estimate | None]) -> None:
        self.evaluation.write_text(json.dumps(as_json(figures), indent=2) + "\n")

    def _result(self, line: dict[str, Any], history: dict[str, Any]) -> Result:
        source = f"{self.results}, job {line['job']}"
        columns = [map(_nan_for_none, history[name]) for name in Record._fields]
        return Result(
            job=Job(line["prompt"], line["fields"], line["occurrence"], line["sample"], line["job"], source),
            text=line.get("text"),
            image=Image.open(io.BytesIO((self.path / line["image"]).read_bytes())) if "image" in line else None,
            history=[Record(*values) for values in zip(*columns, strict=True)],
            milestones=[
                Milestone(**each | {"reward": _nan_for_none(each["reward"])}) for each in history["milestones"]
            ],
            **{name: line[name] for name in _PLAIN_COLUMNS},
        )

    def rewrite_in_order(self, results: list[Result]) -> None:
        for path, line in ((self.results, _result_line), (self.history, _history_line)):
            ordered = path.with_suffix(".ordered")
            _write_lines(ordered, map(line, results), "w")
            ordered.replace(path)


def as_json(figures: Mapping[str, Estimate | None]) -> dict[str, Any]:
    return {name: None if figure is None else figure._asdict() for name, figure in figures.items()}


def _image_path(result: Result) -> str:
    return f"images/{result.job.index:06d}.png"


def _result_line(result: Result) -> dict[str, Any]:
    job = result.job
    sample = {"text": result.text} if result.image is None else {"image": _image_path(result)}
    return {
        "job": job.index,
        "prompt": job.prompt,
        "fields": job.fields,
        "sample": job.sample,
        "occurrence": job.occurrence,
        **sample,
        **{name: getattr(result, name) for name in _PLAIN_COLUMNS},
    }


def _history_line(result: Result) -> dict[str, Any]:
    columns = {name: [finite(getattr(record, name)) for record in result.history] for name in Record._fields}
    milestones = [each._replace(reward=finite(each.reward))._asdict() for each in result.milestones]
    return {"job": result.job.index, **columns, "milestones": milestones}


def _nan_for_none(value: Any) -> Any:
    return math.nan if value is None else value


def _read_lines(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def _write_lines(path: Path, lines: Iterable[dict[str, Any]], mode: str) -> None:
    # ASCII, so that no reader takes a Unicode line separator inside a prompt for the end of a line.
    with path.open(mode, encoding="ascii") as file:
        file.writelines(json.dumps(line, allow_nan=False) + "\n" for line in lines)
