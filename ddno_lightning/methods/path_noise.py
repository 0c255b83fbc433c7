"""Our extension: optimise the noise behind every draw, and sample with the real sampler."""

from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor

from ddno_lightning.errors import require, require_positive
from ddno_lightning.methods.base import Method, is_usable, shuffled
from ddno_lightning.methods.phrases import key_phrases, planting
from ddno_lightning.methods.polish import new_ending, offer_if_smoother, polishing
from ddno_lightning.methods.probes import probe_gradient, scrambled, token_soup
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import Noise
from ddno_lightning.noise.path import PositionLogits, SharedLogits

# A smaller vocabulary holds letters, not words, and there position matters.
_SHARED_FROM_VOCAB_SIZE = 256
_STRENGTH_FACTORS = (0.875, 1.0, 1.125)
_FIRST_FRESH_SAMPLES = 4
_FIRST_ROUNDS_WITH_GUIDE = 3
_PHRASES_FROM_ITERATION = 2
_STILL_LEADING = 8
_SHARE_BESIDE_PHRASE = 0.6
_PROBES_WITH_GRADIENT, _PROBES_WITHOUT = 4, 64


class PathNoise(Method):
    """Adds trainable logits θ to fresh Gumbel noise. It never backpropagates through the backbone.

    Per position, each iteration draws a sample and steps θ along the reward's gradient at it. Shared, it also
    learns from probes, and spends most later iterations polishing the best sample.
    """

    name = "path_noise"

    def __init__(
        self,
        sharing: Literal["auto", "shared", "position"] = "auto",
        step_size: float = 0.1,
        decay: float = 0.03,
        strength: float = 16.0,
        fade: float | None = 20.0,
        lead_in: int = 4,
        polish: int = 4,
        phrases: bool = True,
        probes: int | None = None,
        shuffle_gradient: bool = False,
    ) -> None:
        """
        Args:
            sharing: One θ for all positions, or one for each. `auto` shares it for words.
            step_size: Per position: η, the size of each step in standardised gradients.
            decay: Per position: the share of θ that each step forgets, which holds the KL down.
            strength: Shared: by how many nats θ favours the best token.
            fade: Shared: θ shrinks by a factor e for each `fade` nats that the text has spent on its favourites.
            lead_in: Shared: θ rises to full over this many positions, so that the text first follows its prompt.
            polish: Shared: how many iterations redraw a span of the best sample, after each fresh sample.
            phrases: Shared: look for the few words that earn the reward, and write most samples around them.
            probes: How many random sequences the reward reads for each fresh sample. They cost no denoiser
                call. By default 4 when shared, and 64 for a reward with no gradient.
            shuffle_gradient: Permute the gradient, as a control.
        """
        require_positive(step_size=step_size, strength=strength, fade=fade)
        require(0 <= decay < 1, f"decay must be at least 0 and below 1, but is {decay}.")
        require(min(lead_in, polish, probes or 0) >= 0, "lead_in, polish and probes must not be negative.")
        self.sharing, self.step_size, self.decay = sharing, step_size, decay
        self.strength, self.fade, self.lead_in, self.polish = strength, fade, lead_in, polish
        self.phrases, self.probes, self.shuffle_gradient = phrases, probes, shuffle_gradient

    def check(self, task: Task) -> None:
        require(
            task.steering.differentiable or self._probe_count(task) >= 2,
            "A reward with no gradient needs at least 2 probes.",
        )

    def begin(self, task: Task, search: Search) -> SharedLogits | PositionLogits:
        backbone = task.backbone
        if self._is_shared(task):
            return SharedLogits(backbone.allowed)
        return PositionLogits(backbone.length, backbone.allowed, self.step_size, self.decay)

    def saved(self, state: SharedLogits | PositionLogits) -> dict[str, Any]:
        phrases = {"phrases": state.phrases, "leader": state.leader} if isinstance(state, SharedLogits) else {}
        return {"logits": state.logits.detach(), **phrases}

    def restored(self, task: Task, search: Search, saved: dict[str, Any]) -> SharedLogits | PositionLogits:
        state = self.begin(task, search)
        state.logits.detach().copy_(saved["logits"])
        if isinstance(state, SharedLogits):
            state.phrases, state.leader = saved["phrases"], saved["leader"]
        return state

    def iterate(self, task: Task, searches: list[Search]) -> None:
        iteration = searches[0].iteration
        is_polish = self._is_shared(task) and self._is_polish(iteration)
        if iteration > 0 and not is_polish:
            self._probe(task, searches)
        noise = self._noise(task, searches, is_polish)
        state = task.sample(searches, noise)
        if is_polish:
            offer_if_smoother(task, searches, state, noise)
            return
        if task.steering.differentiable:
            rewards, gradient = task.score_with_gradient(searches, state.x.ids)
            self._learn(searches, gradient, -1 if self._probe_count(task) else 0)  # probes may yet find a way
        else:
            rewards = task.score(searches, state.x.ids)
        task.offer(searches, state.x.ids, rewards, state.kl, noise)

    def _probe(self, task: Task, searches: list[Search]) -> None:
        count, is_shared = self._probe_count(task), self._is_shared(task)
        # A guide is cheap beside a sample, so it finds the way before the first tilted one.
        rounds = _FIRST_ROUNDS_WITH_GUIDE if is_shared and task.guide and searches[0].iteration == 1 else 1
        for turn in range(rounds if count else 0):
            probes = token_soup(task, searches, count, turn) if is_shared else scrambled(task, searches, count)
            self._learn(searches, probe_gradient(task, searches, probes, is_shared), 1)

    def _noise(self, task: Task, searches: list[Search], is_polish: bool) -> Noise:
        noise = task.base_noise(searches)
        if not self._is_shared(task):
            return replace(noise, tilt=torch.stack([search.state.logits.detach() for search in searches]))
        iteration = searches[0].iteration
        plants = self.phrases and task.backbone.sees_ahead and iteration >= _PHRASES_FROM_ITERATION and not is_polish
        phrases = [self._phrase(task, search) if plants else [] for search in searches]
        strength = self.strength * _STRENGTH_FACTORS[(iteration - 1) % len(_STRENGTH_FACTORS)]
        # A phrase earns most of the reward, and a full tilt would stuff the text around it with like words.
        shares = [
            _SHARE_BESIDE_PHRASE if phrase or (is_polish and each.state.phrases) else 1
            for each, phrase in zip(searches, phrases, strict=True)
        ]
        tilt = torch.stack([each.state.tilt(strength * share) for each, share in zip(searches, shares, strict=True)])
        noise = replace(noise, tilt=tilt[:, None], fade=self.fade, lead_in=self.lead_in)
        if is_polish:
            return (polishing if task.backbone.sees_ahead else new_ending)(noise, searches)
        return planting(noise, phrases, self.lead_in) if plants else noise

    def _phrase(self, task: Task, search: Search) -> list[int]:
        """The next of the job's key phrases, which are sought again if the evidence has moved on."""
        state, evidence = search.state, search.state.scores()
        if state.leader is None or (evidence > evidence[state.leader]).sum() >= _STILL_LEADING:
            state.leader, state.phrases = int(evidence.argmax()), key_phrases(task, search, evidence)
        turns: list[list[int]] = [
            *state.phrases,
            *state.phrases,
            [],
        ]  # one goes without, in case they were a wrong guess
        return turns[(search.iteration - _PHRASES_FROM_ITERATION) % len(turns)]

    def _learn(self, searches: list[Search], gradients: Tensor, telling_iteration: int) -> None:
        for search, gradient in zip(searches, gradients, strict=True):
            if is_usable(search, gradient, telling_iteration):
                search.state.update(shuffled(search, gradient) if self.shuffle_gradient else gradient)

    def _is_shared(self, task: Task) -> bool:
        has_words = task.backbone.text is not None and task.backbone.vocab_size >= _SHARED_FROM_VOCAB_SIZE
        return self.sharing == "shared" or (self.sharing == "auto" and has_words)

    def _is_polish(self, iteration: int) -> bool:
        later = iteration - _FIRST_FRESH_SAMPLES
        return later > 0 and later % (self.polish + 1) != 0

    def _probe_count(self, task: Task) -> int:
        if self.probes is not None:
            return self.probes
        if not task.steering.differentiable:
            return _PROBES_WITHOUT
        return _PROBES_WITH_GRADIENT if self._is_shared(task) else 0
