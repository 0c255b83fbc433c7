"""A reward from sentence embeddings."""

import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.checkpoints import load_pretrained
from ddno_lightning.jobs import Job, template_fields
from ddno_lightning.rewards.base import Samples
from ddno_lightning.rewards.text_model import TextModelReward


class Similarity(TextModelReward):
    """The cosine between the mean-pooled embeddings of the continuation and of a target text.

    It is smooth far from the target, where a classifier is flat, which makes it a good guide.
    """

    def __init__(self, name: str = "sentence-transformers/all-MiniLM-L6-v2", target: str = "{topic}") -> None:
        """
        Args:
            name: A hub name or a folder.
            target: The text to come close to, with fields in braces.
        """
        super().__init__()
        self.name, self.target = name, target
        self.fields = template_fields(target)

    def load(self) -> None:
        from transformers import AutoModel

        self.model, self.tokenizer = load_pretrained(AutoModel, self.name, may_lack=("pooler.",))

    def check_loaded(self, job: Job) -> None:
        self.encode([job.fill(self.target)], source=job.source)

    def forward(self, samples: Samples) -> Tensor:
        inputs = self.encode(samples.texts)
        output, mask = self.run_model(samples, inputs), inputs["attention_mask"]
        targets = self.encode([job.fill(self.target) for job in samples.jobs])
        wanted = _pooled(self.model(**targets).last_hidden_state, targets["attention_mask"])
        return F.cosine_similarity(_pooled(output.last_hidden_state, mask), wanted)


def _pooled(hidden: Tensor, mask: Tensor) -> Tensor:
    return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
