"""A reward for pictures of digits."""

import re

import torch
from torch import Tensor, nn

from ddno_lightning.errors import require
from ddno_lightning.jobs import Job
from ddno_lightning.rewards.base import Reward, Samples
from ddno_lightning.weights_file import load_network

SIDE = 8


def digit_classifier(width: int) -> nn.Module:
    """Maps (batch, 64) pixels in [0, 1] to the logits of the ten digits."""
    return nn.Sequential(
        nn.Linear(SIDE * SIDE, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 10)
    )


class DigitReader(Reward):
    """The probability that a row of 8 × 8 digits reads as the prompt, such as `2027`."""

    def __init__(self, name: str = "digit_reader", digits: int = 4) -> None:
        """
        Args:
            name: A folder written by the digits trainer, or `digit_reader` for the packaged classifier.
            digits: How many digits a picture holds.
        """
        super().__init__()
        self.name, self.digits = name, digits

    def load(self) -> None:
        self.classifier = load_network(self.name, digit_classifier)

    def check(self, job: Job) -> None:
        require(
            re.fullmatch(f"[0-9]{{{self.digits}}}", job.prompt) is not None,
            f"{job.source}: the digit reader needs a prompt of {self.digits} digits, not {job.prompt!r:.40}.",
        )

    def forward(self, samples: Samples) -> Tensor:
        shape, expected = tuple(samples.images.shape[1:]), (1, SIDE, SIDE * self.digits)
        require(shape == expected, f"The digit reader needs images of shape {expected}, but got {shape}.")
        tiles = samples.images[:, 0].unflatten(-1, (self.digits, SIDE)).transpose(1, 2).flatten(2)
        targets = torch.tensor([[int(digit) for digit in job.prompt] for job in samples.jobs], device=tiles.device)
        # In float64, so that the product does not round to zero and keeps its gradient.
        probabilities = self.classifier(tiles).double().softmax(-1)
        return probabilities.gather(-1, targets[..., None]).prod(1)[:, 0]

    def objective(self, reward: Tensor) -> Tensor:
        return reward.log()
