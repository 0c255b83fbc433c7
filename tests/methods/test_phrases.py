import pytest
import torch

from ddno_lightning import Reward
from ddno_lightning.backbones import MaskedLM
from ddno_lightning.constraints import NoRepeatedWords
from ddno_lightning.methods import PathNoise, phrases, spelling
from ddno_lightning.noise.path import standardised
from ddno_lightning.rewards import Function, Similarity
from ddno_lightning.samplers import Unmasking
from tests.toys import keys, run, toy_backbone


class Wants(Reward):
    """Scores a text by the longest start of one word in it, and offers that word's fragments among others."""

    def __init__(self, word):
        super().__init__()
        self.word = word

    def forward(self, samples):
        starts = [self.word[:end] for end in range(len(self.word) + 1)]
        scores = [max(len(start) for start in starts if start in text) - len(text) / 100 for text in samples.texts]
        nudge = samples.one_hot[..., samples.backbone.text.token(" cat")].sum(1)
        return torch.tensor(scores) + (nudge - nudge.detach())

    def fragments(self, gradient, backbone, count):
        return [" dog", " cat", "x", "q"]


def steered(checkpoints, word, **settings):
    backbone, reward = MaskedLM(checkpoints["roberta"], 12, "words"), Function(lambda text: word in text)
    return run(
        PathNoise(**settings), backbone, Unmasking(constraints=[NoRepeatedWords()]), reward, "a", 7, guide=Wants(word)
    )[0], backbone.text


@pytest.mark.parametrize("word", ["catqx", "cat"])
def test_the_key_word_is_found_given_a_neighbour_planted_and_kept(word, checkpoints, monkeypatch):
    found = []
    monkeypatch.setattr(spelling, "_LEAST_PROBABILITY", 0)  # a random model knows no words
    monkeypatch.setattr(PathNoise, "finish", lambda self, task, searches: found.extend(searches[0].state.phrases))
    search, vocabulary = steered(checkpoints, word)
    assert [vocabulary.decode(phrase).split()[1:] for phrase in found] == [[word], [word]]
    assert found[0] != found[1]
    assert [record.reward for record in search.history][2:] == [1] * 5  # planted, and then polished


def test_a_word_that_the_backbone_does_not_expect_is_dropped(checkpoints, monkeypatch):
    monkeypatch.setattr(spelling, "_LEAST_PROBABILITY", 0.5)
    assert steered(checkpoints, "catqx")[0].best.reward == 0


def test_planting_clamps_each_word_whole_and_spares_other_clamps():
    base = Unmasking(clamped={-1: 0}).base_noise(toy_backbone(length=10), keys(40))
    noise = phrases.planting(base, [[5, 6, 5], []] * 20, lead_in=2)
    assert all(
        row[keep].tolist() == [5, 6, 5, 0] for row, keep in zip(noise.start[::2], noise.clamped[::2], strict=True)
    )
    assert set(noise.clamped[::2].byte().argmax(1).tolist()) == {2, 3, 4, 5, 6}
    assert torch.equal(noise.clamped[1::2], base.clamped[1::2])


def test_fragments_rank_the_rewards_own_tokens_by_the_direction_behind_a_gradient(checkpoints):
    backbone, guide = MaskedLM(checkpoints["roberta"]).prepare(), Similarity(checkpoints["encoder"]).prepare()
    table = guide.model.get_input_embeddings().weight
    direction = torch.randn(16, generator=torch.Generator().manual_seed(0))
    gradient = standardised(guide._translate(backbone.text) @ direction, backbone.allowed)
    ranked = guide.tokenizer.convert_ids_to_tokens((table @ direction).argsort(descending=True).tolist())
    starts = [f" {token}" for token in ranked if token.isalpha()]
    others = [token[2:] for token in ranked if token.startswith("##")]
    assert guide.fragments(gradient, backbone, 3) == starts[:3] + others[:3]
