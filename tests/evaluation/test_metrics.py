import math

import numpy as np
import pytest
import torch
from scipy import stats

from ddno_lightning import Samples
from ddno_lightning.backbones import MaskedLM
from ddno_lightning.evaluation import (
    DistinctNgrams,
    Diversity,
    GenerativePerplexity,
    Judge,
    Repetition,
    TokenEntropy,
    estimate,
)
from ddno_lightning.jobs import Job
from ddno_lightning.rewards import Fluency
from tests.toys import Count, toy_backbone

TOKENS = torch.tensor([[1, 2, 1, 2, 1], [1, 2, 3, 4, 5], [2, 2, 2, 2, 2]])
JOBS = [Job("a"), Job("a", sample=1), Job("b")]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (TokenEntropy(), [stats.entropy([3, 2]), math.log(5), 0]),
        (DistinctNgrams(2), [0.5, 1, 0.25]),
        (Diversity(), [1 - 1 / 5, 1 - 1 / 5, math.nan]),
        (Judge(Count(2)), [0.4, 0.2, 1]),
        (Judge(Count(2), threshold=0.3), [1, 0, 1]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_values_worked_out_on_paper(metric, expected):
    for row in range(3):
        metric.update(Samples(JOBS[row : row + 1], TOKENS[row : row + 1], toy_backbone()))
    np.testing.assert_allclose(metric.per_sample(), expected, rtol=1e-6)
    assert metric.compute().item() == pytest.approx(np.nanmean(expected))


def text_samples(checkpoints, text):
    backbone = MaskedLM(checkpoints["roberta"]).prepare()
    return Samples([Job("She")], torch.tensor([backbone.tokenizer.encode(text, add_special_tokens=False)]), backbone)


def test_repetition_counts_stems_and_spares_short_words(checkpoints):
    samples = text_samples(checkpoints, "The farm and the Farmers and the fishing boats")
    assert Repetition()(samples).item() == pytest.approx(1 / 4)


def test_perplexity_is_a_geometric_mean(checkpoints):
    metric, fluency = GenerativePerplexity(checkpoints["causal"]), Fluency(checkpoints["causal"]).prepare()
    batches = [text_samples(checkpoints, text) for text in ("sat on the mat", "ran")]
    for samples in batches:
        metric.update(samples)
    expected = stats.gmean([math.exp(-fluency(samples)) for samples in batches])
    assert metric.compute().item() == pytest.approx(expected, rel=1e-5)


def test_the_interval_treats_a_prompts_samples_as_one_draw():
    values = np.random.default_rng(0).normal(size=200)
    jobs = [Job(str(index)) for index in range(200)]
    once, copied = estimate(values.tolist(), jobs), estimate(values.tolist() * 5, jobs * 5)
    assert once == pytest.approx(copied)
    assert once.high - once.low == pytest.approx(2 * 1.96 * stats.sem(values), rel=0.1)
    assert estimate([None, math.nan], jobs[:2]) is None
