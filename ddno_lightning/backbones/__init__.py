"""Frozen denoisers, and their tokens as text or pixels."""

from ddno_lightning.backbones.base import Backbone
from ddno_lightning.backbones.masked_lm import MaskedLM
from ddno_lightning.backbones.pixels import GreyLevels
from ddno_lightning.backbones.small import RandomTransformer, TiledImages
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.backbones.transformer import TransformerShape

__all__ = ["Backbone", "GreyLevels", "MaskedLM", "RandomTransformer", "TiledImages", "TransformerShape", "Vocabulary"]
