"""Two ways to use several devices. Lightning launches the ranks; neither wraps the module, so no noise is mixed."""

import lightning as L
import torch.distributed as dist
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from lightning.pytorch.strategies.launchers import _MultiProcessingLauncher

from ddno_lightning.errors import require


class _Unwrapped(DDPStrategy):
    def configure_ddp(self) -> None:
        """DistributedDataParallel would broadcast one job's logits and average the jobs' gradients."""


class SplitJobs(_Unwrapped):
    """Each rank has whole models and its own jobs. `--trainer.strategy ddp`, and the default."""

    def on_train_start(self) -> None:
        # Ranks take different numbers of steps, and Lightning would have them meet at each. From here on they
        # share only the output folder.
        self.barrier()
        dist.destroy_process_group()


class ShardBackbone(_Unwrapped):
    """All ranks run the same jobs in step, each with a slice of the backbone. `--trainer.strategy fsdp`."""


def own_strategy(trainer: L.Trainer) -> SplitJobs | None:
    """What must replace the strategy that Lightning chose, if anything."""
    chosen = trainer.strategy
    if isinstance(chosen, SingleDeviceStrategy | _Unwrapped):
        return None
    # A spawned or forked rank would send its state back through a pickle.
    require(
        type(chosen) is DDPStrategy and not isinstance(chosen.launcher, _MultiProcessingLauncher),
        "--trainer.strategy must be auto or ddp, which split the jobs, or fsdp, which shards the backbone.",
    )
    return SplitJobs(process_group_backend="gloo")
