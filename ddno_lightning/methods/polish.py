"""Polish: keep a job's best sample, but for one span."""

from dataclasses import replace

import torch

from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream
from ddno_lightning.samplers import State

_SPANS = (6, 4, 8)
_KEY_WORDS = 1
# Fresh samples explore; a polish should prefer the likeliest words.
_GUMBEL_SCALE = 0.5
_ROUNDING = 1e-5


def polishing(noise: Noise, searches: list[Search]) -> Noise:
    """Clamp each best sample outside a random span. Its key phrase and favourite word stay too."""
    assert noise.tilt is not None
    best = torch.stack([search.best.tokens for search in searches])
    length = best.shape[1]
    favour = noise.tilt[:, 0].gather(1, best)
    key_words = favour.topk(min(_KEY_WORDS, length)).indices
    is_key = torch.zeros_like(noise.clamped).scatter(1, key_words, True) & (favour > 0)
    for row, keys, search in zip(best, is_key, searches, strict=True):
        for phrase in search.state.phrases:
            for start in (row.unfold(0, len(phrase), 1) == row.new_tensor(phrase)).all(1).nonzero()[:, 0].tolist():
                keys[start : start + len(phrase)] = True

    centre = seeded.uniform(seeded.fold(noise.keys, Stream.SPAN), 1) * (length - 1)
    distance = (torch.arange(length, device=best.device) - centre).abs() + length * (is_key | noise.clamped)
    span = min(_SPANS[searches[0].iteration % len(_SPANS)], (length + 1) // 2)
    redrawn = distance.topk(span, largest=False).indices
    return replace(noise, gumbel_scale=_GUMBEL_SCALE).keeping(
        best, torch.ones_like(noise.clamped).scatter(1, redrawn, False)
    )


def new_ending(noise: Noise, searches: list[Search]) -> Noise:
    """Clamp each best sample up to a random place. It suits a model that cannot fit a span to what follows."""
    best = torch.stack([search.best.tokens for search in searches])
    cut = seeded.uniform(seeded.fold(noise.keys, Stream.SPAN), 1) * (best.shape[1] - 1)
    return replace(noise, gumbel_scale=_GUMBEL_SCALE).keeping(
        best, torch.arange(best.shape[1], device=best.device) < cut
    )


def offer_if_smoother(task: Task, searches: list[Search], state: State, noise: Noise) -> None:
    """A polish that reads worse than its original has failed, and is not worth the reward's time."""
    fluency = task.weighted_fluency(searches, state.x.ids)
    rows = []
    for row, (search, value) in enumerate(zip(searches, fluency.tolist(), strict=True)):
        search.latest = search.best
        if task.fluency is None or value > search.best.fluency + _ROUNDING:
            rows.append(row)
    if rows:
        kept, tokens = [searches[row] for row in rows], state.x.ids[rows]
        noises = [noise.row(row) for row in rows]
        task.offer(kept, tokens, task.score(kept, tokens), state.kl[rows], noises, fluency[rows])
