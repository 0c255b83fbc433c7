"""Lightning's hooks, in terms of jobs."""

from typing import Any, cast

import lightning as L

from ddno_lightning.methods import Search
from ddno_lightning.module import Steering
from ddno_lightning.results import Result


class JobCallback(L.Callback):
    """Override the hooks below instead of taking a training step's output apart."""

    def on_iteration(self, module: Steering, searches: list[Search]) -> None:
        """These jobs have each had one more candidate."""

    def on_job_end(self, module: Steering, search: Search, result: Result) -> None:
        """This job has its final sample."""

    def on_run_end(self, module: Steering) -> None:
        """No more jobs will end, because all are done or the run was stopped."""

    def on_train_batch_end(
        self, trainer: L.Trainer, pl_module: L.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        module = cast(Steering, pl_module)
        self.on_iteration(module, outputs["ran"])
        for search, result in outputs["ended"]:
            self.on_job_end(module, search, result)

    def on_train_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self.on_run_end(cast(Steering, pl_module))

    def on_exception(self, trainer: L.Trainer, pl_module: L.LightningModule, exception: BaseException) -> None:
        self.on_run_end(cast(Steering, pl_module))
