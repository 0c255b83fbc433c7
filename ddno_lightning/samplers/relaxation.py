"""Categorical draws, hard or relaxed. The real sampler and the surrogates differ in nothing else."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.errors import require_positive
from ddno_lightning.straight_through import one_hot, straight_through


class Draw(NamedTuple):
    """Drawn tokens, kept as ids until a dense row is needed.

    Attributes:
        ids: (batch, rows) the argmax h_ε of Eq. 9.
        soft: (batch, rows, vocabulary) the softmax p_ε of Eq. 9, where something depends on it.
        is_hard: True if the value is h_ε, and p_ε gives only the gradient (Eq. 10).
    """

    ids: Tensor
    soft: Tensor | None = None
    is_hard: bool = True

    def dense(self, vocab_size: int) -> Tensor:
        if self.soft is not None and not self.is_hard:
            return self.soft
        return straight_through(one_hot(self.ids, vocab_size), self.soft)

    def embed(self, table: Tensor) -> Tensor:
        if self.soft is not None and not self.is_hard:
            return self.soft.to(table.dtype) @ table
        return straight_through(F.embedding(self.ids, table), self.soft, table)


@dataclass(frozen=True)
class Relaxation:
    """A row of the paper's Table 1. The default is the paper's choice.

    Attributes:
        mixing: `soft` blends the old and the new token by p_jump (Eq. 14); `hard` draws the mask (Eq. 13).
            Only the ancestral sampler mixes.
        sampling: `hard` passes on one token, straight through; `soft` passes on the Gumbel softmax itself.
        temperature: τ in Eq. 9.
    """

    mixing: Literal["soft", "hard"] = "soft"
    sampling: Literal["soft", "hard"] = "hard"
    temperature: float = 1.0

    def __post_init__(self) -> None:
        require_positive(temperature=self.temperature)

    def draw(self, perturbed: Tensor) -> Draw:
        """GumbelSTE (Eqs. 9 and 10), given ℓ + ε."""
        is_hard = self.sampling == "hard"
        soft = (perturbed / self.temperature).softmax(-1) if perturbed.requires_grad or not is_hard else None
        return Draw(perturbed.argmax(-1), soft, is_hard)


REAL = Relaxation(mixing="hard", sampling="hard")
