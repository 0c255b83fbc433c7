"""Held-out metrics at the end of a run."""

from typing import cast

import lightning as L

from ddno_lightning.callbacks.base import JobCallback
from ddno_lightning.errors import require
from ddno_lightning.evaluation import Estimate, SampleMetric, check_jobs, evaluate
from ddno_lightning.methods import Search
from ddno_lightning.module import Steering
from ddno_lightning.results import Result


class Evaluate(JobCallback):
    """Measures the final samples once all jobs have ended, and logs each mean as `evaluation/NAME`."""

    def __init__(self, metrics: dict[str, SampleMetric]) -> None:
        """
        Args:
            metrics: What to measure, by name.
        """
        self.metrics = metrics
        self.estimates: dict[str, Estimate | None] = {}
        self._results: list[Result] = []

    def setup(self, trainer: L.Trainer, pl_module: L.LightningModule, stage: str) -> None:
        data = cast(Steering, pl_module).data
        require(
            trainer.world_size == 1 and sum(map(len, data.pending.values())) == len(data.jobs),
            "The Evaluate callback would see only some jobs of a run that is spread or resumed. Use `ddno evaluate`.",
        )
        check_jobs(self.metrics, data.jobs)

    def on_job_end(self, module: Steering, search: Search, result: Result) -> None:
        self._results.append(result)

    def on_train_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        if not self._results:
            return
        jobs, tokens = [result.job for result in self._results], [result.tokens for result in self._results]
        self.estimates = evaluate(self.metrics, cast(Steering, pl_module).task.backbone, jobs, tokens)
        means = {f"evaluation/{name}": each.mean for name, each in self.estimates.items() if each is not None}
        for logger in trainer.loggers:
            logger.log_metrics(means)
