"""Backbones made of our own transformer, with uniform noise."""

from typing import Any

import torch
from torch import Tensor

from ddno_lightning.backbones.base import Backbone
from ddno_lightning.backbones.pixels import GreyLevels
from ddno_lightning.backbones.transformer import Transformer, TransformerShape
from ddno_lightning.errors import require_positive
from ddno_lightning.weights_file import load_network


class _TransformerBackbone(Backbone):
    network: Transformer

    def embedding_table(self) -> Tensor:
        return self.network.embedding.weight

    def forward(self, x: Tensor, t: Tensor, context: Any) -> Tensor:
        return self.network(x, t)

    def head(self, features: Tensor) -> Tensor:
        return self.network.head(features)


class RandomTransformer(_TransformerBackbone):
    """An untrained transformer, for timing and testing without a download."""

    def __init__(self, shape: TransformerShape, seed: int = 0) -> None:
        """
        Args:
            shape: The network's sizes.
            seed: Fixes the weights.
        """
        super().__init__()
        self.shape, self.seed = shape, seed
        self.vocab_size, self.length = shape.vocab_size, shape.length

    def load(self) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            self.network = Transformer(self.shape)


class TiledImages(_TransformerBackbone):
    """A transformer trained on small square grey images, drawing several side by side. It ignores prompts."""

    def __init__(self, name: str = "digits", tiles: int = 1) -> None:
        """
        Args:
            name: A folder written by our trainer, or `digits` for the packaged model.
            tiles: How many images stand side by side.
        """
        super().__init__()
        require_positive(tiles=tiles)
        self.name, self.tiles = name, tiles

    def load(self) -> None:
        self.network = load_network(self.name, lambda **sizes: Transformer(TransformerShape(**sizes)))
        shape = self.network.shape
        self.side = round(shape.length**0.5)
        self.vocab_size, self.length = shape.vocab_size, shape.length * self.tiles
        self.pixels = GreyLevels(self.side, self.side * self.tiles, shape.vocab_size)

    def forward(self, x: Tensor, t: Tensor, context: Any) -> Tensor:
        by_tile = x.unflatten(1, (self.side, self.tiles, self.side)).transpose(1, 2)
        features = self.network(by_tile.reshape(-1, self.side**2, x.shape[-1]), t.repeat_interleave(self.tiles))
        return features.view(by_tile.shape).transpose(1, 2).reshape(x.shape)
