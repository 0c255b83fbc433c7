"""Reveal a masked sequence in an order that is known in advance."""

import copy
import math
from typing import Any, Literal

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.noise import seeded
from ddno_lightning.noise.seeded import Stream
from ddno_lightning.samplers.base import Sampler, require_masks
from ddno_lightning.samplers.overwriting import Overwriting, Selection
from ddno_lightning.samplers.rollout import Rollout, State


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
        require_masks(self, backbone)

    def step_range(self, run: Rollout) -> range:
        return range(math.ceil(int(run.free(run.noise.start).sum(1).max()) / self.updates_per_step))

    def with_steps(self, steps: int, length: int) -> Sampler:
        sampler = copy.copy(self)
        sampler.updates_per_step = math.ceil((length - len(self.clamped)) / steps)
        return sampler

    def time(self, run: Rollout, state: State, step: int) -> Tensor:
        return (state.x.ids != run.backbone.process.mask_id).float().mean(1)

    def update(self, run: Rollout, state: State, step: int) -> State:
        chosen = self._at_random(run, state) if self.order == "random" else self._in_lanes(run, step)
        return self.overwrite(run, state, step, chosen)

    def _in_lanes(self, run: Rollout, step: int) -> Selection:
        masked, lanes = run.free(run.noise.start), self.updates_per_step
        count = masked.sum(1, keepdim=True)
        lane_length = (count + lanes - 1) // lanes
        ranks = step + lane_length * torch.arange(lanes, device=masked.device)
        positions = (~masked).byte().argsort(stable=True).gather(1, ranks.clamp_max(masked.shape[1] - 1))
        return Selection(positions, (step < lane_length) & (ranks < count))

    def _at_random(self, run: Rollout, state: State) -> Selection:
        masked = run.free(state.x.ids)
        priority = seeded.uniform(seeded.fold(run.noise.keys, Stream.ORDER), masked.shape[1])
        priority = priority.double() + run.backbone.reveal_ranks(run.prompts[0])
        positions = priority.masked_fill(~masked, math.inf).argsort(stable=True)[:, : self.updates_per_step]
        return Selection(positions, masked.gather(1, positions))
