"""FUDOKI, the paper's image model (Wang et al., 2025): Janus without its causal mask, on a metric path."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ddno_lightning.backbones.attention import bidirectional_mask
from ddno_lightning.backbones.pretrained import Prefix, Pretrained
from ddno_lightning.backbones.text import defused
from ddno_lightning.checkpoints import Checkpoint
from ddno_lightning.errors import require, require_positive
from ddno_lightning.processes import MetricPath
from ddno_lightning.straight_through import straight_through

_BLANK_ID = 100015
_MOST_PROMPT_TOKENS = 498
_RENAMES = (
    (r"^language_model\.model", "llama"),
    (r"^gen_aligner\.layers", "gen_aligner"),
    (r"^gen_head\.output_mlp_projector", "gen_head.0"),
    (r"^gen_head\.vision_head", "gen_head.2"),
    (r"^gen_vision_model\.quantize\.embedding", "painter.codebook"),
    (r"^gen_vision_model", "painter"),
    (r"\.conv_blocks\.", ".up."),
    (r"\.res\.", ".block."),
    (r"\.mid\.0", ".mid.block_1"),
    (r"\.mid\.1", ".mid.attn_1"),
    (r"\.mid\.2", ".mid.block_2"),
)
# The parts that read images or write text.
_UNUSED = (
    r"vision_model\.",
    r"aligner\.",
    r"language_model\.lm_head\.",
    r"gen_vision_model\.(encoder\.|quant_conv\.|quantize\.codebook_used)",
)


class _Painter(nn.Module):
    """The VQ decoder, from one-hot codes. The config gives none of its sizes, so they come from its weights."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        from transformers.models.janus.modeling_janus import JanusVQVAEConfig, JanusVQVAEDecoder

        super().__init__()
        codes, code_width = weights["gen_vision_model.quantize.embedding.weight"].shape
        latent = len(weights["gen_vision_model.post_quant_conv.weight"])
        base = len(weights["gen_vision_model.decoder.norm_out.weight"])
        self.codebook, self.post_quant_conv = nn.Embedding(codes, code_width), nn.Conv2d(code_width, latent, 1)
        self.decoder = JanusVQVAEDecoder(JanusVQVAEConfig(latent_channels=latent, base_channels=base))

    def forward(self, one_hot: Tensor) -> Tensor:
        side = round(one_hot.shape[1] ** 0.5)
        codes = (one_hot @ F.normalize(self.codebook.weight)).mT.unflatten(-1, (side, side))
        return ((self.decoder(self.post_quant_conv(codes)) + 1) / 2).clamp(0, 1)


class _Network(nn.Module):
    def __init__(self, config: dict[str, Any], weights: Mapping[str, Tensor]) -> None:
        from transformers import LlamaConfig, LlamaModel

        super().__init__()
        codes, aligner, head = (config[f"gen_{part}_config"]["params"] for part in ("vision", "aligner", "head"))
        self.llama = LlamaModel(LlamaConfig(**config["language_config"]))
        self.gen_embed = nn.Embedding(codes["image_token_size"], codes["n_embed"])
        self.gen_aligner = nn.Sequential(nn.Linear(aligner["input_dim"], aligner["n_embed"]))
        for _ in range(1, aligner.get("depth", 1)):
            self.gen_aligner.extend([nn.GELU(), nn.Linear(aligner["n_embed"], aligner["n_embed"])])
        inner = head["image_token_embed"]
        self.gen_head = nn.Sequential(
            nn.Linear(head["n_embed"], inner), nn.GELU(), nn.Linear(inner, head["image_token_size"])
        )
        self.painter = _Painter(weights)


class FUDOKI(Pretrained):
    """Draws what the prompt describes. Every token sees the image, so the prompt cannot be cached."""

    uses_time = False

    def __init__(self, name: str = "LucasJinWang/FUDOKI", side: int = 24) -> None:
        """
        Args:
            name: A hub name or a folder.
            side: The image's side in tokens, of 16 pixels each. The published model was trained at 24.
        """
        require_positive(side=side)
        super().__init__(name, side**2)
        self.limit = _MOST_PROMPT_TOKENS + self.length

    def load(self) -> None:
        checkpoint = Checkpoint(self.name)
        checkpoint.require_type(self, "multi_modality")
        # Janus has the same config and weights, but not this file.
        self.process = MetricPath(checkpoint.tensors("image_embedding.pt").weight.detach())
        self.tokenizer, weights = checkpoint.tokenizer(), checkpoint.weights()
        marks = self.tokenizer.get_vocab()
        require("<end_of_image>" in marks, f"The tokenizer of '{self.name}' has no <end_of_image>.")
        self.closing = marks["<end_of_image>"]
        self.network = checkpoint.build(lambda: _Network(checkpoint.config, weights), weights, _RENAMES, _UNUSED)
        self.network.painter.float()
        self.vocab_size, self.pixels = self.network.gen_embed.num_embeddings, self._paint

    def trunk_parameters(self) -> Iterable[nn.Parameter]:
        return (each for name, each in self.network.named_parameters() if not name.startswith("painter."))

    def embedding_table(self) -> Tensor:
        return self.network.gen_embed.weight

    def prompt_ids(self, prompt: str) -> list[int]:
        text = f"User: {defused(self.tokenizer, prompt)}\n\nAssistant:<begin_of_image>"
        return [self.tokenizer.bos_token_id, *self.tokenizer.encode(text, add_special_tokens=False, verbose=False)]

    def blank(self, prompts: Sequence[str]) -> Prefix:
        rows = [self.prompt_ids(prompt) for prompt in prompts]
        return Prefix.of([[row[0], *[_BLANK_ID] * (len(row) - 2), row[-1]] for row in rows], self.device)

    def forward(self, x: Tensor, t: Tensor, context: Prefix) -> Tensor:
        llama, more = self.network.llama, x.shape[1] + 1
        closing = llama.embed_tokens.weight[self.closing].expand(len(x), 1, -1)
        embeddings = torch.cat([llama.embed_tokens(context.ids), self.network.gen_aligner(x), closing], dim=1)
        hidden = llama(
            inputs_embeds=embeddings,
            attention_mask=bidirectional_mask(context.visible(more), embeddings.dtype),
            position_ids=context.positions(more),
            use_cache=False,
        ).last_hidden_state
        return hidden[:, context.width - 1 : -2]  # each position predicts the next

    def head(self, features: Tensor) -> Tensor:
        return self.network.gen_head(features)

    def _paint(self, one_hot: Tensor) -> Tensor:
        pixels = self.network.painter(one_hot)
        # On the 8-bit grid, so that a reward scores exactly what the PNG holds.
        return straight_through((pixels.detach() * 255).floor() / 255, pixels)
