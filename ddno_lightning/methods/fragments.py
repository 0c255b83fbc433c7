"""Asking the frozen models about a few words on their own."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from ddno_lightning.methods.search import Search
from ddno_lightning.methods.task import Task

Scorer = Callable[[list[Search], Tensor], Tensor]


def score_alone(task: Task, search: Search, texts: Iterable[str], scorer: Scorer) -> dict[str, float]:
    """The score of each text with nothing around it. Those that the sampler could not write are left out."""
    backbone = task.backbone
    assert backbone.text is not None
    assert backbone.text.filler is not None
    rows = {text: backbone.text.encode(text) for text in texts}
    rows = {text: row for text, row in rows.items() if len(row) <= backbone.length // 2 and backbone.allowed[row].all()}
    if not rows:
        return {}
    padded = [row + [backbone.text.filler] * (backbone.length - len(row)) for row in rows.values()]
    scores = scorer([search] * len(rows), torch.tensor(padded, device=backbone.device))
    return dict(zip(rows, scores.nan_to_num(-torch.inf).tolist(), strict=True))


def best(scores: dict[str, float], count: int) -> list[str]:
    return sorted(scores, key=scores.__getitem__, reverse=True)[:count]


@torch.no_grad()
def predict_before(task: Task, search: Search, endings: Sequence[Sequence[int]]) -> Tensor:
    """(endings, vocabulary) what the backbone expects just before each run of tokens, amid noise."""
    backbone, place = task.backbone, task.backbone.length // 4
    noise = task.base_noise([search] * len(endings))
    for row, ending in zip(noise.start, endings, strict=True):
        row[place + 1 : place + 1 + len(ending)] = row.new_tensor(ending)
    table, t = backbone.embedding_table(), torch.zeros(len(endings), device=backbone.device)
    context = backbone.condition([search.prompt] * len(endings))
    features = backbone(noise.start if table is None else table[noise.start], t, context)
    search.denoiser_calls += len(endings)
    return backbone.logits(features[:, place : place + 1])[:, 0].softmax(-1)
