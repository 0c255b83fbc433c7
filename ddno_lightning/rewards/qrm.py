"""QRM (Dorka, 2024): quantiles of several attributes of an answer, weighted by a gate that reads the prompt."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ddno_lightning.checkpoints import Checkpoint
from ddno_lightning.errors import require
from ddno_lightning.jobs import Job
from ddno_lightning.rewards.base import Samples
from ddno_lightning.rewards.text_model import TextModelReward

_END_OF_TURN = "<|eot_id|>"


class _Gate(nn.Module):
    """Its layers are read from the weights, since the versions number them differently."""

    def __init__(self, weights: Mapping[str, Tensor], temperature: float) -> None:
        super().__init__()
        self.temperature, self.logit_scale = temperature, nn.Parameter(torch.ones(1))
        found = (re.fullmatch(r"gating\.layers\.(\d+)\.weight", key) for key in weights)
        self.layers = nn.ModuleDict()
        for index in sorted(int(match[1]) for match in found if match):
            shape, has_bias = weights[f"gating.layers.{index}.weight"].shape, f"gating.layers.{index}.bias" in weights
            self.layers[str(index)] = (
                nn.Linear(shape[1], shape[0], has_bias) if len(shape) == 2 else nn.BatchNorm1d(*shape)
            )
        self.last = list(self.layers)[-1]

    def forward(self, hidden: Tensor) -> Tensor:
        for index, layer in self.layers.items():
            hidden = layer(hidden).relu() if isinstance(layer, nn.Linear) and index != self.last else layer(hidden)
        return self.logit_scale * (hidden / self.temperature).softmax(-1)


class _Network(nn.Module):
    def __init__(self, config: dict[str, Any], weights: Mapping[str, Tensor]) -> None:
        from transformers import LlamaConfig, LlamaModel

        super().__init__()
        self.attributes = config.get("num_objectives", 19)
        self.model = LlamaModel(LlamaConfig(**config))
        self.regression_layer = nn.Linear(config["hidden_size"], self.attributes * config["num_quantiles"], bias=False)
        self.gating = _Gate(weights, config.get("gating_temperature", 10))
        has_matrix = "reward_transform_matrix" in weights
        self.reward_transform_matrix = nn.Parameter(torch.eye(self.attributes)) if has_matrix else None


class QRM(TextModelReward):
    """Σ gate · attribute, where each attribute is the mean of its quantiles at the answer's last token."""

    def __init__(self, name: str = "nicolinho/QRM-Llama3.1-8B-v2") -> None:
        """
        Args:
            name: A hub name or a folder.
        """
        super().__init__()
        self.name = name

    def load(self) -> None:
        checkpoint = Checkpoint(self.name)
        checkpoint.require_type(self, "llama")
        require("num_quantiles" in checkpoint.config, f"'{self.name}' has no quantiles. Try rewards.RewardModel.")
        self.tokenizer = checkpoint.tokenizer()
        has_turns = self.tokenizer.chat_template is not None and _END_OF_TURN in self.tokenizer.get_vocab()
        require(has_turns, f"The tokenizer of '{self.name}' lacks Llama 3's chat template.")
        self.tokenizer.pad_token = _END_OF_TURN  # any will do, since the mask says where a text ends
        weights = checkpoint.weights()
        self.network = checkpoint.build(lambda: _Network(checkpoint.config, weights), weights)
        self.network.gating.float()  # its running statistics are buffers, which `prepare` leaves as stored
        self.model = self.network.model

    def check_loaded(self, job: Job) -> None:
        self.encode_chats([job.prompt], ["a"], job.source)

    def forward(self, samples: Samples) -> Tensor:
        inputs, starts = self.encode_chats([job.prompt for job in samples.jobs], samples.texts)
        hidden, mask = self.run_model(samples, inputs, starts).last_hidden_state, inputs["attention_mask"]
        turn_ends = ((inputs["input_ids"] == self.tokenizer.pad_token_id) * mask).cumsum(1)
        prompt_end = (turn_ends < turn_ends[:, -1:] - 1).sum(1)  # the last but one
        rows, network = torch.arange(len(hidden), device=hidden.device), self.network

        quantiles = network.regression_layer(hidden[rows, mask.sum(1) - 1])
        attributes = quantiles.unflatten(-1, (network.attributes, -1)).mean(-1)
        if network.reward_transform_matrix is not None:
            attributes = attributes @ network.reward_transform_matrix
        return (network.gating(hidden[rows, prompt_end]) * attributes).sum(-1)
