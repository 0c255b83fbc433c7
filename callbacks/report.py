"""The report: one page that needs no other file."""

import base64
import io
from collections.abc import Sequence
from importlib.resources import files

import jinja2
import numpy as np
from PIL import Image

from ddno_lightning.callbacks.base import JobCallback
from ddno_lightning.callbacks.results import WriteResults
from ddno_lightning.module import Steering
from ddno_lightning.results import Result

MAX_JOBS_SHOWN = 200


class WriteReport(JobCallback):
    """Writes `report.html`: each job before and after, and the curves of reward and KL."""

    def __init__(self, written: WriteResults) -> None:
        """
        Args:
            written: The callback whose run to show. It must come earlier in the Trainer's list.
        """
        self.written = written

    def on_run_end(self, module: Steering) -> None:
        if not self.written.summary:
            return
        results = self.written.best.results
        page = render(
            "report.html",
            summary=self.written.summary,
            config=self.written.config,
            results=results[:MAX_JOBS_SHOWN],
            curves=_curves(results),
        )
        self.written.folder.report.write_text(page, encoding="utf-8")


def render(template: str, **values: object) -> str:
    """Fill one of the packaged pages. Every value is escaped, so users' text stays text."""
    loader = jinja2.FileSystemLoader(str(files("ddno_lightning.callbacks") / "templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"number": _number, "png": _png}
    return environment.get_template(template).render(**values)


def _number(value: float | None) -> str:
    return "none" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _png(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _curves(results: Sequence[Result]) -> str:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(10, 3), layout="constrained")
    reward, kl = figure.subplots(1, 2)
    for axes, column, label in (
        (reward, "best_reward", "best so far"),
        (reward, "reward", "latest"),
        (kl, "kl", ""),
    ):
        means = _mean_by_iteration(results, column)
        axes.plot(means, label=label, marker="." if len(means) <= 60 else None)
    for axes, title in ((reward, "Mean reward"), (kl, "Mean KL from the base model's noise (nats)")):
        axes.set(title=title, xlabel="iteration")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.spines[["top", "right"]].set_visible(False)
    reward.legend(frameon=False)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _mean_by_iteration(results: Sequence[Result], column: str) -> np.ndarray:
    """A job that ended early keeps its last value, so the mean is always over the same jobs."""
    longest = max(len(result.history) for result in results)
    totals, counts = np.zeros(longest), np.zeros(longest)
    for result in results:
        values = np.pad(
            [getattr(record, column) for record in result.history], (0, longest - len(result.history)), "edge"
        )
        totals += np.where(np.isfinite(values), values, 0)
        counts += np.isfinite(values)
    return np.divide(totals, counts, out=np.full(longest, np.nan), where=counts > 0)
