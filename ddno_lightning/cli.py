"""The `ddno` command."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ddno_lightning.errors import InputError
from ddno_lightning.recipes import packaged_recipes


def fit(arguments: Sequence[str]) -> None:
    """steer a model toward a reward"""
    from ddno_lightning.fit import FitCLI
    from ddno_lightning.output_folder import OutputFolder
    from ddno_lightning.results import mean_of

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


COMMANDS: dict[str, Callable[[Sequence[str]], None]] = {"fit": fit}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    commands = "\n".join(f"  {name:9}{command.__doc__}" for name, command in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="ddno",
        usage="ddno COMMAND [flags]",
        description=f"commands:\n{commands}\n\n`ddno COMMAND --help` lists a command's flags.",
        epilog="recipes for --config:\n" + "\n".join(f"  {name}" for name in packaged_recipes()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help=argparse.SUPPRESS)
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    try:
        COMMANDS[command](arguments[1:])
    except InputError as error:
        sys.exit(f"ddno: {error}")
