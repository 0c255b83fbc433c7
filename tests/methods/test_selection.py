import math

import pytest
import torch

from ddno_lightning.jobs import Job
from ddno_lightning.methods import BestOfN, Search
from ddno_lightning.methods.search import Candidate
from ddno_lightning.rewards import Function
from ddno_lightning.samplers import Ancestral
from tests.toys import Count, run, toy_backbone


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1000, -50), (0.001, 7)])
def test_fluency_buys_only_its_share_of_the_objectives_range(scale, shift):
    search, winners = Search(Job("")), []
    for iteration, (reward, fluency) in enumerate([(0, -0.5), (1, -0.9), (0.95, -0.8), (0.5, -0.5), (math.nan, 0)]):
        search.consider(Candidate(torch.zeros(1), reward, scale * reward + shift, fluency, 0, None, iteration))
        winners.append(search.best.iteration)
    assert winners == [0, 1, 2, 2, 2]


def test_selection_tells_saturated_probabilities_apart():
    search = Search(Job(""))
    for iteration, (log_odds, fluency) in enumerate([(-5, 0), (5, 0), (9, -0.1), (-math.inf, 5)]):
        search.consider(Candidate(torch.zeros(1), 1 / (1 + math.exp(-log_odds)), log_odds, fluency, 0, None, iteration))
    assert search.best.iteration == 2


def test_a_fluency_of_nan_does_not_freeze_the_best():
    fluency = Function(lambda text: math.nan)
    for search in run(BestOfN(), toy_backbone(), Ancestral(2), Count(), "abcd", 10, fluency=fluency):
        assert search.best.reward == max(record.reward for record in search.history)
