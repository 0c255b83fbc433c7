"""The progress bar."""

from typing import cast

import lightning as L
from lightning.pytorch.callbacks import ProgressBar
from tqdm.auto import tqdm

from ddno_lightning.callbacks.base import JobCallback
from ddno_lightning.methods import Search
from ddno_lightning.module import Steering
from ddno_lightning.results import finite, mean_of
from ddno_lightning.strategies import SplitJobs

_LAYOUT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


class RewardProgressBar(JobCallback, ProgressBar):
    """One bar for the jobs that are left, with the best reward of the jobs that are running."""

    def __init__(self) -> None:
        ProgressBar.__init__(self)
        self.is_enabled = True
        self.bar: tqdm | None = None

    def enable(self) -> None:
        self.is_enabled = True

    def disable(self) -> None:
        self.is_enabled = False

    def on_train_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self.jobs, self.ended = sum(len(jobs) for _, jobs in cast(Steering, pl_module).data.share()), 0
        self.whose = " of rank 0" if isinstance(trainer.strategy, SplitJobs) else ""
        self.bar = tqdm(
            total=self.jobs, bar_format=_LAYOUT, smoothing=0, miniters=0, disable=not (self.is_enabled and self.jobs)
        )

    def on_iteration(self, module: Steering, searches: list[Search]) -> None:
        assert self.bar is not None
        self.ended += sum(search.done for search in searches)
        running = sum(module.budget.share_spent(search) for search in searches if not search.done)
        reward = mean_of([finite(search.best.reward) for search in searches])
        shown = "none yet" if reward is None else f"{reward:.3g}"
        status = f"{self.ended}/{self.jobs} jobs{self.whose}, iteration {searches[0].iteration}, reward {shown}"
        self.bar.set_description_str(status, refresh=False)
        self.bar.update(self.ended + running - self.bar.n)

    def on_run_end(self, module: Steering) -> None:
        if self.bar is not None:
            self.bar.close()
