"""Propose every masked token, and keep the proposals that the model is surest of, as LLaDA and Dream do."""

import math
from typing import Any, Literal, cast

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require_positive
from ddno_lightning.processes import Absorbing
from ddno_lightning.samplers.base import OnGrid, require_masks
from ddno_lightning.samplers.rollout import Rollout, State

_ROUNDING_SLACK = 1e-6


class Confidence(OnGrid):
    """Each step reveals the share ρ of the masks that the process's schedule asks for."""

    def __init__(
        self,
        steps: int = 64,
        score: Literal["untempered", "probability", "margin", "entropy"] = "untempered",
        rounding: Literal["up", "down"] = "up",
        **kwargs: Any,
    ) -> None:
        """
        Args:
            steps: The number of steps for each block.
            score: What ranks a position. `untempered` is the model's own probability of the proposal. The others
                read the distribution that it was drawn from: its probability, the lead of the best token over the
                next, or a low entropy.
            rounding: Which way the number of tokens for a step is rounded.
        """
        super().__init__(**kwargs)
        require_positive(steps=steps)
        self.steps, self.score, self.rounding = steps, score, rounding

    def check(self, backbone: Backbone) -> None:
        super().check(backbone)
        require_masks(self, backbone)

    def update(self, run: Rollout, state: State, step: int) -> State:
        positions, masked = run.block_positions, run.free(state.x.ids)[:, run.block]
        raw = self.logits(run, state, positions)
        logits, kl = self.tilted(run, state, self.tempered(raw, state, positions), positions)
        filtered = self.filtered(logits)
        draw = run.draw(filtered, step, positions, greedy=self.temperature == 0)

        p = (raw if self.score == "untempered" else filtered).softmax(-1)
        order = self._confidence(p, draw.ids).masked_fill(~masked, -math.inf).argsort(descending=True, stable=True)
        share = cast(Absorbing, run.backbone.process).reveal(step / self.steps, (step + 1) / self.steps)
        due = masked.sum(1, keepdim=True).double() * share
        count = (due - _ROUNDING_SLACK).ceil() if self.rounding == "up" else (due + _ROUNDING_SLACK).floor()
        revealed = order.argsort() < count
        x = state.x.replacing(run.block, revealed, draw, run.backbone.embedding_table())
        return State(x, state.kl + (kl * revealed).sum(1), state.denoiser_calls)

    def _confidence(self, p: Tensor, proposals: Tensor) -> Tensor:
        if self.score == "entropy":
            return -torch.special.entr(p).sum(-1)
        if self.score == "margin":
            return -p.topk(2).values.diff()[..., 0]
        return p.gather(-1, proposals[..., None])[..., 0]
