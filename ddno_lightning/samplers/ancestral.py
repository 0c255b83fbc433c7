"""Algorithm 1: at each step, every position may jump."""

from typing import Any

import torch
from torch import Tensor

from ddno_lightning.errors import InputError, require_positive
from ddno_lightning.noise.kl import kl_divergence
from ddno_lightning.processes import Transition
from ddno_lightning.samplers.base import OnGrid, Rollout, State
from ddno_lightning.samplers.relaxation import Relaxation
from ddno_lightning.samplers.sequences import DenseBlend, Rows, SparseBlend
from ddno_lightning.straight_through import one_hot, straight_through

SPARSE_FROM_VOCAB_SIZE = 1024
_SMALLEST_RATE = 1e-30


class Ancestral(OnGrid):
    """Simulates the reverse process on an even grid of times."""

    def __init__(self, steps: int = 16, **kwargs: Any) -> None:
        """
        Args:
            steps: The number of steps from noise to data.
        """
        super().__init__(**kwargs)
        require_positive(steps=steps)
        self.steps = steps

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
        backbone, noise, x = run.backbone, run.noise, state.x
        t, s = step / self.steps, (step + 1) / self.steps
        positions = torch.arange(backbone.length, device=noise.keys.device).expand_as(noise.start)
        current = x.dense(backbone.vocab_size)

        logits, kl = self.tempered_logits(run, state), state.kl
        if noise.tilt is not None:
            tilted = logits + noise.tilt_at(positions, x.ids)
            moves = [backbone.process.transition(current, each.softmax(-1), t, s) for each in (tilted, logits)]
            kl = kl + (_transition_kl(*moves) * ~noise.clamped).sum(-1)
            logits = tilted
        jump, rates = backbone.process.transition(current, self._clean(logits), t, s)

        destination = run.draw(rates.clamp_min(_SMALLEST_RATE).log(), step, positions)
        if run.relaxation.mixing == "hard":
            jump = (noise.jump_uniforms(step) < jump).float()
        x = x.mix(jump * ~noise.clamped, destination, backbone.embedding_table())
        return State(x, kl, state.denoiser_calls)

    def _clean(self, logits: Tensor) -> Tensor:
        if self.temperature == 0:
            return straight_through(one_hot(logits.argmax(-1), logits.shape[-1]), logits.softmax(-1))
        return self.filtered(logits).softmax(-1)


def _transition_kl(q: Transition, p: Transition) -> Tensor:
    """KL between two steps from one state: over the destinations, and staying."""
    return kl_divergence(q.rates, p.rates) + kl_divergence(1 - q.jump[..., None], 1 - p.jump[..., None])
