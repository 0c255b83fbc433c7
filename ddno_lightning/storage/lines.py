"""A result as its two JSON lines: one in `results.jsonl`, and one in `history.jsonl`."""

import io
import math
from pathlib import Path
from typing import Any

from PIL import Image

from ddno_lightning.jobs import Job
from ddno_lightning.methods.search import Milestone, Record
from ddno_lightning.results import Result, finite

_PLAIN_COLUMNS = (
    *("method", "reward", "initial_reward", "sampler_reward", "best_iteration"),
    *("seconds", "denoiser_calls", "reward_calls", "notes", "tokens"),
)


def image_path(result: Result) -> str:
    return f"images/{result.job.index:06d}.png"


def result_line(result: Result) -> dict[str, Any]:
    job = result.job
    sample = {"text": result.text} if result.image is None else {"image": image_path(result)}
    return {
        "job": job.index,
        "prompt": job.prompt,
        "fields": job.fields,
        "sample": job.sample,
        "occurrence": job.occurrence,
        **sample,
        **{name: getattr(result, name) for name in _PLAIN_COLUMNS},
    }


def history_line(result: Result) -> dict[str, Any]:
    columns = {name: [finite(getattr(record, name)) for record in result.history] for name in Record._fields}
    milestones = [each._replace(reward=finite(each.reward))._asdict() for each in result.milestones]
    return {"job": result.job.index, **columns, "milestones": milestones}


def job_of(line: dict[str, Any], path: Path) -> Job:
    source = f"{path}, job {line['job']}"
    return Job(line["prompt"], line["fields"], line["occurrence"], line["sample"], line["job"], source)


def result_of(line: dict[str, Any], history: dict[str, Any], path: Path) -> Result:
    """`path` is that of the results."""
    columns = [map(_nan_for_none, history[name]) for name in Record._fields]
    return Result(
        job=job_of(line, path),
        text=line.get("text"),
        image=Image.open(io.BytesIO((path.parent / line["image"]).read_bytes())) if "image" in line else None,
        history=[Record(*values) for values in zip(*columns, strict=True)],
        milestones=[Milestone(**each | {"reward": _nan_for_none(each["reward"])}) for each in history["milestones"]],
        **{name: line[name] for name in _PLAIN_COLUMNS},
    )


def _nan_for_none(value: Any) -> Any:
    return math.nan if value is None else value
