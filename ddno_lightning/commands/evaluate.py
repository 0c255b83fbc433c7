"""`ddno evaluate`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ddno_lightning.commands.finished_run import open_run
from ddno_lightning.errors import require
from ddno_lightning.evaluation import check_jobs, estimate, evaluate


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "ddno evaluate",
        description="Measure a finished run with its recipe's held-out metrics, and write evaluation.json there.",
        epilog="Any flag of `ddno fit` may follow, such as a --config with another `evaluation` section.",
        allow_abbrev=False,
    )
    parser.add_argument("folder", type=Path, help="The output folder of a run.")
    options, flags = parser.parse_known_args(arguments)

    cli, folder, results = open_run(options.folder, flags)
    require(bool(cli.metrics), f"{folder.config} has no `evaluation` section. Lay one over it with --config.")
    jobs = [result.job for result in results]
    check_jobs(cli.metrics, jobs)
    figures = {"reward": estimate([result.reward for result in results], jobs)}
    figures |= evaluate(cli.metrics, cli.model.task.backbone, jobs, [result.tokens for result in results])
    for name, figure in figures.items():
        print(f"{name:20}{'–' if figure is None else format(figure, '.3g')}")
    folder.write_evaluation(figures)
