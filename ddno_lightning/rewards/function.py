"""Any Python function as a reward."""

import inspect
from collections.abc import Callable

import torch
from torch import Tensor

from ddno_lightning.errors import InputError
from ddno_lightning.rewards.base import Reward, Samples


class Function(Reward):
    """Calls a function on each sample's text, or on its PIL image. It needs no gradient."""

    differentiable = False

    def __init__(self, function: Callable) -> None:
        """
        Args:
            function: Takes the sample, and returns a number. Further required parameters, such as `topic` or
                `prompt`, are filled from the job's fields of those names.
        """
        super().__init__()
        self.function = function
        try:
            extra = list(inspect.signature(function).parameters.values())[1:]
        except ValueError:  # some built-in functions have no signature
            extra = []
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        self.fields = [each.name for each in extra if each.kind in named and each.default is each.empty]

    def forward(self, samples: Samples) -> Tensor:
        scores = []
        for sample, job in zip(samples.decoded, samples.jobs, strict=True):
            value = self.function(sample, **{name: job.values[name] for name in self.fields})
            try:
                scores.append(float(value))
            except (TypeError, ValueError) as error:
                raise InputError(f"The reward function must return a number, but gave {value!r:.40}.") from error
        return torch.tensor(scores, dtype=torch.float64, device=samples.tokens.device)
