"""Algorithm 1: at each step, every position may jump."""

from typing import Any

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import InputError, require, require_positive
from ddno_lightning.noise.kl import kl_divergence
from ddno_lightning.processes import LastStep, Transition
from ddno_lightning.samplers.base import OnGrid
from ddno_lightning.samplers.relaxation import Relaxation
from ddno_lightning.samplers.rollout import Rollout, State
from ddno_lightning.samplers.sequences import DenseBlend, Rows, SparseBlend
from ddno_lightning.straight_through import one_hot, straight_through

SPARSE_FROM_VOCAB_SIZE = 1024
_SMALLEST_RATE = 1e-30


class Ancestral(OnGrid):
    """Simulates the reverse process on an even grid of times."""

    def __init__(self, steps: int = 16, last_step: LastStep | None = None, **kwargs: Any) -> None:
        """
        Args:
            steps: The number of steps from noise to data, for each block.
            last_step: One more step that removes the noise left at t = 1, by a `draw` or the `argmax`. By
                default, what the model's own sampler does.
        """
        super().__init__(**kwargs)
        require_positive(steps=steps)
        self.steps, self.last_step = steps, last_step

    def check(self, backbone: Backbone) -> None:
        super().check(backbone)
        process = backbone.process
        leaves_masks = process.mask_id is not None and process.last_step != "none" == self.last_step
        require(not leaves_masks, "With last_step none, this model would leave masks in its samples.")

    def step_range(self, run: Rollout) -> range:
        process, steps = run.backbone.process, super().step_range(run)
        first = min(max(steps.start, process.starts_still), self.steps - 1)
        return range(first, self.steps + (process.leaves_noise and self._last_step(run) != "none"))

    def is_real(self, relaxation: Relaxation) -> bool:
        return relaxation.sampling == relaxation.mixing == "hard"

    def begin(self, run: Rollout) -> State:
        table, kl = run.backbone.embedding_table(), torch.zeros_like(run.noise.keys, dtype=torch.float32)
        if self.is_real(run.relaxation) and not run.noise.requires_grad:
            return State(Rows.of(run.start, table), kl)
        if table is None:
            raise InputError("A relaxed sampler needs a backbone with an embedding table.")
        sparse = run.relaxation.sampling == "hard" and len(table) >= SPARSE_FROM_VOCAB_SIZE
        return State((SparseBlend if sparse else DenseBlend).of(run.start, table), kl)

    def update(self, run: Rollout, state: State, step: int) -> State:
        backbone, noise, process, x = run.backbone, run.noise, run.backbone.process, state.x
        t, s = step / self.steps, (step + 1) / self.steps
        positions = torch.arange(backbone.length, device=noise.keys.device).expand_as(noise.start)
        current, raw = x.dense(backbone.vocab_size), self.logits(run, state)
        mass, untilted = process.mass(raw), self.tempered(raw, state)
        is_greedy = self.temperature == 0 or (step == self.steps and self._last_step(run) == "argmax")

        def towards(clean: Tensor) -> Transition:
            return process.transition(current, clean if mass is None else clean * mass, t, s)

        if process.draws_target(s):
            logits, kl = self.tilted(run, state, untilted, positions)
            # Negative steps keep this draw's noise apart from the destination's.
            clean = run.draw(self.filtered(logits), -1 - step, positions, is_greedy).dense(backbone.vocab_size)
        else:
            logits, kl = untilted, torch.zeros_like(untilted[..., 0])
            if noise.tilt is not None:
                logits = untilted + noise.tilt_at(positions, x.ids)
                kl = _transition_kl(towards(logits.softmax(-1)), towards(untilted.softmax(-1)))
            clean = _argmax(logits) if is_greedy else self.filtered(logits).softmax(-1)
        jump, rates = towards(clean)

        destination = run.draw(rates.clamp_min(_SMALLEST_RATE).log(), step, positions)
        if run.relaxation.mixing == "hard":
            jump = (noise.jump_uniforms(step) < jump).float()
        x = x.mix(jump * ~noise.clamped, destination, backbone.embedding_table())
        return State(x, state.kl + (kl * ~noise.clamped).sum(-1), state.denoiser_calls)

    def _last_step(self, run: Rollout) -> LastStep:
        return self.last_step or run.backbone.process.last_step


def _argmax(logits: Tensor) -> Tensor:
    return straight_through(one_hot(logits.argmax(-1), logits.shape[-1]), logits.softmax(-1))


def _transition_kl(q: Transition, p: Transition) -> Tensor:
    """KL between two steps from one state: over the destinations, and staying."""
    return kl_divergence(q.rates, p.rates) + kl_divergence(1 - q.jump[..., None], 1 - p.jump[..., None])
