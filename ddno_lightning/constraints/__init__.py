"""What a draw may be."""

from ddno_lightning.constraints.base import Constraint
from ddno_lightning.constraints.repetition import NoRepeatedWords

__all__ = ["Constraint", "NoRepeatedWords"]
