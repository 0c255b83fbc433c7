"""GIDD, the paper's text model."""

import math
import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.backbones.gidd_network import GiddNetwork, GiddShape, KeysAndValues
from ddno_lightning.backbones.pretrained import Prefix, Pretrained
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.checkpoints import Checkpoint
from ddno_lightning.errors import require
from ddno_lightning.noise import seeded
from ddno_lightning.processes import Absorbing, Schedule, UniformPosterior

_MASK_ID = 3
_PURE_NOISE_TYPE = 30  # from here on, the other kind of noise has a share below 1e-9
# The tokenizer puts a space before every punctuation mark and every digit.
_ADDED_SPACE = re.compile(r" (?=[.,:;!?%)'’]|-\w)|(?<=[\d$(]) (?=\d)|(?<=\d [.,]) (?=\d)|(?<=\() | (?= )")


class _Context(NamedTuple):
    """`cache` holds the prompts and the first `finished` generated positions."""

    prefix: Prefix
    cache: list[KeysAndValues]
    finished: int


class GIDD(Pretrained):
    """Clean tokens see only each other, so they are computed once. Noisy ones see everything."""

    uses_time = False

    def __init__(
        self,
        name: str = "dvruette/gidd-unif-3b",
        length: int = 64,
        tail: int | None = None,
        schedule: Literal["cosine", "linear"] = "cosine",
    ) -> None:
        """
        Args:
            name: A hub name or a folder.
            length: How many tokens to generate. The text ends early at an end-of-text token.
            tail: How many positions of fixed noise follow them. By default they fill the model's context, as in
                its own sampler. 0 is about 30 times less work at a length of 64, but changes the logits.
            schedule: The noise schedule. The adaptive sampler does not depend on it.
        """
        super().__init__(name, length)
        require(tail is None or tail >= 0, f"tail must not be negative, but is {tail}.")
        self.tail, self.schedule = tail, schedule

    def load(self) -> None:
        checkpoint = Checkpoint(self.name)
        checkpoint.require_type(self, "gidd")
        config = checkpoint.config
        noise_type = config.get("noise_type", 0)
        require(abs(noise_type) >= _PURE_NOISE_TYPE, f"'{self.name}' mixes masks with uniform noise. Use a pure model.")
        require(not config.get("tie_word_embeddings"), f"'{self.name}' ties its head, as no published GIDD model does.")
        self.tokenizer, self.limit = checkpoint.tokenizer(), config.get("max_position_embeddings", 1024)
        sizes = {field.name: config[field.name] for field in fields(GiddShape) if field.name in config}
        self.network = checkpoint.build(
            lambda: GiddNetwork(GiddShape(**sizes)), checkpoint.weights(), GiddNetwork.RENAMES
        )

        self.vocab_size, self.forbidden = self.network.shape.vocab_size, [_MASK_ID]
        self.text = Vocabulary(self.tokenizer, self.vocab_size, [self.tokenizer.eos_token_id], _without_added_spaces)
        first, last = (
            1 / (1 + math.exp(-each)) for each in (config.get("min_log_snr", -9), config.get("max_log_snr", 9))
        )
        alpha = Schedule(first, last, self.schedule)
        self.process = (
            UniformPosterior(alpha, never=_MASK_ID) if noise_type > 0 else Absorbing(_MASK_ID, alpha, "argmax")
        )
        noise = self.process.prior(seeded.uniform(torch.tensor(0), self.limit), self.allowed.nonzero()[:, 0])
        self.tail_tokens = torch.nn.Buffer(noise, persistent=False)

    def embedding_table(self) -> Tensor:
        return self.network.embed_tokens.weight

    def condition(self, prompts: Sequence[str]) -> _Context:
        return self.context(self.prefix(prompts))

    def continued(self, context: _Context, ids: Tensor, embeddings: Tensor | None) -> _Context:
        return self.context(context.prefix, embeddings)

    def context(self, prefix: Prefix, finished: Tensor | None = None) -> _Context:
        """Cache the prompts, and the embeddings of any finished blocks, which the prompts see too."""
        clean, count = self.network.embed_tokens(prefix.ids), 0 if finished is None else finished.shape[1]
        if finished is not None:
            clean = torch.cat([clean, finished], dim=1)
        return _Context(prefix, self.network(clean, prefix.positions(count), prefix.visible(count))[1], count)

    def forward(self, x: Tensor, t: Tensor, context: _Context) -> Tensor:
        prefix, length = context.prefix, x.shape[1]
        room = self.limit - length - 1  # the shortest prompt is one token
        positions = prefix.positions(length + (room if self.tail is None else min(self.tail, room)))
        visible = prefix.visible(positions.shape[1] - prefix.width) & (positions < self.limit)
        tail = self.tail_tokens[positions[:, prefix.width + length :].clamp_max(self.limit - 1)]
        noisy = torch.cat([x[:, context.finished :], self.network.embed_tokens(tail)], dim=1)
        hidden, _ = self.network(noisy, positions[:, prefix.width + context.finished :], visible, context.cache)
        return F.pad(hidden[:, : length - context.finished], (0, 0, context.finished, 0))

    def head(self, features: Tensor) -> Tensor:
        return self.network.lm_head(features)


def _without_added_spaces(text: str) -> str:
    return _ADDED_SPACE.sub("", text)
