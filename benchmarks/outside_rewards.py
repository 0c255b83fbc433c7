"""Rewards that the benchmarks use and the product does not know."""

import torch
from sklearn.datasets import load_digits
from sklearn.svm import SVC

from ddno_lightning import Reward, Samples


class SupportVectorJudge(Reward):
    """1 if an SVM reads all four digits as the prompt. It learns from the rows that the reward never saw."""

    differentiable = False

    def load(self) -> None:
        images, labels = load_digits(return_X_y=True)
        self.classifier = SVC(gamma=0.001, C=10).fit(images[1::2], labels[1::2])

    def forward(self, samples: Samples) -> torch.Tensor:
        tiles = samples.tokens.view(-1, 8, 4, 8).transpose(1, 2).reshape(-1, 64)
        read = self.classifier.predict(tiles.cpu().numpy()).reshape(-1, 4)
        return torch.tensor(
            [float("".join(map(str, row)) == job.prompt) for row, job in zip(read, samples.jobs, strict=True)]
        )


def alliteration(text: str, topic: str) -> float:
    """The share of the words that start with the topic's first letter."""
    words = text.lower().split()
    return sum(word[0] == topic[0] for word in words) / len(words)


def symmetry(image) -> float:
    """Minus the mean difference between a picture and its mirror image."""
    pixels = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8).view(image.height, image.width) / 255
    return -(pixels - pixels.flip(1)).abs().mean().item()
