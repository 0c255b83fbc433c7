"""The table of a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ddno_lightning.backbones import Backbone
from ddno_lightning.evaluation import Estimate, SampleMetric, estimate, evaluate
from ddno_lightning.methods.search import Milestone
from ddno_lightning.pages.charts import cost_grid, mean_curve
from ddno_lightning.results import Result, mean_of

_SHARE_OF_GAIN = 0.9


@dataclass
class Entry:
    """A method in a comparison, with the results of all its seeds.

    Attributes:
        base_seconds: For each result, the first method's mean time under the same seed. Empty if it was not timed.
        flags: What a sweep sets, after the config.
        stops: Numbers of iterations that each get a row, read from the same runs.
    """

    name: str
    config: str
    multiple: float
    flags: tuple[str, ...] = ()
    stops: tuple[int, ...] = ()
    results: list[Result] = field(default_factory=list)
    base_seconds: list[float] = field(default_factory=list)


class Row(NamedTuple):
    label: str
    figures: dict[str, Estimate | None]


def table(entries: Sequence[Entry], metrics: Mapping[str, SampleMetric], backbone: Backbone) -> list[Row]:
    """The unsteered samples, and then each method: at the first one's time, and at its own if that is another."""
    goal = goal_reward(entries[0].results)

    def row(label: str, results: list[Result], iterations: list[int], to_goal: float | None) -> Row:
        jobs = [result.job for result in results]
        best = [_best_at(result, iteration) for result, iteration in zip(results, iterations, strict=True)]
        figures = {"reward": estimate([each.reward for each in best], jobs)}
        figures |= evaluate(metrics, backbone, jobs, [each.tokens for each in best])
        for cost in ("seconds", "denoiser_calls", "reward_calls"):
            spent = [getattr(result.history[at], cost) for result, at in zip(results, iterations, strict=True)]
            figures[cost.replace("_", " ")] = Estimate(float(np.mean(spent)), None, None)
        return Row(label, figures | {"seconds to goal": None if to_goal is None else Estimate(to_goal, None, None)})

    rows = [row("unsteered", entries[0].results, [0] * len(entries[0].results), None)]
    for entry in entries:
        results, to_goal = entry.results, seconds_to_reach(entry.results, goal)
        if not entry.base_seconds:
            for stop in entry.stops or [None]:
                label = entry.name if stop is None else f"{entry.name}, iterations {stop}"
                rows.append(row(label, results, [len(result.history[:stop]) - 1 for result in results], to_goal))
            continue
        for multiple in sorted({min(1.0, entry.multiple), entry.multiple}):
            label = entry.name if multiple == 1 else f"{entry.name}, {multiple:g}× time"
            timed = zip(results, entry.base_seconds, strict=True)
            rows.append(row(label, results, [_iteration_at(each, multiple * base) for each, base in timed], to_goal))
    return rows


def unsteered(results: Sequence[Result]) -> list[Milestone]:
    return [result.milestones[0] for result in results]


def goal_reward(results: Sequence[Result]) -> float:
    before, after = (mean_of([getattr(each, key) for each in results]) or 0.0 for key in ("initial_reward", "reward"))
    return before + _SHARE_OF_GAIN * (after - before)


def seconds_to_reach(results: Sequence[Result], goal: float) -> float | None:
    grid = cost_grid(results, "seconds")
    reached = grid[mean_curve(results, "best_reward", "seconds", grid) >= goal]
    return float(reached[0]) if len(reached) else None


def _iteration_at(result: Result, seconds: float) -> int:
    """The first iteration that ends at or after `seconds`, so that a rival never gets less than its time."""
    last = len(result.history) - 1
    return next((index for index, record in enumerate(result.history) if record.seconds >= seconds), last)


def _best_at(result: Result, iteration: int) -> Milestone:
    return [milestone for milestone in result.milestones if milestone.iteration <= iteration][-1]
