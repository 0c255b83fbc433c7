"""Keeping a text from repeating itself."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.constraints.base import Constraint
from ddno_lightning.errors import InputError

_NO_WORD = 0
_STEM_LETTERS = 4


class NoRepeatedWords(Constraint):
    """No two tokens share a stem: their first four letters, apart from case and a plural s.

    Masked language models copy what they see, so without this one topic word soon fills the text.
    """

    def __init__(self, exempt: str = "a an and he her his i in is it of she that the to was , .") -> None:
        """
        Args:
            exempt: Words, separated by spaces, that may come again. They too must stay three places apart,
                which rules out lists of single words, and must not repeat a phrase of three.
        """
        self.exempt = exempt

    def prepare(self, backbone: Backbone) -> None:
        if backbone.text is None:
            raise InputError(f"NoRepeatedWords needs text, and {type(backbone).__name__} makes none.")
        words = [piece.strip().lower() for piece in backbone.text.pieces]
        exempt = set(self.exempt.lower().split())
        numbers = {"": _NO_WORD}
        stems = [numbers.setdefault(_stem(word), len(numbers)) for word in words]
        self.stem_count = len(numbers)
        self.stems = torch.tensor(stems, device=backbone.device)
        self.may_repeat = torch.tensor([word in exempt for word in words], device=backbone.device)

    def restrict(self, logits: Tensor, tokens: Tensor, position: Tensor) -> Tensor:
        stems, places = self.stems[tokens], torch.arange(tokens.shape[1], device=tokens.device)
        distance = (places - position).abs()
        pairs = F.pad(stems, (2, 0), value=_NO_WORD).unfold(1, 2, 1)[:, :-1]  # the two words before each place
        own_pair = pairs.take_along_dim(position[..., None], dim=1)
        ends_same_phrase = ((pairs == own_pair) & (own_pair != _NO_WORD)).all(-1)
        rules_out = (distance > 0) & (~self.may_repeat[tokens] | (distance <= 2) | ends_same_phrase)
        used = logits.new_zeros(len(tokens), self.stem_count).scatter_add_(1, stems, rules_out.float())
        return logits.masked_fill(used[:, None, self.stems] > 0, -torch.inf)


def _stem(word: str) -> str:
    if not any(character.isalnum() for character in word):
        return "." if word else ""  # punctuation marks count as one word, so that two never touch
    return (word.removesuffix("s") if len(word) > 3 else word)[:_STEM_LETTERS]
