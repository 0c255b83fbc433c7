"""How much samples repeat themselves, and each other."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

import torch
from torch import Tensor
from torchmetrics.utilities import dim_zero_cat

from ddno_lightning.errors import require_positive
from ddno_lightning.evaluation.base import SampleMetric
from ddno_lightning.rewards import Samples

_CONTENT_WORD = re.compile(r"\w{4,}")
_MOST_COMPARED = 32


def ngrams(tokens: Sequence[int], n: int) -> list[tuple[int, ...]]:
    return [tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1)]


def distinct_share(items: Sequence[Hashable]) -> float:
    return len(set(items)) / len(items) if items else math.nan


class TokenEntropy(SampleMetric):
    """The entropy, in nats, of each sample's own token counts. Text that loops has little."""

    higher_is_better = True

    def measure(self, samples: Samples) -> list[float]:
        return [
            -sum(count / len(row) * math.log(count / len(row)) for count in Counter(row).values())
            for row in samples.tokens.tolist()
        ]


class DistinctNgrams(SampleMetric):
    """The share of a sample's token n-grams that differ from each other."""

    higher_is_better = True

    def __init__(self, n: int = 2) -> None:
        super().__init__()
        require_positive(n=n)
        self.n = n

    def measure(self, samples: Samples) -> list[float]:
        return [distinct_share(ngrams(row, self.n)) for row in samples.tokens.tolist()]


class Repetition(SampleMetric):
    """The share of a text's words of four or more letters whose first four letters began an earlier one."""

    higher_is_better = False

    def measure(self, samples: Samples) -> list[float]:
        stems = ([word[:4] for word in _CONTENT_WORD.findall(text.lower())] for text in samples.texts)
        return [1 - distinct_share(each) for each in stems]


class Diversity(SampleMetric):
    """The mean Jaccard distance from a sample's token bigrams to those of each other sample of the same row."""

    higher_is_better = True
    rows: list[Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def measure(self, samples: Samples) -> Tensor:
        """A sample's value depends on later updates, so its tokens are kept in its place."""
        self.rows.append(torch.tensor([job.row_key for job in samples.jobs]))
        return samples.tokens

    def per_sample(self) -> Tensor:
        bigrams = [set(ngrams(tokens, 2)) for tokens in super().per_sample().long().tolist()]
        groups: dict[int, list[int]] = defaultdict(list)
        for index, row in enumerate(dim_zero_cat(self.rows).tolist()):
            groups[row].append(index)
        values = torch.full((len(bigrams),), math.nan, dtype=torch.float64)
        for group in groups.values():
            for place, index in enumerate(group):
                # The next few stand for all, so that the cost does not grow with the square of the samples.
                others = [group[(place + k) % len(group)] for k in range(1, min(len(group), _MOST_COMPARED + 1))]
                if others and bigrams[index]:
                    shared = [len(bigrams[index] & bigrams[i]) / len(bigrams[index] | bigrams[i]) for i in others]
                    values[index] = 1 - sum(shared) / len(shared)
        return values
