"""Key phrases: the few words that earn the reward, for the model to write around.

A tilt lets a favourite in wherever it happens to fit, often as an aside. A phrase that is there from the first
step shapes the whole sentence. The gradient nominates words, the backbone their neighbours, and scores choose.
"""

import torch
from torch import Tensor

from ddno_lightning.methods.fragments import best, predict_before, score_alone
from ddno_lightning.methods.search import Search
from ddno_lightning.methods.spelling import spell
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream

_PHRASES = 2
_FAVOURITES = 24
_FAVOURED = 0.4  # of the strongest evidence. Such a neighbour would only say the same again
_NEIGHBOURS_WITH_GUIDE, _NEIGHBOURS_WITHOUT = 48, 12


def key_phrases(task: Task, search: Search, evidence: Tensor) -> list[list[int]]:
    """The tokens of the best word that (vocabulary,) evidence leads to, after each of its best left neighbours."""
    vocabulary = task.backbone.text
    if vocabulary is None or vocabulary.filler is None or not evidence.any():
        return []

    def leading_words(values: Tensor, count: int) -> list[str]:
        tokens = values.topk(min(count, len(values))).indices.tolist()
        return [vocabulary.pieces[token] for token in tokens if vocabulary.pieces[token].startswith(" ")]

    favourites = leading_words(evidence, _FAVOURITES)
    # A capital turns a word into a title, and the model then writes a list of titles around it.
    favourites = [word for word in favourites if word.islower() or word.lower() not in favourites]
    words = spell(task, search, evidence) or best(score_alone(task, search, favourites, task.objective), 1)
    if not words:
        return []
    expected = predict_before(task, search, [vocabulary.encode(words[0])])[0]
    count = _NEIGHBOURS_WITH_GUIDE if task.guide else _NEIGHBOURS_WITHOUT
    neighbours = leading_words(expected * (evidence < _FAVOURED * evidence.max()), count)
    scores = score_alone(task, search, [neighbour + words[0] for neighbour in neighbours], task.objective)
    return [vocabulary.encode(phrase) for phrase in best(scores, _PHRASES) or words]


def planting(noise: Noise, phrases: list[list[int]], lead_in: int) -> Noise:
    """Clamp each job's phrase at a random place after the lead-in."""
    tokens, keep = noise.start.clone(), torch.zeros_like(noise.clamped)
    places = seeded.uniform(seeded.fold(noise.keys, Stream.SPAN), 1)[:, 0].tolist()
    for row, (phrase, place) in enumerate(zip(phrases, places, strict=True)):
        last = tokens.shape[1] - len(phrase)
        first = min(lead_in, last)
        start = first + int(place * (last - first))
        tokens[row, start : start + len(phrase)] = tokens.new_tensor(phrase)
        keep[row, start : start + len(phrase)] = True
    return noise.keeping(tokens, keep & ~noise.clamped)
