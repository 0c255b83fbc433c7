from dataclasses import fields, replace

import torch
from scipy import stats

from ddno_lightning.noise import Noise, load_noise, save_noise
from ddno_lightning.noise.initial import InitialLogits
from ddno_lightning.samplers import Ancestral
from tests.toys import keys, toy_backbone

ALLOWED = torch.tensor([True, False, True, True, True])


def test_the_first_start_is_uniform_over_the_allowed_tokens():
    ids, soft = InitialLogits(torch.tensor(3), 8000, ALLOWED, scale=0.05).start(temperature=1.0)
    counts = ids.bincount(minlength=5)
    assert counts[1] == 0
    assert soft[:, 1].abs().max() == 0
    assert stats.chisquare(counts[ALLOWED]).pvalue > 0.01


def test_the_kl_is_that_from_the_uniform_prior():
    initial = InitialLogits(torch.tensor(3), 6, ALLOWED, scale=2.0)
    q, prior = (torch.distributions.Categorical(logits=x) for x in (initial.logits, torch.zeros(6, 4)))
    torch.testing.assert_close(initial.kl(), torch.distributions.kl_divergence(q, prior))


def test_saved_noise_comes_back_whole(tmp_path):
    base = Ancestral(clamped={0: 1}).base_noise(toy_backbone(), keys(1))
    noise = replace(base, tilt=torch.rand(1, 1, 7), fade=2.5, lead_in=3, gumbel_scale=0.5)
    save_noise(noise, tmp_path / "noise.npz")
    loaded = load_noise(tmp_path / "noise.npz")
    for field in fields(Noise):
        torch.testing.assert_close(getattr(loaded, field.name), getattr(noise, field.name), rtol=0, atol=0)
