"""Tokens to text."""

from functools import cached_property
from typing import Any

from ddno_lightning.errors import require

Span = tuple[int, int]


class Vocabulary:
    """Decodes a Hugging Face tokenizer's ids as a continuation of earlier text."""

    def __init__(self, tokenizer: Any, size: int) -> None:
        self.tokenizer = tokenizer
        self.size = size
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
        return self._continuations([tokens])[0].strip()

    def spans(self, tokens: list[int]) -> list[Span]:
        """The characters of `decode(tokens)` that each token gave."""
        prefixes = self._continuations([tokens[:end] for end in range(1, len(tokens) + 1)])
        stripped = len(prefixes[-1]) - len(prefixes[-1].lstrip())
        ends = [max(len(prefix) - stripped, 0) for prefix in prefixes]
        return list(zip([0, *ends], ends, strict=False))

    def token(self, text: str) -> int:
        """The id of a text that is a single token."""
        ids = self.encode(text)
        require(len(ids) == 1, f"{text!r} must be one token, but is {len(ids)}.")
        return int(ids[0])

    def _continuations(self, sequences: list[list[int]]) -> list[str]:
        lead, *texts = self.tokenizer.batch_decode(
            [self._lead + tokens for tokens in [[], *sequences]],
            skip_special_tokens=True,
            clean_up_tokenization_spaces=False,
        )
        return [text[len(lead) :] for text in texts]
