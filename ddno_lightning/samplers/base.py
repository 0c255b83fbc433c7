"""What all samplers share: how a prediction becomes the distribution of a draw."""

import copy
from abc import ABC, abstractmethod
from dataclasses import replace

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require, require_positive
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.kl import kl_divergence
from ddno_lightning.noise.seeded import Stream
from ddno_lightning.samplers.filters import keep_top_k, keep_top_p
from ddno_lightning.samplers.relaxation import Relaxation
from ddno_lightning.samplers.rollout import Rollout, State
from ddno_lightning.samplers.sequences import Rows


class Sampler(ABC):
    """Decides which positions change at each step, and from what distribution."""

    def __init__(
        self,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        clamped: dict[int, int | str] | None = None,
        guidance_scale: float = 0.0,
        block_length: int | None = None,
        within_top_p: bool = False,
    ) -> None:
        """
        Args:
            temperature: Divides the logits. Zero takes the most likely token.
            top_k: Draw only from this many of the most likely tokens.
            top_p: Draw only from the most likely tokens that together hold this much probability.
            clamped: Positions that hold a given token throughout, as an id or as text. −1 is the last.
            guidance_scale: s in classifier-free guidance: ℓ = (1 + s)·ℓ_prompt − s·ℓ_no prompt. It doubles the calls.
            block_length: Generate this many positions at a time, from left to right. Steps count for each block.
            within_top_p: Leave out the token that takes the total past `top_p`, as BD3-LM does.
        """
        require(temperature >= 0, f"temperature must not be negative, but is {temperature}.")
        require(top_p is None or 0 < top_p <= 1, f"top_p must be above 0 and at most 1, but is {top_p}.")
        require_positive(top_k=top_k, block_length=block_length)
        self.temperature, self.top_k, self.top_p = temperature, top_k, top_p
        self.clamped, self.guidance_scale = clamped or {}, guidance_scale
        self.block_length, self.within_top_p = block_length, within_top_p

    def blocks(self, backbone: Backbone) -> list[slice]:
        size = min(each for each in (self.block_length, backbone.block_length, backbone.length) if each)
        return [slice(start, min(start + size, backbone.length)) for start in range(0, backbone.length, size)]

    @abstractmethod
    def step_range(self, run: Rollout) -> range:
        """The steps of this block."""

    @abstractmethod
    def with_steps(self, steps: int, length: int) -> "Sampler":
        """A copy that makes `length` tokens in about this many steps."""

    @abstractmethod
    def time(self, run: Rollout, state: State, step: int) -> Tensor:
        """(batch,) t at this step."""

    def begin(self, run: Rollout) -> State:
        """The state before the first step."""
        x = Rows.of(run.start, run.backbone.embedding_table())
        return State(x, torch.zeros_like(run.noise.keys, dtype=torch.float32))

    @abstractmethod
    def update(self, run: Rollout, state: State, step: int) -> State:
        """The state after this step. This must have no side effects, because it may be recomputed."""

    def predict(self, run: Rollout, state: State, step: int) -> State:
        """The same state with its features. The network runs only if they are not known."""
        if state.features is not None:
            return state
        inputs, t = state.x.ids if state.x.embeddings is None else state.x.embeddings, self.time(run, state, step)
        outputs = [run.backbone(inputs, t, context) for context in run.contexts]
        features = torch.stack(outputs, dim=2) if len(outputs) > 1 else outputs[0][:, :, None]
        return replace(state, features=features, denoiser_calls=state.denoiser_calls + len(run.contexts))

    def logits(self, run: Rollout, state: State, positions: Tensor | None = None) -> Tensor:
        """The predicted clean logits at (batch, rows) positions, or everywhere."""
        features = state.features if positions is None else _rows(state.features, positions)
        logits, *unconditional = (run.backbone.logits(each) for each in features.unbind(2))
        if not unconditional:
            return logits
        # Forbidden tokens are −∞ in both.
        return logits + self.guidance_scale * (logits - unconditional[0]).nan_to_num(0.0)

    def tempered(
        self, logits: Tensor, state: State, positions: Tensor | None = None, temperature: float | None = None
    ) -> Tensor:
        """`logits` at the sampler's temperature or at this one, with the state's guidance."""
        temperature = temperature or self.temperature
        if temperature not in (0, 1):
            logits = logits / temperature
        if state.guidance is None:
            return logits
        return logits + (state.guidance if positions is None else _rows(state.guidance, positions))

    def tilted(self, run: Rollout, state: State, logits: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of (batch, rows) positions plus θ, and each row's KL(tilted ‖ untilted)."""
        if run.noise.tilt is None:
            return logits, torch.zeros_like(logits[..., 0])
        tilted = logits + run.noise.tilt_at(positions, state.x.ids)
        return tilted, kl_divergence(tilted.softmax(-1), logits.softmax(-1))

    def guess_clean(self, run: Rollout, state: State, step: int) -> Tensor:
        """(batch, length) the tokens, with one draw of this block's finished ones from the step's prediction."""
        positions = run.block_positions
        logits = self.tempered(self.logits(run, state, positions), state, positions)
        guess = logits.argmax(-1)
        if self.temperature > 0:
            cumulative = self.filtered(logits).softmax(-1).cumsum(-1)
            uniforms = seeded.uniform(seeded.fold(run.noise.keys, Stream.GUESS, step), logits.shape[1])
            guess = torch.searchsorted(cumulative, uniforms[..., None] * cumulative[..., -1:])[..., 0]
        return torch.where(run.free(state.x.ids), state.x.ids.scatter(1, positions, guess), state.x.ids)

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

    def filtered(self, logits: Tensor) -> Tensor:
        return keep_top_p(keep_top_k(logits, self.top_k), self.top_p, self.within_top_p)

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


class OnGrid(Sampler):
    """A sampler that takes a set number of even steps from t = 0 to 1."""

    steps: int

    def step_range(self, run: Rollout) -> range:
        return range(min(round(run.noise.time * self.steps), self.steps - 1), self.steps)

    def with_steps(self, steps: int, length: int) -> Sampler:
        sampler = copy.copy(self)
        sampler.steps = steps
        return sampler

    def time(self, run: Rollout, state: State, step: int) -> Tensor:
        return torch.full_like(run.noise.keys, step / self.steps, dtype=torch.float32)


def require_masks(sampler: Sampler, backbone: Backbone) -> None:
    require(
        backbone.process.mask_id is not None,
        f"The {type(sampler).__name__} sampler needs a masked model, and {type(backbone).__name__} is none. "
        "Use --model.sampler Ancestral or Adaptive.",
    )


def _rows(values: Tensor, positions: Tensor) -> Tensor:
    return values[torch.arange(len(values), device=values.device)[:, None], positions]
