"""Saving results."""

import json
import platform
import sys
import time
from importlib.metadata import version
from typing import Any

import lightning as L
import psutil
import torch

from ddno_lightning.callbacks.base import JobCallback
from ddno_lightning.callbacks.best_so_far import BestSoFar
from ddno_lightning.methods import Search
from ddno_lightning.module import Steering
from ddno_lightning.output_folder import FORMAT_VERSION, OutputFolder
from ddno_lightning.results import Result, mean_of


class WriteResults(JobCallback):
    """Writes each job as soon as it ends. At the end it puts them in input order and writes the summary."""

    def __init__(self, folder: OutputFolder, best: BestSoFar, config: str) -> None:
        """
        Args:
            folder: Where to write.
            best: The callback that collects the results. It must come earlier in the Trainer's list.
            config: The resolved configuration, as YAML.
        """
        self.folder, self.best, self.config = folder, best, config
        self.summary: dict[str, Any] = {}

    def setup(self, trainer: L.Trainer, pl_module: L.LightningModule, stage: str) -> None:
        self.folder.check()

    def on_train_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self.began = time.perf_counter()

    def on_job_end(self, module: Steering, search: Search, result: Result) -> None:
        if not self.folder.is_claimed:
            self.folder.claim()
            self.folder.config.write_text(self.config, encoding="utf-8")
        self.folder.append(result, search.best.noise)

    def on_run_end(self, module: Steering) -> None:
        if not self.folder.is_claimed:
            return
        results = self.best.results
        self.folder.rewrite_in_order(results)
        self.summary = {
            "format_version": FORMAT_VERSION,
            "method": module.method.name,
            "jobs": len(results),
            "unfinished_jobs": len(module.data.jobs) - len(results),
            "jobs_with_notes": sum(bool(result.notes) for result in results),
            "mean_reward": mean_of([result.reward for result in results]),
            "mean_initial_reward": mean_of([result.initial_reward for result in results]),
            "mean_sampler_reward": mean_of([result.sampler_reward for result in results]),
            "seconds": time.perf_counter() - self.began,
            "peak_memory_bytes": peak_memory_bytes(),
            "peak_gpu_memory_bytes": (
                torch.cuda.max_memory_allocated(module.device) if module.device.type == "cuda" else None
            ),
            "versions": {"python": platform.python_version()}
            | {name: version(name) for name in ("ddno-lightning", "torch", "lightning", "transformers")},
        }
        self.folder.summary.write_text(json.dumps(self.summary, indent=2) + "\n")


def peak_memory_bytes() -> int:
    """The most memory that this process has held."""
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
