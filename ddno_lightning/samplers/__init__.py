"""The reverse process, real or relaxed."""

from ddno_lightning.samplers.adaptive import Adaptive
from ddno_lightning.samplers.ancestral import Ancestral
from ddno_lightning.samplers.base import Rollout, Sampler, State
from ddno_lightning.samplers.loop import Intervention, sample
from ddno_lightning.samplers.relaxation import REAL, Relaxation
from ddno_lightning.samplers.unmasking import Unmasking

__all__ = [
    "REAL",
    "Adaptive",
    "Ancestral",
    "Intervention",
    "Relaxation",
    "Rollout",
    "Sampler",
    "State",
    "Unmasking",
    "sample",
]
