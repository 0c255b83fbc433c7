"""From flags and recipes to a finished run. The command and the Python interface both come through here."""

import logging
import secrets
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, cast

import lightning as L
import torch
from jsonargparse.typing import NonNegativeFloat
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ProgressBar
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI

from ddno_lightning.callbacks import BestSoFar, LogKL, RewardProgressBar, StopOnSignal, WriteReport, WriteResults
from ddno_lightning.data import PromptData
from ddno_lightning.errors import InputError, require
from ddno_lightning.evaluation import SampleMetric
from ddno_lightning.failures import GO_ON, advising
from ddno_lightning.module import Steering
from ddno_lightning.recipes import packaged_recipes, resolve_recipes
from ddno_lightning.results import Result
from ddno_lightning.settings import differences
from ddno_lightning.storage.folder import OutputFolder
from ddno_lightning.strategies import ShardBackbone, own_strategy

GIVEN_IN_PYTHON = " was given in Python"
TRAINER_DEFAULTS = {
    "devices": 1,
    "max_epochs": 1,
    "logger": False,
    "log_every_n_steps": 1,
    "enable_checkpointing": False,
    "enable_model_summary": False,
}


@dataclass
class Sweep:
    """One flag, such as `model.method.scale`, and the values to try."""

    flag: str
    values: list[int | float | str]


class _Parser(LightningArgumentParser):
    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if self.exit_on_error is False:  # jsonargparse's own attempts, whose failures it handles
            super().error(message, ex)
        raise InputError(message) from ex


class FitCLI(LightningCLI):
    """Builds the module, the data and the Trainer. No model loads until `fit`."""

    model: Steering
    datamodule: PromptData

    def __init__(self, arguments: Sequence[str], objects: dict[str, Any] | None = None) -> None:
        """
        Args:
            arguments: The flags of `ddno fit`.
            objects: Values for keys such as `model.reward`, which replace those of the recipe.
        """
        self.objects = objects or {}
        with _quiet_lightning():
            super().__init__(
                Steering,
                PromptData,
                args=list(arguments),
                run=False,
                save_config_callback=None,
                seed_everything_default=0,
                trainer_defaults=TRAINER_DEFAULTS,
                parser_class=_Parser,
                parser_kwargs={
                    "prog": "ddno fit",
                    "usage": "ddno fit --config RECIPE [--config methods/NAME] [--data.prompts FILE] [--output DIR]",
                    "description": "Steer a frozen model toward a reward.",
                    "allow_abbrev": False,
                },
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )

    @property
    def metrics(self) -> dict[str, SampleMetric]:
        return self.config_init.evaluation or {}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--output", type=str | None, help="The folder for the results.")
        parser.add_argument(
            "--evaluation",
            type=dict[str, SampleMetric],
            default={},
            help="Held-out metrics by name, for `ddno evaluate` and `ddno compare`.",
        )
        parser.add_argument(
            "--sweep", type=Sweep | None, help="Values of one flag, which `ddno compare` tries in turn."
        )
        parser.add_argument(
            "--checkpoint_seconds", type=NonNegativeFloat, default=60, help="How often running jobs are saved."
        )
        parser.link_arguments("seed_everything", "model.seed", compute_fn=int)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        arguments, self.recipes = resolve_recipes(args)
        # A console script, unlike `python`, does not look for modules in the current folder.
        own = [recipe.absolute().parent for recipe in self.recipes if recipe not in packaged_recipes().values()]
        for folder in map(str, (Path.cwd(), *own)):
            if folder not in sys.path:
                sys.path.append(folder)
        self.config = parser.parse_args(arguments)
        if self.config.seed_everything is True:
            self.config.seed_everything = secrets.randbits(32)
        seed = self.config.seed_everything
        require(0 <= seed < 2**32, f"--seed_everything must be between 0 and {2**32 - 1}, but is {seed}.")

    def instantiate_classes(self) -> None:
        config = self.config
        config.model.seed = int(config.seed_everything)
        on_gpu = config.trainer.accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available()
        if config.trainer.precision is None and on_gpu and torch.cuda.is_bf16_supported(including_emulation=False):
            config.trainer.precision = "bf16-mixed"

        for key in self.objects:
            config[key] = None
        given = "".join(
            f"# {key}{GIVEN_IN_PYTHON}, as a {type(each).__name__}.\n" for key, each in self.objects.items()
        )
        self.config_text = given + self.parser.dump(config, skip_unset=False)
        for key, value in self.objects.items():
            config[key] = value
        try:
            super().instantiate_classes()
        except ValueError as error:
            # jsonargparse buries a constructor's message in a long one of its own.
            cause: BaseException | None = error
            while cause is not None and not isinstance(cause, InputError):
                cause = cause.__cause__
            if cause is None:
                raise
            raise InputError(str(cause)) from error

    def instantiate_trainer(self, **kwargs: Any) -> L.Trainer:
        """Add our callbacks to the user's. Only a progress bar of their own takes the place of ours."""
        settings = self.config_init.trainer
        theirs = settings.callbacks if isinstance(settings.callbacks, list) else [settings.callbacks]
        callbacks = [callback for callback in theirs if callback is not None]
        if settings.enable_progress_bar is not False and not any(isinstance(each, ProgressBar) for each in callbacks):
            callbacks.append(RewardProgressBar())
        self.best = BestSoFar()
        # Lightning would choose a Mac's GPU, which lacks the float64 that rewards use.
        if settings.accelerator == "auto" and not torch.cuda.is_available():
            kwargs["accelerator"] = "cpu"
        if settings.strategy == "fsdp":
            kwargs["strategy"] = ShardBackbone()
        kwargs["callbacks"] = [self.best, LogKL(), *callbacks]
        try:
            trainer = super().instantiate_trainer(**kwargs)
            strategy = own_strategy(trainer)
            return trainer if strategy is None else super().instantiate_trainer(**kwargs | {"strategy": strategy})
        except (MisconfigurationException, ValueError) as error:
            raise InputError(f"The --trainer settings cannot work. {error}") from error

    def fit(self, folder: OutputFolder | None) -> list[Result]:
        """Run every job, and return the results. They are also written to `folder`, if there is one."""
        if folder is not None:
            return folder.read() if self.fit_into(folder) else []
        require(self.trainer.world_size == 1, "A run on several devices needs an output folder, where its ranks meet.")
        with _quiet_lightning(), advising():
            self.trainer.fit(self.model, datamodule=self.datamodule)
        return self.best.results

    def fit_into(self, folder: OutputFolder) -> dict[str, Any]:
        """Run the jobs that the folder lacks. Rank 0 returns its summary, unless no job has ended."""
        written = WriteResults(folder, self.config_text, self._check_settings, self.config.checkpoint_seconds)
        stop, self.best.collects = StopOnSignal(), False
        # First, so that a failure in a user's callback cannot lose a finished job.
        cast(Any, self.trainer).callbacks[:0] = [written, WriteReport(written), stop]
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            with _quiet_lightning(), advising():
                self.trainer.fit(self.model, datamodule=self.datamodule)
        finally:
            written.release()
            stop.restore(handlers)
        done, jobs = written.summary.get("jobs", 0), len(self.datamodule.jobs)
        if stop.received is not None and self.trainer.is_global_zero and done < jobs:
            message = f"Stopped with {done} of {jobs} jobs finished, and the running ones saved. {GO_ON}"
            raise (KeyboardInterrupt if stop.received == signal.SIGINT else SystemExit)(message)
        return written.summary

    def differences_from(self, folder: OutputFolder) -> dict[str, str]:
        """The settings that would change the folder's results, by flag."""
        try:
            with _quiet_lightning():
                return differences(self.parser.parse_args([f"--config={folder.config}"]), self.config)
        except InputError as error:
            raise InputError(f"Cannot read the settings in {folder.config}. {error}") from error

    def _check_settings(self, folder: OutputFolder) -> None:
        heading = [line for line in folder.config.read_text("utf-8").splitlines() if line.startswith("# model.")]
        require(
            not any(key.startswith("model.") for key in self.objects) and not heading,
            f"{folder.path} holds a run, and a model or reward given as a Python object cannot be compared with it. "
            "Choose another output, or name the object by `class_path` in a config, which can be resumed.",
        )
        found = list(self.differences_from(folder).values())
        require(
            not found,
            f"{folder.path} was made with other settings: {'; '.join(found[:3])}. "
            "Restore them, or choose another --output.",
        )


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Lightning's tips are about training networks, which this is not."""
    loggers = [logging.getLogger(f"lightning.{part}") for part in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*`LightningModule.configure_optimizers` returned `None`")
        warnings.filterwarnings("ignore", "GPU available but not used")
        warnings.filterwarnings("ignore", r".*isinstance\(treespec, LeafSpec\)")
        warnings.filterwarnings("ignore", r"(?s).*(instantiate_classes|JsonargparseDeprecationWarning)")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            # This one says which rank has died.
            logging.getLogger("lightning.fabric.strategies.launchers").setLevel(logging.INFO)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
