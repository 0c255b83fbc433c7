"""Each job's best sample."""

from ddno_lightning.callbacks.base import JobCallback
from ddno_lightning.methods import Search
from ddno_lightning.module import Steering
from ddno_lightning.results import Result, finite, mean_of


class BestSoFar(JobCallback):
    """Logs the batch's mean `reward/latest` and `reward/best`, and collects the jobs' best samples.

    Attributes:
        collects: False if the samples go to a folder instead, so that memory does not grow with the jobs.
    """

    def __init__(self) -> None:
        self.collects = True
        self._results: dict[int, Result] = {}

    @property
    def results(self) -> list[Result]:
        """The finished jobs, in input order."""
        return [self._results[index] for index in sorted(self._results)]

    def on_iteration(self, module: Steering, searches: list[Search]) -> None:
        latest = mean_of([finite(search.latest.reward) for search in searches])
        best = mean_of([finite(search.best.reward) for search in searches])
        for name, value in (("reward/latest", latest), ("reward/best", best)):
            if value is not None:
                module.log(name, value, batch_size=len(searches))

    def on_job_end(self, module: Steering, search: Search, result: Result) -> None:
        if self.collects:
            self._results[result.job.index] = result
