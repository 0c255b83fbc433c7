"""Rewards that ask a vision-language model a question about the image."""

import torch
from PIL import Image
from torch import Tensor

from ddno_lightning.backbones.text import defused
from ddno_lightning.checkpoints import explained, load_model
from ddno_lightning.errors import require
from ddno_lightning.jobs import template_fields
from ddno_lightning.rewards.base import Reward, Samples
from ddno_lightning.straight_through import straight_through


class YesNo(Reward):
    """The probability of yes against no, as the first word of the answer. A subclass writes `answer_logits`."""

    precision = torch.float32
    yes: list[int]
    no: list[int]

    def __init__(self, name: str, question: str) -> None:
        super().__init__()
        self.name, self.question, self.fields = name, question, template_fields(question)

    def answer_logits(self, picture: Image.Image, image: Tensor, question: str) -> Tensor:
        """(vocabulary,) from a picture, and the same as a differentiable (1, channels, height, width) tensor."""
        raise NotImplementedError

    def forward(self, samples: Samples) -> Tensor:
        # One at a time: the models differ in how they pad a batch, and one image already fills a device.
        rows = zip(samples.pictures, samples.images.split(1), samples.jobs, strict=True)
        logits = torch.stack(
            [self.answer_logits(picture, image, job.fill(self.question)) for picture, image, job in rows]
        )
        return (logits[:, self.yes].logsumexp(1) - logits[:, self.no].logsumexp(1)).double().sigmoid()

    def objective(self, reward: Tensor) -> Tensor:
        return reward.logit(eps=1e-15)


class VisionQuestion(YesNo):
    """Asks any vision-language model that `transformers` has a class for."""

    def __init__(self, name: str, question: str = "Does this image show {prompt}? Answer yes or no.") -> None:
        """
        Args:
            name: A hub name or a folder.
            question: One that the right image answers with yes, with the prompt and fields in braces.
        """
        super().__init__(name, question)

    def load(self) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self.model = load_model(AutoModelForImageTextToText, self.name, strict=True, as_stored=True)
        with explained(self.name):
            self.processor = AutoProcessor.from_pretrained(self.name, trust_remote_code=False)
        require(getattr(self.processor, "chat_template", None) is not None, f"'{self.name}' has no chat template.")
        self.yes, self.no = (
            sorted(
                {self.processor.tokenizer.encode(each, add_special_tokens=False)[0] for each in (word, word.title())}
            )
            for word in ("yes", "no")
        )

    def answer_logits(self, picture: Image.Image, image: Tensor, question: str) -> Tensor:
        tokenizer = self.processor.tokenizer
        content = [{"type": "image"}, {"type": "text", "text": defused(tokenizer, question)}]
        text = self.processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        settings = {
            "text": [text],
            "add_special_tokens": not text.startswith(tokenizer.bos_token or "\0"),
            "return_tensors": "pt",
        }
        inputs = self.processor(images=[picture.convert("RGB")], **settings).to(self.model.device)
        if image.requires_grad:  # the processors work on tensors too, though without the PNG's rounding
            smooth = self.processor(images=[image[0].expand(3, -1, -1)], do_rescale=False, **settings)["pixel_values"]
            inputs["pixel_values"] = straight_through(inputs["pixel_values"], smooth.to(self.model.device))
        return self.model(**inputs, use_cache=False, logits_to_keep=1).logits[0, -1]
