"""Trains the packaged digits model, its reward and its judge: `python -m ddno_lightning.training.digits OUTPUT`.

The data is scikit-learn's copy of the UCI optical digits (Alpaydin and Kaynak, 1998; CC BY 4.0).
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import lightning as L
import torch
import torch.nn.functional as F
from jsonargparse import auto_cli
from torch import Tensor, nn
from torch.utils.data import DataLoader

from ddno_lightning.backbones.transformer import Transformer, TransformerShape
from ddno_lightning.errors import require_extra
from ddno_lightning.processes import Uniform
from ddno_lightning.rewards.digits import digit_classifier
from ddno_lightning.training.denoiser import DenoiserTraining, ScheduledTraining
from ddno_lightning.weights_file import save_network

LEVELS = 17
DENOISER = TransformerShape(vocab_size=LEVELS, length=64, width=96, layers=3, heads=4, mlp_width=256, patch=4)
READER_WIDTH = 128


class ReaderTraining(ScheduledTraining):
    """Trains the reward's classifier on noisy pixels and soft labels, which smooths its gradient."""

    def __init__(self, classifier: nn.Module) -> None:
        super().__init__(learning_rate=3e-3, weight_decay=0.1)
        self.classifier = classifier

    def training_step(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        pixels, labels = batch
        noisy = (pixels + 0.3 * torch.randn_like(pixels)).clamp(0, 1)
        return F.cross_entropy(self.classifier(noisy), labels, label_smoothing=0.01)


def train_digits(output: Path, steps: int = 8000, seed: int = 0) -> None:
    """Train the digits denoiser, the reader that is its reward, and a second reader as a judge.

    Args:
        output: Receives the folders `digits`, `digit_reader` and `digit_judge`.
        steps: Optimiser steps for each network.
        seed: Fixes the weights and the order of the data.
    """
    require_extra("sklearn", "digits")
    from sklearn.datasets import load_digits

    for name in ("digits", "digit_reader", "digit_judge"):
        if (output / name).exists():
            raise SystemExit(f"{output / name} exists already. Choose another output folder.")
    L.seed_everything(seed)
    images, labels = (torch.from_numpy(array).long() for array in load_digits(return_X_y=True))

    denoiser = Transformer(DENOISER)
    _fit(DenoiserTraining(denoiser, Uniform()), images, steps)
    save_network(denoiser, asdict(DENOISER), output / "digits")

    train_readers(images, labels, output, steps, seed)


def train_readers(images: Tensor, labels: Tensor, output: Path, steps: int, seed: int) -> None:
    """The reward learns from the even rows, and the judge from the odd ones, so that they share no example."""
    for parity, name in enumerate(("digit_reader", "digit_judge")):
        L.seed_everything(seed + parity)
        reader = digit_classifier(READER_WIDTH)
        examples = list(zip(images[parity::2] / (LEVELS - 1), labels[parity::2], strict=True))
        _fit(ReaderTraining(reader), examples, steps)
        save_network(reader, {"width": READER_WIDTH}, output / name)


def _fit(module: L.LightningModule, examples: Any, steps: int) -> None:
    trainer = L.Trainer(accelerator="cpu", max_steps=steps, logger=False, enable_checkpointing=False)
    trainer.fit(module, DataLoader(examples, batch_size=128, shuffle=True, drop_last=True))


if __name__ == "__main__":
    auto_cli(train_digits)
