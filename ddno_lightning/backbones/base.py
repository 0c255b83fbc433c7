"""The interface of a frozen denoiser."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.errors import InputError
from ddno_lightning.frozen import Frozen
from ddno_lightning.jobs import Job
from ddno_lightning.processes import Process, Uniform


class Backbone(Frozen):
    """A denoiser f_θ. A subclass sets `vocab_size` and `length`, and writes `forward`.

    Attributes:
        vocab_size: K, the number of tokens.
        length: D, the number of positions to generate.
        process: The noise that the model was trained on.
        uses_time: False lets a sampler skip a call whose tokens have not changed.
        forbidden: Ids that are never drawn. The mask token need not be listed.
        text: Turns tokens into text, if they are text.
        pixels: Turns one-hot tokens into images in [0, 1], if they are images.
        block_length: The most positions that the model can generate at a time.
        sees_ahead: False if a position cannot depend on the tokens to its right.
    """

    vocab_size: int
    length: int
    process: Process = Uniform()
    uses_time: bool = True
    forbidden: Sequence[int] = ()
    text: Vocabulary | None = None
    pixels: Callable[[Tensor], Tensor] | None = None
    block_length: int | None = None
    sees_ahead: bool = True

    def embedding_table(self) -> Tensor | None:
        """The (vocabulary, width) input embeddings. With none, `forward` gets ids, and no gradient enters it."""
        return None

    def token_vectors(self) -> Tensor | None:
        """(vocabulary, width) vectors that are close for tokens of like meaning. They speed up blind search."""
        return self.embedding_table()

    def forward(self, x: Tensor, t: Tensor, context: Any) -> Tensor:
        """Predict the clean tokens.

        Args:
            x: (batch, length, width) embeddings, or (batch, length) ids if there is no embedding table.
            t: (batch,) times, from 0 for noise to 1 for data.
            context: What `condition` returned.

        Returns:
            (batch, length, vocabulary) logits, or the features from which `head` makes them.
        """
        raise NotImplementedError

    def head(self, features: Tensor) -> Tensor:
        """Logits from features, for any subset of positions. A separate head runs only where it is needed."""
        return features

    def condition(self, prompts: Sequence[str]) -> Any:
        """Do the work on the prompts that all steps share, such as tokenising them or filling a cache."""
        return None

    def blank(self, prompts: Sequence[str]) -> Any:
        """The context that classifier-free guidance moves away from."""
        return self.condition([""] * len(prompts))

    def continued(self, context: Any, ids: Tensor, embeddings: Tensor | None) -> Any:
        """The context once these first positions are finished, for a model that treats them apart."""
        return context

    def fed_back(self, context: Any, logits: Tensor) -> Any:
        """The context with the last step's prediction of the block, for a model that reads its own."""
        return context

    def reveal_ranks(self, context: Any) -> Tensor | int:
        """(batch, length) whole numbers, if masks of lower rank must be revealed first."""
        return 0

    def check(self, job: Job) -> None:
        """Raise `InputError` if the loaded model cannot run this job."""

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers()), torch.empty(0)).device

    @property
    def allowed(self) -> Tensor:
        """(vocabulary,) true for the tokens that a draw may give."""
        self._allowed = self._allowed.to(self.device)
        return self._allowed

    @cached_property
    def _allowed(self) -> Tensor:
        allowed = torch.ones(self.vocab_size, dtype=torch.bool)
        allowed[list(self.forbidden)] = False
        if self.process.mask_id is not None:
            allowed[self.process.mask_id] = False
        return allowed

    @cached_property
    def token_directions(self) -> Tensor | None:
        """`token_vectors`, centred and of unit length."""
        vectors = self.token_vectors()
        return None if vectors is None else F.normalize(vectors.float() - vectors[self.allowed].float().mean(0))

    def logits(self, features: Tensor) -> Tensor:
        """Float32 logits, with −∞ for the tokens that are never drawn."""
        logits = self.head(features).float()
        if logits.dim() != 3 or logits.shape[-1] != self.vocab_size:
            shapes = f"(batch, length, {self.vocab_size}), but gave {tuple(logits.shape)}"
            raise InputError(f"{type(self).__name__} must give logits of shape {shapes}.")
        if self.forbidden or self.process.mask_id is not None:
            return logits.masked_fill(~self.allowed, -torch.inf)
        return logits
