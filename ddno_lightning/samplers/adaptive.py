"""Algorithm 2: overwrite the positions that the model most wants to change."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require, require_positive
from ddno_lightning.samplers.base import Rollout, State
from ddno_lightning.samplers.overwriting import Overwriting, Selection


class _Prediction(NamedTuple):
    ids: Tensor
    features: Tensor | None
    chosen: Selection


class Adaptive(Overwriting):
    """Scores each position by σ = (p_best − p_curr) · π(x) (Eq. 5). On a masked model, that is confidence."""

    def __init__(self, steps: int = 64, **kwargs: Any) -> None:
        """
        Args:
            steps: The number of steps from noise to data.
        """
        super().__init__(**kwargs)
        require_positive(steps=steps)
        self.steps = steps

    def step_count(self, run: Rollout) -> int:
        return self.steps

    def check(self, backbone: Backbone) -> None:
        super().check(backbone)
        masks, updates = backbone.length - len(self.clamped), self.steps * self.updates_per_step
        require(
            backbone.process.mask_id is None or updates >= masks,
            f"steps × updates_per_step is {updates}, which would leave some of the {masks} masks in place.",
        )

    def step(self, run: Rollout, state: State, step: int) -> State:
        ids, last = state.x.ids, state.memo
        # Comparing on a GPU would stall it, so only a CPU skips.
        unchanged = last is not None and not run.backbone.uses_time and ids.is_cpu and torch.equal(ids, last.ids)
        skipped = unchanged and last.features is not None
        features = last.features if skipped else run.features(state.x, step / self.steps)
        chosen = last.chosen if unchanged else self._select(run, ids, features)
        after = self.overwrite(run, state, step, features, chosen)
        # The same tokens from a new draw have a new gradient, so a surrogate cannot reuse its features.
        reusable = self.is_real(run.relaxation) and not run.noise.requires_grad
        memo = _Prediction(ids, features if reusable else None, chosen) if self.is_real(run.relaxation) else None
        return replace(after, denoiser_calls=after.denoiser_calls - skipped, memo=memo)

    @torch.no_grad()
    def _select(self, run: Rollout, ids: Tensor, features: Tensor) -> Selection:
        p = run.backbone.logits(features).softmax(-1)
        score = p.amax(-1) - p.gather(-1, ids[..., None])[..., 0]
        # π is constant under uniform noise, and zero for a revealed token under absorbing noise.
        mask_id = run.backbone.process.mask_id
        free = ~run.noise.clamped if mask_id is None else ~run.noise.clamped & (ids == mask_id)
        # A stable sort breaks ties the same way on every device and in every batch.
        order = score.masked_fill(~free, -1).argsort(descending=True, stable=True)
        positions = order[:, : self.updates_per_step]
        return Selection(positions, free.gather(1, positions))
