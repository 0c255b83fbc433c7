"""Polish: keep a job's best sample, but for one span."""

from dataclasses import replace

import torch

from ddno_lightning.methods.search import Search
from ddno_lightning.noise import Noise, seeded
from ddno_lightning.noise.seeded import Stream

_SPANS = (6, 4, 8)
_KEY_WORDS = 2
# Fresh samples explore; a polish should prefer the likeliest words.
_GUMBEL_SCALE = 0.5


def polishing(noise: Noise, searches: list[Search]) -> Noise:
    """Clamp each best sample outside a random span. Its key phrase and favourite words stay too."""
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
