"""Spelling: finding a word that the guide wants but that is no single token.

A tilt favours tokens one by one, so it can reach "taxi" but never "taxidermy". The guide's gradient does point at
that word's fragments, though. A short beam search joins them, and some fresh samples are then written around it.
"""

import torch
from torch import Tensor

from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream

_FRAGMENTS = 8
_BEAMS = (8, 3, 2)
_MOST_TOKENS = 3  # longer strings are nearly always nonsense
_ENDINGS_CHECKED = 6
_LEAST_PROBABILITY = 0.005


def spell(task: Task, search: Search, evidence: Tensor) -> list[int]:
    """The tokens of the best word that (vocabulary,) evidence leads to, or none if one token does as well."""
    vocabulary = task.backbone.text
    if task.guide is None or vocabulary is None or vocabulary.filler is None or not evidence.any():
        return []
    fragments = task.guide.fragments(evidence, task.backbone, _FRAGMENTS)
    latest = _score(task, search, [fragment for fragment in fragments if fragment.startswith(" ")])
    scores = dict(latest)
    for width in _BEAMS:
        longer = [word + piece for word in _best(latest, width) for piece in fragments if not piece.startswith(" ")]
        latest = _score(task, search, longer)
        scores |= latest

    tokens = {word: vocabulary.encode(word) for word in _best(scores, len(scores))}
    bar = max((scores[word] for word in tokens if len(tokens[word]) == 1), default=-torch.inf)
    better = [row for word, row in tokens.items() if scores[word] > bar and len(row) <= _MOST_TOKENS]
    endings = list(dict.fromkeys(tuple(row[1:]) for row in better))
    real = _score(task, search, _real_words(task, search, endings[:_ENDINGS_CHECKED])) if endings else {}
    return next((vocabulary.encode(word) for word in _best(real, 1) if real[word] > bar), [])


def planting(noise: Noise, words: list[list[int]], lead_in: int) -> Noise:
    """Clamp each job's word at a random place after the lead-in, so that the model writes around it."""
    tokens, keep = noise.start.clone(), torch.zeros_like(noise.clamped)
    places = seeded.uniform(seeded.fold(noise.keys, Stream.SPAN), 1)[:, 0].tolist()
    for row, (word, place) in enumerate(zip(words, places, strict=True)):
        last = tokens.shape[1] - len(word)
        first = min(lead_in, last)
        start = first + int(place * (last - first))
        tokens[row, start : start + len(word)] = tokens.new_tensor(word)
        keep[row, start : start + len(word)] = True
    return noise.keeping(tokens, keep & ~noise.clamped)


@torch.no_grad()
def _real_words(task: Task, search: Search, endings: list[tuple[int, ...]]) -> list[str]:
    """The words that the backbone expects to have these endings.

    The guide would gladly take an invented "fontigraphy". The backbone knows that "igraphy" follows "call".
    """
    backbone, place = task.backbone, task.backbone.length // 4
    assert backbone.text is not None
    ids = task.base_noise([search] * len(endings)).start
    for row, ending in zip(ids, endings, strict=True):
        row[place + 1 : place + 1 + len(ending)] = row.new_tensor(ending)
    table, t = backbone.embedding_table(), torch.zeros(len(ids), device=ids.device)
    features = backbone(ids if table is None else table[ids], t, backbone.condition([""] * len(ids)))
    search.denoiser_calls += len(ids)
    likely = backbone.logits(features[:, place : place + 1])[:, 0].softmax(-1) > _LEAST_PROBABILITY
    pieces = backbone.text.pieces
    words = ["".join(pieces[token] for token in (head, *endings[row])) for row, head in likely.nonzero().tolist()]
    return [word for word in words if word.startswith(" ")]


def _best(scores: dict[str, float], count: int) -> list[str]:
    return sorted(scores, key=scores.__getitem__, reverse=True)[:count]


def _score(task: Task, search: Search, words: list[str]) -> dict[str, float]:
    """The guide's objective for each word alone. Words that the sampler could not write are left out."""
    backbone = task.backbone
    assert backbone.text is not None
    assert backbone.text.filler is not None
    rows = {word: backbone.text.encode(word) for word in words}
    rows = {word: row for word, row in rows.items() if len(row) <= backbone.length // 2 and backbone.allowed[row].all()}
    if not rows:
        return {}
    padded = [row + [backbone.text.filler] * (backbone.length - len(row)) for row in rows.values()]
    objective = task.objective([search] * len(rows), torch.tensor(padded, device=backbone.device))
    return dict(zip(rows, objective.nan_to_num(-torch.inf).tolist(), strict=True))
