import pytest
import torch

from ddno_lightning import steer
from ddno_lightning.fit import FitCLI
from ddno_lightning.noise import seeded
from tests.toys import keys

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
