"""The interface of a noising process. As in the paper, t = 0 is noise and t = 1 is data."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from torch import Tensor

LastStep = Literal["none", "draw", "argmax"]


class Transition(NamedTuple):
    """One reverse step in the jump/stay form of Eq. 4.

    Attributes:
        jump: (batch, length) p_jump, the probability of leaving the current token.
        rates: (batch, length, vocabulary) p_jump · r, the probability of moving to each other token.
    """

    jump: Tensor
    rates: Tensor


class Process(ABC):
    """How tokens are corrupted, and how a prediction of the clean tokens undoes it.

    Attributes:
        mask_id: The absorbing token, if there is one.
        last_step: How one more step removes the noise that is left at t = 1, if any does.
        starts_still: Whether a step from t = 0 never jumps, so that it can be skipped.
    """

    mask_id: int | None = None
    last_step: LastStep = "none"
    starts_still: bool = False

    @property
    def leaves_noise(self) -> bool:
        """Whether any noise is left at t = 1."""
        return False

    def prior(self, uniforms: Tensor, tokens: Tensor) -> Tensor:
        """Turn uniform numbers into a draw from p_noise. `tokens` lists the ids that the model may use."""
        return tokens[(uniforms * len(tokens)).long().clamp_max(len(tokens) - 1)]

    @abstractmethod
    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        """The step from t to s.

        Args:
            x: (batch, length, vocabulary) the current tokens, one-hot or blended.
            clean: (batch, length, vocabulary) the predicted distribution of the clean tokens (Eq. 3).
            t: The current time.
            s: The next time. Past 1, no noise is left.
        """

    def draws_target(self, s: float) -> bool:
        """Whether the step to s wants one draw of the clean tokens as `clean`, instead of their distribution."""
        return False

    def mass(self, logits: Tensor) -> Tensor | None:
        """(batch, length, 1) what `clean` sums to, for a network whose raw output says more than its softmax."""
        return None
