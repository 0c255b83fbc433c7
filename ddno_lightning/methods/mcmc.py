"""Metropolis–Hastings over finished samples."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ddno_lightning.errors import require, require_positive
from ddno_lightning.methods.base import Method
from ddno_lightning.methods.search import Search, iteration_keys
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream


@dataclass
class Link:
    """Where a job's chain stands. `reward` is known once it has been offered."""

    tokens: Tensor
    value: float
    noise: Noise
    reward: float | None = None


class MCMC(Method):
    """Proposes by re-noising the current sample and denoising it again. It needs no gradient.

    An exact denoiser makes that proposal reversible under the model, so accepting with probability
    min(1, exp(λ·ΔV)) targets p(x)·exp(λ·V(x)). V is the objective of the guide or reward.
    """

    name = "mcmc"

    def __init__(
        self, renoise: float = 0.4, contiguous: bool = False, inverse_temperature: float = 10.0, moves: int = 1
    ) -> None:
        """
        Args:
            renoise: The share of the positions that a proposal returns to noise.
            contiguous: Take them as one span, which may wrap around, instead of scattered.
            inverse_temperature: λ, in nats for one unit of the objective.
            moves: Proposals for each candidate. More pay when a cheap guide judges them.
        """
        require(0 < renoise <= 1, f"renoise must be above 0 and at most 1, but is {renoise}.")
        require_positive(inverse_temperature=inverse_temperature, moves=moves)
        self.renoise, self.contiguous = renoise, contiguous
        self.inverse_temperature, self.moves = inverse_temperature, moves

    def saved(self, state: Link) -> dict[str, Any]:
        return vars(state) | {"noise": vars(state.noise)}

    def restored(self, task: Task, search: Search, saved: dict[str, Any]) -> Link:
        return Link(saved["tokens"], saved["value"], Noise(**saved["noise"]), saved["reward"])

    def iterate(self, task: Task, searches: list[Search]) -> None:
        if searches[0].iteration == 0:
            for search, link in zip(searches, self._links(task, searches, task.base_noise(searches)), strict=True):
                search.state = link
        else:
            for move in range(self.moves):
                self._move(
                    task, searches, seeded.fold(iteration_keys(searches, task.backbone.device), Stream.MOVES, move)
                )

        # A chain that has not moved needs no new score.
        unscored = [search for search in searches if search.state.reward is None]
        if unscored:
            rewards = task.score(unscored, torch.stack([search.state.tokens for search in unscored]))
            for search, reward in zip(unscored, rewards.tolist(), strict=True):
                search.state.reward = reward
        links = [search.state for search in searches]
        tokens = torch.stack([link.tokens for link in links])
        rewards = torch.tensor([link.reward for link in links], dtype=torch.float64)
        task.offer(searches, tokens, rewards, torch.zeros(len(links)), [link.noise for link in links])

    def _move(self, task: Task, searches: list[Search], keys: Tensor) -> None:
        current = torch.stack([search.state.tokens for search in searches])
        proposals = self._links(task, searches, self._renoised(task, current, keys))
        thresholds = seeded.uniform(seeded.fold(keys, Stream.ACCEPT), 1)[:, 0].log().tolist()
        for search, link, threshold in zip(searches, proposals, thresholds, strict=True):
            gain = self.inverse_temperature * (link.value - search.state.value)
            if math.isnan(link.value):
                search.note("the score of a proposal was NaN, so it was rejected")
            elif math.isnan(gain) or threshold < gain:
                search.state = link

    def _renoised(self, task: Task, tokens: Tensor, keys: Tensor) -> Noise:
        noise, length = task.sampler.base_noise(task.backbone, keys), tokens.shape[1]
        priority = seeded.uniform(seeded.fold(keys, Stream.RENOISE), length)
        if self.contiguous:
            priority = (torch.arange(length, device=keys.device) / length - priority[:, :1]) % 1
        count = max(1, round(self.renoise * (length - len(task.sampler.clamped))))
        chosen = (priority + noise.clamped).topk(count, largest=False).indices
        return replace(noise, start=tokens.scatter(1, chosen, noise.start.gather(1, chosen)), time=1 - self.renoise)

    def _links(self, task: Task, searches: list[Search], noise: Noise) -> list[Link]:
        tokens = task.sample(searches, noise).x.ids
        scores = task.steering_scores(searches, tokens)
        rewards = scores.reward.tolist() if task.guide is None else [None] * len(searches)
        return [
            Link(tokens[row], value, noise.row(row), reward)
            for row, (value, reward) in enumerate(zip(scores.objective.tolist(), rewards, strict=True))
        ]
