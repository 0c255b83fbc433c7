"""What is recorded and shown while jobs run."""

from ddno_lightning.callbacks.best_so_far import BestSoFar
from ddno_lightning.callbacks.evaluate import Evaluate
from ddno_lightning.callbacks.kl import LogKL
from ddno_lightning.callbacks.progress import RewardProgressBar
from ddno_lightning.callbacks.report import WriteReport
from ddno_lightning.callbacks.results import WriteResults
from ddno_lightning.callbacks.signals import StopOnSignal

__all__ = ["BestSoFar", "Evaluate", "LogKL", "RewardProgressBar", "StopOnSignal", "WriteReport", "WriteResults"]
