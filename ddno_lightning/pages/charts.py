"""Curves, as PNG. Matplotlib is slow to import, so that waits until a chart is drawn."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ddno_lightning.results import Result


def progress_chart(results: Sequence[Result]) -> bytes:
    """Mean reward and KL against the iteration."""
    figure, (reward, kl) = _panels(["Mean reward", "Mean KL from the base model's noise (nats)"], ["iteration"] * 2)
    iterations = np.arange(max(len(result.history) for result in results))
    for axes, column, label in ((reward, "best_reward", "best so far"), (reward, "reward", "latest"), (kl, "kl", "")):
        means = mean_curve(results, column, None, iterations)
        axes.plot(means, label=label, marker="." if len(means) <= 60 else None)
        axes.locator_params("x", integer=True)
    reward.legend(frameon=False)
    return _png(figure)


def comparison_chart(methods: Mapping[str, Sequence[Result]]) -> bytes:
    """The mean best reward against wall time and against model calls: the paper's Figures 3 and 4."""
    costs = {"seconds": "seconds a job", "denoiser_calls": "denoiser calls a job"}
    figure, panels = _panels(["Mean reward of the best sample"] * 2, list(costs.values()))
    for axes, cost in zip(panels, costs, strict=True):
        for index, (name, results) in enumerate(methods.items()):
            grid = cost_grid(results, cost)
            axes.plot(grid, mean_curve(results, "best_reward", cost, grid), label=name, lw=1.5 if index else 3)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.get_major_locator().set_params(subs=(1, 2, 5))
        axes.tick_params("x", which="minor", labelbottom=False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return _png(figure)


def cost_grid(results: Sequence[Result], cost: str) -> np.ndarray:
    """From when every job has its first sample, to when the last one ends."""
    first, last = (max(getattr(result.history[end], cost) for result in results) for end in (0, -1))
    return np.geomspace(first, last, 200)


def mean_curve(results: Sequence[Result], column: str, cost: str | None, grid: np.ndarray) -> np.ndarray:
    """The mean of a history column at each cost, or iteration. A job that has ended keeps its last value."""
    totals, counts = np.zeros(len(grid)), np.zeros(len(grid))
    for result in results:
        spent = [getattr(record, cost) for record in result.history] if cost else range(len(result.history))
        reached = (np.searchsorted(spent, grid, side="right") - 1).clip(0)
        values = np.array([getattr(record, column) for record in result.history])[reached]
        totals += np.where(np.isfinite(values), values, 0)
        counts += np.isfinite(values)
    return np.divide(totals, counts, out=np.full(len(grid), np.nan), where=counts > 0)


def _panels(titles: list[str], labels: list[str]) -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.2), dpi=130, layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, title, label in zip(panels, titles, labels, strict=True):
        axes.set(title=title, xlabel=label)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _png(figure: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
