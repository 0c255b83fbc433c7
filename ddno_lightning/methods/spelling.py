"""Spelling: finding a word that the guide wants but that is no single token.

A tilt favours tokens one by one, so it can reach "taxi" but never "taxidermy". The guide's gradient does point at
that word's fragments, though, and a short beam search joins them.
"""

from functools import partial

import torch
from torch import Tensor

from ddno_lightning.methods.fragments import best, predict_before, score_alone
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task

_FRAGMENTS = 8
_BEAMS = (8, 3, 2)
_MOST_TOKENS = 3  # longer strings are nearly always nonsense
_ENDINGS_CHECKED = 6
_LEAST_PROBABILITY = 0.005


def spell(task: Task, search: Search, evidence: Tensor) -> list[str]:
    """The best word that (vocabulary,) evidence leads to, or none if one token does as well."""
    vocabulary = task.backbone.text
    if task.guide is None or vocabulary is None:
        return []
    score = partial(score_alone, task, search, scorer=task.objective)
    fragments = task.guide.fragments(evidence, task.backbone, _FRAGMENTS)
    latest = score([fragment for fragment in fragments if fragment.startswith(" ")])
    scores = dict(latest)
    for width in _BEAMS:
        latest = score([word + piece for word in best(latest, width) for piece in fragments if piece[:1] != " "])
        scores |= latest

    tokens = {word: vocabulary.encode(word) for word in best(scores, len(scores))}
    bar = max((scores[word] for word in tokens if len(tokens[word]) == 1), default=-torch.inf)
    better = [row for word, row in tokens.items() if scores[word] > bar and len(row) <= _MOST_TOKENS]
    endings = list(dict.fromkeys(tuple(row[1:]) for row in better))[:_ENDINGS_CHECKED]
    if not endings:
        return []

    # The guide would gladly take an invented "fontigraphy". The backbone knows that "igraphy" follows "call".
    likely = (predict_before(task, search, endings) > _LEAST_PROBABILITY).nonzero().tolist()
    words = ["".join(vocabulary.pieces[token] for token in (head, *endings[row])) for row, head in likely]
    real = score([word for word in words if word.startswith(" ")])
    return [word for word in best(real, 1) if real[word] > bar]
