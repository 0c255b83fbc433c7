"""Stopping on Ctrl-C or SIGTERM, between two iterations, where the jobs can be saved."""

import signal
import sys
import threading
from collections.abc import Mapping
from typing import Any

import lightning as L

from ddno_lightning.strategies import ShardBackbone


class StopOnSignal(L.Callback):
    """A second Ctrl-C stops at once.

    Attributes:
        received: The signal that asked for the stop, if one did.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._is_listening = False

    def on_train_start(self, trainer: L.Trainer, pl_module: L.LightningModule) -> None:
        def handle(number: int, frame: Any) -> None:
            if self.received == number == signal.SIGINT:
                raise KeyboardInterrupt
            if self.received is None and trainer.is_global_zero:
                print("\nStopping after this iteration, to save the jobs.", file=sys.stderr)
                if trainer.strategy.launcher is not None:
                    trainer.strategy.launcher.kill(signal.SIGTERM)
            self.received = number

        if threading.current_thread() is threading.main_thread():
            self._is_listening = True
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, handle)

    def on_train_batch_end(self, trainer: L.Trainer, *arguments: Any) -> None:
        is_asked = self.received is not None
        if isinstance(trainer.strategy, ShardBackbone):
            is_asked = trainer.strategy.reduce_boolean_decision(is_asked, all=False)
        trainer.should_stop |= is_asked

    def restore(self, handlers: Mapping[signal.Signals, Any]) -> None:
        """Put back the handlers from before the run."""
        for number, handler in handlers.items():
            if self._is_listening and handler is not None:
                signal.signal(number, handler)
