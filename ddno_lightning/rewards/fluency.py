"""How natural a text is."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ddno_lightning.checkpoints import load_pretrained, max_tokens
from ddno_lightning.errors import require
from ddno_lightning.rewards.base import Reward, Samples


class Fluency(Reward):
    """The continuation's mean log-likelihood a token under a causal model, given the prompt."""

    differentiable = False

    def __init__(self, name: str = "distilbert/distilgpt2") -> None:
        """
        Args:
            name: A hub name or a folder.
        """
        super().__init__()
        self.name = name

    def load(self) -> None:
        from transformers import AutoModelForCausalLM

        self.model, self.tokenizer = load_pretrained(AutoModelForCausalLM, self.name)

    def forward(self, samples: Samples) -> Tensor:
        return self.log_likelihood([job.prompt for job in samples.jobs], samples.texts)

    def log_likelihood(self, prompts: list[str], texts: list[str]) -> Tensor:
        """(batch,) minus the log of each text's perplexity."""
        opening = self.tokenizer.bos_token_id
        opening = self.tokenizer.eos_token_id if opening is None else opening
        limit = max_tokens(self.model, self.tokenizer)
        rows, targets = [], []
        for prompt, text in zip(prompts, texts, strict=True):
            context = [opening, *self._encode(prompt)]
            continuation = self._encode(f" {text}" if prompt else text)
            length = len(context) + len(continuation)
            require(length <= limit, f"A prompt and its sample have {length} tokens; '{self.name}' takes {limit}.")
            rows.append(torch.tensor(context + continuation))
            targets.append(torch.tensor([-100] * (len(context) - 1) + continuation))
        # Padding on the right is invisible to a causal model.
        ids = pad_sequence(rows, batch_first=True)[:, :-1].to(self.model.device)
        wanted = pad_sequence(targets, batch_first=True, padding_value=-100).to(self.model.device)
        scored = wanted >= 0
        hidden = self.model.base_model(input_ids=ids, use_cache=False).last_hidden_state
        losses = F.cross_entropy(self.model.get_output_embeddings()(hidden[scored]), wanted[scored], reduction="none")
        return -torch.zeros_like(wanted, dtype=losses.dtype).masked_scatter(scored, losses).sum(1) / scored.sum(1)

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
