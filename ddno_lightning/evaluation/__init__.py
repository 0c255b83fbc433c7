"""Held-out metrics, as torchmetrics."""

from ddno_lightning.evaluation.base import SampleMetric
from ddno_lightning.evaluation.geneval import ApproximateGenEval
from ddno_lightning.evaluation.judges import GenerativePerplexity, Judge
from ddno_lightning.evaluation.summary import Estimate, check_jobs, estimate, evaluate
from ddno_lightning.evaluation.variety import DistinctNgrams, Diversity, Repetition, TokenEntropy

__all__ = [
    "ApproximateGenEval",
    "DistinctNgrams",
    "Diversity",
    "Estimate",
    "GenerativePerplexity",
    "Judge",
    "Repetition",
    "SampleMetric",
    "TokenEntropy",
    "check_jobs",
    "estimate",
    "evaluate",
]
