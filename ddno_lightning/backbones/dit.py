"""Duo, UDLM, MDLM, SEDD and BD3-LM: one network, and five ways to undo noise."""

import math
from typing import Any

import torch
from torch import Tensor

from ddno_lightning.backbones.dit_network import DiTNetwork
from ddno_lightning.backbones.pretrained import Prefix, Pretrained
from ddno_lightning.backbones.text import Vocabulary
from ddno_lightning.checkpoints import Checkpoint, explained, load_tokenizer
from ddno_lightning.errors import require
from ddno_lightning.processes import Absorbing, Process, Schedule, ScoreAbsorbing, UniformPosterior

# All five run their own time τ from 1 down to 1e-5, with α = 1 − 0.999·τ.
_ALPHA = Schedule(first=1e-3, last=1 - 0.999e-5)


class DiT(Pretrained):
    """Tells the family from the checkpoint. The prompt stands before the sample as tokens that never change."""

    def __init__(self, name: str, length: int = 64, tokenizer: str | None = None) -> None:
        """
        Args:
            name: A hub name or a folder.
            length: How many tokens to generate. The text ends early at an end-of-text token.
            tokenizer: Its hub name or folder, since these checkpoints have none. By default, BERT's for UDLM and
                GPT-2's for the others.
        """
        super().__init__(name, length)
        self.tokenizer_name = tokenizer

    def load(self) -> None:
        checkpoint = Checkpoint(self.name)
        if "graph" in checkpoint.config:
            self.family, config = "sedd", _sedd_config(checkpoint)
        else:
            checkpoint.require_type(self, "duo", "udlm", "mdlm", "bd3lm")
            self.family, config = checkpoint.config["model_type"].lower(), checkpoint.config
        require(not config.get("causal"), f"'{self.name}' is an autoregressive baseline, not a diffusion model.")
        default = "google-bert/bert-base-uncased" if self.family == "udlm" else "openai-community/gpt2"
        self.tokenizer = load_tokenizer(self.tokenizer_name or default)

        weights = checkpoint.weights()
        with explained(self.name):
            self.vocab_size, self.limit = config["vocab_size"], config["model_length"]
            self.model_block = config["block_size"] if self.family == "bd3lm" else None
            sizes = self.vocab_size, config["hidden_dim"], config["n_blocks"], config["n_heads"]
        require(
            self.vocab_size - len(self.tokenizer) in (0, 1),
            f"'{self.name}' has {self.vocab_size} tokens, but the tokenizer {len(self.tokenizer)}. "
            "Name the right one with --model.backbone.tokenizer.",
        )
        # The config's own `cond_dim` may be a default that the weights do not have.
        time_width = next((len(each) for key, each in weights.items() if key.endswith("sigma_map.mlp.0.weight")), 1)
        self.network = checkpoint.build(
            lambda: DiTNetwork(*sizes, time_width), weights, DiTNetwork.RENAMES, DiTNetwork.UNUSED
        )
        self.uses_time = config.get("time_conditioning", self.family not in ("mdlm", "bd3lm"))
        self.process, self.sees_ahead = _process(self.family, self.vocab_size - 1), self.model_block is None
        self.text = Vocabulary(
            self.tokenizer, self.vocab_size, [self.tokenizer.eos_token_id, self.tokenizer.sep_token_id]
        )

    def embedding_table(self) -> Tensor:
        return self.network.vocab_embed.weight

    def reveal_ranks(self, context: Prefix) -> Tensor | int:
        if self.model_block is None:
            return 0
        return context.positions(self.length)[:, context.width :] // self.model_block

    def forward(self, x: Tensor, t: Tensor, context: Prefix) -> Tensor:
        length, hidden = x.shape[1], torch.cat([self.network.vocab_embed(context.ids), x], dim=1)
        if self.model_block is not None:  # the model has only ever seen whole blocks, so masks fill the last
            masks = self.embedding_table()[-1].expand(len(x), self.model_block - 1, -1)
            hidden = torch.cat([hidden, masks], dim=1)
        more = hidden.shape[1] - context.width
        positions, visible = context.positions(more), context.visible(more)[:, None]
        if self.model_block is not None:
            blocks = positions // self.model_block
            visible = visible & (blocks[:, None] <= blocks[:, :, None])
        sigma = -torch.log(_ALPHA.first + (_ALPHA.last - _ALPHA.first) * t) if self.uses_time else torch.zeros_like(t)
        return self.network(hidden, sigma, positions, visible)[:, context.width : context.width + length]

    def head(self, features: Tensor) -> Tensor:
        output = self.network.linear(features)
        # SEDD's output is log μ plus a constant.
        return output.float() - math.log(self.vocab_size - 1) if self.family == "sedd" else output


def _process(family: str, mask_id: int) -> Process:
    if family in ("duo", "udlm"):
        return UniformPosterior(_ALPHA, "draw" if family == "duo" else "none")
    return ScoreAbsorbing(mask_id, _ALPHA, "draw") if family == "sedd" else Absorbing(mask_id, _ALPHA, "argmax")


def _sedd_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """SEDD stores its training config. This is the same in the others' terms."""
    config = checkpoint.config
    with explained(checkpoint.name):
        model = config["model"]
        require(
            (config["graph"]["type"], config["noise"]["type"], model["scale_by_sigma"])
            == ("absorb", "loglinear", True),
            f"'{checkpoint.name}' is unlike SEDD's releases, which are absorbing, log-linear and scaled by σ.",
        )
        return model | {
            "vocab_size": config["tokens"] + 1,
            "model_length": model["length"],
            "hidden_dim": model["hidden_size"],
        }
