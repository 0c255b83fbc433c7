"""Any Hugging Face causal model, as a masked denoiser whose blocks are one token long."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.backbones.pretrained import Chatting, Prefix
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.checkpoints import load_pretrained, max_tokens
from ddno_lightning.errors import require
from ddno_lightning.processes import Absorbing


@dataclass
class _Reading:
    """The model's state after the prompts and the (batch, n) tokens `read`. It advances in place."""

    prefix: Prefix
    read: Tensor
    cache: Any = None
    logits: Any = None


class CausalLM(Chatting):
    """Writes from left to right with the model's own cache. One id past its vocabulary stands for the mask."""

    uses_time = sees_ahead = False
    block_length = 1

    def load(self) -> None:
        from transformers import AutoModelForCausalLM

        self.model, self.tokenizer = load_pretrained(AutoModelForCausalLM, self.name, strict=True, as_stored=True)
        is_masked = any(name.endswith("ForMaskedLM") for name in self.model.config.architectures or ())
        require(not is_masked, f"'{self.name}' is a masked model. Use backbones.MaskedLM.")
        own_size = self.model.config.get_text_config().vocab_size
        self.vocab_size, self.process = own_size + 1, Absorbing(own_size)
        self.limit = max_tokens(self.model, self.tokenizer)
        self.text = Vocabulary(self.tokenizer, self.vocab_size, self.end_ids(self.model.generation_config.eos_token_id))

    def token_vectors(self) -> Tensor:
        return F.pad(self.model.get_input_embeddings().weight[: self.vocab_size - 1], (0, 0, 0, 1))

    def condition(self, prompts: Sequence[str]) -> _Reading:
        prefix = self.prefix(prompts)
        return self.continued(_Reading(prefix, prefix.ids[:, :0]), prefix.ids[:, :0], None)

    @torch.no_grad()
    def continued(self, context: _Reading, ids: Tensor, embeddings: Tensor | None) -> _Reading:
        prefix, count, known = context.prefix, ids.shape[1], context.read.shape[1]
        if not torch.equal(context.read, ids[:, :known]):  # the rows were resampled
            context.cache = None
        elif count == known and context.logits is not None:
            return context
        first = 0 if context.cache is None else prefix.width + known
        output = self.model(
            input_ids=torch.cat([prefix.ids, ids], dim=1)[:, first:],
            attention_mask=prefix.visible(count).long(),
            position_ids=prefix.positions(count)[:, first:],
            cache=context.cache,
            use_cache=True,
            logits_to_keep=1,
        )
        context.read, context.cache, context.logits = ids, output.get("cache"), output.logits[:, -1:]
        return context

    def forward(self, x: Tensor, t: Tensor, context: _Reading) -> Tensor:
        """The next token's logits, at every position: a sampler reads only those of its block."""
        return F.pad(context.logits, (0, 1)).expand(-1, x.shape[1], -1)
