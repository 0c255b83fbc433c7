"""What every backbone must do."""

from dataclasses import replace

import pytest
import torch

from ddno_lightning.backbones import CausalLM, MaskedLM, TiledImages
from ddno_lightning.samplers import Adaptive, Ancestral, sample
from tests.toys import IdsOnly, keys, toy_backbone
from tests.upstream.adapters import CLASSES, adapter

PROMPTS = ["The cat", "", "<mask> [MASK] ran"]


@pytest.fixture(params=["random", "digits", "ids only", "roberta", "bert", "causal", *CLASSES])
def backbone(request, checkpoints, published):
    if request.param in CLASSES:
        return adapter(request.param, published).prepare()
    own = {"random": toy_backbone, "digits": lambda: TiledImages("digits", 2), "ids only": IdsOnly}
    own["causal"] = lambda: CausalLM(checkpoints["causal"], 6)
    return own.get(request.param, lambda: MaskedLM(checkpoints[request.param], 6))().prepare()


def features(backbone, prompts, ids):
    table = backbone.embedding_table()
    return backbone(ids if table is None else table[ids], torch.full((len(ids),), 0.5), backbone.condition(prompts))


def some_ids(backbone):
    return torch.randint(5, backbone.vocab_size, (3, backbone.length), generator=torch.Generator().manual_seed(0))


def test_it_is_frozen(backbone):
    assert not any(module.training for module in backbone.modules())
    assert not any(weight.requires_grad for weight in backbone.parameters())


def test_the_head_works_on_any_rows(backbone):
    hidden = features(backbone, PROMPTS, some_ids(backbone))
    logits = backbone.logits(hidden)
    assert logits.shape == (3, backbone.length, backbone.vocab_size)
    torch.testing.assert_close(backbone.logits(hidden[:, 2:3]), logits[:, 2:3])


def test_padding_and_neighbours_change_nothing(backbone):
    ids = some_ids(backbone)
    together = features(backbone, PROMPTS, ids)
    for row, prompt in enumerate(PROMPTS):
        alone = features(backbone, [prompt], ids[row : row + 1])
        torch.testing.assert_close(alone[0], together[row], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("sampler", [Ancestral(3), Adaptive(3, updates_per_step=2)])
def test_no_tilt_can_draw_a_forbidden_token(backbone, sampler, dtype):
    tilt = 50.0 * ~backbone.allowed.expand(3, 1, -1)
    noise = replace(sampler.base_noise(backbone, keys(3)), tilt=tilt)
    state = sample(backbone.prepare(dtype=dtype), sampler, PROMPTS, noise)
    assert backbone.allowed[state.x.ids].all()
    assert state.kl.dtype == torch.float32
