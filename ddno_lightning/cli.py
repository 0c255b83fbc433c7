"""The `ddno` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from ddno_lightning.errors import InputError
from ddno_lightning.recipes import packaged_recipes

COMMANDS = {
    "fit": "steer a model toward a reward",
    "compare": "run several methods for equal time, side by side",
    "evaluate": "measure a finished run with held-out metrics",
    "geneval": "lay a finished run out for GenEval's scorer, or score it approximately",
    "replay": "run saved noise again, and picture how it was found",
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    commands = "\n".join(f"  {name:10}{purpose}" for name, purpose in COMMANDS.items())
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
        # Imported only now, so that the help above does not wait for PyTorch.
        import_module(f"ddno_lightning.commands.{command}").main(arguments[1:])
    except InputError as error:
        sys.exit(f"ddno: {error}")
    except KeyboardInterrupt as interrupt:
        print(interrupt, file=sys.stderr)
        sys.exit(130)
