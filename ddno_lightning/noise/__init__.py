"""A sampler's random inputs, and the trainable logits that move them."""

from ddno_lightning.noise.noise import Noise
from ddno_lightning.noise.storage import load_noise, save_noise

__all__ = ["Noise", "load_noise", "save_noise"]
