"""The baseline."""

from ddno_lightning.methods.base import Method
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task


class BestOfN(Method):
    """Draws independent samples and keeps the best. With one iteration, it is plain sampling."""

    name = "best_of_n"

    def iterate(self, task: Task, searches: list[Search]) -> None:
        task.offer_plain(searches, task.base_noise(searches))
