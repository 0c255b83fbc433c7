import itertools
from collections import Counter
from dataclasses import replace

import pytest
import torch

from ddno_lightning.noise import seeded
from ddno_lightning.processes import Absorbing
from ddno_lightning.samplers import Adaptive, Ancestral, Relaxation, Unmasking, sample
from tests.samplers import enumeration as exact
from tests.toys import keys, toy_backbone

SAMPLES = 20_000
SETTINGS = [{}, {"temperature": 0.6}, {"top_k": 2}, {"top_p": 0.8}, {"clamped": {1: 2}}]
THETA = seeded.normal(keys(3, seed=5), 4)


def draw(backbone, sampler, theta=None, count=SAMPLES, **options):
    noise = sampler.base_noise(backbone, keys(count))
    if theta is not None:
        noise = replace(noise, tilt=theta.expand(count, -1, -1))
    return sample(backbone, sampler, [""] * count, noise, **options)


@pytest.fixture(params=["uniform", "absorbing"])
def backbone(request):
    return toy_backbone(4, 3, Absorbing(3) if request.param == "absorbing" else None, sharpness=2)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("theta", [None, THETA, THETA[:1]], ids=["plain", "per position", "shared"])
@pytest.mark.parametrize("kind", ["ancestral", "adaptive"])
def test_samples_match_enumeration(backbone, kind, theta, settings):
    if kind == "ancestral":
        sampler, moves = Ancestral(3, **settings), exact.ancestral_moves
    else:
        sampler, moves = Adaptive(2, updates_per_step=2, **settings), exact.adaptive_moves
    tilt = None if theta is None else theta.expand(3, -1)
    law = exact.exact_distribution(backbone, sampler, moves, sampler.steps, tilt)
    assert exact.p_value(draw(backbone, sampler, theta).x.ids, law) > 1e-4


@pytest.mark.parametrize(
    ("sampler", "moves"),
    [(Adaptive(2, temperature=0), exact.adaptive_moves), (Ancestral(2, temperature=0), exact.ancestral_moves)],
)
def test_zero_temperature_matches_enumeration(sampler, moves):
    backbone = toy_backbone(4, 3)
    law = exact.exact_distribution(backbone, sampler, moves, 2)
    assert exact.p_value(draw(backbone, sampler).x.ids, law) > 1e-4


@pytest.mark.parametrize(
    ("lanes", "clamped", "order"),
    [(1, {}, [[0], [1], [2]]), (2, {}, [[0, 2], [1]]), (2, {0: 1}, [[1, 2]]), (5, {}, [[0, 1, 2]])],
)
def test_unmasking_in_lanes_matches_enumeration(lanes, clamped, order):
    backbone = toy_backbone(4, 3, Absorbing(3))
    sampler = Unmasking(updates_per_step=lanes, clamped=clamped)
    law = exact.exact_distribution(backbone, sampler, exact.moves_in_order(order), len(order), THETA)
    assert exact.p_value(draw(backbone, sampler, THETA).x.ids, law) > 1e-4


def test_unmasking_in_random_order_averages_over_all_orders():
    backbone, sampler, law = toy_backbone(4, 3, Absorbing(3)), Unmasking("random"), Counter()
    for order in itertools.permutations([[0], [1], [2]]):
        for x, p in exact.exact_distribution(backbone, sampler, exact.moves_in_order(order), 3).items():
            law[x] += p / 6
    assert exact.p_value(draw(backbone, sampler).x.ids, law) > 1e-4


def test_the_comparison_notices_a_slightly_wrong_sampler(backbone):
    law = exact.exact_distribution(backbone, Ancestral(3), exact.ancestral_moves, 3)
    assert exact.p_value(draw(backbone, Ancestral(3, temperature=0.9)).x.ids, law) < 1e-6


@pytest.mark.parametrize("sampler", [Ancestral(4, top_k=3), Adaptive(4, temperature=0.7)])
def test_zero_path_noise_is_the_base_sampler(backbone, sampler):
    plain, tilted = draw(backbone, sampler, count=200), draw(backbone, sampler, torch.zeros(3, 4), count=200)
    assert torch.equal(plain.x.ids, tilted.x.ids)
    assert tilted.kl.abs().max() == 0


@pytest.mark.parametrize(
    ("sampler", "moves", "steps"),
    [(Unmasking(), exact.moves_in_order([[0], [1], [2]]), 3), (Ancestral(1), exact.ancestral_moves, 1)],
)
def test_the_path_kl_averages_to_the_kl_between_the_output_laws(sampler, moves, steps):
    """With a fixed order, or one step, a sample has one path, so the two must agree."""
    backbone = toy_backbone(4, 3, Absorbing(3))
    q, p = (exact.exact_distribution(backbone, sampler, moves, steps, theta) for theta in (THETA, None))
    expected = sum(q[x] * torch.tensor(q[x] / p[x]).log() for x in q)
    assert draw(backbone, sampler, THETA).kl.mean() == pytest.approx(float(expected), rel=0.02)


def test_soft_mixing_keeps_the_mean_of_a_step():
    """Eq. 15."""
    backbone, sampler = toy_backbone(4, 3), Ancestral(1)
    real, soft = draw(backbone, sampler), draw(backbone, sampler, relaxation=Relaxation())
    torch.testing.assert_close(soft.x.dense(4).mean(0), real.x.dense(4).mean(0), atol=0.01, rtol=0)
    assert soft.x.dense(4).var(0).sum() < real.x.dense(4).var(0).sum()
