"""The interface of a reward, and what it is given to score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import InputError, require
from ddno_lightning.frozen import Frozen
from ddno_lightning.jobs import Job
from ddno_lightning.straight_through import one_hot


@dataclass(frozen=True)
class Samples:
    """A batch of finished samples. Each view of them is made when a reward first asks for it.

    Attributes:
        jobs: The job of each row, with its prompt and fields.
        tokens: (batch, length) the generated ids.
        backbone: The model that made them.
        relaxed: The differentiable form of `tokens`, when a method wants a gradient.
    """

    jobs: Sequence[Job]
    tokens: Tensor
    backbone: Backbone
    relaxed: Tensor | None = None

    @cached_property
    def one_hot(self) -> Tensor:
        """(batch, length, vocabulary). A score computed from this has a gradient."""
        return one_hot(self.tokens, self.backbone.vocab_size) if self.relaxed is None else self.relaxed

    @cached_property
    def texts(self) -> list[str]:
        """The continuations, without their prompts. A backbone with no tokenizer gives its ids as text."""
        vocabulary = self.backbone.text
        rows = self.tokens.tolist()
        return [vocabulary.decode(row) if vocabulary else " ".join(map(str, row)) for row in rows]

    @cached_property
    def images(self) -> Tensor:
        """(batch, channels, height, width) in [0, 1]. A score computed from this has a gradient."""
        if self.backbone.pixels is None:
            raise InputError(f"The reward scores images, but {type(self.backbone).__name__} makes none.")
        return self.backbone.pixels(self.one_hot.to(self.backbone.device)).to(self.tokens.device)

    @cached_property
    def pictures(self) -> list[Image.Image]:
        """`images` as the user gets them."""
        pixels = (self.images.detach() * 255).round().to("cpu", torch.uint8).permute(0, 2, 3, 1)
        return [Image.fromarray(image.squeeze(-1).numpy()) for image in pixels]

    @property
    def decoded(self) -> list[str] | list[Image.Image]:
        """The texts, or the pictures if the backbone draws."""
        return self.texts if self.backbone.pixels is None else self.pictures


class Scores(NamedTuple):
    """(batch,) rewards, and the objective whose gradient steers toward them."""

    reward: Tensor
    objective: Tensor


class Reward(Frozen):
    """Scores finished samples; higher is better. A subclass writes `forward`.

    Attributes:
        fields: The fields that every prompt must have.
        differentiable: False if the score has no gradient. Path noise then estimates one.
    """

    fields: Sequence[str] = ()
    differentiable: bool = True

    def forward(self, samples: Samples) -> Tensor:
        """The (batch,) scores. Each must depend on its own sample alone."""
        raise NotImplementedError

    def objective(self, reward: Tensor) -> Tensor:
        """An increasing function of the reward with a better gradient, such as a probability's log-odds."""
        return reward

    def score(self, samples: Samples) -> Scores:
        reward = self(samples)
        shape = tuple(reward.shape) if isinstance(reward, Tensor) else type(reward).__name__
        require(
            shape == (len(samples.jobs),),
            f"{type(self).__name__} must return a tensor of shape ({len(samples.jobs)},), but gave {shape}.",
        )
        return Scores(reward, self.objective(reward))

    def fragments(self, gradient: Tensor, backbone: Backbone, count: int) -> list[str]:
        """The pieces of text that a gradient favours most: `count` that start a word, and `count` that go on.

        `gradient` is over the backbone's allowed tokens, and centred. Pieces that start a word begin with a space.
        Only a reward with a vocabulary of its own has any.
        """
        return []

    def check(self, job: Job) -> None:
        """Raise `InputError` if this job cannot be scored. It runs before any model loads."""
        job.require_fields(self.fields, type(self).__name__)

    def check_loaded(self, job: Job) -> None:
        """Like `check`, for what only the loaded model can tell. It runs before the first job starts."""
