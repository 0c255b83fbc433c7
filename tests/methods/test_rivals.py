"""Each rival against a case small enough to enumerate."""

import itertools
from dataclasses import replace

import pytest
import torch

from ddno_lightning import Backbone, InputError, Reward
from ddno_lightning.backbones import MaskedLM
from ddno_lightning.data import make_jobs
from ddno_lightning.methods import MCMC, SMC, Batch, BestOfN, Budget, Prompting, RewardGuidance, Task
from ddno_lightning.methods.smc import Lineages
from ddno_lightning.noise import seeded
from ddno_lightning.processes import Absorbing
from ddno_lightning.rewards import Function
from ddno_lightning.samplers import Ancestral, Unmasking, sample
from tests.samplers import enumeration as exact
from tests.toys import Count, keys, run, toy_backbone

SEQUENCES = torch.tensor(list(itertools.product(range(2), repeat=3)))
JOINT = torch.tensor([0.3, 0.05, 0.1, 0.05, 0.05, 0.2, 0.15, 0.1])
VALUES = torch.tensor([[0.0, 1.1, 0.0], [0.5, -0.5, 0.0], [0.0, 0.8, 0.0]])


class Oracle(Backbone):
    """The exact masked denoiser of JOINT, on three bits."""

    vocab_size, length, process = 3, 3, Absorbing(2)

    def forward(self, x, t, context):
        fits = ((x[:, None] == SEQUENCES) | (x[:, None] == 2)).all(-1) * JOINT
        return torch.einsum("bs,sik->bik", fits, torch.nn.functional.one_hot(SEQUENCES, 3).float()).log()


class Additive(Reward):
    def forward(self, samples):
        return (samples.one_hot * VALUES).sum((1, 2))


class Coupled(Reward):
    def forward(self, samples):
        return Additive()(samples) + 0.7 * samples.one_hot[:, 0, 1] * samples.one_hot[:, 2, 1]


def tilted_law(reward, strength):
    values = VALUES[range(3), SEQUENCES].sum(1) + (0.7 * SEQUENCES[:, 0] * SEQUENCES[:, 2] if reward is Coupled else 0)
    weights = JOINT * (strength * values).exp()
    return dict(zip(map(tuple, SEQUENCES.tolist()), (weights / weights.sum()).tolist(), strict=True))


def latest(method, backbone, sampler, reward, jobs, iterations):
    searches = run(method, backbone, sampler, reward, map(str, range(jobs)), iterations)
    return torch.stack([search.latest.tokens for search in searches])


def test_best_of_n_follows_the_law_of_a_maximum():
    searches = run(BestOfN(), Oracle(), Unmasking(), Coupled(), map(str, range(3000)), 3)
    order = (VALUES[range(3), SEQUENCES].sum(1) + 0.7 * SEQUENCES[:, 0] * SEQUENCES[:, 2]).argsort()
    chances = torch.diff(JOINT[order].cumsum(0) ** 3, prepend=torch.zeros(1))
    law = dict(zip(map(tuple, SEQUENCES[order].tolist()), chances.tolist(), strict=True))
    assert exact.p_value(torch.stack([search.best.tokens for search in searches]), law) > 1e-4


@pytest.mark.parametrize("is_exact", [False, True])
@pytest.mark.parametrize(
    ("process", "sampler", "moves"),
    [(Absorbing(2), Unmasking(), exact.moves_in_order([[0], [1], [2]])), (None, Ancestral(3), exact.ancestral_moves)],
)
def test_guidance_by_an_additive_reward_tilts_every_draw(process, sampler, moves, is_exact):
    backbone = toy_backbone(3, 3, process, sharpness=1)
    tokens = latest(RewardGuidance(1.5, is_exact), backbone, sampler, Additive(), 2000, 2)
    assert exact.p_value(tokens, exact.exact_distribution(backbone, sampler, moves, 3, 1.5 * VALUES)) > 1e-4
    assert exact.p_value(tokens, exact.exact_distribution(backbone, sampler, moves, 3)) < 1e-6


def test_exact_guidance_at_the_last_mask_draws_from_the_tilted_law():
    sampler, law = Unmasking(clamped={1: 0, 2: 1}), tilted_law(Coupled, 1.0)
    ends = {x: p for x, p in law.items() if x[1:] == (0, 1)}
    tokens = latest(RewardGuidance(1.0, exact=True), Oracle(), sampler, Coupled(), 3000, 2)
    assert exact.p_value(tokens, {x: p / sum(ends.values()) for x, p in ends.items()}) > 1e-4


@pytest.mark.parametrize("potential", ["difference", "max", "sum"])
def test_weighted_particles_follow_the_tilted_law(potential):
    task, method = Task(Oracle(), Unmasking(), Coupled()), SMC(500, potential, 0.5, resample_every=1)
    searches = Batch(make_jobs(list(map(str, range(40))))).run(task, BestOfN(), Budget(1))
    rows, _, state, lineages = method.sweep(task, searches)
    weights = lineages.log_weights(task.objective(rows, state.x.ids).view(40, 500), is_last=True).softmax(1) / 40
    shares = ((state.x.ids[:, None] == SEQUENCES).all(-1) * weights.view(-1, 1)).sum(0)
    torch.testing.assert_close(shares, torch.tensor(list(tilted_law(Coupled, 0.5).values())), atol=0.015, rtol=0)
    assert (state.x.ids[:, 0] == 1).float().mean() > 0.6  # a half, had only the last weights acted


@pytest.mark.parametrize(
    ("potential", "expected"), [("difference", [1, 2, -1, -2]), ("max", [1, 3, 3, -7]), ("sum", [1, 4, 6, -11])]
)
def test_the_potentials_multiply_to_the_final_reward(potential, expected):
    lineages = Lineages(potential, 2.0)
    weights = [lineages.log_weights(torch.tensor([[r]]), r == 0).item() for r in (1.0, 3.0, 2.0, 0.0)]
    assert weights == [2 * each for each in expected]


@pytest.mark.parametrize("contiguous", [False, True])
def test_the_chain_settles_on_the_tilted_law(contiguous):
    method = MCMC(renoise=0.67, contiguous=contiguous, inverse_temperature=1.0, moves=10)
    tokens = latest(method, Oracle(), Unmasking(), Coupled(), 2000, 5)
    assert exact.p_value(tokens, tilted_law(Coupled, 1.0)) > 1e-4
    assert exact.p_value(tokens, tilted_law(Coupled, 0.6)) < 1e-4


def test_a_chain_on_a_uniform_model_runs_only_the_renoised_steps():
    (search,) = run(MCMC(renoise=0.25), toy_backbone(length=8), Ancestral(8), Count(), "a", 4)
    assert search.denoiser_calls == 8 + 3 * 2


class Conditional(Backbone):
    """Independent positions, whose logits depend on the prompt's length."""

    vocab_size, length, process = 4, 2, Absorbing(3)
    table = seeded.normal(keys(3), 4)

    def condition(self, prompts):
        return torch.tensor([len(prompt) for prompt in prompts])

    def forward(self, x, t, context):
        return self.table[context][:, None].expand(-1, 2, -1)


@pytest.mark.parametrize(("unconditional", "row"), [(None, 0), (["a"] * 9000, 1)])
def test_classifier_free_guidance_extrapolates_the_logits(unconditional, row):
    backbone, sampler = Conditional(), Unmasking(guidance_scale=1.5)
    state = sample(
        backbone, sampler, ["ab"] * 9000, sampler.base_noise(backbone, keys(9000)), unconditional=unconditional
    )
    p = (2.5 * backbone.table[2, :3] - 1.5 * backbone.table[row, :3]).softmax(0).tolist()
    assert exact.p_value(state.x.ids, {(a, b): p[a] * p[b] for a in range(3) for b in range(3)}) > 1e-4
    assert state.denoiser_calls == 4


@pytest.mark.parametrize(
    ("template", "shown"), [(None, "Topic: fish. She sang"), ("On {topic}: {prompt}", "On fish: She sang")]
)
def test_prompting_samples_from_the_filled_template(template, shown, checkpoints):
    backbone, sampler = MaskedLM(checkpoints["roberta"], 5), Unmasking()
    (search,) = run(Prompting(template), backbone, sampler, Count(), [{"prompt": "She sang", "topic": "fish"}], 1)
    assert torch.equal(search.best.tokens, sample(backbone, sampler, [shown], search.best.noise).x.ids[0])
    assert search.prompt == shown
    with pytest.raises(InputError, match="has no"):
        Prompting(template).prompt(replace(search.job, fields={}))


@pytest.mark.parametrize("method", [SMC(8, inverse_temperature=3), MCMC(moves=4), RewardGuidance(3, exact=True)])
def test_rivals_that_need_no_gradient_work_without_one(method):
    reward = Function(lambda text: text.split().count("2"))
    ours, plain = (
        run(each, toy_backbone(sharpness=1), Ancestral(6), reward, "abcdef", 4) for each in (method, BestOfN())
    )
    assert sum(search.best.reward for search in ours) > 1.3 * sum(search.best.reward for search in plain)


def test_first_order_guidance_says_at_once_that_it_needs_a_gradient():
    with pytest.raises(InputError, match="needs a gradient"):
        RewardGuidance().check(Task(toy_backbone(), Ancestral(), Function(len)))
