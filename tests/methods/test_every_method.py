"""What every method must do."""

import copy
import math

import pytest
import torch

from ddno_lightning import Reward, Samples
from ddno_lightning.methods import MCMC, SMC, BestOfN, InitialNoise, PathNoise, RewardGuidance
from ddno_lightning.samplers import Adaptive, Ancestral
from tests.toys import Count, run, toy_backbone

METHODS = {
    "best of n": BestOfN(),
    "initial": InitialNoise(),
    "initial, fresh": InitialNoise(gumbel="fresh"),
    "initial and path": InitialNoise(path_learning_rate=0.3),
    "position": PathNoise(),
    "shared": PathNoise("shared"),
    "guidance": RewardGuidance(),
    "smc": SMC(3),
    "mcmc": MCMC(),
}


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


@pytest.fixture(params=[Ancestral(3), Adaptive(4, updates_per_step=2, clamped={0: 1})], ids=["ancestral", "adaptive"])
def sampler(request):
    return request.param


def trace(search):
    return search.best.tokens.tolist(), [round(record.reward, 5) for record in search.history]


def test_the_same_seed_gives_the_same_result_and_another_does_not(method, sampler):
    first, again, other = (run(method, toy_backbone(), sampler, Count(), "abcd", 8, seed=seed) for seed in (1, 1, 2))
    assert list(map(trace, first)) == list(map(trace, again)) != list(map(trace, other))


def test_a_job_does_not_depend_on_its_neighbours(method, sampler):
    together = run(method, toy_backbone(), sampler, Count(), "abc", 8)
    for search in together:
        (alone,) = run(method, toy_backbone(), sampler, Count(), search.job.prompt, 8)
        assert trace(alone) == trace(search)


def test_the_backbone_does_not_change(method, sampler):
    backbone = toy_backbone()
    before = copy.deepcopy(backbone.state_dict())
    run(method, backbone, sampler, Count())
    torch.testing.assert_close(backbone.state_dict(), before, atol=0, rtol=0)
    assert all(weight.grad is None for weight in backbone.parameters())


def test_the_result_is_the_best_candidate_with_its_true_reward(method, sampler):
    backbone = toy_backbone()
    for search in run(method, backbone, sampler, Count(), "abc", 8):
        assert search.best.reward == Count()(Samples([search.job], search.best.tokens[None], backbone)).item()
        assert search.best.reward == max(record.reward for record in search.history)
        assert all(search.best.tokens[position] == token for position, token in sampler.clamped.items())


@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.parametrize("method", list(METHODS)[:6], indirect=True)  # the other rivals have a scale to set
def test_the_rewards_scale_does_not_matter(method, sampler, scale):
    plain, scaled = (
        run(method, toy_backbone(), sampler, Count(scale=each), "abc", 8, fluency=Count(4), fluency_weight=0.37)
        for each in (1, scale)
    )
    assert [each.best.tokens.tolist() for each in plain] == [each.best.tokens.tolist() for each in scaled]


class Poisoned(Reward):
    """Turns NaN for the prompt `b`, from the third time that it is called."""

    def __init__(self, only_gradient):
        super().__init__()
        self.only_gradient, self.calls = only_gradient, 0

    def forward(self, samples):
        self.calls += 1
        factor = torch.tensor([math.nan if job.prompt == "b" and self.calls > 2 else 1.0 for job in samples.jobs])
        score = Count()(samples)
        if not self.only_gradient:
            return score * factor
        if score.requires_grad:
            score.register_hook(lambda gradient: gradient * factor)
        return score


@pytest.mark.parametrize("only_gradient", [False, True])
def test_a_job_that_turns_nan_keeps_its_best_and_harms_no_other(method, sampler, only_gradient, caplog):
    healthy = run(method, toy_backbone(), sampler, Count(), "abc", 8)
    a, b, c = run(method, toy_backbone(), sampler, Poisoned(only_gradient), "abc", 8)
    assert (trace(a), trace(c), a.notes, c.notes) == (trace(healthy[0]), trace(healthy[2]), [], [])
    assert b.best.reward == max(record.reward for record in b.history if math.isfinite(record.reward))
    if not (only_gradient and isinstance(method, BestOfN | SMC | MCMC)):
        assert "NaN" in b.notes[0]
        assert "Prompt 2" in caplog.text
