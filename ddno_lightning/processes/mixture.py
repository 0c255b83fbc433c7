"""The mixture paths of Eq. 2: a token is clean with probability α_t, and noise otherwise.

Both terms of Eq. 4 are linear in the one-hot of the current token, so for a blend they are taken as their
expectation under it.
"""

import torch
from torch import Tensor

from ddno_lightning.processes.base import LastStep, Process, Transition
from ddno_lightning.processes.schedules import Schedule

_LINEAR = Schedule()


class Mixture(Process):
    def __init__(self, alpha: Schedule = _LINEAR, last_step: LastStep = "none") -> None:
        self.alpha, self.last_step = alpha, last_step

    @property
    def leaves_noise(self) -> bool:
        return self.alpha.last < 1

    def corrupt(self, clean: Tensor, t: Tensor, vocab_size: int) -> Tensor:
        """Draw x_t from q_t(· | x₁), for (batch, length) tokens and (batch,) times."""
        survival, choice = torch.rand(2, *clean.shape, device=clean.device)
        noise = self.prior(choice, torch.arange(vocab_size, device=clean.device))
        return torch.where(survival < t.new_tensor([self.alpha(each) for each in t.tolist()])[:, None], clean, noise)


class Uniform(Mixture):
    """Noise is any token, all equally likely. A step redraws a position from the prediction with probability ρ."""

    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        rates = self.alpha.reveal(t, s) * clean * (1 - x)
        return Transition(rates.sum(-1), rates)


class UniformPosterior(Mixture):
    """Uniform noise, undone by the forward process's posterior with the prediction x̂ for the clean token.

    With q_t = α_t·x̂ + (1 − α_t)·π, a step leaves z for k with probability q_s(k) · (1 − α_t/α_s)·π(z) / q_t(z).
    """

    def __init__(self, alpha: Schedule, last_step: LastStep = "none", never: int | None = None) -> None:
        """
        Args:
            alpha: The noise schedule.
            last_step: How the noise that is left at t = 1 is removed.
            never: A token that π leaves out.
        """
        super().__init__(alpha, last_step)
        self.never = never

    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        alpha_t, alpha_s = self.alpha(t), self.alpha(s)
        pi = 1 / (x.shape[-1] - (self.never is not None))
        q_t, q_s = (alpha * clean + (1 - alpha) * pi for alpha in (alpha_t, alpha_s))
        if self.never is not None:
            q_s[..., self.never] = 0
        leaving = x * ((1 - alpha_t / alpha_s) * pi) / q_t
        rates = q_s * (leaving.sum(-1, keepdim=True) - leaving)
        return Transition(rates.sum(-1), rates)


class Absorbing(Mixture):
    """Noise is the mask token, which a step reveals with probability ρ. A revealed token never changes."""

    mask_id: int

    def __init__(self, mask_id: int, alpha: Schedule = _LINEAR, last_step: LastStep = "none") -> None:
        """With no `last_step`, the step to t = 1 reveals every mask that is left."""
        super().__init__(alpha, last_step)
        self.mask_id = mask_id

    def prior(self, uniforms: Tensor, tokens: Tensor) -> Tensor:
        return torch.full_like(uniforms, self.mask_id, dtype=torch.long)

    def reveal(self, t: float, s: float) -> float:
        return 1.0 if s >= 1 and self.last_step == "none" else self.alpha.reveal(t, s)

    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        jump = self.reveal(t, s) * x[..., self.mask_id]
        return Transition(jump, jump[..., None] * clean)


class ScoreAbsorbing(Absorbing):
    """SEDD's absorbing process. Its network gives μ = (e^σ − 1)·r for the ratios r, and μ need not sum to one.

    A step reveals token k with probability ρ·μ(k). Under a linear α_t, its Euler and analytic steps are both this.
    """

    def mass(self, logits: Tensor) -> Tensor:
        return logits.logsumexp(-1, keepdim=True).exp()

    def transition(self, x: Tensor, clean: Tensor, t: float, s: float) -> Transition:
        mass = clean.sum(-1).clamp_min(1e-30)
        jump = x[..., self.mask_id] * (1.0 if s > 1 else (self.reveal(t, s) * mass).clamp_max(1))
        return Transition(jump, (jump / mass)[..., None] * clean)
