"""Any Hugging Face masked language model, used as a denoiser with absorbing noise."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from ddno_lightning.backbones.pretrained import Pretrained
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.checkpoints import load_pretrained, max_tokens
from ddno_lightning.errors import require
from ddno_lightning.processes import Absorbing

_WORD_OR_PUNCTUATION = re.compile(r" ([^\W\d_]{2,}|[aAI])|[a-z]+|[.,]|'([stmd]|re|ve|ll)")


class Prompts(NamedTuple):
    """Whole input rows, padded on the right, and the (batch, length) places of the generated tokens in them."""

    ids: Tensor
    attention_mask: Tensor
    slots: Tensor


class MaskedLM(Pretrained):
    """Fills a run of mask tokens placed after the prompt."""

    uses_time = False

    def __init__(self, name: str, length: int = 16, vocabulary: Literal["all", "words"] = "all") -> None:
        """
        Args:
            name: A hub name or a folder.
            length: How many tokens to generate.
            vocabulary: `words` draws only words and their lower-case pieces, contractions, commas and full stops.
                It suits models that were trained on few masks, which turn to symbols and blanks when there are many.
        """
        super().__init__(name, length)
        self.vocabulary = vocabulary

    def load(self) -> None:
        from transformers import AutoModelForMaskedLM

        self.model, self.tokenizer = load_pretrained(AutoModelForMaskedLM, self.name)
        require(self.tokenizer.mask_token_id is not None, f"'{self.name}' has no mask token.")
        self.process = Absorbing(self.tokenizer.mask_token_id)
        self.vocab_size = self.model.config.get_text_config().vocab_size
        self.text = Vocabulary(self.tokenizer, self.vocab_size)
        usable = _WORD_OR_PUNCTUATION.fullmatch if self.vocabulary == "words" else bool
        self.forbidden = [token for token, piece in enumerate(self.text.pieces) if not usable(piece)]
        self._opening, self._closing = self._special_tokens()
        self.limit = max_tokens(self.model, self.tokenizer) - len(self._closing)
        self._head = self._split_off_head()

    def prompt_ids(self, prompt: str) -> list[int]:
        return self._opening + self.encode(prompt)

    def token_vectors(self) -> Tensor:
        return self.model.get_input_embeddings().weight[: self.vocab_size]

    def condition(self, prompts: Sequence[str]) -> Prompts:
        prefixes = [self.prompt_ids(prompt) for prompt in prompts]
        masks = [self.tokenizer.mask_token_id] * self.length
        rows = [prefix + masks + self._closing for prefix in prefixes]
        padded = self.tokenizer.pad({"input_ids": rows}, padding_side="right", return_tensors="pt").to(self.device)
        slots = torch.tensor([len(prefix) for prefix in prefixes])[:, None] + torch.arange(self.length)
        return Prompts(padded["input_ids"], padded["attention_mask"], slots.to(self.device))

    def forward(self, x: Tensor, t: Tensor, context: Prompts) -> Tensor:
        ids = context.ids.scatter(1, context.slots, x)
        output = self.model(input_ids=ids, attention_mask=context.attention_mask).logits
        return output.take_along_dim(context.slots[..., None], dim=1)

    def head(self, features: Tensor) -> Tensor:
        return self._head(features)

    def _special_tokens(self) -> tuple[list[int], list[int]]:
        """What the tokenizer puts before and after a text."""
        ids = self.tokenizer.encode(self.tokenizer.mask_token)
        middle = ids.index(self.tokenizer.mask_token_id)
        return ids[:middle], ids[middle + 1 :]

    @torch.no_grad()
    def _split_off_head(self) -> nn.Module:
        """Take the vocabulary projection out of the model, so that it runs only on the rows being drawn.

        Architectures that do more to their logits afterwards keep it.
        """
        head = self.model.get_output_embeddings()
        path = next((path for path, module in self.model.named_modules() if module is head), None)
        if path is None:
            return nn.Identity()
        probe = torch.tensor([self.tokenizer.encode(f"a {self.tokenizer.mask_token} a")])
        whole = self.model(input_ids=probe).logits
        self.model.set_submodule(path, nn.Identity())
        try:
            if torch.equal(head(self.model(input_ids=probe).logits), whole):
                return head
        except (AttributeError, RuntimeError):
            pass
        self.model.set_submodule(path, head)
        return nn.Identity()
