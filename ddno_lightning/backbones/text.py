"""Tokens to text."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate, takewhile
from typing import Any

from ddno_lightning.errors import require

Span = tuple[int, int]


class Vocabulary:
    """Decodes a Hugging Face tokenizer's ids as a continuation of earlier text."""

    def __init__(
        self, tokenizer: Any, size: int, ends: Iterable[int | None] = (), tidy: Callable[[str], str] = str
    ) -> None:
        """
        Args:
            tokenizer: The model's.
            size: The model's number of ids, which may be more than the tokenizer's.
            ends: Tokens that end the text, so that all after them are dropped.
            tidy: Removes what the tokenizer adds to a text, such as spaces before punctuation.
        """
        self.tokenizer, self.size, self.ends, self.tidy = tokenizer, size, set(ends), tidy
        # Many tokenizers decode a text's first token differently, so a known word goes in front.
        self._lead = self.encode("a")
        self.filler: int | None = tokenizer.pad_token_id  # decodes to nothing

    @cached_property
    def pieces(self) -> list[str]:
        """Each token's text, with a leading space if it starts a word. Special and unused ids are empty."""
        known = self._continuations([[token] for token in range(min(self.size, len(self.tokenizer)))])
        return known + [""] * (self.size - len(known))

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def decode(self, tokens: list[int]) -> str:
        return self._texts([tokens])[0].strip()

    def spans(self, tokens: list[int]) -> list[Span]:
        """The characters of `decode(tokens)` that each token gave."""
        prefixes = self._texts([tokens[:end] for end in range(1, len(tokens) + 1)])
        stripped = len(prefixes[-1]) - len(prefixes[-1].lstrip())
        ends = list(accumulate((max(len(prefix) - stripped, 0) for prefix in prefixes), max))
        return list(zip([0, *ends], ends, strict=False))

    def token(self, text: str) -> int:
        """The id of a text that is a single token."""
        ids = self.encode(text)
        require(len(ids) == 1, f"{text!r} must be one token, but is {len(ids)}.")
        return int(ids[0])

    def _texts(self, sequences: list[list[int]]) -> list[str]:
        kept = [list(takewhile(lambda token: token not in self.ends, tokens)) for tokens in sequences]
        return [self.tidy(text) for text in self._continuations(kept)]

    def _continuations(self, sequences: list[list[int]]) -> list[str]:
        lead, *texts = self.tokenizer.batch_decode(
            [self._lead + tokens for tokens in [[], *sequences]],
            skip_special_tokens=True,
            clean_up_tokenization_spaces=False,
        )
        return [text[len(lead) :] for text in texts]


def defused(tokenizer: Any, text: str) -> str:
    """Break any control token that a user's text spells out, so that inside a template it stays text."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return text


def chat(tokenizer: Any, prompt: str, response: str | None = None) -> str:
    """The model's chat template around a user's turn. With no response, it ends where one would begin."""
    turns = [("user", prompt)] + ([] if response is None else [("assistant", response)])
    messages = [{"role": role, "content": defused(tokenizer, content)} for role, content in turns]
    return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=response is None)
