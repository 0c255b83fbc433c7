"""The one sampling loop."""

from collections.abc import Callable, Sequence

from torch.utils.checkpoint import checkpoint

from ddno_lightning.backbones import Backbone
from ddno_lightning.noise import Noise
from ddno_lightning.samplers.base import Rollout, Sampler, State
from ddno_lightning.samplers.memory import ActivationMeter
from ddno_lightning.samplers.relaxation import REAL, Relaxation

Intervention = Callable[[Rollout, State, int], State]
"""Sees each step's prediction before its update, and may add guidance or resample the rows."""


def sample(
    backbone: Backbone,
    sampler: Sampler,
    prompts: Sequence[str],
    noise: Noise,
    relaxation: Relaxation = REAL,
    recompute: bool | None = None,
    intervene: Intervention | None = None,
    unconditional: Sequence[str] | None = None,
) -> State:
    """G_θ: run the reverse process from `noise`. The tokens are the result's `x.ids`.

    Args:
        backbone: The frozen denoiser.
        sampler: Which positions change at a step.
        prompts: One for each row of the noise.
        noise: The sampler's random input. If it has a gradient, so has the result.
        relaxation: The real sampler by default, or a surrogate.
        recompute: Whether the backward pass runs each step again instead of keeping its activations. By
            default the first step is measured, and as many steps are kept as fit in memory.
        intervene: A method's hand in each step.
        unconditional: The prompts that classifier-free guidance moves away from. By default, empty ones.
    """
    conditions = [prompts, unconditional or [""] * len(prompts)] if sampler.guidance_scale else [prompts]
    run = Rollout(backbone, [backbone.condition(each) for each in conditions], noise, relaxation)

    def advance(state: State, step: int) -> State:
        state = sampler.predict(run, state, step)
        return sampler.update(run, intervene(run, state, step) if intervene else state, step)

    state, steps = sampler.begin(run), sampler.step_range(run)
    kept = 0 if recompute and noise.requires_grad else len(steps)
    for taken, step in enumerate(steps):
        if taken == 0 and recompute is None and noise.requires_grad:
            with ActivationMeter(backbone) as meter:
                state = advance(state, step)
            kept = meter.steps_that_fit()
        elif taken < kept:
            state = advance(state, step)
        else:
            state = checkpoint(advance, state, step, use_reentrant=False, preserve_rng_state=False)
    return state
