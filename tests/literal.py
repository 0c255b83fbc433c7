"""Algorithms 1 to 3 as the paper writes them, on dense one-hot matrices.

This is the oracle for the tuned path, and the baseline of its benchmark. It shares only the network and the
random numbers with the product.
"""

import math

import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint


def gumbel_ste(logits, epsilon, tau, hard=True):
    p = ((logits + epsilon) / tau).softmax(-1)
    h = torch.zeros_like(p).scatter_(-1, (logits + epsilon).argmax(-1, keepdim=True), 1.0)
    return h + (p - p.detach()) if hard else p  # Eq. 10, in the order that leaves h exact


def denoise(backbone, x, t):
    return backbone.head(backbone(x @ backbone.embedding_table(), torch.full((len(x),), t), None))


def truncate(logits, top_k, top_p):
    if top_k is None and top_p is None:
        return logits
    ordered, order = logits.sort(descending=True)
    if top_k is not None:
        ordered = ordered.masked_fill(torch.arange(logits.shape[-1]) >= top_k, -math.inf)
    if top_p is not None:
        p = ordered.softmax(-1)
        ordered = ordered.masked_fill(p.cumsum(-1) - p >= top_p, -math.inf)
    return ordered.gather(-1, order.argsort())


def fixed_gumbel(noise, steps, vocab_size):
    """All of section 3.4's noise, drawn once and stored."""
    positions = torch.arange(noise.start.shape[1]).expand_as(noise.start)
    return [noise.gumbel_at(step, positions, vocab_size) for step in range(steps)]


def start(logits, noise, tau):
    clamps = F.one_hot(noise.start, logits.shape[-1]).to(logits) if noise.clamped.any() else None
    x = gumbel_ste(logits, 0, tau)
    return x if clamps is None else torch.where(noise.clamped[..., None], clamps, x)


def algorithm_1(backbone, sampler, relaxation, logits, noise, epsilons, theta=0):
    x = start(logits, noise, relaxation.temperature)
    for step, epsilon in enumerate(epsilons):
        t, s = step / len(epsilons), (step + 1) / len(epsilons)
        predicted = denoise(backbone, x, t) / sampler.temperature + theta
        clean = truncate(predicted, sampler.top_k, sampler.top_p).softmax(-1)
        leaving = (s - t) / (1 - t) * clean * (1 - x)
        p_jump = leaving.sum(-1, keepdim=True)
        log_r = leaving.clamp_min(1e-30).log() - p_jump.clamp_min(1e-30).log()
        destination = gumbel_ste(log_r, epsilon, relaxation.temperature, relaxation.sampling == "hard")
        m = p_jump if relaxation.mixing == "soft" else (noise.jump_uniforms(step)[..., None] < p_jump).float()
        m = m * ~noise.clamped[..., None]
        x = (1 - m) * x + m * destination
    return x


def algorithm_2(backbone, sampler, relaxation, logits, noise, epsilons, theta=0):
    def advance(x, t, epsilon):
        predicted = denoise(backbone, x, t)
        with torch.no_grad():
            p = predicted.softmax(-1)
            delta = p.amax(-1) - p.gather(-1, x.argmax(-1, keepdim=True))[..., 0]
            order = delta.masked_fill(noise.clamped, -1).argsort(descending=True, stable=True)
            u = torch.zeros_like(delta).scatter(1, order[:, : sampler.updates_per_step], 1.0)
        if sampler.temperature == 0:
            epsilon = 0
        proposal = truncate(predicted / (sampler.temperature or 1) + theta, sampler.top_k, sampler.top_p)
        x_prop = gumbel_ste(proposal, epsilon, relaxation.temperature, relaxation.sampling == "hard")
        return x + u[..., None] * (x_prop - x)

    x = start(logits, noise, relaxation.temperature)
    for step, epsilon in enumerate(epsilons):
        x = checkpoint(advance, x, step / len(epsilons), epsilon, use_reentrant=False)
    return x


def kl(logits):
    """Eq. 11."""
    length, vocab_size = logits.shape[-2:]
    return length * math.log(vocab_size) + (logits.softmax(-1) * logits.log_softmax(-1)).sum((-2, -1))


def algorithm_3_step(surrogate, reward, logits, optimizer, beta, kl_weight, clip_norm):
    """One iteration on Eq. 48, for one job. Returns the sample."""
    x = surrogate(logits)
    optimizer.zero_grad()
    (-beta * reward(x) + kl_weight * kl(logits)).sum().backward()
    torch.nn.utils.clip_grad_norm_([logits], clip_norm)
    optimizer.step()
    return x.detach()
