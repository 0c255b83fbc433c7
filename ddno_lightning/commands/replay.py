"""`ddno replay`."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from ddno_lightning.commands.finished_run import open_run
from ddno_lightning.errors import require, require_positive
from ddno_lightning.fit import GIVEN_IN_PYTHON
from ddno_lightning.methods import Method, Search, Task
from ddno_lightning.noise import Noise, load_noise
from ddno_lightning.pages.render import MAX_JOBS_SHOWN, number, write_page
from ddno_lightning.results import Result
from ddno_lightning.samplers import REAL
from ddno_lightning.storage.folder import OutputFolder


class Replay(NamedTuple):
    label: str
    tokens: list[int]
    reward: float


@torch.no_grad()
def replay(task: Task, method: Method, result: Result, noise: Noise, real: bool, steps: int | None) -> Replay:
    """Run one job's saved noise through the method's surrogate or the real sampler."""
    if steps is not None:
        task = replace(task, sampler=task.sampler.with_steps(steps, task.backbone.length))
        task.sampler.check(task.backbone)
    relaxation = REAL if real else method.surrogate()
    search = Search(result.job)
    search.prompt = method.prompt(result.job)
    tokens = task.sample([search], noise, relaxation).x.ids
    label = "real sampler" if task.sampler.is_real(relaxation) else "surrogate"
    label += "" if steps is None else f", {steps} steps"
    return Replay(label, tokens[0].tolist(), task.score([search], tokens).item())


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "ddno replay",
        description="Run saved noise again, and picture the noise and the sample as the optimisation went on.",
        epilog="Any flag of `ddno fit` may follow, such as --model.sampler.temperature.",
        allow_abbrev=False,
    )
    parser.add_argument("folder", type=Path, help="The output folder of a run.")
    parser.add_argument("--jobs", type=int, nargs="+", help="Which jobs, from 0. By default, the first 200.")
    parser.add_argument("--steps", type=int, nargs="+", help="Step counts to try. By default, the run's own.")
    parser.add_argument("--real", action="store_true", help="Use the real sampler, where the run used a surrogate.")
    options, flags = parser.parse_known_args(arguments)
    for steps in options.steps or ():
        require_positive(steps=steps)

    cli, folder, results = open_run(options.folder, flags)
    task, method = cli.model.task, cli.model.method
    for key in ("model.sampler", "model.method", "model.reward"):
        was_object = f"# {key}{GIVEN_IN_PYTHON}" in folder.config.read_text(encoding="utf-8")
        require(cli.config[key] is not None or not was_object, f"The run's {key} was a Python object. Give --{key}.")
    require(method.is_replayable, f"The samples of {method.name} depend on the reward too, not on their noise alone.")
    by_index = {result.job.index: result for result in results}
    unknown = [index for index in options.jobs or () if index not in by_index]
    require(not unknown, f"{folder.results} has no job {unknown[:1]}. Its jobs go up to {max(by_index)}.")
    chosen = [by_index[index] for index in options.jobs] if options.jobs else results[:MAX_JOBS_SHOWN]
    task.guide = task.fluency = None
    task.load_rewards([result.job for result in chosen])

    jobs = []
    for result in chosen:
        noise = _saved_noise(folder, result, task)
        replays = [replay(task, method, result, noise, options.real, steps) for steps in options.steps or [None]]
        for each in replays:
            changed = sum(a != b for a, b in zip(each.tokens, result.tokens, strict=True))
            outcome = f"{changed} of {len(each.tokens)} tokens differ" if changed else "the same tokens"
            print(f"job {result.job.index}, {each.label}: reward {number(each.reward)}, {outcome}")
        jobs.append((result, replays))
    write_page(folder.replay, "replay.html", task.backbone, jobs=jobs)
    print(f"Page: {folder.replay}")


def _saved_noise(folder: OutputFolder, result: Result, task: Task) -> Noise:
    path = folder.noise_of(result)
    require(path.is_file(), f"{path} is missing.")
    noise = load_noise(path, task.backbone.device)
    require(noise.start.shape[1] == task.backbone.length, f"{path} was saved for another length.")
    return noise
