"""Feynman–Kac steering with particles (Singhal et al., 2025)."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from ddno_lightning.errors import require_positive
from ddno_lightning.methods.base import Method
from ddno_lightning.methods.search import Search, iteration_keys
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream
from ddno_lightning.samplers import Rollout, State
from ddno_lightning.samplers.relaxation import Draw
from ddno_lightning.samplers.sequences import Rows

Potential = Literal["difference", "max", "sum"]


@dataclass
class Lineages:
    """What each of (batch, particles) particles has met on its way.

    The potentials are log G_t = λ·(r_t − r_{t−1}), λ·max_{s≤t} r_s or λ·Σ_{s≤t} r_s. The last one makes up the
    difference, so that their product along any path is exp(λ·r(x₁)) and the target is p(x)·exp(λ·r(x)).

    Attributes:
        statistic: The last value, the largest or the sum; none before the first.
        log_product: Σ log G_s so far.
    """

    potential: Potential
    inverse_temperature: float
    statistic: Tensor | None = None
    log_product: Tensor | float = 0.0

    def log_weights(self, values: Tensor, is_last: bool = False) -> Tensor:
        """Take in this step's values r_t, and return log G_t."""
        if is_last or self.potential == "difference":
            log_g = self.inverse_temperature * values - self.log_product
        else:
            if self.statistic is not None:
                values = torch.maximum(values, self.statistic) if self.potential == "max" else values + self.statistic
            log_g = self.inverse_temperature * values
        self.statistic, self.log_product = values, self.log_product + log_g
        return log_g

    def resample(self, values: Tensor, keys: Tensor, is_last: bool = False) -> Tensor:
        """Draw each particle's ancestor in proportion to G_t, and return their rows in the flattened batch."""
        batch, particles = values.shape
        log_g = self.log_weights(values, is_last).nan_to_num(-torch.inf, -torch.inf, -torch.inf)
        gumbels = seeded.gumbel(seeded.fold(keys[:, None], torch.arange(particles, device=keys.device)), particles)
        ancestors = (log_g[:, None] + gumbels).argmax(-1)
        assert isinstance(self.statistic, Tensor)
        assert isinstance(self.log_product, Tensor)
        self.statistic, self.log_product = self.statistic.gather(1, ancestors), self.log_product.gather(1, ancestors)
        return (ancestors + particles * torch.arange(batch, device=keys.device)[:, None]).flatten()


class SMC(Method):
    """Runs several particles for each job, and now and then resamples them by the value of their predictions.

    The value is the objective of the guide or reward, at a draw of the finished sequence. It needs no gradient.
    """

    name = "smc"
    is_replayable = False

    def __init__(
        self,
        particles: int = 8,
        potential: Potential = "difference",
        inverse_temperature: float = 10.0,
        resample_every: int = 2,
    ) -> None:
        """
        Args:
            particles: How many sequences each job carries.
            potential: How a particle's values so far set its weight.
            inverse_temperature: λ, in nats for one unit of the objective.
            resample_every: The number of steps between resamplings.
        """
        require_positive(particles=particles, inverse_temperature=inverse_temperature, resample_every=resample_every)
        self.particles, self.potential = particles, potential
        self.inverse_temperature, self.resample_every = inverse_temperature, resample_every

    def iterate(self, task: Task, searches: list[Search]) -> None:
        if searches[0].iteration == 0:
            task.offer_plain(searches, task.base_noise(searches))
            return
        # Every particle is a candidate, so the last resampling, which could only lose some, is left out.
        rows, noise, state, _ = self.sweep(task, searches)
        task.offer(rows, state.x.ids, task.score(rows, state.x.ids), state.kl, noise)
        for search in searches:
            if search.best.iteration == search.iteration:
                search.latest = search.best  # the particle that this iteration's history should show

    def sweep(self, task: Task, searches: list[Search]) -> tuple[list[Search], Noise, State, Lineages]:
        """Carry the particles from noise to data. Each job's particles are neighbouring rows."""
        keys = iteration_keys(searches, task.backbone.device)
        own_keys = seeded.fold(keys[:, None], Stream.PARTICLES, torch.arange(self.particles, device=keys.device))
        rows = [search for search in searches for _ in range(self.particles)]
        noise = task.sampler.base_noise(task.backbone, own_keys.flatten())
        lineages = Lineages(self.potential, self.inverse_temperature)

        def resample(run: Rollout, state: State, step: int) -> State:
            if step == 0 or step % self.resample_every:
                return state
            values = task.objective(rows, task.sampler.guess_clean(run, state, step)).view(-1, self.particles)
            kept = lineages.resample(values, seeded.fold(keys, Stream.RESAMPLE, step))
            x = Rows.of(Draw(state.x.ids[kept]), task.backbone.embedding_table())
            run.follow(x)
            return replace(state, x=x, features=state.features[kept], memo=None)

        return rows, noise, task.sample(rows, noise, intervene=resample), lineages
