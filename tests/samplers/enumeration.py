"""The samplers' exact output distributions, by walking every path in plain Python."""

import itertools
import math
from collections import Counter, defaultdict

import torch
from scipy import stats


def predict(backbone, x, t):
    embeddings = backbone.embedding_table()[torch.tensor([x])]
    logits = backbone.head(backbone(embeddings, torch.tensor([t]), None))[0].double()
    if backbone.process.mask_id is not None:
        logits[:, backbone.process.mask_id] = -math.inf
    return logits


def proposal(logits, sampler, theta):
    if sampler.temperature == 0:
        return {int((logits + theta).argmax()): 1.0}
    ranked = sorted(enumerate((logits / sampler.temperature + theta).exp().tolist()), key=lambda pair: -pair[1])
    ranked = ranked[: sampler.top_k]
    kept, total = {}, sum(weight for _, weight in ranked)
    for token, weight in ranked:
        if sum(kept.values()) < (sampler.top_p or 2) * total and weight > 0:
            kept[token] = weight
    return {token: weight / sum(kept.values()) for token, weight in kept.items()}


def ancestral_moves(backbone, sampler, x, step, theta):
    rho, logits = 1 / (sampler.steps - step), predict(backbone, x, step / sampler.steps)
    for i, token in enumerate(x):
        if i not in sampler.clamped and backbone.process.mask_id in (None, token):
            move = Counter({k: rho * p for k, p in proposal(logits[i], sampler, theta[i]).items()})
            move[token] += 1 - rho
            yield i, move


def adaptive_moves(backbone, sampler, x, step, theta):
    logits = predict(backbone, x, step / sampler.steps)
    p = logits.softmax(-1)
    free = [i for i, token in enumerate(x) if i not in sampler.clamped and backbone.process.mask_id in (None, token)]
    for i in sorted(free, key=lambda i: p[i, x[i]] - p[i].max())[: sampler.updates_per_step]:
        yield i, proposal(logits[i], sampler, theta[i])


def moves_in_order(order):
    def moves(backbone, sampler, x, step, theta):
        logits = predict(backbone, x, sum(token != backbone.process.mask_id for token in x) / len(x))
        return [(i, proposal(logits[i], sampler, theta[i])) for i in order[step]]

    return moves


def exact_distribution(backbone, sampler, moves, steps, theta=None):
    theta = torch.zeros(backbone.length, backbone.vocab_size) if theta is None else theta
    noise = range(backbone.vocab_size) if backbone.process.mask_id is None else [backbone.process.mask_id]
    starts = list(
        itertools.product(*([sampler.clamped[i]] if i in sampler.clamped else noise for i in range(backbone.length)))
    )
    law = dict.fromkeys(starts, 1 / len(starts))
    for step in range(steps):
        following = defaultdict(float)
        for x, p in law.items():
            options = [{token: 1.0} for token in x]
            for i, move in moves(backbone, sampler, x, step, theta):
                options[i] = move
            for choice in itertools.product(*(option.items() for option in options)):
                following[tuple(token for token, _ in choice)] += p * math.prod(q for _, q in choice)
        law = {x: p for x, p in following.items() if p > 0}
    return law


def p_value(tokens, law):
    """Pearson's test of (samples, length) tokens against a law. An impossible sample gives zero."""
    counts = Counter(map(tuple, tokens.tolist()))
    if not set(counts) <= set(law):
        return 0.0
    cells = defaultdict(lambda: [0.0, 0.0])
    for x, p in law.items():
        cell = cells[x if p * len(tokens) >= 5 else "rare"]
        cell[0] += counts[x]
        cell[1] += p * len(tokens)
    observed, expected = zip(*cells.values(), strict=True)
    return stats.chisquare(observed, expected, sum_check=False).pvalue
