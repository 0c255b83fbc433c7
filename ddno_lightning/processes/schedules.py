"""α_t, the probability that a token is clean at time t."""

import math
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Schedule:
    """α_t rises from `first` at t = 0 to `last` at t = 1. Past that, it is 1."""

    first: float = 0.0
    last: float = 1.0
    shape: Literal["linear", "cosine"] = "linear"

    def __call__(self, t: float) -> float:
        progress = t if self.shape == "linear" else (1 - math.cos(math.pi * t)) / 2
        return 1.0 if t > 1 else self.first + (self.last - self.first) * progress

    def reveal(self, t: float, s: float) -> float:
        """ρ, the probability that a token that is noise at t is clean at s."""
        return (self(s) - self(t)) / (1 - self(t))
