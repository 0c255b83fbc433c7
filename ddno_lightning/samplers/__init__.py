"""The reverse process, real or relaxed."""

from ddno_lightning.samplers.adaptive import Adaptive
from ddno_lightning.samplers.ancestral import Ancestral
from ddno_lightning.samplers.base import Sampler
from ddno_lightning.samplers.confidence import Confidence
from ddno_lightning.samplers.entropy_bound import EntropyBound
from ddno_lightning.samplers.loop import Intervention, sample
from ddno_lightning.samplers.relaxation import REAL, Relaxation
from ddno_lightning.samplers.rollout import Rollout, State
from ddno_lightning.samplers.unmasking import Unmasking

__all__ = [
    "REAL",
    "Adaptive",
    "Ancestral",
    "Confidence",
    "EntropyBound",
    "Intervention",
    "Relaxation",
    "Rollout",
    "Sampler",
    "State",
    "Unmasking",
    "sample",
]
