"""DiffusionGemma's sampler: keep the draws of least entropy, and return all others to noise."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require, require_positive
from ddno_lightning.noise import seeded
from ddno_lightning.noise.seeded import Stream
from ddno_lightning.samplers.base import OnGrid
from ddno_lightning.samplers.relaxation import Draw, Relaxation
from ddno_lightning.samplers.rollout import Rollout, State


class _Previous(NamedTuple):
    """The last step's (batch, block, vocabulary) logits, and the (batch, 1) rows that have settled."""

    logits: Tensor
    settled: Tensor


class EntropyBound(OnGrid):
    """A block ends as the argmax of its last prediction. Each prediction is fed back into the next."""

    def __init__(
        self,
        steps: int = 48,
        temperature: float = 0.8,
        final_temperature: float = 0.4,
        bound: float = 0.1,
        settled_entropy: float = 0.005,
        **kwargs: Any,
    ) -> None:
        """
        Args:
            steps: The most steps that a block gets.
            temperature: That of the first step.
            final_temperature: What it falls toward.
            bound: A draw is kept while the entropies below its own sum to at most this.
            settled_entropy: A block ends early once its argmax repeats, with a mean entropy below this.
        """
        super().__init__(temperature=temperature, **kwargs)
        require_positive(steps=steps, temperature=temperature, final_temperature=final_temperature)
        self.steps, self.final_temperature = steps, final_temperature
        self.bound, self.settled_entropy = bound, settled_entropy

    def check(self, backbone: Backbone) -> None:
        super().check(backbone)
        require(backbone.process.mask_id is None, "The EntropyBound sampler needs a uniform-noise model.")

    def is_real(self, relaxation: Relaxation) -> bool:
        return True

    def predict(self, run: Rollout, state: State, step: int) -> State:
        if state.memo is not None:
            run = replace(run, contexts=[run.backbone.fed_back(each, state.memo.logits) for each in run.contexts])
        return super().predict(run, state, step)

    def update(self, run: Rollout, state: State, step: int) -> State:
        previous, free = state.memo, run.free(state.x.ids)[:, run.block]
        if previous is not None:
            if previous.settled.all():
                return state
            free = free & ~previous.settled
        positions = run.block_positions
        temperature = self.temperature + (self.final_temperature - self.temperature) * step / self.steps
        logits = self.tempered(self.logits(run, state, positions), state, positions, temperature)
        logits, kl = self.tilted(run, state, logits, positions)
        logits = self.filtered(logits)

        entropy = torch.special.entr(logits.detach().softmax(-1)).sum(-1) * free
        ordered, order = entropy.sort(stable=True)
        accepted = (ordered.cumsum(-1) - ordered <= self.bound).gather(1, order.argsort())
        settled = torch.full_like(free[:, :1], step == self.steps - 1)
        if previous is not None:
            stable = ((logits.argmax(-1) == previous.logits.argmax(-1)) | ~free).all(1)
            settled |= (stable & (entropy.sum(1) < self.settled_entropy * free.sum(1).clamp_min(1)))[:, None]

        table, x = run.backbone.embedding_table(), state.x
        x = x.replacing(run.block, free & ~accepted, self._renoised(run, step), table)
        x = x.replacing(run.block, free & accepted, run.draw(logits, step, positions), table)
        x = x.replacing(run.block, free & settled, run.draw(logits, step, positions, greedy=True), table)
        after = State(x, state.kl + (kl * (free & accepted)).sum(1), state.denoiser_calls)
        return replace(after, memo=_Previous(logits, settled), features=state.features if settled.all() else None)

    def _renoised(self, run: Rollout, step: int) -> Draw:
        uniforms = seeded.uniform(seeded.fold(run.noise.keys, Stream.RENOISE, step), run.backbone.length)
        return Draw(run.backbone.process.prior(uniforms[:, run.block], run.backbone.allowed.nonzero()[:, 0]))
