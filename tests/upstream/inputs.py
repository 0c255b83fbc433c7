"""What the recorder and the tests both start from. It must import under either version of `transformers`."""

import math
import zlib

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

PROMPTS = ["A red cat", "no"]
LENGTH, STEPS = 4, 4
COLUMNS = slice(0, None, 27)
SPECIAL = ["<s>", "</s>", "<pad>", "<mask>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"]
SPECIAL += ["<|im_start|>", "<|im_end|>", "<begin_of_image>", "<end_of_image>", "<image>"]
MERGES = [("y", "e"), ("ye", "s"), ("n", "o")]
TOKENS = [*SPECIAL, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, MERGES)]
ROLES = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
HEADER_TEMPLATE = (
    "<s>{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}<|eot_id|>"
    "{% endfor %}{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>{{ '\n\n' }}{% endif %}"
)
CHATML_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}{% endif %}"
)
TINY_CLIP = {
    "embed_dim": 8,
    "vision_cfg": {"image_size": 16, "layers": 1, "width": 16, "head_width": 8, "patch_size": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 8, "heads": 2, "layers": 1},
}


def tokenizer(template=None):
    from transformers import PreTrainedTokenizerFast

    core = Tokenizer(models.BPE({token: index for index, token in enumerate(TOKENS)}, MERGES))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    core.add_special_tokens(SPECIAL)
    return PreTrainedTokenizerFast(tokenizer_object=core, chat_template=template, **ROLES)


def normal(name, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))


def weight(name, shape):
    """A value for any weight, at a scale that keeps activations near one."""
    values = normal(name, *shape)
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    if len(shape) < 2:
        return 1 + 0.3 * values.tanh() if name.endswith(("weight", "running_var")) else 0.3 * values
    return values if "embed" in name or "wte" in name else values / math.sqrt(math.prod(shape[1:]))


def noisy_tokens(low, high, mask_id=None, length=LENGTH):
    """(length,) ids. With a mask, every other one is that."""
    ids = torch.randint(low, high, (length,), generator=torch.Generator().manual_seed(0))
    return ids if mask_id is None else ids.where(torch.arange(length) % 2 == 1, mask_id)


def picture(height, width):
    """(3, height, width) 8-bit pixels."""
    return (normal("picture", 3, height, width).sigmoid() * 255).byte()
