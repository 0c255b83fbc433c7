"""Reveal a masked sequence in an order that is known in advance."""

from typing import Any, Literal

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require
from ddno_lightning.noise import seeded
from ddno_lightning.noise.seeded import Stream
from ddno_lightning.samplers.base import Rollout, State
from ddno_lightning.samplers.overwriting import Overwriting, Selection


class Unmasking(Overwriting):
    """Cuts the masks into `updates_per_step` lanes, and reveals one position of each lane at a step."""

    def __init__(self, order: Literal["left_to_right", "random"] = "left_to_right", **kwargs: Any) -> None:
        """
        Args:
            order: `left_to_right` keeps the tokens of one step far apart, where they depend least on each other.
        """
        super().__init__(**kwargs)
        self.order = order

    def check(self, backbone: Backbone) -> None:
        super().check(backbone)
        require(
            backbone.process.mask_id is not None,
            f"The Unmasking sampler needs a masked model, and {type(backbone).__name__} is none. "
            "Use --model.sampler Ancestral or Adaptive.",
        )

    def step_count(self, run: Rollout) -> int:
        return -(-int(self._masked(run).sum(1).max()) // self.updates_per_step)

    def step(self, run: Rollout, state: State, step: int) -> State:
        t = (state.x.ids != run.backbone.process.mask_id).float().mean(1)
        return self.overwrite(run, state, step, run.features(state.x, t), self._select(run, step))

    def _select(self, run: Rollout, step: int) -> Selection:
        masked, lanes = self._masked(run), self.updates_per_step
        priority = (~masked).float()
        if self.order == "random":
            priority += seeded.uniform(seeded.fold(run.noise.keys, Stream.ORDER), masked.shape[1])
        count = masked.sum(1, keepdim=True)
        lane_length = (count + lanes - 1) // lanes
        ranks = step + lane_length * torch.arange(lanes, device=masked.device)
        positions = priority.argsort(stable=True).gather(1, ranks.clamp_max(masked.shape[1] - 1))
        return Selection(positions, (step < lane_length) & (ranks < count))

    def _masked(self, run: Rollout) -> Tensor:
        return ~run.noise.clamped & (run.noise.start == run.backbone.process.mask_id)
