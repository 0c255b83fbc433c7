"""`ddno fit`."""

from collections.abc import Sequence
from pathlib import Path

from ddno_lightning.errors import require
from ddno_lightning.failures import GO_ON
from ddno_lightning.fit import FitCLI
from ddno_lightning.storage.folder import OutputFolder


def main(arguments: Sequence[str]) -> None:
    cli = FitCLI(arguments)
    name = cli.recipes[0].stem if cli.recipes else "run"
    output = cli.config.output
    folder = OutputFolder.numbered(Path("runs", name)) if output is None else OutputFolder(Path(output))
    summary = cli.fit_into(folder)
    if not cli.trainer.is_global_zero:
        return
    done, jobs = summary.get("jobs", 0), len(cli.datamodule.jobs)
    if done:
        before, after = summary["mean_initial_reward"], summary["mean_reward"]
        rewards = "" if before is None or after is None else f" Mean reward {after:.3g}, from {before:.3g}."
        print(f"Finished {done} of {jobs} jobs.{rewards}\nResults: {folder.results}\nReport:  {folder.report}")
    cause = "A rank, or the Trainer," if cli.trainer.world_size > 1 else "The Trainer"
    require(done == jobs, f"{cause} stopped with {jobs - done} jobs unfinished. {GO_ON}")
