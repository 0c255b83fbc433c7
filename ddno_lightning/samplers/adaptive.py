"""Algorithm 2: overwrite the positions that the model most wants to change."""

from dataclasses import replace
from typing import Any

import torch

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require, require_positive
from ddno_lightning.samplers.base import OnGrid
from ddno_lightning.samplers.overwriting import Overwriting, Selection
from ddno_lightning.samplers.rollout import Rollout, State


class Adaptive(Overwriting, OnGrid):
    """Scores each position by σ = (p_best − p_curr) · π(x) (Eq. 5). On a masked model, that is confidence."""

    def __init__(self, steps: int = 64, **kwargs: Any) -> None:
        """
        Args:
            steps: The number of steps from noise to data, for each block.
        """
        super().__init__(**kwargs)
        require_positive(steps=steps)
        self.steps = steps

    def check(self, backbone: Backbone) -> None:
        super().check(backbone)
        masks = min(self.blocks(backbone)[0].stop, backbone.length - len(self.clamped))
        updates = self.steps * self.updates_per_step
        require(
            backbone.process.mask_id is None or updates >= masks,
            f"steps × updates_per_step is {updates}, which would leave some of the {masks} masks in place.",
        )

    def update(self, run: Rollout, state: State, step: int) -> State:
        chosen = state.memo or self._select(run, state)
        after = self.overwrite(run, state, step, chosen)
        # If no token changed, the next step would predict and choose the same. Asking a GPU would stall it.
        may_repeat = not run.backbone.uses_time and self.is_real(run.relaxation) and after.x.ids.is_cpu
        if not (may_repeat and torch.equal(after.x.ids, state.x.ids)):
            return after
        # The same token from a new draw has a new gradient, so a surrogate must run the trunk again.
        return replace(after, memo=chosen, features=None if run.noise.requires_grad else state.features)

    @torch.no_grad()
    def _select(self, run: Rollout, state: State) -> Selection:
        is_whole = run.block == slice(0, run.backbone.length)
        p, ids = (
            self.logits(run, state, None if is_whole else run.block_positions).softmax(-1),
            state.x.ids[:, run.block],
        )
        score = p.amax(-1) - p.gather(-1, ids[..., None])[..., 0]
        # π is constant under uniform noise, and zero for a revealed token under absorbing noise.
        free = run.free(state.x.ids)[:, run.block]
        # A stable sort breaks ties the same way on every device and in every batch.
        order = score.masked_fill(~free, -1).argsort(descending=True, stable=True)
        positions = order[:, : self.updates_per_step]
        return Selection(positions + run.block.start, free.gather(1, positions))
