"""The one sampling loop."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from torch.utils.checkpoint import checkpoint

from ddno_lightning.backbones import Backbone
from ddno_lightning.noise import Noise
from ddno_lightning.samplers.base import Sampler
from ddno_lightning.samplers.memory import ActivationMeter
from ddno_lightning.samplers.relaxation import REAL, Relaxation
from ddno_lightning.samplers.rollout import Rollout, State

Intervention = Callable[[Rollout, State, int], State]
"""Sees each prediction before its update, with the count of steps so far. It may add guidance or resample rows."""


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
        unconditional: The prompts that classifier-free guidance moves away from. By default, the backbone's blank.
    """
    contexts = [backbone.condition(prompts)]
    if sampler.guidance_scale:
        is_blank = not unconditional or not any(unconditional)
        contexts.append(backbone.blank(prompts) if is_blank else backbone.condition(unconditional or ()))
    whole = Rollout(backbone, contexts, noise, relaxation)

    def advance(run: Rollout, state: State, step: int, taken: int) -> State:
        state = sampler.predict(run, state, step)
        return sampler.update(run, intervene(run, state, taken) if intervene else state, step)

    state, taken = sampler.begin(whole), 0
    kept = 0 if recompute and noise.requires_grad else math.inf
    for block in sampler.blocks(backbone):
        run, state = whole.within(block, state.x), replace(state, features=None, memo=None)
        for step in sampler.step_range(run):
            if taken == 0 and recompute is None and noise.requires_grad:
                with ActivationMeter(backbone) as meter:
                    state = advance(run, state, step, taken)
                kept = meter.steps_that_fit()
            elif taken < kept:
                state = advance(run, state, step, taken)
            else:
                state = checkpoint(advance, run, state, step, taken, use_reentrant=False, preserve_rng_state=False)
            taken += 1
    return state
