"""Samplers that overwrite a few chosen positions at each step (Eq. 16)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.constraints import Constraint
from ddno_lightning.errors import require_positive
from ddno_lightning.samplers.base import Sampler
from ddno_lightning.samplers.rollout import Rollout, State


class Selection(NamedTuple):
    """(batch, m) positions to overwrite. `active` is false where a job has fewer than m left."""

    positions: Tensor
    active: Tensor


class Overwriting(Sampler):
    """The head, the Gumbel noise and their gradients are computed for the chosen rows only."""

    def __init__(self, updates_per_step: int = 1, constraints: Sequence[Constraint] = (), **kwargs: Any) -> None:
        """
        Args:
            updates_per_step: m, how many positions each step overwrites.
            constraints: Limits on what a draw may be.
        """
        super().__init__(**kwargs)
        require_positive(updates_per_step=updates_per_step)
        self.updates_per_step, self.constraints = updates_per_step, constraints

    def check(self, backbone: Backbone) -> None:
        super().check(backbone)
        for constraint in self.constraints:
            constraint.prepare(backbone)

    def overwrite(self, run: Rollout, state: State, step: int, chosen: Selection) -> State:
        """Draw the chosen positions in turn, so that each draw's constraints and tilt see the ones before."""
        backbone, x, kl = run.backbone, state.x, state.kl
        places = torch.arange(backbone.length, device=x.ids.device)
        rows = self.tempered(self.logits(run, state, chosen.positions), state, chosen.positions)
        for logits, position, active in zip(*(part.split(1, dim=1) for part in (rows, *chosen)), strict=True):
            for constraint in self.constraints:
                logits = constraint.restrict(logits, x.ids, position)
            logits, row_kl = self.tilted(run, replace(state, x=x), logits, position)
            kl = kl + (row_kl * active)[:, 0]
            draw = run.draw(self.filtered(logits), step, position, greedy=self.temperature == 0)
            x = x.overwrite((places == position) & active, draw, backbone.embedding_table())
        return State(x, kl, state.denoiser_calls)
