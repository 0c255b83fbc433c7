"""What a user hears when a model cannot be used."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from ddno_lightning import InputError, frozen
from ddno_lightning.backbones import FUDOKI, GIDD, CausalLM, DiT, LLaDA
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import HPS, NVILA, QRM, Clip, RewardModel, VisionQuestion
from tests.upstream.adapters import CLASSES, adapter

OTHERS = {"qrm": QRM, "nvila": NVILA, "reward_model": RewardModel, "llava": VisionQuestion, "chat": CausalLM}
OTHERS |= {"clip": Clip, "hps": lambda name: HPS(name, architecture="tiny-clip")}


def copied(name, published):
    return Path(shutil.copytree(published[name], "copy"))


def opened(name, published):
    return (OTHERS[name]("copy") if name in OTHERS else adapter(name, published, name="copy")).prepare()


def edit_weights(folder, change):
    """Apply `change` to the last file of weights."""
    path = max(each for each in folder.rglob("*") if each.suffix in (".safetensors", ".bin") or "HPS" in each.name)
    stored = load_file(path) if path.suffix == ".safetensors" else torch.load(path)
    weights = stored.get("state_dict", stored)
    weights.update({key: value.clone() for key, value in weights.items()})
    changed = change(weights)
    (save_file if path.suffix == ".safetensors" else torch.save)(stored, path)
    return changed


@pytest.mark.parametrize("name", [*CLASSES, *OTHERS])
def test_an_unexpected_weight_is_refused_by_name(name, published):
    edit_weights(copied(name, published), lambda weights: weights.update({"stray.weight": torch.ones(1)}))
    with pytest.raises(InputError, match=r"stray\.weight"):
        opened(name, published)


@pytest.mark.parametrize("name", [*CLASSES, *OTHERS])
def test_a_missing_weight_is_refused_by_name(name, published):
    def drop(weights):
        needed = [
            key
            for key in weights
            if not key.startswith(("vision_model.head", "vision_model.bias", "vision_model.weight"))
        ]
        key = max(
            key
            for key in needed
            if "lm_head" not in key and "matrix" not in key and "eps" not in key and "freq" not in key
        )
        del weights[key]
        return key

    key = edit_weights(copied(name, published), drop)
    with pytest.raises(InputError, match=r"lacks the weights|Missing key") as refusal:
        opened(name, published)
    assert str(refusal.value).count(key.split(".")[-1]) > 0


def test_a_weight_of_another_shape_is_refused_by_name(published):
    path = copied("gidd", published) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"intermediate_size": 8}))
    with pytest.raises(InputError, match=r"other shapes .* model\.layers\.0\.mlp\.down_proj\.weight"):
        opened("gidd", published)


def test_a_missing_shard_is_named(published):
    (copied("gidd", published) / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(InputError, match="has no model-00002-of-00002"):
        opened("gidd", published)


@pytest.mark.parametrize("kind", [GIDD, DiT, FUDOKI, QRM, NVILA, LLaDA])
def test_another_architecture_is_refused_before_its_weights_are_read(kind, published, tmp_path):
    shutil.copy(Path(published["dream"], "config.json"), tmp_path)
    with pytest.raises(InputError, match=f"of type 'Dream', but {kind.__name__} reads"):
        kind(str(tmp_path)).prepare()


def test_a_masked_model_does_not_pass_for_a_causal_one(checkpoints):
    with pytest.raises(InputError, match="is a masked model"):
        CausalLM(checkpoints["roberta"]).prepare()


def test_a_pickle_that_would_run_code_is_refused(published):
    class Runs:
        def __reduce__(self):
            return open, ("ran", "w")

    torch.save(Runs(), copied("fudoki", published) / "image_embedding.pt")
    with pytest.raises(InputError, match="Cannot load"):
        opened("fudoki", published)
    assert not Path("ran").exists()


def test_a_gated_model_says_how_to_get_access(monkeypatch):
    import huggingface_hub
    from huggingface_hub.errors import GatedRepoError

    def refuse(*arguments, **named):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)
    with pytest.raises(InputError, match=r"gated.*huggingface\.co/some/model.*hf auth login"):
        GIDD("some/model").prepare()


def test_a_model_too_large_for_its_device_says_what_helps(published, monkeypatch):
    monkeypatch.setattr(frozen, "free_bytes", lambda device: 100)
    with pytest.raises(InputError, match=r"needs .* GiB on cpu.*bf16-mixed"):
        GIDD(published["gidd"]).prepare(dtype=torch.float64)


def test_a_prompt_too_long_is_refused(published):
    backbone = adapter("gidd", published).prepare()
    backbone.check(Job("a" * 19))
    with pytest.raises(InputError, match=r"has 20 tokens.*room for 19"):
        backbone.check(Job("a" * 20))


def test_reduced_precision_spares_rotary_frequencies_and_the_painter(published):
    network = adapter("fudoki", published).prepare(dtype=torch.bfloat16).network
    assert network.llama.norm.weight.dtype == torch.bfloat16
    assert network.llama.rotary_emb.inv_freq.dtype == network.painter.codebook.weight.dtype == torch.float32
