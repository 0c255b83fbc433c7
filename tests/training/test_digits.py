import pytest
import torch

from ddno_lightning import steer
from ddno_lightning.backbones.transformer import Transformer
from ddno_lightning.processes import Absorbing, Uniform
from ddno_lightning.training.denoiser import DenoiserTraining
from ddno_lightning.training.digits import DENOISER, train_digits
from ddno_lightning.weights_file import PACKAGED, load_network


@pytest.mark.parametrize(("process", "noise"), [(Uniform(), [1 / 3] * 3), (Absorbing(2), [0, 0, 1])])
def test_corruption_follows_the_mixture_path(process, noise):
    torch.manual_seed(0)
    noisy = process.corrupt(torch.zeros(1, 50_000, dtype=torch.long), torch.tensor([0.3]), 3)
    expected = 0.7 * torch.tensor(noise) + 0.3 * torch.tensor([1, 0, 0])
    torch.testing.assert_close(noisy[0].bincount() / 50_000, expected, atol=0.01, rtol=0)


def test_the_trainer_learns_and_its_folders_load(tmp_path):
    train_digits(tmp_path, steps=40)
    trained = load_network(str(tmp_path / "digits"), lambda **_: Transformer(DENOISER))
    blank = torch.zeros(64, 64, dtype=torch.long)
    losses = [DenoiserTraining(network, Uniform()).loss(blank) for network in (trained, Transformer(DENOISER))]
    assert losses[0] < 0.6 * losses[1]

    names = {"backbone": {"name": str(tmp_path / "digits")}, "reward": {"name": str(tmp_path / "digit_reader")}}
    assert 0 < steer("digits", ["1234"], iterations=2, **names)[0].reward < 1
    with pytest.raises(SystemExit, match="exists already"):
        train_digits(tmp_path)


def test_the_packaged_weights_are_small():
    assert 0 < sum(path.stat().st_size for path in PACKAGED.rglob("*.*")) < 5_000_000
