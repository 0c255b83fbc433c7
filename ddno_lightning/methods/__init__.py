"""How an iteration is spent."""

from ddno_lightning.methods.base import Method
from ddno_lightning.methods.batch import Batch, Budget, Step
from ddno_lightning.methods.best_of_n import BestOfN
from ddno_lightning.methods.initial_noise import InitialNoise
from ddno_lightning.methods.mcmc import MCMC
from ddno_lightning.methods.path_noise import PathNoise
from ddno_lightning.methods.prompting import Prompting
from ddno_lightning.methods.reward_guidance import RewardGuidance
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.smc import SMC
from ddno_lightning.methods.task import Task

__all__ = [
    "MCMC",
    "SMC",
    "Batch",
    "BestOfN",
    "Budget",
    "InitialNoise",
    "Method",
    "PathNoise",
    "Prompting",
    "RewardGuidance",
    "Search",
    "Step",
    "Task",
]
