"""The metric path of discrete flow matching (Shaul et al., 2024), as FUDOKI uses it.

    p_t(x | x₁) = softmax_x(−β_t · d(x, x₁)),    β_t = c · (t / (1 − t))^a
    u_t(x, z | x₁) = p_t(x | x₁) · β′_t · max(0, d(z, x₁) − d(x, x₁))

An Euler step draws x₁ from the prediction, and leaves z with probability 1 − exp(−h·λ), where λ = Σ_x u.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ddno_lightning.processes.base import Process, Transition

_SMALLEST_INTENSITY = 1e-12


class MetricPath(Process):
    """Tokens move ever closer to their target, by d(x, y) = ‖e_x − e_y‖⁴ between unit vectors."""

    starts_still = True

    def __init__(self, vectors: Tensor, c: float = 3.0, a: float = 0.9) -> None:
        """
        Args:
            vectors: (vocabulary, width) the tokens' places, of any length.
            c: The scale of β.
            a: Its exponent.
        """
        self.vectors, self.c, self.a = F.normalize(vectors.float(), dim=-1), c, a

    def draws_target(self, s: float) -> bool:
        return s < 1  # the last step goes to x₁ itself, so its destination is that draw

    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        if s >= 1:
            return Transition(torch.ones_like(clean[..., 0]), clean)
        self.vectors = self.vectors.to(x.device)
        odds = t / (1 - t)
        beta = self.c * odds**self.a
        beta_rate = self.c * self.a * odds ** (self.a - 1) / (1 - t) ** 2 if t > 0 else 0.0

        d = (2 - 2 * (clean @ self.vectors) @ self.vectors.T).square()
        d_current = (x * d).sum(-1, keepdim=True)  # for a blend, the mean distance of its tokens
        u = (-beta * d).softmax(-1) * beta_rate * (d_current - d).relu()
        intensity = u.sum(-1)
        jump = -torch.expm1(-(s - t) * intensity)
        return Transition(jump, u * (jump / intensity.clamp_min(_SMALLEST_INTENSITY))[..., None])
