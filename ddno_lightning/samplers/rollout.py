"""What a sampler works on: its state, and what stays the same around it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.noise import Noise
from ddno_lightning.samplers.relaxation import Draw, Relaxation


@dataclass(frozen=True)
class State:
    """A batch part of the way from noise to data.

    Attributes:
        x: The sequences.
        kl: (batch,) the sum of KL(tilted ‖ untilted) over the draws so far.
        denoiser_calls: How often the network has run.
        features: f_θ(x_t, t) before the head, once it is known for this state.
        guidance: (batch, length, vocabulary) is added to the logits of the coming update.
        memo: Whatever else a sampler can reuse in its next step.
    """

    x: Any
    kl: Tensor
    denoiser_calls: int = 0
    features: Any = None
    guidance: Tensor | None = None
    memo: Any = None


@dataclass(frozen=True)
class Rollout:
    """What stays the same during one block of a run.

    Attributes:
        prompts: The backbone's view of the prompts, and for classifier-free guidance, of their absence.
        block: The positions being generated. `noise` has all others clamped.
        contexts: `prompts`, each continued by the blocks before this one.
    """

    backbone: Backbone
    prompts: list[Any]
    noise: Noise
    relaxation: Relaxation
    block: slice = field(default_factory=lambda: slice(0, None))
    contexts: list[Any] = field(default_factory=list)

    def within(self, block: slice, x: Any) -> Self:
        """The run of one block, after those that `x` has finished."""
        outside = torch.ones_like(self.noise.clamped)
        outside[:, block] = False
        run = replace(self, noise=replace(self.noise, clamped=self.noise.clamped | outside), block=block, contexts=[])
        run.follow(x)
        return run

    def follow(self, x: Any) -> None:
        """Show the backbone the finished blocks of `x`. Call it again if their rows are resampled."""
        ids, embeddings = (None if each is None else each[:, : self.block.start] for each in (x.ids, x.embeddings))
        assert ids is not None
        self.contexts[:] = [
            self.backbone.continued(each, ids, embeddings) if self.block.start else each for each in self.prompts
        ]

    @property
    def block_positions(self) -> Tensor:
        """(batch, block length)."""
        return torch.arange(self.backbone.length, device=self.noise.keys.device).expand_as(self.noise.start)[
            :, self.block
        ]

    @property
    def start(self) -> Draw:
        return Draw(self.noise.start, self.noise.soft_start)

    def free(self, ids: Tensor) -> Tensor:
        """(batch, length) true where a token may still change."""
        mask_id = self.backbone.process.mask_id
        return ~self.noise.clamped if mask_id is None else ~self.noise.clamped & (ids == mask_id)

    def draw(self, logits: Tensor, step: int, positions: Tensor, greedy: bool = False) -> Draw:
        """Draw from (batch, rows, vocabulary) logits, with the Gumbel noise of those positions at that step."""
        if self.noise.gumbel_scale and not greedy:
            logits = logits.add(self.noise.gumbel_at(step, positions, logits.shape[-1]), alpha=self.noise.gumbel_scale)
        return self.relaxation.draw(logits)
