"""DiffusionGemma, through its class in `transformers`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.backbones.pretrained import Chatting, Prefix
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.checkpoints import Checkpoint, load_pretrained, max_tokens


class _Context(NamedTuple):
    """`cache` holds the prompts and the first `finished` generated positions."""

    prefix: Prefix
    cache: Any
    finished: int
    previous_logits: Tensor | None = None


class DiffusionGemma(Chatting):
    """An encoder caches the finished text, and a decoder denoises one canvas of uniform noise after it."""

    uses_time = False

    def load(self) -> None:
        from transformers import DiffusionGemmaForBlockDiffusion

        Checkpoint(self.name).require_type(self, "diffusion_gemma")
        self.model, self.tokenizer = load_pretrained(
            DiffusionGemmaForBlockDiffusion, self.name, strict=True, as_stored=True
        )
        config = self.model.config
        self.vocab_size, self.block_length = config.text_config.vocab_size, config.canvas_length
        self.limit = max_tokens(self.model, self.tokenizer)
        self.text = Vocabulary(self.tokenizer, self.vocab_size, self.end_ids(self.model.generation_config.eos_token_id))

    def embedding_table(self) -> Tensor:
        return self.model.get_decoder().embed_tokens.weight

    def condition(self, prompts: Sequence[str]) -> _Context:
        prefix = self.prefix(prompts)
        return self.continued(_Context(prefix, None, 0), prefix.ids[:, :0], None)

    @torch.no_grad()
    def continued(self, context: _Context, ids: Tensor, embeddings: Tensor | None) -> _Context:
        prefix, count = context.prefix, ids.shape[1]
        output = self.model.get_encoder()(
            input_ids=torch.cat([prefix.ids, ids], dim=1),
            attention_mask=prefix.visible(count),
            position_ids=prefix.positions(count),
        )
        return _Context(prefix, output.cache, count)

    def fed_back(self, context: _Context, logits: Tensor) -> _Context:
        return context._replace(previous_logits=logits)

    def forward(self, x: Tensor, t: Tensor, context: _Context) -> Tensor:
        decoder, prefix, first = self.model.get_decoder(), context.prefix, context.finished
        size = self.block_length if context.previous_logits is None else context.previous_logits.shape[1]
        canvas = x[:, first:][:, :size]
        end = first + canvas.shape[1]

        # The decoder takes only ids, so a hook puts the embeddings in their place.
        def embed(module: Any, arguments: Any, output: Tensor) -> Tensor:
            return canvas * module.embed_scale.to(canvas.dtype)

        with decoder.embed_tokens.register_forward_hook(embed):
            hidden = decoder(
                decoder_input_ids=torch.zeros_like(canvas[..., 0], dtype=torch.long),
                cache=context.cache,
                self_conditioning_logits=context.previous_logits,
                decoder_attention_mask=prefix.visible(end),
                decoder_position_ids=prefix.positions(end)[:, prefix.width + first :],
            ).last_hidden_state
        return F.pad(hidden, (0, 0, first, x.shape[1] - end))

    def head(self, features: Tensor) -> Tensor:
        cap = self.model.final_logit_softcapping
        return cap * (self.model.lm_head(features).float() / cap).tanh()
