"""The interface of a limit on draws."""

from abc import ABC, abstractmethod

from torch import Tensor

from ddno_lightning.backbones import Backbone


class Constraint(ABC):
    """Rules tokens out of a draw, given the rest of the sequence."""

    @abstractmethod
    def prepare(self, backbone: Backbone) -> None:
        """Build what depends on the loaded backbone, or raise `InputError` if it does not suit."""

    @abstractmethod
    def restrict(self, logits: Tensor, tokens: Tensor, position: Tensor) -> Tensor:
        """Return the (batch, 1, vocabulary) logits for a (batch, 1) position, with −∞ where ruled out."""
