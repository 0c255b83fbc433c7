"""The one sampling loop."""

from collections.abc import Sequence

from torch.utils.checkpoint import checkpoint

from ddno_lightning.backbones import Backbone
from ddno_lightning.noise import Noise
from ddno_lightning.samplers.base import Rollout, Sampler, State
from ddno_lightning.samplers.memory import ActivationMeter
from ddno_lightning.samplers.relaxation import REAL, Relaxation


def sample(
    backbone: Backbone,
    sampler: Sampler,
    prompts: Sequence[str],
    noise: Noise,
    relaxation: Relaxation = REAL,
    recompute: bool | None = None,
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
    """
    run = Rollout(backbone, backbone.condition(prompts), noise, relaxation)
    state, steps = sampler.begin(run), sampler.step_count(run)
    kept = 0 if recompute and noise.requires_grad else steps
    for step in range(steps):
        if step == 0 and recompute is None and noise.requires_grad:
            with ActivationMeter(backbone) as meter:
                state = sampler.step(run, state, step)
            kept = meter.steps_that_fit()
        elif step < kept:
            state = sampler.step(run, state, step)
        else:
            state = checkpoint(sampler.step, run, state, step, use_reentrant=False, preserve_rng_state=False)
    return state
