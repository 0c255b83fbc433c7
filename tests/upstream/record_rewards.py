"""The reward models, and GenEval's rules."""

import random
import tempfile
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

from tests.upstream import inputs
from tests.upstream.inputs import PROMPTS, TOKENS
from tests.upstream.record_backbones import randomise
from tests.upstream.stand_ins import lifted, package

ANSWERS = ["yes it is", "A cat sat down."]
SIZES = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}


def as_picture(height, width):
    return Image.fromarray(inputs.picture(height, width).permute(1, 2, 0).numpy())


def qrm(folder):
    from transformers import LlamaConfig

    package("reward_models", folder / "rewardbench/models")
    module, tokenizer = import_module("reward_models.qrm"), inputs.tokenizer(inputs.HEADER_TEMPLATE)
    module.token_pattern = tokenizer.encode("<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n")
    # Its forward pass only works with as many quantiles as attributes.
    heads = {"num_objectives": 3, "num_quantiles": 3, "gating_hidden_dim": 8, "gating_temperature": 0.5}
    model = module.LlamaForRewardModelWithGating31(LlamaConfig(len(TOKENS), **SIZES, **heads))
    record = {"config": model.config.to_diff_dict(), "shapes": randomise(model), "answers": ANSWERS, "scores": []}
    for turns in zip(PROMPTS, ANSWERS, strict=True):
        messages = [{"role": role, "content": text} for role, text in zip(("user", "assistant"), turns, strict=True)]
        record["scores"].append(model(tokenizer.apply_chat_template(messages, return_tensors="pt")).score[0, 0])
    return record


def hps(folder):
    package("hps", folder / "hpsv2/src/open_clip")
    model = import_module("hps.model").CLIP(**inputs.TINY_CLIP, output_dict=True)
    preprocess = import_module("hps.transform").image_transform(16, is_train=False, resize_longest_max=True)
    record, texts = {"shapes": randomise(model)}, import_module("hps.tokenizer").tokenize(PROMPTS)
    for height, width in ((24, 24), (9, 32)):
        output = model(preprocess(as_picture(height, width))[None], texts)
        record[f"{height} by {width}"] = (output["image_features"] @ output["text_features"].T)[0]
    return record


def nvila(folder):
    import transformers as t

    package("vila", folder / "llava/remote_code")
    module, root = import_module("vila.modeling_vila"), Path(tempfile.mkdtemp())
    settings = {"mm_vision_select_layer": -2, "mm_vision_select_feature": "cls_patch", "image_aspect_ratio": "dynamic"}
    settings |= {
        "hidden_size": 16,
        "mm_hidden_size": 8,
        "model_dtype": "torch.float32",
        "min_tiles": 1,
        "max_tiles": 12,
    }
    config = module.VILAConfig(**settings, llm_cfg={}, vision_tower_cfg={}, mm_projector_cfg={})
    vision = t.SiglipVisionConfig(**SIZES | {"hidden_size": 8}, image_size=28, patch_size=7)
    parts = {
        "llm": t.Qwen2ForCausalLM(t.Qwen2Config(len(TOKENS), **SIZES, num_key_value_heads=1)),
        "vision_tower": t.SiglipVisionModel(vision),
        "mm_projector": module.MultimodalProjector(module.MultimodalProjectorConfig("mlp_downsample_3x3_fix"), config),
    }
    record = {"config": config.to_diff_dict(), "log_odds": []}
    for name, part in parts.items():
        record[name] = {"shapes": randomise(part)}
        part.save_pretrained(root / name)
        record[name]["config"] = part.config.to_diff_dict()
    inputs.tokenizer(inputs.CHATML_TEMPLATE).save_pretrained(root / "llm")
    t.SiglipImageProcessor(size={"height": 28, "width": 28}).save_pretrained(root / "vision_tower")

    config.resume_path = config._name_or_path = str(root)
    answers = []
    with (
        patch.object(torch.Tensor, "cuda", lambda tensor: tensor),
        patch.object(torch.Tensor, "half", lambda tensor: tensor),
        patch.object(module.VILAForCausalLM, "post_config", lambda self: None),  # it casts to float16
    ):
        model = module.VILAForCausalLM(config, device_map="cpu").eval()
        model.pad_token_list = []
        model.llm.register_forward_hook(lambda module, arguments, output: answers.append(output.logits[0, -1]))
        for prompt in PROMPTS:
            model.generate_content([as_picture(32, 32), f"Is it {prompt}?\n"], t.GenerationConfig(max_new_tokens=1))
    return record | {"log_odds": [each[TOKENS.index("yes")] - each[TOKENS.index("no")] for each in answers]}


def geneval_cases():
    """Prompts' fields, each with detections as name, score, box and colour."""
    generator, names, colours = random.Random(0), ["cat", "dog"], ["red", "blue"]

    def box():
        left, top = generator.uniform(0, 80), generator.uniform(0, 80)
        return [left, top, left + generator.uniform(5, 60), top + generator.uniform(5, 60)]

    for _ in range(600):
        include = [{"class": name, "count": generator.choice([1, 1, 2])} for name in names]
        fields = {"tag": generator.choice(["counting", "other", "other", "other"]), "prompt": "", "include": include}
        if generator.random() < 0.3:
            include[0]["color"] = generator.choice(colours)
        if generator.random() < 0.6:
            include[1]["position"] = [generator.choice(["left of", "right of", "above", "below"]), 0]
        if generator.random() < 0.3:
            fields["exclude"] = [{"class": "cat", "count": 3}]
        found = [
            (generator.choice(names), generator.random() ** 0.3, box(), generator.choice(colours)) for _ in range(7)
        ]
        yield fields, found


def geneval(folder):
    names = {"np": np, "json": import_module("json"), "COLORS": [], "POSITION_THRESHOLD": 0.1, "THRESHOLD": 0.3}
    names |= {"COUNTING_THRESHOLD": 0.9, "MAX_OBJECTS": 16, "NMS_THRESHOLD": 1, "classnames": ["cat", "dog"]}
    source, verdicts = folder / "evaluation/evaluate_images.py", ""
    names["relative_position"] = lifted(source, "relative_position", **names)
    # Each detection's colour travels in the place of its mask.
    names["color_classification"] = lambda image, objects, name: [colour for _, colour in objects]
    names["evaluate"] = lifted(source, "evaluate", **names)
    names |= {"object_detector": None, "inference_detector": lambda model, result: result}
    score = lifted(source, "evaluate_image", Image=Image, ImageOps=import_module("PIL.ImageOps"), **names)
    for fields, found in geneval_cases():
        by_class = [[each for each in found if each[0] == name] for name in names["classnames"]]
        boxes = [np.array([[*box, score] for _, score, box, _ in rows]).reshape(-1, 5) for rows in by_class]
        with patch.object(Image, "open", lambda path: Image.new("RGB", (1, 1))):
            verdicts += str(int(score((boxes, [[each[3] for each in rows] for rows in by_class]), fields)["correct"]))
    return {"verdicts": verdicts}
