from dataclasses import replace
from functools import partial
from statistics import mean

import pytest
import torch

from ddno_lightning import InputError, Reward
from ddno_lightning.backbones import TiledImages
from ddno_lightning.data import make_jobs
from ddno_lightning.methods import Batch, BestOfN, Budget, InitialNoise, PathNoise, Task
from ddno_lightning.processes import Absorbing
from ddno_lightning.rewards import DigitReader, Function
from ddno_lightning.samplers import Adaptive, Ancestral, Relaxation, Unmasking, sample
from tests import literal
from tests.toys import Count, IdsOnly, run, toy_backbone


def mean_reward(searches):
    return mean(search.best.reward for search in searches)


@pytest.mark.parametrize(
    ("sampler", "algorithm"), [(Ancestral(3), literal.algorithm_1), (Adaptive(6), literal.algorithm_2)]
)
def test_the_logits_follow_algorithm_3_with_each_job_clipped_alone(sampler, algorithm):
    relaxation, backbone = Relaxation(temperature=0.9), toy_backbone()
    # With so large an epsilon, Adam's step depends on the gradient's norm, and so on the clipping.
    method = InitialNoise(0.3, 1.0, relaxation, "fixed", 20, 0.1, "sum", clip_norm=0.05, adam_epsilon=1e-2)
    task, batch = Task(backbone, sampler, Count()), Batch(make_jobs(["a", "b"]))
    for _ in range(4):
        batch.step(task, method, Budget(10))

    for search in batch.searches:
        noise = task.base_noise([search], fixed=True)
        epsilons = literal.fixed_gumbel(noise, sampler.steps, 7)
        logits = method.begin(task, search).initial.logits.detach()[None].requires_grad_()
        optimizer = torch.optim.Adam([logits], lr=0.3, eps=1e-2)
        for _ in range(4):
            literal.algorithm_3_step(
                lambda logits, noise=noise, epsilons=epsilons: algorithm(
                    backbone, sampler, relaxation, logits, noise, epsilons
                ),
                lambda x: x[..., 2].mean(1),
                logits,
                optimizer,
                beta=20,
                kl_weight=0.1,
                clip_norm=0.05,
            )
        torch.testing.assert_close(search.state.initial.logits, logits[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("gumbel", "repeats"), [("fixed", True), ("zero", True), ("fresh", False)])
def test_only_fresh_gumbel_noise_changes_between_iterations(gumbel, repeats):
    method = InitialNoise(learning_rate=1e-9, gumbel=gumbel)
    (search,) = run(method, toy_backbone(length=20), Ancestral(3), Count(), "a", 3)
    assert torch.equal(search.first.tokens, search.latest.tokens) == repeats
    assert search.best.noise.gumbel_scale == (gumbel != "zero")


def test_a_larger_kl_weight_keeps_the_noise_nearer_the_prior():
    free, held = (
        run(InitialNoise(kl_weight=weight), toy_backbone(), Ancestral(3), Count(), "a", 20)[0] for weight in (0, 100)
    )
    assert held.latest.kl < 0.2 * held.first.kl < free.latest.kl


def test_sampler_reward_is_what_the_real_sampler_makes_of_the_best_noise():
    backbone, sampler = toy_backbone(length=30), Ancestral(3)
    searches = run(InitialNoise(), backbone, sampler, Count(), "abc")
    for search in searches:
        tokens = sample(backbone, sampler, [""], search.best.noise).x.ids
        assert search.sampler_reward == pytest.approx((tokens == 2).float().mean().item())
    assert any(search.sampler_reward != search.best.reward for search in searches)


@pytest.mark.parametrize("method", [partial(InitialNoise, relaxation=Relaxation(temperature=4)), PathNoise])
def test_on_digits_the_gradient_wins_and_its_shuffle_does_not(method):
    def score(method):
        targets = ["27", "90", "41", "58", "36", "74", "12", "85", "69", "03", "55", "80"]
        return mean_reward(run(method, TiledImages("digits", 2), Ancestral(8), DigitReader(digits=2), targets, 25))

    assert score(method()) > 0.6
    assert score(method(shuffle_gradient=True)) < 0.4


@pytest.mark.parametrize("sharing", ["shared", "position"])
@pytest.mark.parametrize(
    "reward", [Count(), Function(lambda text: text.split().count("2") / 12)], ids=["gradient", "none"]
)
@pytest.mark.parametrize(
    ("backbone", "sampler"),
    [(toy_backbone(20, 12, sharpness=1), Ancestral(3)), (toy_backbone(20, 12, Absorbing(19), 1), Unmasking())],
    ids=["uniform", "masked"],
)
def test_path_noise_beats_best_of_n(backbone, sampler, reward, sharing):
    ours, theirs = (
        mean_reward(run(each, backbone, sampler, reward, "abcd", 30)) for each in (PathNoise(sharing), BestOfN())
    )
    assert ours > 2 * theirs


def test_path_noise_needs_no_embeddings_and_its_saved_noise_gives_its_sample():
    backbone, sampler = IdsOnly(), Ancestral(3)
    for search in run(PathNoise("shared"), backbone, sampler, Count(), "abc", 9):
        for candidate in (search.best, search.latest):
            assert torch.equal(sample(backbone, sampler, [""], candidate.noise).x.ids[0], candidate.tokens)
        assert search.first.kl == pytest.approx(0, abs=1e-5)


def test_the_guide_steers_while_the_reward_scores():
    searches = run(PathNoise(step_size=1), toy_backbone(), Ancestral(3), Count(2), "ab", 10, guide=Count(5))
    for search in searches:
        assert (search.latest.tokens == 5).all()
        assert search.latest.reward == 0
        assert search.reward_calls == 10


def test_the_tilt_fades_with_its_favourites_and_leads_in():
    base = Ancestral().base_noise(toy_backbone(3, 4), torch.tensor([0]))
    noise = replace(base, tilt=torch.tensor([[[6.0, -1.0, 0.0]]]), fade=3.0, lead_in=2)
    tilt = noise.tilt_at(torch.arange(4)[None], torch.tensor([[0, 1, 1, 2]]))
    torch.testing.assert_close(tilt[0, :, 0], 6 * torch.tensor(-2.0).exp() * torch.tensor([0, 0.5, 1, 1]))


class FromText(Reward):
    def forward(self, samples):
        return torch.tensor([float(len(text)) for text in samples.texts])


@pytest.mark.parametrize("method", [InitialNoise(), PathNoise()])
def test_a_missing_gradient_stops_the_first_iteration(method):
    with pytest.raises(InputError, match="FromText gave no gradient"):
        run(method, toy_backbone(), Ancestral(2), FromText(), iterations=1)


@pytest.mark.parametrize(("method", "iteration"), [(InitialNoise(), 0), (PathNoise(), 0), (PathNoise("shared"), 1)])
def test_a_zero_gradient_is_reported_as_soon_as_probes_find_none_either(method, iteration, caplog):
    (search,) = run(method, toy_backbone(), Ancestral(2), Count(scale=0), "a", 2)
    assert "gradient was zero" in search.notes[0]
    assert f"iteration {iteration}" in caplog.text


@pytest.mark.parametrize(
    ("backbone", "reward", "message"),
    [
        (toy_backbone(process=Absorbing(0)), Count(), "needs a uniform-noise model"),
        (IdsOnly(), Count(), "no embedding table"),
        (toy_backbone(), Function(len), "needs a gradient"),
        (toy_backbone(), None, "no reward"),
    ],
)
def test_initial_noise_refuses_what_it_cannot_steer(backbone, reward, message):
    with pytest.raises(InputError, match=message):
        run(InitialNoise(), backbone, Ancestral(2), reward)
