"""Rewards from Hugging Face sequence classifiers."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from ddno_lightning.checkpoints import load_pretrained
from ddno_lightning.errors import require
from ddno_lightning.jobs import Job, template_fields
from ddno_lightning.rewards.base import Samples
from ddno_lightning.rewards.deberta import skip_unused_distances
from ddno_lightning.rewards.text_model import TextModelReward


class Classifier(TextModelReward):
    """The probability of one label, or the output of a model that has only one."""

    _loading: ClassVar[dict[str, bool]] = {}

    def __init__(self, name: str, label: str | None = None, with_prompt: bool = False) -> None:
        """
        Args:
            name: A hub name or a folder.
            label: The label's name or number. It may read a field, as in `{sentiment}`.
            with_prompt: Score the prompt and the continuation together.
        """
        super().__init__()
        self.name, self.label, self.with_prompt = name, label, with_prompt
        self.fields = template_fields(label or "")

    def load(self) -> None:
        from transformers import AutoModelForSequenceClassification

        self.model, self.tokenizer = load_pretrained(AutoModelForSequenceClassification, self.name, **self._loading)
        skip_unused_distances(self.model)
        config, tokenizer = self.model.config, self.tokenizer
        if config.pad_token_id is None:
            # A causal scorer reads the last token that is no padding, so padding must not be one that ends a text.
            choices = (tokenizer.bos_token_id, tokenizer.unk_token_id, tokenizer.pad_token_id, tokenizer.eos_token_id)
            config.pad_token_id = next(token for token in choices if token is not None)
        tokenizer.pad_token_id = config.pad_token_id

    def check_loaded(self, job: Job) -> None:
        self._label_index(job)
        pairs = self.pairs([job])
        self.encode([job.prompt if self.with_prompt else "a"], pairs, job.source)

    def pairs(self, jobs: Sequence[Job]) -> list[str] | None:
        """The second text of each input, for models that take two."""
        return None

    def logits(self, samples: Samples) -> Tensor:
        prefixes = [f"{job.prompt} ".lstrip() if self.with_prompt else "" for job in samples.jobs]
        texts = [prefix + text for prefix, text in zip(prefixes, samples.texts, strict=True)]
        inputs = self.encode(texts, self.pairs(samples.jobs))
        return self.run_model(samples, inputs, [len(prefix) for prefix in prefixes]).logits

    def forward(self, samples: Samples) -> Tensor:
        # In float64, so that a confident probability still has log-odds and a gradient.
        logits = self.logits(samples).double()
        if self._is_probability:
            independent = self.model.config.problem_type == "multi_label_classification"
            logits = logits.sigmoid() if independent else logits.softmax(-1)
        labels = torch.tensor([self._label_index(job) for job in samples.jobs], device=logits.device)
        return logits.gather(1, labels[:, None])[:, 0]

    def objective(self, reward: Tensor) -> Tensor:
        return reward.logit(eps=1e-15) if self._is_probability else reward

    @property
    def _is_probability(self) -> bool:
        return self.model.config.num_labels > 1 and self.model.config.problem_type != "regression"

    def _label_index(self, job: Job) -> int:
        names = self.model.config.id2label
        if self.label is None and len(names) == 1:
            return 0
        wanted = job.fill(self.label or "").strip().lower()
        indices = {str(index): index for index in names} | {name.lower(): index for index, name in names.items()}
        require(
            wanted in indices,
            f"{job.source}: '{self.name}' has no label {wanted!r}. Its labels are: {', '.join(names.values()):.200}.",
        )
        return int(indices[wanted])


class Topic(Classifier):
    """The probability that the continuation entails a sentence about its topic, under an NLI model."""

    def __init__(
        self,
        name: str = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli",
        hypothesis: str = "This text is about {topic}.",
        label: str = "entailment",
    ) -> None:
        """
        Args:
            name: A hub name or a folder.
            hypothesis: The sentence to entail, with fields in braces.
            label: The model's name for entailment.
        """
        super().__init__(name, label)
        self.hypothesis = hypothesis
        self.fields = [*self.fields, *template_fields(hypothesis)]

    def pairs(self, jobs: Sequence[Job]) -> list[str]:
        return [job.fill(self.hypothesis) for job in jobs]


class RewardModel(Classifier):
    """A preference model's score of the sample as the answer to its prompt.

    The two go through the model's chat template if it has one, and otherwise as a pair of texts.
    """

    _loading: ClassVar[dict[str, bool]] = {"strict": True, "as_stored": True}

    def __init__(self, name: str, label: str | None = None) -> None:
        """
        Args:
            name: A hub name or a folder.
            label: Which output to take, if the model has several.
        """
        super().__init__(name, label)

    def check_loaded(self, job: Job) -> None:
        self._label_index(job)
        if self.tokenizer.chat_template is None:
            self.encode([job.prompt], ["a"], job.source)
        else:
            self.encode_chats([job.prompt], ["a"], job.source)

    def logits(self, samples: Samples) -> Tensor:
        prompts = [job.prompt for job in samples.jobs]
        if self.tokenizer.chat_template is None:
            return self.run_model(samples, self.encode(prompts, samples.texts), sequence=1).logits
        return self.run_model(samples, *self.encode_chats(prompts, samples.texts)).logits
