"""`ddno fit`."""

from collections.abc import Sequence
from pathlib import Path

from ddno_lightning.errors import InputError
from ddno_lightning.fit import FitCLI
from ddno_lightning.output_folder import OutputFolder
from ddno_lightning.results import mean_of


def main(arguments: Sequence[str]) -> None:
    cli = FitCLI(arguments)
    name = cli.recipes[0].stem if cli.recipes else "run"
    output = cli.config.output
    folder = OutputFolder.numbered(Path("runs", name)) if output is None else OutputFolder(Path(output))
    results = cli.fit(folder)
    if not results:
        raise InputError("The Trainer stopped before any job had ended. Check --trainer.max_steps and its kin.")
    before, after = (mean_of([getattr(each, key) for each in results]) for key in ("initial_reward", "reward"))
    rewards = "" if before is None or after is None else f" Mean reward {after:.3g}, from {before:.3g}."
    print(f"Finished {len(results)} of {len(cli.datamodule.jobs)} jobs.{rewards}")
    print(f"Results: {folder.results}\nReport:  {folder.report}")
