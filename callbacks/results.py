"""Saving a run as it goes, and taking it up again."""

import json
import secrets
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import lightning as L

from ddno_lightning.callbacks.summary import summarise
from ddno_lightning.errors import InputError
from ddno_lightning.methods import Batch
from ddno_lightning.module import Steering
from ddno_lightning.storage.files import PARTIAL, write_text
from ddno_lightning.storage.folder import OutputFolder
from ddno_lightning.storage.locks import Locks
from ddno_lightning.storage.plan import Plan
from ddno_lightning.storage.unfinished import save_checkpoint
from ddno_lightning.strategies import ShardBackbone

_SECONDS_BETWEEN_LOOKS = 1.0


class WriteResults(L.Callback):
    """Every rank writes its jobs as they end. Rank 0 plans the run, and puts the folder in order after it.

    Attributes:
        summary: On rank 0, once the run has ended with any job finished.
    """

    def __init__(
        self,
        folder: OutputFolder,
        config: str,
        check_settings: Callable[[OutputFolder], None],
        checkpoint_seconds: float,
    ) -> None:
        """
        Args:
            folder: Where to write. Rank 0's counts.
            config: The resolved configuration, as YAML.
            check_settings: Raises `InputError` if the work in a folder was done with other settings.
            checkpoint_seconds: How often the running jobs are saved.
        """
        self.folder, self.config = folder, config
        self.check_settings, self.checkpoint_seconds = check_settings, checkpoint_seconds
        self.summary: dict[str, Any] = {}
        self.locks: Locks | None = None
        self.batch: Batch | None = None
        self.began: float | None = None
        self.is_new = False

    def setup(self, trainer: L.Trainer, pl_module: L.LightningModule, stage: str) -> None:
        module, outcome = cast(Steering, pl_module), None
        try:
            outcome = (self.folder.path, module.task.seed, self._lead(module)) if trainer.is_global_zero else None
        except InputError as error:
            trainer.strategy.broadcast(error)
            raise
        if isinstance(outcome := trainer.strategy.broadcast(outcome), InputError):
            raise outcome
        assert outcome is not None
        path, module.task.seed, self.plan = outcome
        self.is_writer = trainer.is_global_zero or not isinstance(trainer.strategy, ShardBackbone)
        if self.is_writer and not trainer.is_global_zero:
            self.folder = OutputFolder(path)
            self.locks = Locks(self.folder.locks, trainer.global_rank)
            self.locks.follow()
        module.data.pending = self.plan.pending

    def on_fit_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        if trainer.is_global_zero:
            write_text(self.folder.config, self.config)

    def on_train_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        self.began = self.looked = time.perf_counter()

    def on_train_batch_start(
        self, trainer: L.Trainer, pl_module: L.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if batch is not self.batch:
            self.batch, self.saved = batch, time.perf_counter()
            self.checkpoint = self.folder.checkpoints / f"{secrets.token_hex(8)}.pt"

    def on_train_batch_end(
        self, trainer: L.Trainer, pl_module: L.LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        if not self.is_writer:
            return
        assert self.locks is not None
        if ended := outputs["ended"]:
            for search, result in ended:
                self.folder.write_samples(result, search.best.noise)
            with self.locks.writing:
                self.folder.append([result for _, result in ended])
        now = time.perf_counter()
        if batch.is_done:
            self.checkpoint.unlink(missing_ok=True)
        elif now - self.saved >= self.checkpoint_seconds:
            self._save_running(cast(Steering, pl_module))
        if not trainer.is_global_zero and now - self.looked > _SECONDS_BETWEEN_LOOKS:
            self.looked = now
            trainer.should_stop |= not self.locks.has_leader()

    def on_train_end(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        if self.is_writer:
            self._save_running(cast(Steering, pl_module))
        if trainer.is_global_zero:
            assert self.locks is not None
            self.locks.wait_for_others()
            self._put_in_order(cast(Steering, pl_module))
            self._remove_leftovers(Plan.of(self.folder, cast(Steering, pl_module).data.jobs))

    def on_exception(self, trainer: L.Trainer, pl_module: L.LightningModule, exception: BaseException) -> None:
        # The running jobs may be half-way through an iteration, so their last checkpoint stands.
        if trainer.is_global_zero and self.began is not None:
            with suppress(OSError):
                self._put_in_order(cast(Steering, pl_module))

    def release(self) -> None:
        """Let the folder go. A new one in which nothing was saved is removed."""
        if self.locks is not None:
            is_own = self.locks.own.is_locked
            self.locks.own.release()
            is_begun = any(each.exists() for each in (self.folder.images, self.folder.noise, self.folder.checkpoints))
            if is_own and self.is_new and not is_begun:
                self.folder.config.unlink(missing_ok=True)
                shutil.rmtree(self.folder.locks, ignore_errors=True)
                with suppress(OSError):
                    self.folder.path.rmdir()

    def _lead(self, module: Steering) -> Plan:
        self.folder.check()
        self.is_new, self.locks = not self.folder.config.exists(), Locks(self.folder.locks, 0)
        self.locks.lead()
        if self._holds_work():
            self.check_settings(self.folder)
        return Plan.of(self.folder, module.data.jobs)

    def _holds_work(self) -> bool:
        return self.folder.results.exists() or any(self.folder.checkpoints.glob("*.pt"))

    def _save_running(self, module: Steering) -> None:
        if running := [each for each in (self.batch.searches if self.batch else ()) if not each.done]:
            save_checkpoint(self.checkpoint, running, module.method)
        self.saved = time.perf_counter()

    def _put_in_order(self, module: Steering) -> None:
        assert self.locks is not None
        assert self.began is not None
        with self.locks.writing:
            if next(self.folder.lines(), None) is None:
                return
            self.folder.put_in_order(self.plan.numbers)
            seconds = self.plan.seconds + (time.perf_counter() - self.began if self.plan.pending else 0)
            self.summary = summarise(self.folder, module, seconds)
            write_text(self.folder.summary, json.dumps(self.summary, indent=2) + "\n")

    def _remove_leftovers(self, left: Plan) -> None:
        own = (self.folder.images, self.folder.noise, self.folder.checkpoints)
        partial: list[Path] = [path for folder in own for path in folder.glob(f"*{PARTIAL}")]
        for path in {*partial, *self.folder.checkpoints.glob("*.pt")} - set(left.pending):
            path.unlink()
        with suppress(OSError):
            self.folder.checkpoints.rmdir()
