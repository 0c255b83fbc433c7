"""Tiny checkpoints in the layouts that the models are published in."""

import json
from functools import cache
from pathlib import Path

import open_clip
import torch
import transformers as t
from safetensors.torch import save_file

from tests.upstream import inputs
from tests.upstream.inputs import TOKENS

SIZES = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}


@cache
def recorded(name):
    return json.loads(Path(__file__).with_name("recorded").joinpath(f"{name}.json").read_text())


def weights_of(record):
    return {name: inputs.weight(name, shape) for name, shape in record["shapes"].items()}


def write(folder, config, weights, pickled=False):
    """A config that points at remote code, and two shards with their index."""
    folder.mkdir(parents=True, exist_ok=True)
    remote = {"auto_map": {"AutoConfig": "absent.Config", "AutoModel": "absent.Model"}}
    (folder / "config.json").write_text(json.dumps(config | remote))
    stem, suffix = ("pytorch_model", "bin") if pickled else ("model", "safetensors")
    shards = {name: f"{stem}-0000{index % 2 + 1}-of-00002.{suffix}" for index, name in enumerate(weights)}
    for shard in set(shards.values()):
        (torch.save if pickled else save_file)({k: v for k, v in weights.items() if shards[k] == shard}, folder / shard)
    (folder / f"{stem}.{suffix}.index.json").write_text(json.dumps({"weight_map": shards}))


def write_qwen_tokenizer(folder, class_name):
    (folder / "vocab.json").write_text(json.dumps({token: index for index, token in enumerate(TOKENS)}))
    (folder / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in inputs.MERGES))
    added = {index: {"content": token, "special": True} for index, token in enumerate(inputs.SPECIAL)}
    config = {"tokenizer_class": class_name, "added_tokens_decoder": added, "chat_template": inputs.CHATML_TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config | inputs.ROLES | {"unk_token": None}))


def write_native(folder, model, template=None):
    for name, parameter in model.named_parameters():
        parameter.data = inputs.weight(name, parameter.shape)
    model.save_pretrained(folder, max_shard_size="30KB")
    inputs.tokenizer(template).save_pretrained(folder)


def write_all(root):
    """Folders by name."""
    inputs.tokenizer().save_pretrained(root / "tokenizer")
    for name in ("gidd", "duo", "udlm", "mdlm", "sedd", "bd3lm", "llada", "dream", "fudoki", "qrm"):
        write(root / name, recorded(name)["config"], weights_of(recorded(name)), pickled=name == "sedd")
    templates = {"gidd": None, "fudoki": None, "llada": inputs.HEADER_TEMPLATE, "qrm": inputs.HEADER_TEMPLATE}
    for name, template in templates.items():
        inputs.tokenizer(template).save_pretrained(root / name)
    write_qwen_tokenizer(root / "dream", "DreamTokenizer")
    vectors = torch.nn.Embedding.from_pretrained(inputs.normal("image_embedding", 60, 8))
    torch.save(vectors, root / "fudoki" / "image_embedding.pt")

    for part in ("llm", "vision_tower", "mm_projector"):
        write(root / "nvila" / part, recorded("nvila")[part]["config"], weights_of(recorded("nvila")[part]))
    (root / "nvila" / "config.json").write_text(json.dumps(recorded("nvila")["config"]))
    write_qwen_tokenizer(root / "nvila" / "llm", "Qwen2Tokenizer")
    normalisation = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (root / "nvila" / "vision_tower" / "preprocessor_config.json").write_text(json.dumps(normalisation))

    _write_clips(root)
    _write_natives(root)
    return {folder.name: str(folder) for folder in root.iterdir()}


def _write_clips(root):
    weights = weights_of(recorded("hps"))
    for name in ("hps", "clip"):
        (root / name).mkdir()
    torch.save({"state_dict": weights}, root / "hps" / "HPS_v2.1_compressed.pt")
    (root / "hps" / "tiny-clip.json").write_text(json.dumps(inputs.TINY_CLIP))
    open_clip.add_model_config(root / "hps" / "tiny-clip.json")
    save_file(weights, root / "clip" / "open_clip_model.safetensors")
    (root / "clip" / "open_clip_config.json").write_text(json.dumps({"model_cfg": inputs.TINY_CLIP}))


def _write_natives(root):
    text = SIZES | {"vocab_size": len(TOKENS), "bos_token_id": 0, "eos_token_id": 1}
    write_native(root / "chat", t.LlamaForCausalLM(t.LlamaConfig(**text)), inputs.HEADER_TEMPLATE)
    scorer = t.LlamaForSequenceClassification(t.LlamaConfig(**text, num_labels=1))
    write_native(root / "reward_model", scorer, inputs.HEADER_TEMPLATE)

    experts = {
        "num_experts": 3,
        "top_k_experts": 2,
        "moe_intermediate_size": 8,
        "pad_token_id": 2,
        "sliding_window": 64,
    }
    heads = {"head_dim": 8, "global_head_dim": 8, "num_key_value_heads": 1, "num_global_key_value_heads": 1}
    kinds = {"layer_types": ["sliding_attention", "full_attention"]}
    vision = SIZES | {
        "model_type": "gemma4_vision",
        "head_dim": 8,
        "num_key_value_heads": 2,
        "position_embedding_size": 4,
    }
    gemma = t.DiffusionGemmaConfig(text_config=text | experts | heads | kinds, vision_config=vision, canvas_length=4)
    write_native(root / "diffusion_gemma", t.DiffusionGemmaForBlockDiffusion(gemma), inputs.HEADER_TEMPLATE)

    llava = t.LlavaConfig(
        vision_config=t.CLIPVisionConfig(**SIZES, image_size=16, patch_size=8),
        text_config=t.LlamaConfig(**text),
        image_token_index=TOKENS.index("<image>"),
    )
    write_native(root / "llava", t.LlavaForConditionalGeneration(llava))
    t.LlavaProcessor(
        t.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size={"height": 16, "width": 16}),
        inputs.tokenizer(),
        patch_size=8,
        num_additional_image_tokens=1,
        vision_feature_select_strategy="default",
        chat_template="<s>{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %} Answer:",
    ).save_pretrained(root / "llava")

    swin = t.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_indices=[1, 2, 3, 4])
    widths = dict.fromkeys(
        ["feature_size", "mask_feature_size", "hidden_dim", "encoder_feedforward_dim", "dim_feedforward"], 32
    )
    labels = dict(enumerate(["kite", "horse", "spoon", "mouse"]))
    detector = t.Mask2FormerConfig(
        backbone_config=swin, **widths, encoder_layers=1, decoder_layers=2, num_queries=5, id2label=labels
    )
    torch.manual_seed(0)
    detector = t.Mask2FormerForUniversalSegmentation(detector)
    detector.class_predictor.bias.data[3] = 9  # so that it sees mice
    detector.save_pretrained(root / "detector")
    t.Mask2FormerImageProcessor(size={"height": 64, "width": 64}).save_pretrained(root / "detector")
