"""What the adapters of published models share: a name, a tokenizer, and prompts that come before the sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ddno_lightning.backbones.base import Backbone
from ddno_lightning.backbones.text import chat
from ddno_lightning.errors import require, require_positive
from ddno_lightning.jobs import Job


class Prefix(NamedTuple):
    """(batch, longest) prompts, padded on the left so that the generated positions line up after them."""

    ids: Tensor
    mask: Tensor

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], device: torch.device) -> Self:
        ids = pad_sequence([torch.tensor(row) for row in rows], True, -1, padding_side="left").to(device)
        return cls(ids.clamp_min(0), ids >= 0)

    @property
    def width(self) -> int:
        return self.ids.shape[1]

    def visible(self, more: int) -> Tensor:
        """(batch, longest + more) false for the padding."""
        return F.pad(self.mask, (0, more), value=True)

    def positions(self, more: int) -> Tensor:
        """(batch, longest + more) each token's place in its own unpadded row."""
        return (self.visible(more).cumsum(1) - 1).clamp_min(0)


class Pretrained(Backbone):
    """A subclass's `load` also sets `tokenizer`, and `limit`, the most tokens of a prompt and a sample together."""

    precision = torch.float32
    tokenizer: Any
    limit: int

    def __init__(self, name: str, length: int) -> None:
        super().__init__()
        require_positive(length=length)
        self.name, self.length = name, length

    def prompt_ids(self, prompt: str) -> list[int]:
        """Everything that comes before the generated tokens. By default, the opening token and the prompt."""
        opening = (self.tokenizer.bos_token_id, self.tokenizer.cls_token_id, self.tokenizer.eos_token_id)
        return [next(token for token in opening if token is not None), *self.encode(prompt)]

    def encode(self, text: str) -> list[int]:
        # A prompt that spells out "<mask>" is text, not a mask.
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)

    def prefix(self, prompts: Sequence[str]) -> Prefix:
        return Prefix.of([self.prompt_ids(prompt) for prompt in prompts], self.device)

    def condition(self, prompts: Sequence[str]) -> Any:
        return self.prefix(prompts)

    def check(self, job: Job) -> None:
        own = len(self.prompt_ids(""))
        used, room = len(self.prompt_ids(job.prompt)) - own, self.limit - self.length - own
        require(
            used <= room,
            f"{job.source}: the prompt has {used} tokens, but '{self.name}' has room for {max(room, 0)} beside "
            f"{self.length} new ones. Shorten it, or lower --model.backbone.length.",
        )


class Chatting(Pretrained):
    """A model that may take its prompt as a user's turn."""

    def __init__(self, name: str, length: int = 64, chat: bool | None = None) -> None:
        """
        Args:
            name: A hub name or a folder.
            length: How many tokens to generate. The text ends early at an end-of-text token.
            chat: Answer the prompt, through the model's chat template, instead of continuing it. By default,
                if the model has a template.
        """
        super().__init__(name, length)
        self.chat = chat

    def prompt_ids(self, prompt: str) -> list[int]:
        has_template = self.tokenizer.chat_template is not None
        require(has_template or not self.chat, f"'{self.name}' has no chat template. Set --model.backbone.chat false.")
        if has_template and self.chat is not False:
            return self.tokenizer.encode(chat(self.tokenizer, prompt), add_special_tokens=False, verbose=False)
        # Only some tokenizers open a text with a special token, but the model needs something to continue.
        opening = self.tokenizer.encode("a")[:1]
        ids = (opening if opening == [self.tokenizer.bos_token_id] else []) + self.encode(prompt)
        return ids or super().prompt_ids(prompt)

    def end_ids(self, *configured: int | list[int] | None) -> list[int | None]:
        """The tokens that end a text or a turn, with those that the model's config names."""
        known = self.tokenizer.get_added_vocab()
        ends = [self.tokenizer.eos_token_id, known.get("<|eot_id|>"), known.get("<|im_end|>")]
        return ends + [token for each in configured for token in (each if isinstance(each, list) else [each])]
