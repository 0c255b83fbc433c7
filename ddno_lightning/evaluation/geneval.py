"""GenEval's rules on a detector of `transformers`. The official scorer uses another, so scores will differ."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from PIL import Image

from ddno_lightning.checkpoints import Checkpoint, explained, load_model
from ddno_lightning.errors import require, require_extra
from ddno_lightning.evaluation.geneval_rules import COLOURS, Detection, check_job, passes
from ddno_lightning.evaluation.judges import Judge
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import Clip, Reward, Samples

# Detectors' names for COCO classes that GenEval calls otherwise.
_GENEVAL_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "keyboard": "computer keyboard",
    "motorbike": "motorcycle",
    "mouse": "computer mouse",
    "pottedplant": "potted plant",
    "remote": "tv remote",
    "sofa": "couch",
    "tvmonitor": "tv",
}
_COLOUR_CAPTIONS = ("a photo of a {} {}", "a photo of a {}-colored {}", "a photo of a {} object")
_BACKGROUND = "#999999"
_LEAST_SCORE_KEPT = 0.3


class _Passes(Reward):
    differentiable = False

    def __init__(self, detector: str, colour_model: str) -> None:
        super().__init__()
        self.name, self.colours = detector, Clip(colour_model)

    def load(self) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection, AutoModelForUniversalSegmentation

        self.has_masks = Checkpoint(self.name).config.get("model_type") == "mask2former"
        if self.has_masks:
            require_extra("scipy", "geneval")
        kind = AutoModelForUniversalSegmentation if self.has_masks else AutoModelForObjectDetection
        self.model = load_model(kind, self.name)
        with explained(self.name):
            self.processor = AutoImageProcessor.from_pretrained(self.name, trust_remote_code=False)
        self.classes = {label: _GENEVAL_NAMES.get(name, name) for label, name in self.model.config.id2label.items()}
        self.colours.prepare()

    def check(self, job: Job) -> None:
        check_job(job)

    def check_loaded(self, job: Job) -> None:
        for clause in job.fields["include"] + job.fields.get("exclude", []):
            is_known = clause["class"] in self.classes.values()
            require(is_known, f"{job.source}: the detector '{self.name}' has no class {clause['class']!r:.40}.")

    def forward(self, samples: Samples) -> torch.Tensor:
        pictures = [picture.convert("RGB") for picture in samples.pictures]
        rows = zip(samples.jobs, pictures, strict=True)
        return torch.tensor(
            [float(passes(job.fields, self.detect(each), partial(self.colour, each))) for job, each in rows]
        )

    def detect(self, picture: Image.Image) -> list[Detection]:
        from torchvision.ops import masks_to_boxes

        output = self.model(**self.processor(images=picture, return_tensors="pt").to(self.model.device))
        settings: dict[str, Any] = {"threshold": _LEAST_SCORE_KEPT, "target_sizes": [picture.size[::-1]]}
        if not self.has_masks:
            (found,) = self.processor.post_process_object_detection(output, **settings)
            rows = zip(*(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True)
            return [Detection(self.classes[label], score, box) for label, score, box in rows]
        (found,) = self.processor.post_process_instance_segmentation(output, return_binary_maps=True, **settings)
        if not found["segments_info"]:
            return []
        masks = found["segmentation"].bool().cpu()
        boxes = (masks_to_boxes(masks) + torch.tensor([0, 0, 1, 1])).tolist()
        segments = zip(found["segments_info"], boxes, masks, strict=True)
        return [Detection(self.classes[each["label_id"]], each["score"], box, mask) for each, box, mask in segments]

    def colour(self, picture: Image.Image, detection: Detection) -> str:
        if detection.mask is not None:
            background = Image.new("RGB", picture.size, _BACKGROUND)
            picture = Image.composite(picture, background, Image.fromarray(detection.mask.numpy()))
        left, top, right, bottom = map(round, detection.box)
        crop = picture.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
        captions = [each.format(colour, detection.name) for colour in COLOURS for each in _COLOUR_CAPTIONS]
        texts = torch.stack([self.colours.embed_text(each) for each in captions]).unflatten(0, (len(COLOURS), -1))
        image = self.colours.model.encode_image(self.colours.preprocessed([crop]))[0]
        return COLOURS[int((F.normalize(texts.mean(1)) @ image).argmax())]


class ApproximateGenEval(Judge):
    """The share of images that meet their GenEval prompt. Use the official scorer for figures to publish."""

    def __init__(
        self,
        detector: str = "facebook/mask2former-swin-small-coco-instance",
        colour_model: str = "ViT-L-14-quickgelu:openai",
    ) -> None:
        """
        Args:
            detector: A Mask2Former for COCO instances, or any COCO box detector, as a hub name or a folder.
            colour_model: The open_clip model that names colours.
        """
        super().__init__(_Passes(detector, colour_model))
