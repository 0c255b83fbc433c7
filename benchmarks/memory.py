"""What the paper's three experiments need of one device, for one job: `python -m benchmarks.memory`.

Each model is built at its published width with blank weights, and run with one layer and with two. Weights and the
activations that autograd keeps are linear in the depth, so the two runs give the whole model's. Backbones are in
bfloat16 and rewards in float32, as on a GPU. Short-lived temporaries are not counted.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import open_clip
import torch

from ddno_lightning import Backbone, Samples
from ddno_lightning.backbones import FUDOKI, GIDD
from ddno_lightning.checkpoints import Checkpoint
from ddno_lightning.jobs import Job
from ddno_lightning.noise.initial import InitialLogits
from ddno_lightning.rewards import HPS, NVILA, QRM, Topic
from ddno_lightning.samplers import Adaptive, Ancestral, Relaxation, sample
from ddno_lightning.samplers.memory import ActivationMeter
from ddno_lightning.straight_through import one_hot
from tests.upstream.published import write_all

JOB = Job("A prompt of about forty tokens, at one a letter.", {"topic": "science"})
# Logits, their gradient, Adam's two moments, the start's softmax, and the final one-hot rows with their gradient.
DENSE_ROWS = 8


def stack(width, inner, heads, layers, **more):
    sizes = {"hidden_size": width, "intermediate_size": inner, "num_attention_heads": heads}
    return sizes | {"num_hidden_layers": layers, "head_dim": width // heads, **more}


def enlarge(folder, **changes):
    path = Path(folder, "config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def randomly(model, dtype=None, shapes=None):
    """Load a model with new weights. `shapes` are those of the weights from which its loader reads sizes."""
    shaped = {name: torch.empty(shape, device="meta") for name, shape in (shapes or {}).items()}

    def build(checkpoint, make, *arguments, **named):
        with patch.object(torch.nn.init, "kaiming_uniform_", lambda weight, a: torch.nn.init.zeros_(weight)):
            return make()  # only the sizes matter

    with patch.object(Checkpoint, "weights", lambda self: shaped), patch.object(Checkpoint, "build", build):
        return model.prepare(dtype=dtype)


def sizes(model, run):
    meter = ActivationMeter(Backbone())
    with meter:
        run()
    for weight in model.parameters():
        meter.sizes.pop(weight.untyped_storage().data_ptr(), None)
    return torch.tensor([sum(each.nbytes for each in model.parameters()), sum(meter.sizes.values())]) / 2**30


def one_step(backbone, sampler):
    """The first of the sampler's steps, with a gradient."""
    initial = InitialLogits(torch.tensor(0), backbone.length, backbone.allowed, 1.0)
    ids, soft = initial.start(1.0)
    noise = replace(sampler.base_noise(backbone, torch.tensor([0])), start=ids[None], soft_start=soft[None])
    steps = sampler.step_range
    sampler.step_range = lambda run: steps(run)[:1]
    return sizes(backbone, lambda: sample(backbone, sampler, [JOB.prompt], noise, Relaxation(), recompute=False))


def scoring(reward, backbone, length=64):
    tokens = torch.full((1, length), 50)
    relaxed = one_hot(tokens, backbone.vocab_size).requires_grad_()
    return sizes(reward, lambda: reward(Samples([JOB], tokens, backbone, relaxed)))


def gidd(tiny, layers):
    enlarge(tiny["gidd"], **stack(3072, 12288, 24, layers), vocab_size=131072, max_position_embeddings=2048)
    return one_step(randomly(GIDD(tiny["gidd"]), torch.bfloat16), Adaptive(128, temperature=0.85))


def large_fudoki(tiny, layers):
    codes = {"image_token_size": 16384}
    enlarge(
        tiny["fudoki"],
        language_config=stack(2048, 5632, 16, layers, vocab_size=102400),
        gen_vision_config={"params": codes | {"n_embed": 8}},
        gen_aligner_config={"params": {"input_dim": 8, "n_embed": 2048, "depth": 2}},
        gen_head_config={"params": codes | {"n_embed": 2048, "image_token_embed": 2048}},
    )
    torch.save(torch.nn.Embedding(16384, 8), Path(tiny["fudoki"], "image_embedding.pt"))
    painter = {"quantize.embedding": (16384, 8), "post_quant_conv": (256,), "decoder.norm_out": (128,)}
    shapes = {f"gen_vision_model.{name}.weight": shape for name, shape in painter.items()}
    return randomly(FUDOKI(tiny["fudoki"]), torch.bfloat16, shapes)


def fudoki(tiny, layers):
    return one_step(large_fudoki(tiny, layers), Ancestral(16, guidance_scale=5))


def painter(tiny, layers):
    backbone = large_fudoki(tiny, layers)
    x = one_hot(torch.zeros(1, 576, dtype=torch.long), 16384).requires_grad_()
    return sizes(backbone, lambda: backbone.pixels(x)) * torch.tensor([0, 1])  # its weights are FUDOKI's


def text_reward(reward, tiny):
    """With its table of GIDD's 131,072 tokens in its own embeddings."""
    table = 131072 * reward.model.config.hidden_size * 4 / 2**30
    return scoring(reward, GIDD(tiny["small gidd"]).prepare()) + torch.tensor([table, 0])


def qrm(tiny, layers):
    enlarge(tiny["qrm"], **stack(4096, 14336, 32, layers), vocab_size=128256, num_key_value_heads=8)
    gate = {"gating.layers.0.weight": (1024, 4096), "gating.layers.1.weight": (3, 1024)}
    return text_reward(randomly(QRM(tiny["qrm"]), shapes=gate), tiny)


def image_reward(reward):
    canvas = Backbone()
    canvas.vocab_size, canvas.pixels = 64, lambda x: x.mean().expand(1, 3, 384, 384) * 1
    return scoring(reward, canvas)


def nvila(tiny, layers):
    enlarge(Path(tiny["nvila"], "llm"), **stack(1536, 8960, 12, layers), vocab_size=151936, num_key_value_heads=2)
    enlarge(Path(tiny["nvila"], "vision_tower"), **stack(1152, 4304, 16, layers), image_size=448, patch_size=14)
    return image_reward(randomly(NVILA(tiny["nvila"])))


def hps(tiny, layers):
    config, path = open_clip.get_model_config("ViT-H-14"), Path(tiny["hps"], "shallow.json")
    config["vision_cfg"]["layers"] = config["text_cfg"]["layers"] = layers
    path.write_text(json.dumps(config))
    open_clip.add_model_config(path)
    return image_reward(randomly(HPS(tiny["hps"], architecture="shallow")))


def main():
    with tempfile.TemporaryDirectory() as root:
        tiny = write_all(Path(root, "large")) | {"small gidd": write_all(Path(root, "small"))["gidd"]}
        parts = {"deberta": text_reward(Topic().prepare(), tiny), "painter": painter(tiny, 1)}
        # Where a model has two stacks, both are taken at the depth of the deeper.
        for measure, depth in ((gidd, 19), (qrm, 32), (fudoki, 24), (nvila, 28), (hps, 32)):
            one, two = measure(tiny, 1), measure(tiny, 2)
            parts[measure.__name__] = one + (depth - 1) * (two - one)
    for name, (weights, activations) in parts.items():
        print(f"{name:10}{weights:6.1f} GiB of weights{activations:6.1f} GiB of activations")

    experiments = {"topic": ("gidd", "deberta"), "reasoning": ("gidd", "qrm")}
    for name, (backbone, *others) in (experiments | {"geneval": ("fudoki", "painter", "nvila", "hps")}).items():
        noise = DENSE_ROWS * 4 * (64 * 131072 if backbone == "gidd" else 576 * 16384) / 2**30
        # The first step is always kept, while another is recomputed.
        total = parts[backbone][0] + 2 * parts[backbone][1] + sum(parts[each].sum() for each in others) + noise
        print(f"paper/{name:10}{total:6.1f} GiB")


if __name__ == "__main__":
    main()
