"""Opening an output folder again, with its models."""

from collections.abc import Sequence
from pathlib import Path

from ddno_lightning.fit import FitCLI
from ddno_lightning.results import Result
from ddno_lightning.storage.folder import OutputFolder

_ONE_DEVICE = ("--trainer.devices=1", "--trainer.num_nodes=1", "--trainer.strategy=auto", "--model.reward_device=null")


def open_run(path: Path, flags: Sequence[str]) -> tuple[FitCLI, OutputFolder, list[Result]]:
    """The run's settings with `flags` laid over them, its folder and its results. Only the backbone is loaded."""
    folder = OutputFolder(path)
    results = folder.read()
    # The jobs come from the results, because the prompt file may have changed or gone.
    cli = FitCLI([f"--config={folder.config}", "--data.prompts=null", *_ONE_DEVICE, *flags])
    cli.model.task.load_backbone([], cli.trainer.strategy.root_device, cli.model.trunk_dtype(cli.trainer))
    return cli, folder, results
