import pytest
import torch

from ddno_lightning import steer
from ddno_lightning.fit import FitCLI
from ddno_lightning.noise import seeded
from ddno_lightning.samplers import Ancestral, sample
from tests.toys import keys
from tests.upstream.adapters import CLASSES, adapter

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")


def test_noise_is_the_same_on_both_devices():
    torch.testing.assert_close(seeded.gumbel(keys(8).cuda(), 1000).cpu(), seeded.gumbel(keys(8), 1000))


@pytest.mark.parametrize("method", ["initial_noise", "path_noise"])
def test_digits_are_steered_on_a_gpu(method):
    results = steer(["digits", f"methods/{method}"], trainer={"accelerator": "cuda"})
    assert sum(result.reward for result in results) / len(results) > 0.6


@pytest.mark.parametrize("method", ["path_noise", "best_of_n", "reward_guidance", "smc", "mcmc", "prompting_cfg"])
def test_text_runs_on_a_gpu(method, tiny_topic):
    flags = [*tiny_topic, f"--config=methods/{method}", "--model.iterations=7", "--trainer.accelerator=cuda"]
    assert all(0 < result.reward < 1 and not result.notes for result in FitCLI(flags).fit(None))


def test_the_rewards_can_sit_on_another_device(tiny_topic):
    flags = [*tiny_topic, "--model.iterations=7", "--trainer.accelerator=cuda", "--model.reward_device=cpu"]
    assert all(0 < result.reward < 1 and not result.notes for result in FitCLI(flags).fit(None))


@pytest.mark.parametrize("name", CLASSES)
def test_an_adapter_draws_the_same_tokens_on_both_devices(name, published):
    sampler, drawn = Ancestral(3), []
    for device in ("cpu", "cuda"):
        backbone = adapter(name, published).prepare(device)
        drawn.append(sample(backbone, sampler, ["A cat", "no"], sampler.base_noise(backbone, keys(2).to(device))).x.ids)
    assert drawn[0].tolist() == drawn[1].tolist()
