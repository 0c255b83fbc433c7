"""How far the noise has moved."""

from ddno_lightning.callbacks.base import JobCallback
from ddno_lightning.methods import Search
from ddno_lightning.module import Steering
from ddno_lightning.results import finite, mean_of


class LogKL(JobCallback):
    """Logs the batch's mean `kl`, in nats a sequence, between the optimised noise and the base model's."""

    def on_iteration(self, module: Steering, searches: list[Search]) -> None:
        kl = mean_of([finite(search.latest.kl) for search in searches])
        if kl is not None:
            module.log("kl", kl, batch_size=len(searches))
