"""The LightningModule. One training step is one iteration on one batch of jobs."""

from dataclasses import replace
from typing import Any, cast

import lightning as L
import torch
from torch import nn

from ddno_lightning.backbones import Backbone
from ddno_lightning.data import PromptData
from ddno_lightning.errors import InputError, require
from ddno_lightning.jobs import Job
from ddno_lightning.methods import Batch, Budget, Method, PathNoise, Task
from ddno_lightning.results import Result
from ddno_lightning.rewards import Reward
from ddno_lightning.samplers import Ancestral, Sampler
from ddno_lightning.strategies import ShardBackbone

_TRUNK_DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16}


class Steering(L.LightningModule):
    """Steers a frozen backbone toward a reward.

    The frozen models live in `task`, outside the module tree, so no checkpoint or strategy ever sees them. The
    module's only parameters are the noise logits of the jobs that are running.
    """

    def __init__(
        self,
        backbone: Backbone | None = None,
        sampler: Sampler | None = None,
        method: Method | None = None,
        reward: Reward | None = None,
        guide: Reward | None = None,
        fluency: Reward | None = None,
        fluency_weight: float = 0.1,
        raw_reward: bool = False,
        iterations: int | None = 50,
        max_seconds: float | None = None,
        target_reward: float | None = None,
        reward_device: str | None = None,
        seed: int = 0,
    ) -> None:
        """
        Args:
            backbone: The frozen denoiser.
            sampler: Its reverse process. By default, 16 ancestral steps.
            method: How each iteration is spent. By default, path noise.
            reward: Scores the samples and selects the best.
            guide: A smoother reward, which gives the gradient in the reward's place.
            fluency: A second score, such as a log-likelihood, that counts only in selecting the best sample.
            fluency_weight: What one unit of fluency is worth, as a share of the range of a job's objective.
            raw_reward: Steer and select by the reward's own value, as the paper does, not by its objective, such as
                a probability's log-odds.
            iterations: How many candidates a job gets, the unoptimised one included.
            max_seconds: Each job's budget of wall time. A batch of B jobs gets B times as much.
            target_reward: A job stops as soon as its best sample reaches this.
            reward_device: Where the rewards run, such as `cuda:1`. By default, beside the backbone.
            seed: With the job itself, the source of all a job's randomness.
        """
        super().__init__()
        if backbone is None:
            raise InputError("There is no model to steer. Give a recipe, as in --config topic, or --model.backbone.")
        self.automatic_optimization = False
        self.task = Task(
            backbone, sampler or Ancestral(), reward, guide, fluency, fluency_weight, seed, raw_reward, reward_device
        )
        self.method = method or PathNoise()
        self.budget = Budget(iterations, max_seconds, target_reward)
        self.noise = nn.ModuleList()

    @property
    def data(self) -> PromptData:
        return cast(Any, self.trainer).datamodule

    def setup(self, stage: str) -> None:
        self.load(self.data.jobs, self.trainer)

    def load(self, jobs: list[Job], trainer: L.Trainer) -> None:
        """Check the input and load the models, with the cheapest checks first."""
        require(trainer.max_steps == -1, "--trainer.max_steps counts nothing here. Use --model.iterations.")
        self.task.is_sharded = isinstance(trainer.strategy, ShardBackbone)
        devices = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
        require(
            self.task.reward_device in (None, *devices), f"--model.reward_device must be one of: {', '.join(devices)}."
        )
        require(trainer.strategy.root_device.type in ("cpu", "cuda"), "--trainer.accelerator must be cpu or cuda.")
        self.task.check(jobs)
        shown = [replace(job, prompt=self.method.prompt(job)) for job in jobs]
        self.task.load_backbone(shown, trainer.strategy.root_device, self.trunk_dtype(trainer))
        self.method.check(self.task)
        self.task.load_rewards(jobs)

    @staticmethod
    def trunk_dtype(trainer: L.Trainer) -> torch.dtype:
        require(trainer.precision in _TRUNK_DTYPES, f"--trainer.precision must be {' or '.join(_TRUNK_DTYPES)}.")
        return _TRUNK_DTYPES[trainer.precision]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """A SLURM requeue brings Lightning's own checkpoint. The jobs resume from the output folder instead."""
        checkpoint["state_dict"] = {}

    def configure_optimizers(self) -> None:
        """Each job has an optimiser of its own, which the method makes when the job starts."""

    def training_step(self, batch: Batch) -> dict[str, Any]:
        # Only the backbone's weights are in reduced precision. Probabilities and rewards stay in float32.
        with torch.autocast(self.device.type, enabled=False):
            step = batch.step(self.task, self.method, self.budget)
        self.noise = nn.ModuleList(each.state for each in step.ran if isinstance(each.state, nn.Module))
        ended = [(each, Result.of(each, self.method.name, self.task.backbone)) for each in step.ended]
        return {"ran": step.ran, "ended": ended}
