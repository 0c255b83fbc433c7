"""Keeping a text from repeating itself."""

import re

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.constraints.base import Constraint
from ddno_lightning.errors import InputError

_STEM_LETTERS = 5
_ENDING = re.compile(r"(?<=...)(ing|ers?|e[ds]?|s)$")


class NoRepeatedWords(Constraint):
    """No two tokens share a stem: their first five letters, apart from case and common English endings.

    Masked language models copy what they see, so without this one topic word soon fills the text.
    """

    def __init__(self, exempt: str = "a an and he her his i in is it of she that the to was , .") -> None:
        """
        Args:
            exempt: Words, separated by spaces, that may come again, though never twice in a row.
        """
        self.exempt = exempt

    def prepare(self, backbone: Backbone) -> None:
        if backbone.text is None:
            raise InputError(f"NoRepeatedWords needs text, and {type(backbone).__name__} makes none.")
        words = [piece.strip().lower() for piece in backbone.text.pieces]
        exempt = set(self.exempt.lower().split())
        numbers: dict[str, int] = {}
        stems = [numbers.setdefault(_stem(word), len(numbers)) for word in words]
        self.stem_count = len(numbers)
        self.stems = torch.tensor(stems, device=backbone.device)
        self.may_repeat = torch.tensor([word in exempt for word in words], device=backbone.device)

    def restrict(self, logits: Tensor, tokens: Tensor, position: Tensor) -> Tensor:
        distance = (torch.arange(tokens.shape[1], device=tokens.device) - position).abs()
        rules_out = torch.where(self.may_repeat[tokens], distance == 1, distance > 0)
        used = logits.new_zeros(len(tokens), self.stem_count).scatter_add_(1, self.stems[tokens], rules_out.float())
        return logits.masked_fill(used[:, None, self.stems] > 0, -torch.inf)


def _stem(word: str) -> str:
    if not any(character.isalnum() for character in word):
        return "." if word else ""  # punctuation marks count as one word, so that two never touch
    return _ENDING.sub("", word)[:_STEM_LETTERS]
