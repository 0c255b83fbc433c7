"""`ddno compare`."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from ddno_lightning.commands.comparison import Entry, goal_reward, table, unsteered
from ddno_lightning.errors import InputError, require, require_positive
from ddno_lightning.evaluation import check_jobs
from ddno_lightning.fit import FitCLI
from ddno_lightning.pages.charts import comparison_chart
from ddno_lightning.pages.render import MAX_JOBS_SHOWN, data_url, write_page
from ddno_lightning.recipes import packaged_recipes
from ddno_lightning.results import Result
from ddno_lightning.storage.folder import OutputFolder, as_json

_MODEL_ROLES = ("backbone", "reward", "guide", "fluency")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "ddno compare",
        description="Run several methods on one recipe for equal wall time, and set them side by side in one page.",
        epilog="Any flag of `ddno fit` may follow, and applies to every method; --config is needed. "
        "Runs that the output folder holds already are kept, so a comparison can be continued or extended.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--methods",
        nargs="+",
        default=["path_noise", "best_of_n"],
        help="Method names, or configs to lay over the recipe. The first runs for the recipe's own budget, and "
        "sets the time of the others. `best_of_n:10` gets ten times that time.",
    )
    parser.add_argument("--seeds", type=int, default=3, help="How many seeds, counting from --seed_everything.")
    parser.add_argument(
        "--equal",
        choices=["time", "iterations"],
        default="time",
        help="With `iterations`, each method runs for what its own config says.",
    )
    parser.add_argument("--output", type=Path, help="The folder for the runs and the page.")
    options, flags = parser.parse_known_args(arguments)
    require_positive(seeds=options.seeds)
    output = options.output or OutputFolder.numbered(Path("runs", "comparison")).path

    entries = [_entry(text) for text in options.methods]
    require(len({entry.name for entry in entries}) == len(entries), "--methods holds two of the same name.")
    runner = _Runner(flags, output)
    entries = [each for entry in entries for each in runner.swept(entry, options.equal == "iterations")]
    for entry in entries:
        runner.check(entry)
    for offset in range(options.seeds):
        seconds = None
        for entry in entries:
            results = runner.run(entry, offset, None if seconds is None else entry.multiple * seconds)
            entry.results += results
            if seconds is not None:
                entry.base_seconds += [seconds] * len(results)
            elif options.equal == "time":
                seconds = sum(result.seconds for result in results) / len(results)
    _report(runner.cli, entries, options.seeds, output)


def _entry(text: str) -> Entry:
    config, _, multiple = text.rpartition(":")
    if not multiple.replace(".", "", 1).isdigit():
        config, multiple = text, "1"
    require_positive(**{f"The multiple in {text}": float(multiple)})
    is_method = f"methods/{config}" in packaged_recipes()
    return Entry(Path(config).stem, f"methods/{config}" if is_method else config, float(multiple))


class _Runner:
    """Runs one method with one seed, or reads that run back. Each model loads only once."""

    def __init__(self, flags: Sequence[str], output: Path) -> None:
        self.flags, self.output = list(flags), output
        self.models: dict[str, Any] = {}
        self.cli = self._build(self.flags)
        require(self.cli.trainer.world_size == 1, "A comparison runs on one device, so that its times mean the same.")
        self.first_seed = int(self.cli.config.seed_everything)

    def swept(self, entry: Entry, may_count: bool) -> list[Entry]:
        """One entry for each value of the config's `sweep`. Numbers of iterations share the longest run."""
        sweep = FitCLI([*self.flags, f"--config={entry.config}"]).config_init.sweep
        if sweep is None or (sweep.flag == "model.iterations" and not may_count):
            return [entry]
        require(len(sweep.values) > 0, f"The sweep of {entry.config} has no values.")
        if sweep.flag == "model.iterations":
            is_valid = all(isinstance(value, int) and value > 0 for value in sweep.values)
            require(is_valid, f"The sweep of {entry.config} must hold whole numbers above zero.")
            return [replace(entry, flags=(f"--{sweep.flag}={max(sweep.values)}",), stops=tuple(sweep.values))]
        return [
            replace(
                entry,
                name=f"{entry.name}-{quote(str(value), safe='')}",
                flags=(f"--{sweep.flag}={value}",),
                results=[],
                base_seconds=[],
            )
            for value in sweep.values
        ]

    def check(self, entry: Entry) -> None:
        """Refuse a method that cannot work now, not after the others have run."""
        cli = self._build([*self.flags, f"--config={entry.config}", *entry.flags])
        check_jobs(cli.metrics, cli.datamodule.jobs)
        cli.model.load(cli.datamodule.jobs, cli.trainer)

    def run(self, entry: Entry, offset: int, seconds: float | None) -> list[Result]:
        seed = self.first_seed + offset
        flags = [*self.flags, f"--config={entry.config}", *entry.flags, f"--seed_everything={seed}"]
        if seconds is not None:
            flags += ["--model.iterations=null", f"--model.max_seconds={seconds}"]
        cli, folder = self._build(flags), OutputFolder(self.output / entry.name / f"seed-{seed}")
        if folder.config.exists() and (results := self._reusable(cli, folder, is_timed=seconds is not None)):
            return results
        if seconds is not None:
            cli.model.budget = replace(cli.model.budget, overrun=True)
        print(f"{entry.name}, seed {seed}", flush=True)
        return cli.fit(folder)

    def _reusable(self, cli: FitCLI, folder: OutputFolder, is_timed: bool) -> list[Result] | None:
        """The folder's results, if they answer this run. One with another time is set aside, never deleted."""
        differing, before = cli.differences_from(folder), yaml.safe_load(folder.config.read_bytes())
        time_differs = is_timed and bool(differing.pop("model.max_seconds", ""))
        if before["data"]["batch_size"] != cli.config.data.batch_size:  # it changes the time that a job takes
            differing["data.batch_size"] = ""
        jobs = [job.identity for job in cli.datamodule.jobs]
        results = folder.read() if any(folder.lines()) else []
        if not {result.job.identity for result in results} <= set(jobs):
            differing["its jobs"] = ""
        if differing:
            raise InputError(
                f"{folder.path} differs in {next(iter(differing))}. Move it away, or choose another --output."
            )
        is_whole = [result.job.identity for result in results] == jobs
        if is_whole and not (time_differs and before["model"]["max_seconds"] < cli.config.model.max_seconds):
            return results
        if time_differs:
            folder.path.rename(OutputFolder.numbered(Path(f"{folder.path}-set-aside")).path)
        return None

    def _build(self, flags: list[str]) -> FitCLI:
        cli = FitCLI(flags)
        models = {role: getattr(cli.model.task, role) for role in _MODEL_ROLES}
        shared = {role: self.models.setdefault(str(cli.config.model[role]), each) for role, each in models.items()}
        cli.model.task = replace(cli.model.task, **shared)
        return cli


def _report(cli: FitCLI, entries: list[Entry], seeds: int, output: Path) -> None:
    backbone, jobs = cli.model.task.backbone.prepare(cli.trainer.strategy.root_device), cli.datamodule.jobs
    rows = table(entries, cli.metrics, backbone)
    chart = comparison_chart({entry.name: entry.results for entry in entries})
    columns = [("unsteered", unsteered(entries[0].results))]
    columns += [(entry.name, [result.milestones[-1] for result in entry.results]) for entry in entries]
    side_by_side = [(job, [(name, each[job.index]) for name, each in columns]) for job in jobs[:MAX_JOBS_SHOWN]]

    (output / "comparison.png").write_bytes(chart)
    figures = {row.label: as_json(row.figures) for row in rows}
    (output / "comparison.json").write_text(json.dumps(figures, indent=2) + "\n")
    page = output / "comparison.html"
    values = {"rows": rows, "side_by_side": side_by_side, "goal": goal_reward(entries[0].results), "seeds": seeds}
    write_page(page, "comparison.html", backbone, jobs=len(jobs), chart=data_url(chart, "image/png"), **values)
    width = max(len(row.label) for row in rows) + 2
    for row in rows:
        print(
            row.label.ljust(width) + "  ".join(f"{name} {each.mean:.3g}" for name, each in row.figures.items() if each)
        )
    print(f"Page: {page}")
