"""Three ways to hold x_t. They stand for the same (batch, length, vocabulary) tensor, at different costs."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.samplers.relaxation import Draw
from ddno_lightning.straight_through import straight_through


@dataclass(frozen=True)
class Rows:
    """Each position holds one whole draw, so a step touches only the rows that it replaces.

    Attributes:
        ids: (batch, length) the current tokens.
        embeddings: (batch, length, width) their embeddings, which carry the gradient from step to step.
        draws: Every draw so far, starting with x₀.
        source: (batch, length) which row of the draws, laid end to end, each position holds.
    """

    ids: Tensor
    embeddings: Tensor | None
    draws: tuple[Draw, ...]
    source: Tensor

    @classmethod
    def of(cls, draw: Draw, table: Tensor | None) -> Self:
        source = torch.arange(draw.ids.shape[1], device=draw.ids.device).expand_as(draw.ids)
        return cls(draw.ids, None if table is None else draw.embed(table), (draw,), source)

    def overwrite(self, here: Tensor, draw: Draw, table: Tensor | None) -> Self:
        """Eq. 16 for a (batch, 1) draw, written where the (batch, length) mask `here` is true."""
        embeddings = self.embeddings
        if embeddings is not None and table is not None:
            embeddings = torch.where(here[..., None], draw.embed(table), embeddings)
        row = self.ids.shape[1] + len(self.draws) - 1
        ids = torch.where(here, draw.ids, self.ids)
        return type(self)(ids, embeddings, (*self.draws, draw), torch.where(here, row, self.source))

    def mix(self, mask: Tensor, draw: Draw, table: Tensor | None) -> Self:
        """Eq. 13 for the real sampler, with no gradient."""
        return self.of(Draw(torch.where(mask > 0, draw.ids, self.ids)), table)

    def replacing(self, block: slice, here: Tensor, draw: Draw, table: Tensor | None) -> Self:
        """Take a hard draw of a block where the (batch, block) mask `here` is true. Do not mix with `overwrite`."""
        ids, soft = self.ids.clone(), self.draws[0].soft
        ids[:, block] = torch.where(here, draw.ids, ids[:, block])
        if draw.soft is not None and soft is None:
            soft = draw.soft.new_zeros(*ids.shape, draw.soft.shape[-1])
        if soft is not None:
            rows = torch.where(here[..., None], 0.0 if draw.soft is None else draw.soft, soft[:, block])
            soft = soft.slice_scatter(rows, 1, block.start, block.stop)
        return self.of(Draw(ids, soft), table)

    def dense(self, vocab_size: int) -> Tensor:
        if len(self.draws) == 1:
            return self.draws[0].dense(vocab_size)
        rows = torch.cat([draw.dense(vocab_size) for draw in self.draws], dim=1)
        return rows.gather(1, self.source[..., None].expand(-1, -1, vocab_size))


@dataclass(frozen=True)
class DenseBlend:
    """A (batch, length, vocabulary) mixture of draws. The cheapest form of one for a small vocabulary."""

    weights: Tensor
    embeddings: Tensor

    @classmethod
    def of(cls, draw: Draw, table: Tensor) -> Self:
        return cls(draw.dense(len(table)), draw.embed(table))

    @property
    def ids(self) -> Tensor:
        return self.weights.argmax(-1)

    def mix(self, jump: Tensor, draw: Draw, table: Tensor) -> Self:
        """Eq. 14: x_s = (1 − p_jump) · x_t + p_jump · x_{s|t}."""
        weights = torch.lerp(self.weights, draw.dense(len(table)), jump[..., None])
        return type(self)(weights, weights.to(table.dtype) @ table)

    def dense(self, vocab_size: int) -> Tensor:
        return self.weights


@dataclass(frozen=True)
class SparseBlend:
    """A mixture of n hard draws. Its value is sparse; only its gradient is dense, and that is never stored.

    Attributes:
        tokens: (batch, length, n) the drawn ids.
        weights: (batch, length, n) their shares.
        embeddings: (batch, length, width) the blend's embeddings.
        carrier: A (batch, length, vocabulary) view of a single zero, through which the gradient passes.
    """

    tokens: Tensor
    weights: Tensor
    embeddings: Tensor
    carrier: Tensor | None

    @classmethod
    def of(cls, draw: Draw, table: Tensor) -> Self:
        tokens = draw.ids[..., None]
        return cls(tokens, torch.ones_like(tokens, dtype=torch.float32), draw.embed(table), draw.soft)

    @property
    def ids(self) -> Tensor:
        same = self.tokens[..., :, None] == self.tokens[..., None, :]
        totals = (same * self.weights[..., None, :]).sum(-1)
        return self.tokens.gather(-1, totals.argmax(-1, keepdim=True))[..., 0]

    def mix(self, jump: Tensor, draw: Draw, table: Tensor) -> Self:
        """Eq. 14, as in `DenseBlend`."""
        share = jump.detach()[..., None]
        tokens = torch.cat([self.tokens, draw.ids[..., None]], dim=-1)
        weights = torch.cat([self.weights * (1 - share), share], dim=-1)
        embeddings = torch.lerp(self.embeddings, F.embedding(draw.ids, table), share.to(table.dtype))
        carrier = None
        if jump.requires_grad or draw.soft is not None:
            mixed = torch.lerp(self.dense(len(table)), draw.dense(len(table)), jump[..., None])
            carrier = straight_through(mixed.new_zeros(()).expand_as(mixed), mixed)
        return type(self)(tokens, weights, straight_through(embeddings, carrier, table), carrier)

    def dense(self, vocab_size: int) -> Tensor:
        zeros = self.weights.new_zeros(*self.tokens.shape[:-1], vocab_size)
        return straight_through(zeros.scatter_add_(-1, self.tokens, self.weights), self.carrier)
