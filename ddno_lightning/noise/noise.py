"""Everything random that one run of a sampler depends on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from ddno_lightning.noise import seeded
from ddno_lightning.noise.seeded import Stream

_FAVOURITES_SKETCHED = 8
# So that a long text stays steered throughout.
_FADE_REACH = 16


@dataclass(frozen=True)
class Noise:
    """The input from which a sampler is deterministic.

    Attributes:
        keys: (batch,) seeds of the Gumbel noise behind every draw.
        start: (batch, length) the starting sequence x₀.
        clamped: (batch, length) true where the starting token must stay.
        soft_start: (batch, length, vocabulary) carries the gradient from x₀ to the noise logits.
        tilt: (batch, length or 1, vocabulary) path logits θ, added to each draw's Gumbel noise.
        fade: θ shrinks by a factor e for each `fade` nats of tilt on the tokens already near the position.
        lead_in: θ rises from zero to full over this many positions at the start.
        gumbel_scale: Multiplies the Gumbel noise. Below 1 it acts as a lower temperature, and 0 gives an argmax.
        time: The time of `start`, for a run that begins part of the way.
    """

    keys: Tensor
    start: Tensor
    clamped: Tensor
    soft_start: Tensor | None = None
    tilt: Tensor | None = None
    fade: float | None = None
    lead_in: int = 0
    gumbel_scale: float = 1.0
    time: float = 0.0

    @property
    def requires_grad(self) -> bool:
        return any(logits is not None and logits.requires_grad for logits in (self.soft_start, self.tilt))

    def gumbel_at(self, step: int, positions: Tensor, vocab_size: int) -> Tensor:
        """ε for (batch, rows) positions at one step, as (batch, rows, vocabulary)."""
        keys = seeded.fold(self.keys[:, None], Stream.TOKENS, step * self.start.shape[1] + positions)
        return seeded.gumbel(keys, vocab_size)

    def jump_uniforms(self, step: int) -> Tensor:
        """(batch, length) uniforms behind the ancestral sampler's Bernoulli mask."""
        return seeded.uniform(seeded.fold(self.keys, Stream.JUMPS, step), self.start.shape[1])

    def tilt_at(self, positions: Tensor, tokens: Tensor) -> Tensor | float:
        """θ for (batch, rows) positions while the sequence holds `tokens`."""
        if self.tilt is None:
            return 0.0
        batch = torch.arange(len(tokens), device=tokens.device)[:, None]
        shared = self.tilt.shape[1] == 1
        rows = self.tilt if shared else self.tilt[batch, positions]
        if self.lead_in:
            rows = rows * (positions[..., None] / self.lead_in).clamp_max(1)
        if self.fade is None:
            return rows
        held = self.tilt.detach().expand(-1, tokens.shape[1], -1).gather(-1, tokens[..., None])
        distance = (torch.arange(tokens.shape[1], device=tokens.device) - positions[..., None]).abs()
        return rows * torch.exp(-((distance <= _FADE_REACH).float() @ held.clamp_min(0)) / self.fade)

    def sketch(self) -> list[int]:
        """Tokens that picture the first row: the start, or else the favourites of θ, overall or at each position."""
        if self.tilt is None:
            return self.start[0].tolist()
        if self.tilt.shape[1] > 1:
            return self.tilt[0].argmax(-1).tolist()
        top = self.tilt[0, 0].topk(min(_FAVOURITES_SKETCHED, self.tilt.shape[-1]))
        return top.indices[top.values > self.tilt[0, 0].min()].tolist()

    def row(self, index: int) -> Self:
        """One job's noise, cut loose from the batch and from autograd."""

        def cut(tensor: Tensor) -> Tensor:
            return tensor[index : index + 1].detach().clone()

        return replace(
            self,
            keys=cut(self.keys),
            start=cut(self.start),
            clamped=cut(self.clamped),
            soft_start=None,
            tilt=None if self.tilt is None else cut(self.tilt),
        )

    @classmethod
    def join(cls, rows: Sequence[Self]) -> Self:
        """The batch made of these rows, which share their settings."""
        tilts = [row.tilt for row in rows if row.tilt is not None]
        return replace(
            rows[0],
            keys=torch.cat([row.keys for row in rows]),
            start=torch.cat([row.start for row in rows]),
            clamped=torch.cat([row.clamped for row in rows]),
            tilt=torch.cat(tilts) if tilts else None,
        )

    def keeping(self, tokens: Tensor, keep: Tensor) -> Self:
        """The same noise, with `tokens` clamped wherever `keep` is true."""
        return replace(self, start=torch.where(keep, tokens, self.start), clamped=self.clamped | keep)
