"""The interface of a noising process. As in the paper, t = 0 is noise and t = 1 is data."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor


class Transition(NamedTuple):
    """One reverse step in the jump/stay form of Eq. 4.

    Attributes:
        jump: (batch, length) p_jump, the probability of leaving the current token.
        rates: (batch, length, vocabulary) p_jump · r, the probability of moving to each other token.
    """

    jump: Tensor
    rates: Tensor


class Process(ABC):
    """How tokens are corrupted, and how a prediction of the clean tokens undoes it."""

    mask_id: int | None = None
    """The absorbing token, if there is one."""

    @abstractmethod
    def prior(self, uniforms: Tensor, tokens: Tensor) -> Tensor:
        """Turn uniform numbers into a draw from p_noise. `tokens` lists the ids that the model may use."""

    @abstractmethod
    def corrupt(self, clean: Tensor, t: Tensor, vocab_size: int) -> Tensor:
        """Draw x_t from q_t(· | x₁), for (batch, length) tokens and (batch,) times."""

    @abstractmethod
    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        """The step from t to s.

        Args:
            x: (batch, length, vocabulary) the current tokens, one-hot or blended.
            clean: (batch, length, vocabulary) the predicted distribution of the clean tokens (Eq. 3).
            t: The current time.
            s: The next time.
        """
