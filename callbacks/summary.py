"""The summary of a folder."""

import platform
import sys
from importlib.metadata import version
from typing import Any

import psutil
import torch

from ddno_lightning.module import Steering
from ddno_lightning.results import mean_of
from ddno_lightning.storage.folder import FORMAT_VERSION, OutputFolder


def summarise(folder: OutputFolder, module: Steering, seconds: float) -> dict[str, Any]:
    """Over all the folder's jobs. Peak memory is that of this process."""
    columns: dict[str, list[Any]] = {name: [] for name in ("reward", "initial_reward", "sampler_reward")}
    with_notes = 0
    for line in folder.lines():
        with_notes += bool(line["notes"])
        for name, values in columns.items():
            values.append(line[name])
    return {
        "format_version": FORMAT_VERSION,
        "method": module.method.name,
        "jobs": len(columns["reward"]),
        "unfinished_jobs": len(module.data.jobs) - len(columns["reward"]),
        "jobs_with_notes": with_notes,
        **{f"mean_{name}": mean_of(values) for name, values in columns.items()},
        "seconds": seconds,
        "peak_memory_bytes": peak_memory_bytes(),
        "peak_gpu_memory_bytes": torch.cuda.max_memory_allocated(module.device)
        if module.device.type == "cuda"
        else None,
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("ddno-lightning", "torch", "lightning", "transformers")},
    }


def peak_memory_bytes() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
