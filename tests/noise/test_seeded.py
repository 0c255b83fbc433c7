import pytest
import torch
from scipy import stats

from ddno_lightning.noise import seeded
from tests.toys import keys


def splitmix64(state, count):
    for _ in range(count):
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ (z >> 27)) * 0x94D049BB133111EB % 2**64
        yield z ^ (z >> 31)


@pytest.mark.parametrize("key", [0, 1234567, -5, 2**63 - 1])
def test_the_hash_is_splitmix64(key):
    ours = seeded.fold(torch.tensor(key), torch.arange(20)).tolist()
    assert [value % 2**64 for value in ours] == list(splitmix64(key % 2**64, 20))


@pytest.mark.parametrize(
    ("draw", "law"), [(seeded.uniform, "uniform"), (seeded.gumbel, "gumbel_r"), (seeded.normal, "norm")]
)
def test_values_follow_their_law(draw, law):
    assert stats.kstest(draw(keys(300), 300).flatten().numpy(), law).pvalue > 0.01


def test_neighbouring_keys_and_columns_are_uncorrelated():
    values = seeded.uniform(torch.arange(20_000), 4)
    assert torch.corrcoef(torch.cat([values[:-1], values[1:]], dim=1).T).triu(1).abs().max() < 0.03


def test_the_extreme_bits_give_finite_noise_with_a_long_tail(monkeypatch):
    monkeypatch.setattr(seeded, "fold", lambda *_: torch.tensor([0, -1]))
    largest, smallest = seeded.gumbel(torch.tensor(0), 2)
    assert 30 < largest < 40  # float32's -log(-log(u)) stops at 16.6
    assert -4 < smallest < -2
