"""The paper's method (Algorithm 3)."""

from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from ddno_lightning.errors import require, require_positive
from ddno_lightning.methods.base import Method, is_usable, shuffled
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import Noise
from ddno_lightning.noise.initial import InitialLogits
from ddno_lightning.samplers import Relaxation


class _Trainable(nn.Module):
    """One job's logits, its optimiser and its β."""

    optimizer: torch.optim.Adam

    def __init__(self, initial: InitialLogits, path: nn.Parameter | None, beta: float | None) -> None:
        super().__init__()
        self.initial, self.path, self.beta = initial, path, beta


class InitialNoise(Method):
    """Minimises −β·R + λ·KL (Eq. 48) over the starting sequence's logits, through the unrolled sampler."""

    name = "initial_noise"

    def __init__(
        self,
        learning_rate: float = 0.15,
        initial_scale: float = 1.0,
        relaxation: Relaxation = Relaxation(),  # noqa: B008
        gumbel: Literal["fixed", "fresh", "zero"] = "fixed",
        reward_weight: float | None = None,
        kl_weight: float = 0.01,
        kl_reduction: Literal["mean", "sum"] = "mean",
        clip_norm: float | None = 1.0,
        adam_epsilon: float = 1e-8,
        logit_limit: float | None = None,
        path_learning_rate: float | None = None,
        shuffle_gradient: bool = False,
        recompute: bool | None = None,
    ) -> None:
        """
        Args:
            learning_rate: Adam's step size.
            initial_scale: The standard deviation of the logits at first.
            relaxation: The surrogate sampler.
            gumbel: The noise behind the sampler's draws: the same at every iteration, new at each, or none.
            reward_weight: β. By default, one over the norm of the job's first reward gradient, so that the
                reward's scale does not matter.
            kl_weight: λ.
            kl_reduction: How the KL of the positions is combined. Eq. 11 sums it.
            clip_norm: The largest norm of one job's gradient.
            adam_epsilon: Lower it if a small `clip_norm` brings the gradient's entries near it.
            logit_limit: Clamp the logits to plus or minus this after each step.
            path_learning_rate: Also train path logits for each position, at this step size. Not in the paper.
            shuffle_gradient: Permute the reward's gradient, as a control.
            recompute: Run each step again in the backward pass, to save memory. By default, only as needed.
        """
        require_positive(
            learning_rate=learning_rate,
            initial_scale=initial_scale,
            reward_weight=reward_weight,
            clip_norm=clip_norm,
            adam_epsilon=adam_epsilon,
            logit_limit=logit_limit,
            path_learning_rate=path_learning_rate,
        )
        require(kl_weight >= 0, f"kl_weight must not be negative, but is {kl_weight}.")
        self.learning_rate, self.initial_scale = learning_rate, initial_scale
        self.relaxation, self.gumbel = relaxation, gumbel
        self.reward_weight, self.kl_weight, self.kl_reduction = reward_weight, kl_weight, kl_reduction
        self.clip_norm, self.adam_epsilon = clip_norm, adam_epsilon
        self.logit_limit, self.path_learning_rate = logit_limit, path_learning_rate
        self.shuffle_gradient, self.recompute = shuffle_gradient, recompute

    def surrogate(self) -> Relaxation:
        return self.relaxation

    def check(self, task: Task) -> None:
        task.require_gradient("Initial noise")
        name = type(task.backbone).__name__
        require(
            task.backbone.process.mask_id is None,
            f"Initial noise needs a uniform-noise model. {name} always starts from masks, so it has no initial "
            "noise to optimise. Use --config methods/path_noise.",
        )
        require(
            task.backbone.embedding_table() is not None,
            f"Initial noise needs a gradient through the model, but {name} has no embedding table. "
            "Give it one, or use --config methods/path_noise.",
        )

    def begin(self, task: Task, search: Search) -> _Trainable:
        backbone = task.backbone
        key = torch.tensor(search.key, device=backbone.device)
        initial = InitialLogits(key, backbone.length, backbone.allowed, self.initial_scale)
        groups = [{"params": [initial.logits], "lr": self.learning_rate}]
        path = None
        if self.path_learning_rate is not None:
            path = nn.Parameter(torch.zeros(backbone.length, backbone.vocab_size, device=backbone.device))
            groups.append({"params": [path], "lr": self.path_learning_rate})
        trainable = _Trainable(initial, path, self.reward_weight)
        trainable.optimizer = torch.optim.Adam(groups, eps=self.adam_epsilon, fused=True)
        return trainable

    def saved(self, state: _Trainable) -> dict[str, Any]:
        return {"logits": state.state_dict(), "optimizer": state.optimizer.state_dict(), "beta": state.beta}

    def restored(self, task: Task, search: Search, saved: dict[str, Any]) -> _Trainable:
        state = self.begin(task, search)
        state.load_state_dict(saved["logits"])
        state.optimizer.load_state_dict(saved["optimizer"])
        state.beta = saved["beta"]
        return state

    @torch.enable_grad()
    def iterate(self, task: Task, searches: list[Search]) -> None:
        noise = self.noise(task, searches)
        state = task.sample(searches, noise, self.relaxation, self.recompute)
        tokens, x = state.x.ids, state.x.dense(task.backbone.vocab_size)
        blend = None if task.sampler.is_real(self.relaxation) else x
        rewards, gradient = task.score_with_gradient(searches, tokens, blend)

        beta = torch.stack([self._beta(search.state, row) for search, row in zip(searches, gradient, strict=True)])
        x.backward(gradient * -beta[:, None, None], retain_graph=state.kl.requires_grad)
        usable = [self._inspect_gradient(task, search) for search in searches]

        kl = torch.stack([search.state.initial.kl().sum() for search in searches]) + state.kl
        if self.kl_weight > 0:
            positions = task.backbone.length if self.kl_reduction == "mean" else 1
            (self.kl_weight * kl.sum() / positions).backward()
        task.offer(searches, tokens, rewards, kl, noise)
        for search, is_ok in zip(searches, usable, strict=True):
            self._update(search, is_ok)

    def finish(self, task: Task, searches: list[Search]) -> None:
        if task.sampler.is_real(self.relaxation):
            return
        real = task.sample(searches, Noise.join([search.best.noise for search in searches]))
        for search, reward in zip(searches, task.score(searches, real.x.ids).tolist(), strict=True):
            search.sampler_reward = reward

    def noise(self, task: Task, searches: list[Search]) -> Noise:
        """The differentiable noise that the jobs' logits stand for."""
        base = task.base_noise(searches, fixed=self.gumbel != "fresh")
        starts = [search.state.initial.start(self.relaxation.temperature) for search in searches]
        ids, soft = (torch.stack(part) for part in zip(*starts, strict=True))
        if task.sampler.clamped:
            ids, soft = torch.where(base.clamped, base.start, ids), soft * ~base.clamped[..., None]
        tilt = None if self.path_learning_rate is None else torch.stack([each.state.path for each in searches])
        return replace(base, start=ids, soft_start=soft, tilt=tilt, gumbel_scale=float(self.gumbel != "zero"))

    def _beta(self, trainable: _Trainable, gradient: Tensor) -> Tensor:
        if trainable.beta is None and 0 < (norm := float(gradient.double().norm())) < torch.inf:
            trainable.beta = 1 / norm
        return gradient.new_tensor(trainable.beta or 1.0)

    def _inspect_gradient(self, task: Task, search: Search) -> bool:
        """Look at the reward's share of the gradient, before the KL's is added."""
        gradients = [logits.grad for logits in search.state.parameters()]
        for gradient in gradients:
            gradient.copy_(task.agreed(shuffled(search, gradient) if self.shuffle_gradient else gradient))
        return is_usable(search, torch.stack([gradient.abs().max() for gradient in gradients]))

    def _update(self, search: Search, is_ok: bool) -> None:
        trainable = search.state
        if is_ok:
            if self.clip_norm is not None:
                nn.utils.clip_grad_norm_(trainable.parameters(), self.clip_norm)
            trainable.optimizer.step()
            if self.logit_limit is not None:
                trainable.initial.logits.detach().clamp_(-self.logit_limit, self.logit_limit)
        elif self.gumbel != "fresh":
            search.done = True  # with the same logits and noise, every later iteration would be this one
        trainable.optimizer.zero_grad()
