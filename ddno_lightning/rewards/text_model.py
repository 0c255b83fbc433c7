"""Rewards that run a Hugging Face model on the text, whatever the generator's tokenizer.

The value comes from the decoded text, tokenised afresh, so it is the model's ordinary score. The gradient at
the model's input embeddings goes back to the generator's positions by character offsets, and from there to
each generator token through that token's own text as the reward model would embed it.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.backbones import Backbone, Vocabulary
from ddno_lightning.backbones.text import chat
from ddno_lightning.checkpoints import max_tokens
from ddno_lightning.errors import InputError, require
from ddno_lightning.rewards.base import Reward, Samples
from ddno_lightning.straight_through import straight_through

_PLACEHOLDER = "<response>"


class TextModelReward(Reward):
    """A subclass loads `model` and `tokenizer`, and calls `run_model`."""

    precision = torch.float32
    model: Any
    tokenizer: Any
    _inverse_gram: Tensor | None = None
    _translation: tuple[Vocabulary, Tensor] | None = None

    def encode(
        self,
        texts: Sequence[str],
        pairs: Sequence[str] | None = None,
        source: str = "A sample",
        templated: bool = False,
    ) -> Any:
        """Tokenise for the model; a `templated` text brings its own special tokens. One too long is refused."""
        inputs = self.tokenizer(
            list(texts),
            None if pairs is None else list(pairs),
            padding=True,
            padding_side="right",
            add_special_tokens=not templated,
            split_special_tokens=not templated,
            verbose=False,
            return_tensors="pt",
        )
        length, limit = inputs["input_ids"].shape[1], max_tokens(self.model, self.tokenizer)
        require(length <= limit, f"{source} gives {type(self).__name__} {length} tokens, but it takes {limit}.")
        return inputs.to(self.model.device)

    def run_model(self, samples: Samples, inputs: Any, starts: Sequence[int] | int = 0, sequence: int = 0) -> Any:
        """The model's output, with a gradient for the samples.

        Args:
            samples: What is being scored.
            inputs: What `encode` made of texts that hold the samples.
            starts: The character at which each sample begins.
            sequence: 1 if the samples are in the second text of a pair.
        """
        vocabulary = samples.backbone.text
        if vocabulary is None:
            raise InputError(f"{type(self).__name__} scores text, but {type(samples.backbone).__name__} makes none.")
        if samples.relaxed is None or not samples.relaxed.requires_grad:
            return self.model(**inputs)

        require(inputs.is_fast, f"{type(self).__name__}'s tokenizer gives no character offsets, so it has no gradient.")
        translation = self._translate(vocabulary)
        zeros = translation.new_zeros(*samples.tokens.shape, translation.shape[1])
        spans = torch.tensor([vocabulary.spans(row) for row in samples.tokens.tolist()])
        overlap = _overlap(inputs, spans + torch.tensor(starts).view(-1, 1, 1), sequence).to(zeros)
        carrier = overlap @ straight_through(zeros, samples.relaxed, translation)

        # A hook, since models that find their last token from the ids cannot be given embeddings instead.
        def add_carrier(module: Any, arguments: Any, embeddings: Tensor) -> Tensor:
            return embeddings + carrier

        with self._input_embeddings().register_forward_hook(add_carrier):
            return self.model(**inputs)

    def encode_chats(self, prompts: Sequence[str], responses: Sequence[str], source: str = "A sample") -> Any:
        """`encode` for conversations in the model's chat template, and the character at which each response begins."""
        starts = [chat(self.tokenizer, prompt, _PLACEHOLDER).rindex(_PLACEHOLDER) for prompt in prompts]
        texts = [chat(self.tokenizer, *turns) for turns in zip(prompts, responses, strict=True)]
        return self.encode(texts, source=source, templated=True), starts

    def fragments(self, gradient: Tensor, backbone: Backbone, count: int) -> list[str]:
        assert backbone.text is not None
        # The gradient is the translation times one direction among this model's embeddings. Least squares
        # recovers that direction, which ranks this model's own tokens.
        translation = self._translate(backbone.text)
        if self._inverse_gram is None:
            self._inverse_gram = torch.linalg.pinv(
                translation[backbone.allowed.to(translation.device)].T.cov().double(), hermitian=True
            )
        direction = (self._inverse_gram @ (gradient.to(translation.device) @ translation).double()).float()
        order = (self._input_embeddings().weight @ direction).argsort(descending=True).tolist()
        pieces = self._own_vocabulary.pieces
        starts = (pieces[token] for token in order if pieces[token][:1] == " " and pieces[token][1:].isalpha())
        others = (pieces[token] for token in order if pieces[token].isalpha())
        return [*islice(starts, count), *islice(others, count)]

    @cached_property
    def _own_vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer, len(self._input_embeddings().weight))

    def _input_embeddings(self) -> Any:
        encoder = self.model.get_encoder() if self.model.config.is_encoder_decoder else self.model
        return encoder.get_input_embeddings()

    def _translate(self, vocabulary: Vocabulary) -> Tensor:
        """(generator vocabulary, width): the mean of this model's embeddings over each token's text."""
        if self._translation is None or self._translation[0] is not vocabulary:
            table = self._input_embeddings().weight
            parts = self.tokenizer(vocabulary.pieces, add_special_tokens=False)["input_ids"]
            ids = torch.tensor([token for part in parts for token in part], device=table.device)
            starts = torch.tensor([0] + [len(part) for part in parts[:-1]], device=table.device).cumsum(0)
            self._translation = vocabulary, F.embedding_bag(ids, table, starts, mode="mean")
            self._inverse_gram = None
        return self._translation[1]


def _overlap(inputs: Any, spans: Tensor, sequence: int) -> Tensor:
    """(batch, reward tokens, generator tokens): the share of each reward token's characters from each position."""
    own = torch.tensor(
        [
            [span if part == sequence else (0, 0) for span, part in zip(row.offsets, row.sequence_ids, strict=True)]
            for row in inputs.encodings
        ]
    )
    starts = torch.maximum(own[:, :, None, 0], spans[:, None, :, 0])
    ends = torch.minimum(own[:, :, None, 1], spans[:, None, :, 1])
    shared = (ends - starts).clamp_min(0)
    return shared / shared.sum(-1, keepdim=True).clamp_min(1)
