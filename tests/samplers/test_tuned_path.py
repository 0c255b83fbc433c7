from dataclasses import replace

import pytest
import torch

from ddno_lightning.noise import seeded
from ddno_lightning.samplers import REAL, Adaptive, Ancestral, Relaxation, ancestral, memory, sample
from ddno_lightning.samplers.sequences import SparseBlend
from tests import literal
from tests.toys import keys, toy_backbone

BATCH, LENGTH, VOCAB = 3, 5, 7
TABLE_1 = [Relaxation("soft", "soft", 0.8), Relaxation("soft", "hard", 0.8), Relaxation("hard", "hard", 0.8)]
SETTINGS = [{}, {"temperature": 0.7, "top_k": 4}, {"top_p": 0.9, "clamped": {2: 3}}]


def normal(seed):
    return seeded.normal(keys(BATCH * LENGTH, seed), VOCAB).view(BATCH, LENGTH, VOCAB)


def tuned(backbone, sampler, relaxation, logits, noise, theta=None, recompute=None):
    start = torch.where(noise.clamped, noise.start, logits.argmax(-1))
    soft = (logits / relaxation.temperature).softmax(-1) * ~noise.clamped[..., None]
    noise = replace(noise, start=start, soft_start=soft, tilt=theta)
    return sample(backbone, sampler, [""] * BATCH, noise, relaxation, recompute)


def assert_same_as_literal(sampler, algorithm, relaxation, seed, recompute=None, backbone=None):
    backbone = backbone or toy_backbone(VOCAB, LENGTH, seed=seed)
    noise = sampler.base_noise(backbone, keys(BATCH, seed))
    logits, theta, direction = normal(seed).requires_grad_(), normal(seed + 50).requires_grad_(), normal(99)
    state = tuned(backbone, sampler, relaxation, logits, noise, theta, recompute)
    epsilons = literal.fixed_gumbel(noise, sampler.steps, VOCAB)
    ours, theirs = (state.x.dense(VOCAB), algorithm(backbone, sampler, relaxation, logits, noise, epsilons, theta))

    assert torch.equal(state.x.ids, theirs.argmax(-1))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
    gradients = [torch.autograd.grad((x * direction).sum(), [logits, theta]) for x in (ours, theirs)]
    for got, expected in zip(*gradients, strict=True):
        assert expected.norm() > 1e-4
        assert (got - expected).norm() < 1e-3 * expected.norm()
    return state


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("relaxation", TABLE_1, ids=str)
def test_ancestral_matches_algorithm_1(relaxation, settings, seed):
    assert_same_as_literal(Ancestral(4, **settings), literal.algorithm_1, relaxation, seed)


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("relaxation", TABLE_1[1:], ids=str)
def test_the_sparse_blend_matches_algorithm_1(relaxation, recompute, monkeypatch):
    monkeypatch.setattr(ancestral, "SPARSE_FROM_VOCAB_SIZE", 1)
    state = assert_same_as_literal(Ancestral(5), literal.algorithm_1, relaxation, 0, recompute)
    assert isinstance(state.x, SparseBlend)
    assert state.x.carrier.untyped_storage().nbytes() == 4


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", [*SETTINGS, {"temperature": 0}, {"updates_per_step": 2}], ids=str)
@pytest.mark.parametrize("relaxation", TABLE_1[:2], ids=str)
def test_adaptive_matches_algorithm_2(relaxation, settings, seed):
    assert_same_as_literal(Adaptive(6, **settings), literal.algorithm_2, relaxation, seed)


@pytest.mark.parametrize(
    ("sampler", "algorithm"), [(Ancestral(4), literal.algorithm_1), (Adaptive(6), literal.algorithm_2)]
)
@pytest.mark.parametrize(("free_bytes", "calls_per_step"), [(2**40, 1), (0, 2)])
def test_steps_are_recomputed_only_when_memory_is_short(sampler, algorithm, free_bytes, calls_per_step, monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: free_bytes)
    assert_same_as_literal(sampler, algorithm, Relaxation(), 0)

    backbone, calls, logits = toy_backbone(VOCAB, LENGTH), [], normal(0).requires_grad_()
    backbone.register_forward_pre_hook(lambda *_: calls.append(1))
    state = tuned(backbone, sampler, Relaxation(), logits, sampler.base_noise(backbone, keys(BATCH)))
    (state.x.dense(VOCAB) * normal(1)).sum().backward()
    assert len(calls) == 1 + (sampler.steps - 1) * calls_per_step


def timeless_backbone():
    backbone = toy_backbone(VOCAB, LENGTH, sharpness=30)
    backbone.network.time.weight.zero_()
    backbone.network.embedding.weight.mul_(0.05)  # so that the sequences settle
    backbone.uses_time = False
    return backbone


def test_a_call_with_unchanged_input_is_skipped_and_the_tokens_stay_the_same():
    backbone, sampler = timeless_backbone(), Adaptive(30)
    noise = sampler.base_noise(backbone, keys(BATCH))
    skipping = sample(backbone, sampler, [""] * BATCH, noise, REAL)
    backbone.uses_time = True
    plain = sample(backbone, sampler, [""] * BATCH, noise, REAL)
    assert torch.equal(skipping.x.ids, plain.x.ids)
    assert skipping.denoiser_calls < plain.denoiser_calls == 30


def test_skipping_leaves_the_gradient_alone():
    relaxation = Relaxation(temperature=30)
    assert_same_as_literal(Adaptive(12), literal.algorithm_2, relaxation, 0, backbone=timeless_backbone())


@pytest.mark.parametrize("sampler", [Ancestral(3), Adaptive(4)])
def test_the_fully_soft_relaxation_matches_finite_differences(sampler):
    """In θ, through every later step; the hard start of ℓ₀ has no derivative to compare with."""
    backbone = toy_backbone(VOCAB, LENGTH, sharpness=1)
    noise, weights = sampler.base_noise(backbone, keys(BATCH)), normal(7)

    def score(theta):
        state = sample(backbone, sampler, [""] * BATCH, replace(noise, tilt=theta), Relaxation("soft", "soft"))
        return (state.x.dense(VOCAB) * weights).double().sum() + state.kl.double().sum()

    theta = normal(1).requires_grad_()
    (gradient,) = torch.autograd.grad(score(theta), theta)
    for seed in range(2, 6):
        step = 2e-3 * normal(seed)
        difference = (score(theta + step) - score(theta - step)).item() / 2
        assert difference == pytest.approx((gradient * step).sum().item(), rel=0.01, abs=5e-6)
