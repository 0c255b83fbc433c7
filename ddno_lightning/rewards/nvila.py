"""The NVILA verifier (Xie et al., 2025), from a SigLIP encoder, a projector and a Qwen2 model."""

from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from ddno_lightning.backbones.text import chat
from ddno_lightning.checkpoints import Checkpoint, explained
from ddno_lightning.errors import require
from ddno_lightning.rewards.resizing import fitted, normalised
from ddno_lightning.rewards.yes_no import YesNo
from ddno_lightning.straight_through import straight_through

# The checkpoint was trained on this wording, as given in NVlabs/Sana.
_QUESTION = (
    "You are an AI assistant specializing in image analysis and ranking. Your task is to analyze and compare image "
    "based on how well they match the given prompt.\nThe given prompt is:{prompt}. Please consider the prompt and "
    "the image to make a decision and response directly with 'yes' or 'no'."
)
_IMAGE_PLACE = "\0"
_PROJECTOR, _MERGED = "mlp_downsample_3x3_fix", 3


class _Projector(nn.Module):
    """Joins each 3 × 3 square of patches into one token of the language model."""

    def __init__(self, vision_width: int, width: int) -> None:
        super().__init__()
        wide, narrow = _MERGED**2 * vision_width, _MERGED * vision_width
        self.layers = nn.Sequential(
            *(nn.Identity(), nn.LayerNorm(wide), nn.Linear(wide, narrow), nn.GELU()),
            *(nn.LayerNorm(narrow), nn.Linear(narrow, width), nn.GELU(), nn.Linear(width, width)),
        )

    def forward(self, patches: Tensor) -> Tensor:
        side = round(len(patches) ** 0.5)
        grid = F.pad(patches.unflatten(0, (side, side)), (0, 0, 0, -side % _MERGED, 0, -side % _MERGED))
        squares = grid.unflatten(1, (-1, _MERGED)).unflatten(0, (-1, _MERGED)).transpose(1, 2)
        return self.layers(squares.flatten(2).flatten(0, 1))


class NVILA(YesNo):
    """The probability that the verifier finds the image to match its prompt."""

    vision: Any
    language: Any

    def __init__(self, name: str = "Efficient-Large-Model/NVILA-Lite-2B-Verifier", question: str = _QUESTION) -> None:
        """
        Args:
            name: A hub name or a folder.
            question: With the prompt and fields in braces. By default, the one that the verifier was trained on.
        """
        super().__init__(name, question)

    def load(self) -> None:
        from transformers import Qwen2Config, Qwen2ForCausalLM, SiglipVisionConfig, SiglipVisionModel

        whole = Checkpoint(self.name)
        whole.require_type(self, "vila", "llava_llama")
        language, vision, projector = (Checkpoint(self.name, part) for part in ("llm", "vision_tower", "mm_projector"))
        language.require_type(self, "qwen2")
        is_lite = projector.config.get("mm_projector_type") == _PROJECTOR and not whole.config.get("dynamic_s2")
        is_lite &= whole.config.get("mm_vision_select_feature", "cls_patch") == "cls_patch"
        require(is_lite, f"'{self.name}' is no NVILA-Lite model: it needs {_PROJECTOR} on all patches of one scale.")
        self.layer, self.tokenizer = (
            whole.config.get("mm_vision_select_layer", -2),
            language.tokenizer("Qwen2Tokenizer"),
        )
        require(self.tokenizer.chat_template is not None, f"'{self.name}' has no chat template.")
        with explained(self.name):
            settings = vision.read_json("preprocessor_config.json")
            self.mean, self.std = settings["image_mean"], settings["image_std"]

        weights = language.weights()
        if language.config.get("tie_word_embeddings") and "model.embed_tokens.weight" in weights:
            weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
        self.language = language.build(lambda: Qwen2ForCausalLM(Qwen2Config(**language.config)), weights)
        self.vision = vision.build(
            lambda: SiglipVisionModel(SiglipVisionConfig.from_dict(vision.config | {"vision_use_head": False})),
            vision.weights(),
            renames=[(r"^vision_model\.", "")],
            unused=[r"(vision_model\.)?head\."],
        )
        widths = self.vision.config.hidden_size, self.language.config.hidden_size
        self.projector = projector.build(lambda: _Projector(*widths), projector.weights())
        self.yes, self.no = (self._encode(word)[:1] for word in ("yes", "no"))

    def answer_logits(self, picture: Image.Image, image: Tensor, question: str) -> Tensor:
        from torchvision.transforms.functional import to_tensor

        side = self.vision.config.image_size
        require(
            picture.width == picture.height and picture.width**2 <= 2 * side**2,
            f"NVILA would cut an image of {picture.width} × {picture.height} into tiles. It takes squares of up to "
            f"{int(2**0.5 * side)} pixels here.",
        )
        exact = to_tensor(picture.convert("RGB").resize((side, side), Image.Resampling.BICUBIC))[None].to(image.device)
        pixels = normalised(straight_through(exact, fitted(image, (side, side))), self.mean, self.std)
        patches = self.vision(pixel_values=pixels, output_hidden_states=True).hidden_states[self.layer][0]

        before, after = chat(self.tokenizer, f"{_IMAGE_PLACE}\n{question}".strip()).split(_IMAGE_PLACE, 1)
        table = self.language.get_input_embeddings().weight
        # The image's own tokens end in one more line break.
        parts = table[self._encode(before)], self.projector(patches), table[self._encode("\n") + self._encode(after)]
        return self.language(inputs_embeds=torch.cat(parts)[None], use_cache=False, logits_to_keep=1).logits[0, -1]

    def _encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)
