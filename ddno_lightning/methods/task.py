"""What every method works on: a frozen model, its sampler, and the rewards."""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import InputError, is_out_of_memory, require
from ddno_lightning.jobs import Job
from ddno_lightning.methods.search import Candidate, Search, iteration_keys
from ddno_lightning.noise import Noise
from ddno_lightning.rewards.base import Reward, Samples, Scores
from ddno_lightning.samplers import REAL, Intervention, Relaxation, Sampler, State, sample
from ddno_lightning.sharding import from_first_rank, shard
from ddno_lightning.straight_through import one_hot

# For a sample with no fluency, such as an empty text. Finite, so that the rewards of two such still count.
_WORST_FLUENCY = -1e4


@dataclass
class Task:
    """The frozen parts of a run. Methods sample and score through it, and it counts their calls.

    Attributes:
        backbone: The denoiser.
        sampler: Its reverse process.
        reward: Scores and selects. With none, every sample scores zero.
        guide: Gives the gradient in the reward's place.
        fluency: A second score that counts only in selection.
        fluency_weight: Its weight, against the range of the objective over a job's samples.
        seed: With the job itself, the source of all a job's randomness.
        raw_reward: Use each reward's own value where its objective would be used.
        reward_device: Where the rewards run, if not beside the backbone.
        is_sharded: Whether the backbone is spread over all ranks, which then run the same jobs.
    """

    backbone: Backbone
    sampler: Sampler
    reward: Reward | None = None
    guide: Reward | None = None
    fluency: Reward | None = None
    fluency_weight: float = 0.1
    seed: int = 0
    raw_reward: bool = False
    reward_device: str | None = None
    is_sharded: bool = False

    @property
    def steering(self) -> Reward:
        """Where the gradient comes from: the guide, or else the reward."""
        steering = self.guide or self.reward
        if steering is None:
            raise InputError("There is no reward to optimise. Give --model.reward, or use methods/best_of_n.")
        return steering

    def require_gradient(self, method: str) -> None:
        require(
            self.steering.differentiable,
            f"{method} needs a gradient, and {type(self.steering).__name__} has none. Give a --model.guide that "
            "has one, or use --config methods/path_noise.",
        )

    def check(self, jobs: Sequence[Job]) -> None:
        """Refuse what can be refused before any model loads."""
        for role, reward in self._rewards().items():
            try:
                for job in jobs:
                    reward.check(job)
            except InputError as error:
                if role == "reward":
                    raise
                raise InputError(f"{error} It is the {role}, which --model.{role} null turns off.") from error

    def load_backbone(
        self, jobs: Sequence[Job], device: torch.device | str = "cpu", dtype: torch.dtype = torch.float32
    ) -> None:
        """Load the backbone, and check the sampler and the jobs against it."""
        if self.is_sharded:
            shard(self.backbone, torch.device(device), dtype)
        self.backbone.prepare(device, dtype)
        for name in ("vocab_size", "length"):
            require(hasattr(self.backbone, name), f"{type(self.backbone).__name__} must set self.{name}.")
        self.sampler.check(self.backbone)
        for job in jobs:
            if job.sample == 0:
                self.backbone.check(job)

    def load_rewards(self, jobs: Sequence[Job]) -> None:
        """Load the rewards, and check the jobs against them."""
        for reward in self._rewards().values():
            reward.prepare(self.reward_device or self.backbone.device)
            for job in jobs:
                if job.sample == 0:
                    reward.check_loaded(job)

    def base_noise(self, searches: list[Search], fixed: bool = False) -> Noise:
        """The base model's own noise, new at each iteration unless `fixed`."""
        return self.sampler.base_noise(self.backbone, iteration_keys(searches, self.backbone.device, fixed))

    def sample(
        self,
        searches: list[Search],
        noise: Noise,
        relaxation: Relaxation = REAL,
        recompute: bool | None = None,
        intervene: Intervention | None = None,
    ) -> State:
        """Run the sampler. A job stands in `searches` once for each of its rows."""
        prompts = [search.prompt for search in searches]
        # Where a method has added to the prompt, classifier-free guidance amplifies just that addition.
        plain = ["" if search.prompt == search.job.prompt else search.job.prompt for search in searches]
        # Ranks with different free memory would keep different steps, and so make different calls.
        recompute = True if self.is_sharded and recompute is None else recompute
        state = sample(self.backbone, self.sampler, prompts, noise, relaxation, recompute, intervene, plain)
        for search in searches:
            search.denoiser_calls += state.denoiser_calls
        return state

    @torch.no_grad()
    def score(self, searches: list[Search], tokens: Tensor) -> Tensor:
        """(batch,) the ordinary rewards."""
        if self.reward is None:
            return torch.zeros(len(searches))
        return self._run(self.reward, searches, tokens).reward

    @torch.no_grad()
    def steering_scores(self, searches: list[Search], tokens: Tensor) -> Scores:
        """The scores of the guide, or else of the reward."""
        return self._run(self.steering, searches, tokens)

    def objective(self, searches: list[Search], tokens: Tensor) -> Tensor:
        return self.steering_scores(searches, tokens).objective

    @torch.enable_grad()
    def gradient(self, searches: list[Search], tokens: Tensor, blend: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The guide's scores, or else the reward's, and their objective's gradient at `tokens` or at `blend`."""
        point = one_hot(tokens, self.backbone.vocab_size) if blend is None else blend.detach()
        scores, gradient = self._run(self.steering, searches, tokens, point.requires_grad_()), None
        if scores.objective.requires_grad:
            (gradient,) = torch.autograd.grad(scores.objective.sum(), point, allow_unused=True)
        if gradient is None:
            raise InputError(
                f"{type(self.steering).__name__} gave no gradient. Compute its score from samples.one_hot or "
                "samples.images, or set `differentiable = False` on it so that path noise estimates one."
            )
        return self.agreed(scores.reward.detach()), self.agreed(gradient)

    def score_with_gradient(
        self, searches: list[Search], tokens: Tensor, blend: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """`score` and `gradient`, in one pass of the reward where that is exact."""
        scores, gradient = self.gradient(searches, tokens, blend)
        return scores if self.guide is None and blend is None else self.score(searches, tokens), gradient

    @torch.no_grad()
    def weighted_fluency(self, searches: list[Search], tokens: Tensor) -> Tensor:
        """(batch,) the fluency term of selection, or zeros."""
        if self.fluency is None:
            return torch.zeros(len(searches))
        fluency = self.fluency_weight * self._run(self.fluency, searches, tokens).reward
        return fluency.nan_to_num(_WORST_FLUENCY, _WORST_FLUENCY, _WORST_FLUENCY)

    @torch.no_grad()
    def offer(
        self,
        searches: list[Search],
        tokens: Tensor,
        rewards: Tensor,
        kl: Tensor,
        noise: Noise | list[Noise],
        fluency: Tensor | None = None,
    ) -> None:
        """Put each row before its job as a candidate."""
        fluency = self.weighted_fluency(searches, tokens) if fluency is None else fluency
        objectives = rewards if self.reward is None or self.raw_reward else self.reward.objective(rewards)
        scalars = zip(rewards.tolist(), objectives.tolist(), fluency.tolist(), kl.tolist(), strict=True)
        for row, (search, values) in enumerate(zip(searches, scalars, strict=True)):
            own_noise = noise.row(row) if isinstance(noise, Noise) else noise[row]
            search.consider(Candidate(tokens[row].clone(), *values, own_noise, search.iteration))

    def offer_plain(self, searches: list[Search], noise: Noise, intervene: Intervention | None = None) -> None:
        """Sample, score and offer."""
        state = self.sample(searches, noise, intervene=intervene)
        self.offer(searches, state.x.ids, self.score(searches, state.x.ids), state.kl, noise)

    def agreed(self, values: Tensor) -> Tensor:
        """The same values on every rank that shares the backbone."""
        return from_first_rank(values).to(values.device) if self.is_sharded else values

    def _run(self, reward: Reward, searches: list[Search], tokens: Tensor, relaxed: Tensor | None = None) -> Scores:
        for search in searches:
            search.reward_calls += reward is self.reward
        device, jobs = self.reward_device or tokens.device, [search.job for search in searches]
        samples = Samples(jobs, tokens.to(device), self.backbone, None if relaxed is None else relaxed.to(device))
        try:
            value, objective = reward.score(samples)
        except Exception as error:
            if isinstance(error, InputError) or is_out_of_memory(error):
                raise
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise InputError(
                f"The reward {type(reward).__name__} raised {error!r:.200} at {place.filename}, line {place.lineno}, "
                f"in the batch that begins with {jobs[0].source}."
            ) from error
        parts = (each.to(tokens.device) for each in (value, value if self.raw_reward else objective))
        return Scores(*(each if relaxed is not None else self.agreed(each) for each in parts))

    def _rewards(self) -> dict[str, Reward]:
        roles = {"reward": self.reward, "guide": self.guide, "fluency": self.fluency}
        return {role: reward for role, reward in roles.items() if reward is not None}
