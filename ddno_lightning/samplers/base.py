"""What all samplers share: their state, and how logits become a draw."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require, require_positive
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream
from ddno_lightning.samplers.filters import keep_top_k, keep_top_p
from ddno_lightning.samplers.relaxation import Draw, Relaxation
from ddno_lightning.samplers.sequences import DenseBlend, Rows, SparseBlend


@dataclass(frozen=True)
class State:
    """A batch part of the way from noise to data.

    Attributes:
        x: The sequences.
        kl: (batch,) the sum of KL(tilted ‖ untilted) over the draws so far.
        denoiser_calls: How often the network has run.
        memo: Whatever a sampler can reuse in its next step.
    """

    x: Any
    kl: Tensor
    denoiser_calls: int = 0
    memo: Any = None


@dataclass(frozen=True)
class Rollout:
    """What stays the same during one run of a sampler."""

    backbone: Backbone
    context: Any
    noise: Noise
    relaxation: Relaxation

    @property
    def start(self) -> Draw:
        return Draw(self.noise.start, self.noise.soft_start)

    def features(self, x: Rows | DenseBlend | SparseBlend, t: float | Tensor) -> Tensor:
        """f_θ(x_t, t), before the head."""
        inputs = x.ids if x.embeddings is None else x.embeddings
        if not isinstance(t, Tensor):
            t = torch.full((len(inputs),), t, device=inputs.device)
        return self.backbone(inputs, t, self.context)

    def draw(self, logits: Tensor, step: int, positions: Tensor, greedy: bool = False) -> Draw:
        """Draw from (batch, rows, vocabulary) logits, with the Gumbel noise of those positions at that step."""
        if self.noise.gumbel and not greedy:
            logits = logits + self.noise.gumbel_at(step, positions, logits.shape[-1])
        return self.relaxation.draw(logits)


class Sampler(ABC):
    """Decides which positions change at each step, and from what distribution."""

    def __init__(
        self,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        clamped: dict[int, int | str] | None = None,
    ) -> None:
        """
        Args:
            temperature: Divides the logits. Zero takes the most likely token.
            top_k: Draw only from this many of the most likely tokens.
            top_p: Draw only from the most likely tokens that together hold this much probability.
            clamped: Positions that hold a given token throughout, as an id or as text. −1 is the last.
        """
        require(temperature >= 0, f"temperature must not be negative, but is {temperature}.")
        require(top_p is None or 0 < top_p <= 1, f"top_p must be above 0 and at most 1, but is {top_p}.")
        require_positive(top_k=top_k)
        self.temperature, self.top_k, self.top_p = temperature, top_k, top_p
        self.clamped = clamped or {}

    @abstractmethod
    def step_count(self, run: Rollout) -> int:
        """How many steps this run takes."""

    @abstractmethod
    def begin(self, run: Rollout) -> State:
        """The state at t = 0."""

    @abstractmethod
    def step(self, run: Rollout, state: State, step: int) -> State:
        """The next state. This must have no side effects, because it may be recomputed."""

    def is_real(self, relaxation: Relaxation) -> bool:
        """Whether this relaxation leaves the tokens as the real sampler draws them."""
        return relaxation.sampling == "hard"

    def check(self, backbone: Backbone) -> None:
        """Raise `InputError` if these settings cannot work with the loaded backbone."""
        self._clamps(backbone)

    def base_noise(self, backbone: Backbone, keys: Tensor) -> Noise:
        """The base model's own noise for (batch,) keys: a draw from the prior, and no tilt."""
        uniforms = seeded.uniform(seeded.fold(keys, Stream.START), backbone.length)
        start = backbone.process.prior(uniforms, backbone.allowed.nonzero()[:, 0])
        clamped = torch.zeros_like(start, dtype=torch.bool)
        for position, token in self._clamps(backbone).items():
            start[:, position], clamped[:, position] = token, True
        return Noise(keys, start, clamped)

    def tempered(self, logits: Tensor) -> Tensor:
        return logits / self.temperature if self.temperature not in (0, 1) else logits

    def filtered(self, logits: Tensor) -> Tensor:
        return keep_top_p(keep_top_k(logits, self.top_k), self.top_p)

    def _clamps(self, backbone: Backbone) -> dict[int, int]:
        clamps = {}
        for position, token in self.clamped.items():
            if isinstance(token, str) and backbone.text:
                token = backbone.text.token(token)
            inside = -backbone.length <= position < backbone.length
            require(inside, f"clamped position {position} is outside the length of {backbone.length}.")
            known = isinstance(token, int) and 0 <= token < backbone.vocab_size
            require(known, f"clamped token {token!r} is no id below {backbone.vocab_size}.")
            clamps[position] = int(token)
        return clamps
