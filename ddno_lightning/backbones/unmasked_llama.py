"""LLaDA and Dream: masked models that are a Llama and a Qwen2 without the causal mask."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ddno_lightning.backbones.attention import bidirectional_mask
from ddno_lightning.backbones.pretrained import Chatting, Prefix
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.checkpoints import Checkpoint, explained
from ddno_lightning.errors import require
from ddno_lightning.processes import Absorbing, Schedule

_LLADA_NAMES = {
    "transformer.wte": "embed_tokens",
    "transformer.ln_f": "norm",
    r"model\.transformer\.ff_out": "lm_head",
    "transformer.blocks": "layers",
    "attn_norm": "input_layernorm",
    "ff_norm": "post_attention_layernorm",
    "([qkv]_proj)": r"self_attn.\1",
    "attn_out": "self_attn.o_proj",
    "up_proj": "mlp.up_proj",
    "ff_proj": "mlp.gate_proj",
    "ff_out": "mlp.down_proj",
}
# What makes LLaDA's configurable network a Llama. None of these shows in the names of the weights.
_LLADA_SETTINGS = {"block_type": "llama", "activation_type": "silu", "layer_norm_type": "rms", "rope": True}
_LLADA_SWITCHED_OFF = ("alibi", "scale_logits", "weight_tying")


class _Unmasked(Chatting):
    uses_time = False
    shift = 0
    embedding_scale = 1.0
    model: Any

    def token_vectors(self) -> Tensor:
        return self.model.get_input_embeddings().weight

    def forward(self, x: Tensor, t: Tensor, context: Prefix) -> Tensor:
        length = x.shape[1]
        embeddings = self.model.get_input_embeddings()(torch.cat([context.ids, x], dim=1)) * self.embedding_scale
        hidden = self.model.base_model(
            inputs_embeds=embeddings,
            attention_mask=bidirectional_mask(context.visible(length), embeddings.dtype),
            position_ids=context.positions(length),
            use_cache=False,
        ).last_hidden_state
        return hidden.narrow(1, context.width - self.shift, length)

    def head(self, features: Tensor) -> Tensor:
        return self.model.lm_head(features)

    def _describe(self, config: dict[str, Any], alpha: Schedule) -> None:
        self.vocab_size, self.limit = self.model.config.vocab_size, self.model.config.max_position_embeddings
        with explained(self.name):
            self.process = Absorbing(config["mask_token_id"], alpha)
        self.text = Vocabulary(self.tokenizer, self.vocab_size, self.end_ids(config.get("eos_token_id")))


class LLaDA(_Unmasked):
    """LLaDA (Nie et al., 2025). Classifier-free guidance masks the prompt."""

    def load(self) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        checkpoint = Checkpoint(self.name)
        checkpoint.require_type(self, "llada")
        config = checkpoint.config
        unlike = [key for key, value in _LLADA_SETTINGS.items() if config.get(key) != value]
        unlike += [key for key in _LLADA_SWITCHED_OFF if config.get(key)]
        require(not unlike, f"'{self.name}' differs from the published LLaDA models in {', '.join(unlike)}.")

        def make() -> Any:
            llama = LlamaConfig(
                vocab_size=config.get("embedding_size") or config["vocab_size"],
                hidden_size=config["d_model"],
                intermediate_size=config.get("mlp_hidden_size") or config["mlp_ratio"] * config["d_model"],
                num_hidden_layers=config["n_layers"],
                num_attention_heads=config["n_heads"],
                num_key_value_heads=config.get("n_kv_heads"),
                max_position_embeddings=config["max_sequence_length"],
                rms_norm_eps=config["rms_norm_eps"],
                rope_parameters={"rope_type": "default", "rope_theta": config["rope_theta"]},
            )
            return LlamaForCausalLM(llama)

        self.tokenizer = checkpoint.tokenizer()
        self.model = checkpoint.build(make, checkpoint.weights(), list(_LLADA_NAMES.items()))
        self.embedding_scale = config["d_model"] ** 0.5 if config.get("input_emb_norm") else 1.0
        self._describe(config, Schedule())

    def blank(self, prompts: Sequence[str]) -> Prefix:
        prefix = self.prefix(prompts)
        return prefix._replace(ids=torch.full_like(prefix.ids, self.process.mask_id or 0))


class Dream(_Unmasked):
    """Dream (Ye et al., 2025). As in the causal model that it came from, each position predicts the next."""

    shift = 1

    def load(self) -> None:
        from transformers import Qwen2Config, Qwen2ForCausalLM

        checkpoint = Checkpoint(self.name)
        checkpoint.require_type(self, "dream")
        config = {key: value for key, value in checkpoint.config.items() if key not in ("model_type", "auto_map")}
        self.tokenizer = checkpoint.tokenizer("Qwen2Tokenizer")
        self.model = checkpoint.build(lambda: Qwen2ForCausalLM(Qwen2Config(**config)), checkpoint.weights())
        self._describe(config, Schedule(last=0.999))
