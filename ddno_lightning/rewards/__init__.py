"""Scores of finished samples. Any reward with a gradient can also serve as a guide."""

from ddno_lightning.rewards.base import Reward, Samples
from ddno_lightning.rewards.classifier import Classifier, Topic
from ddno_lightning.rewards.digits import DigitReader
from ddno_lightning.rewards.fluency import Fluency
from ddno_lightning.rewards.function import Function
from ddno_lightning.rewards.linear import Linear
from ddno_lightning.rewards.similarity import Similarity
from ddno_lightning.rewards.weighted_sum import WeightedSum

__all__ = [
    "Classifier",
    "DigitReader",
    "Fluency",
    "Function",
    "Linear",
    "Reward",
    "Samples",
    "Similarity",
    "Topic",
    "WeightedSum",
]
