"""Guidance by the reward at every step (Nisonoff et al., 2025)."""

from dataclasses import replace

import torch
from torch import Tensor

from ddno_lightning.errors import require, require_positive
from ddno_lightning.methods.base import Method, is_usable
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task
from ddno_lightning.samplers import Rollout, State

MAX_EXACT_EDITS = 100_000
_EDITS_PER_CALL = 512


class RewardGuidance(Method):
    """Draws each token k at position i from p(k) · exp(γ · V(x̂ with k at i)), and keeps the best sample.

    V is the objective of the guide or reward. The original trains it on noisy sequences. A user's reward knows
    only finished ones, so it reads x̂, a draw of the finished sequence from the step's own prediction.
    """

    name = "reward_guidance"
    is_replayable = False

    def __init__(self, scale: float = 1.0, exact: bool = False) -> None:
        """
        Args:
            scale: γ, in nats for one unit of the objective.
            exact: Score every single-token edit of x̂, instead of estimating them all from one gradient. That is
                length × vocabulary scores a step, so it suits small vocabularies.
        """
        require_positive(scale=scale)
        self.scale, self.exact = scale, exact

    def check(self, task: Task) -> None:
        edits = task.backbone.length * task.backbone.vocab_size
        if self.exact:
            require(edits <= MAX_EXACT_EDITS, f"Exact guidance would score {edits:,} edits a step. Set exact to false.")
        else:
            task.require_gradient("First-order reward guidance")

    def iterate(self, task: Task, searches: list[Search]) -> None:
        def guide(run: Rollout, state: State, step: int) -> State:
            clean = task.sampler.guess_clean(run, state, step)
            values = _edit_values(task, searches, clean) if self.exact else task.gradient(searches, clean)[1]
            usable = torch.tensor([is_usable(*pair) for pair in zip(searches, values, strict=True)])
            return replace(state, guidance=torch.where(usable.to(values.device)[:, None, None], self.scale * values, 0))

        task.offer_plain(searches, task.base_noise(searches), guide if searches[0].iteration > 0 else None)


def _edit_values(task: Task, searches: list[Search], clean: Tensor) -> Tensor:
    """(batch, length, vocabulary) V after each single-token edit."""
    length, vocab_size = clean.shape[1], task.backbone.vocab_size
    values = []
    for search, row in zip(searches, clean, strict=True):
        for edits in torch.arange(length * vocab_size, device=clean.device)[:, None].split(_EDITS_PER_CALL):
            edited = row.expand(len(edits), -1).scatter(1, edits // vocab_size, edits % vocab_size)
            values.append(task.objective([search] * len(edits), edited))
    return torch.cat(values).view(-1, length, vocab_size).float()
