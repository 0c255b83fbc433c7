"""Probes: sequences that the reward reads, but that no denoiser made and no job returns.

Far from its goal, a reward's gradient at a natural sample can say almost nothing. Random tokens cover much more
of the vocabulary, and drawing them from the evidence so far homes in on what the reward wants.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.methods.search import Search, iteration_keys
from ddno_lightning.methods.task import Task
from ddno_lightning.noise import seeded
from ddno_lightning.noise.seeded import Stream

_SOUP_SHARPNESS = 1.5
_SCRAMBLED_SHARE = 0.1
_PROBES_PER_CALL = 32


def token_soup(task: Task, searches: list[Search], count: int, turn: int) -> Tensor:
    """(batch, count, length) tokens, drawn in proportion to exp(score) without replacement while they last."""
    backbone, keys = task.backbone, seeded.fold(_keys(task, searches), turn)
    length = backbone.length
    scores = torch.stack([search.state.scores() for search in searches]).masked_fill(~backbone.allowed, -torch.inf)
    perturbed = _SOUP_SHARPNESS * scores + seeded.gumbel(seeded.fold(keys, 0), backbone.vocab_size)
    drawn = perturbed.topk(min(count * length, int(backbone.allowed.sum()))).indices
    order = seeded.uniform(seeded.fold(keys, 1), count * length).argsort(stable=True)
    return drawn.gather(1, order % drawn.shape[1]).view(-1, count, length)


def scrambled(task: Task, searches: list[Search], count: int) -> Tensor:
    """(batch, count, length) copies of each job's latest sample, with some tokens replaced at random."""
    latest = torch.stack([search.latest.tokens for search in searches])[:, None]
    keys = seeded.fold(_keys(task, searches)[:, None], torch.arange(count, device=latest.device))
    chance, choice = (seeded.uniform(seeded.fold(keys, part), latest.shape[-1]) for part in range(2))
    allowed = task.backbone.allowed.nonzero()[:, 0]
    return torch.where(chance < _SCRAMBLED_SHARE, allowed[(choice * len(allowed)).long()], latest)


def probe_gradient(task: Task, searches: list[Search], probes: Tensor, shared: bool) -> Tensor:
    """(batch, length, vocabulary) the total gradient of each job's probes; summed over positions if `shared`."""
    batch, count, length = probes.shape
    owners = torch.arange(batch, device=probes.device).repeat_interleave(count)
    chunks = list(zip(owners.split(_PROBES_PER_CALL), probes.flatten(0, 1).split(_PROBES_PER_CALL), strict=True))
    total = torch.zeros(batch, 1 if shared else length, task.backbone.vocab_size, device=probes.device)
    if task.steering.differentiable:
        for rows, tokens in chunks:
            _, gradient = task.gradient([searches[row] for row in rows.tolist()], tokens)
            gradient = gradient.sum(1, keepdim=True) if shared else gradient
            total.index_add_(0, rows, gradient.nan_to_num(0.0, 0.0, 0.0))
        return total

    # With no gradient, estimate it: the covariance of the score with the presence of each token.
    scores = torch.cat([task.objective([searches[row] for row in rows.tolist()], tokens) for rows, tokens in chunks])
    scores = scores.view(batch, count).double()
    scores = torch.where(scores.isfinite(), scores, torch.nan)
    advantage = (scores - scores.nanmean(1, keepdim=True)).nan_to_num(0.0)
    advantage = (advantage / advantage.abs().amax(1, keepdim=True).clamp_min(1e-300)).float()
    places, weights = probes.transpose(1, 2), advantage[:, None].expand(-1, length, -1)
    if shared:
        places, weights = places.reshape(batch, 1, -1), weights.reshape(batch, 1, -1)
    return _spread_to_similar_tokens(total.scatter_add_(-1, places, weights), task.backbone)


def _spread_to_similar_tokens(credit: Tensor, backbone: Backbone) -> Tensor:
    """Probes cover few tokens, so those that the backbone embeds alike share their credit, half and half."""
    directions = backbone.token_directions
    if directions is None:
        return credit
    spread = credit @ directions @ directions.T
    return (F.normalize(credit.flatten(1)) + F.normalize(spread.flatten(1))).view_as(credit)


def _keys(task: Task, searches: list[Search]) -> Tensor:
    return seeded.fold(iteration_keys(searches, task.backbone.device), Stream.PROBES)
