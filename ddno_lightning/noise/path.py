"""Path logits θ for one job. They are our extension, not the paper's.

θ is added to the Gumbel noise of each draw, so it tilts the draw by exp θ, and θ = 0 is the base model. Both
kinds follow the reward's gradient at finished tokens, which needs no backward pass through the backbone.
Gradients are standardised, so the reward's scale does not matter.
"""

import torch
from torch import Tensor, nn

# Evidence below this share of the strongest token's is taken for noise.
_NOISE_FLOOR = 0.25


class PositionLogits(nn.Module):
    """θ for each position. It suits images, where the gradient at one pixel means something.

    The update θ ← (1 − decay)·θ + η·g is mirror ascent on R − λ·KL, with decay = η·λ.
    """

    def __init__(self, length: int, allowed: Tensor, learning_rate: float, decay: float) -> None:
        super().__init__()
        self.allowed, self.learning_rate, self.decay = allowed, learning_rate, decay
        self.logits = nn.Parameter(torch.zeros(length, len(allowed), device=allowed.device))

    @torch.no_grad()
    def update(self, gradient: Tensor) -> None:
        """Take one step along a (length, vocabulary) gradient."""
        self.logits.mul_(1 - self.decay).add_(standardised(gradient, self.allowed), alpha=self.learning_rate)


class SharedLogits(nn.Module):
    """One θ for all positions. It suits words: one position's gradient says little, but their sum finds a topic.

    Attributes:
        logits: (vocabulary,) the running sum of standardised gradients.
        phrases: The tokens of the key phrases that the evidence has led to.
        leader: The token with the most evidence when they were chosen.
    """

    def __init__(self, allowed: Tensor) -> None:
        super().__init__()
        self.allowed = allowed
        self.logits = nn.Parameter(torch.zeros(len(allowed), device=allowed.device))
        self.phrases: list[list[int]] = []
        self.leader: int | None = None

    @torch.no_grad()
    def update(self, gradient: Tensor) -> None:
        """Add the evidence of a (positions, vocabulary) gradient."""
        self.logits.add_(standardised(gradient.sum(0), self.allowed))

    def scores(self) -> Tensor:
        """(vocabulary,) how far each token stands out, in standard deviations."""
        return standardised(self.logits.detach(), self.allowed)

    def tilt(self, strength: float) -> Tensor:
        """(vocabulary,) θ, which favours the best token over ordinary ones by `strength` nats.

        It is shifted so that exp θ averages 1. That changes no draw, and makes θ the surprise that each token
        costs, which is what fading adds up: rare favourites use the tilt up, and common ones hardly do.
        """
        scores = self.scores()
        theta = strength * ((scores / scores.max().clamp_min(1e-6) - _NOISE_FLOOR) / (1 - _NOISE_FLOOR)).clamp_min(0)
        return theta - (theta[self.allowed].logsumexp(0) - self.allowed.sum().log())


def standardised(values: Tensor, allowed: Tensor) -> Tensor:
    """Centre each row over the allowed tokens, and scale all rows together to unit variance."""
    values = values / values.abs().max().clamp_min(1e-38)  # so that tiny gradients survive being squared
    centred = (values - (values * allowed).sum(-1, keepdim=True) / allowed.sum()) * allowed
    spread = (centred.square().sum(-1).mean() / allowed.sum()).sqrt()
    return torch.where(spread > 1e-6, centred / spread, 0.0)
