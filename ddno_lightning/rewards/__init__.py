"""Scores of finished samples. Any reward with a gradient can also serve as a guide."""

from ddno_lightning.rewards.base import Reward, Samples
from ddno_lightning.rewards.classifier import Classifier, RewardModel, Topic
from ddno_lightning.rewards.clip import HPS, Clip
from ddno_lightning.rewards.digits import DigitReader
from ddno_lightning.rewards.fluency import Fluency
from ddno_lightning.rewards.function import Function
from ddno_lightning.rewards.linear import Linear
from ddno_lightning.rewards.nvila import NVILA
from ddno_lightning.rewards.qrm import QRM
from ddno_lightning.rewards.similarity import Similarity
from ddno_lightning.rewards.weighted_sum import WeightedSum
from ddno_lightning.rewards.yes_no import VisionQuestion

__all__ = [
    "HPS",
    "NVILA",
    "QRM",
    "Classifier",
    "Clip",
    "DigitReader",
    "Fluency",
    "Function",
    "Linear",
    "Reward",
    "RewardModel",
    "Samples",
    "Similarity",
    "Topic",
    "VisionQuestion",
    "WeightedSum",
]
