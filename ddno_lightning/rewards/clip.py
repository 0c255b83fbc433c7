"""Rewards from the image and text encoders of open_clip."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from ddno_lightning.checkpoints import Checkpoint, explained
from ddno_lightning.errors import require
from ddno_lightning.jobs import Job, template_fields
from ddno_lightning.rewards.base import Reward, Samples
from ddno_lightning.rewards.resizing import fitted, normalised
from ddno_lightning.straight_through import straight_through

_TEXTS_REMEMBERED = 1024


class Clip(Reward):
    """The cosine between the embeddings of the image and of a text, under any open_clip model.

    The value comes from open_clip's own preprocessing of the PNG, and the gradient from a differentiable copy of it.
    """

    precision = torch.float32

    def __init__(self, name: str = "timm/ViT-B-16-SigLIP", text: str = "{prompt}") -> None:
        """
        Args:
            name: A hub name or a folder, or one of open_clip's own as `architecture:tag`.
            text: What the image should show, with the prompt and fields in braces.
        """
        super().__init__()
        self.name, self.text, self.fields = name, text, template_fields(text)

    def load(self) -> None:
        import open_clip

        architecture, _, tag = self.name.partition(":")
        if not tag or Path(self.name).is_dir():
            checkpoint = Checkpoint(self.name)
            checkpoint.file("open_clip_config.json")
            folder = checkpoint.fetch("*.json", "*.txt", "*.model", "open_clip_model.safetensors")
            if not any(folder.glob("*.safetensors")):
                checkpoint.fetch("open_clip_pytorch_model.bin")
            architecture, tag = f"local-dir:{folder}", ""
        with explained(self.name):
            self.model, self.preprocess = open_clip.create_model_from_pretrained(architecture, tag or None)
            self._set_tokenizer(open_clip.get_tokenizer(architecture))

    def check_loaded(self, job: Job) -> None:
        text = job.fill(self.text)
        is_cut = torch.equal(self.tokenizer([text]), self.tokenizer([f"{text} a"]))
        require(not is_cut, f"{job.source}: the text is too long for '{self.name}', which would cut it. Shorten it.")

    def forward(self, samples: Samples) -> Tensor:
        texts = torch.stack([self.embed_text(job.fill(self.text)) for job in samples.jobs])
        return (self.model.encode_image(self.model_input(samples), normalize=True) * texts.to(samples.images)).sum(-1)

    def model_input(self, samples: Samples) -> Tensor:
        settings = self.model.visual.preprocess_cfg
        exact = self.preprocessed(samples.pictures)
        smooth = fitted(samples.images, exact.shape[2:], settings["resize_mode"], settings["interpolation"])
        return straight_through(exact, normalised(smooth, settings["mean"], settings["std"]))

    def preprocessed(self, pictures: Sequence[Image.Image]) -> Tensor:
        device = next(self.model.parameters()).device
        return torch.stack([self.preprocess(picture) for picture in pictures]).to(device)

    def _set_tokenizer(self, tokenizer: Any) -> None:
        @lru_cache(_TEXTS_REMEMBERED)
        def embed_text(text: str) -> Tensor:
            return self.model.encode_text(tokenizer([text]).to(next(self.model.parameters()).device), normalize=True)[0]

        self.tokenizer, self.embed_text = tokenizer, embed_text


class HPS(Clip):
    """Human Preference Score v2.1 (Wu et al., 2023), as a cosine. Published tables multiply it by 100."""

    def __init__(
        self,
        name: str = "xswu/HPSv2",
        file: str = "HPS_v2.1_compressed.pt",
        architecture: str = "ViT-H-14",
        text: str = "{prompt}",
    ) -> None:
        """
        Args:
            name: A hub name or a folder.
            file: The weights in it.
            architecture: open_clip's name for the network.
            text: What the image should show, with the prompt and fields in braces.
        """
        super().__init__(name, text)
        self.file, self.architecture = file, architecture

    def load(self) -> None:
        import open_clip

        checkpoint = Checkpoint(self.name)
        with explained(self.name):
            weights = checkpoint.tensors(self.file)["state_dict"]
            self.model = checkpoint.build(
                lambda: open_clip.CLIP(**open_clip.get_model_config(self.architecture)), weights
            )
        self._set_tokenizer(open_clip.get_tokenizer(self.architecture))

    def model_input(self, samples: Samples) -> Tensor:
        """HPS's own preprocessing works on tensors, so one path gives the value and the gradient."""
        from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD

        images = fitted(samples.images, self.model.visual.image_size, "longest")
        return normalised(images, OPENAI_DATASET_MEAN, OPENAI_DATASET_STD)
