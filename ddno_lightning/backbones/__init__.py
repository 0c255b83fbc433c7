"""Frozen denoisers, and their tokens as text or pixels."""

from ddno_lightning.backbones.base import Backbone
from ddno_lightning.backbones.causal_lm import CausalLM
from ddno_lightning.backbones.diffusion_gemma import DiffusionGemma
from ddno_lightning.backbones.dit import DiT
from ddno_lightning.backbones.fudoki import FUDOKI
from ddno_lightning.backbones.gidd import GIDD
from ddno_lightning.backbones.masked_lm import MaskedLM
from ddno_lightning.backbones.pixels import GreyLevels
from ddno_lightning.backbones.small import RandomTransformer, TiledImages
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.backbones.transformer import TransformerShape
from ddno_lightning.backbones.unmasked_llama import Dream, LLaDA

__all__ = [
    "FUDOKI",
    "GIDD",
    "Backbone",
    "CausalLM",
    "DiT",
    "DiffusionGemma",
    "Dream",
    "GreyLevels",
    "LLaDA",
    "MaskedLM",
    "RandomTransformer",
    "TiledImages",
    "TransformerShape",
    "Vocabulary",
]
