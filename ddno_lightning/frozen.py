"""What backbones and rewards share: late loading, and weights that never train."""

from collections.abc import Iterable
from typing import Self

import torch
from torch import nn

from ddno_lightning.devices import free_bytes
from ddno_lightning.errors import require


class Frozen(nn.Module):
    """A model that stays in eval mode, and loads its weights only once the input has been checked.

    Attributes:
        precision: What `prepare` casts the weights to. With none, they stay as they were loaded.
    """

    precision: torch.dtype | None = None
    _loaded = False

    def load(self) -> None:
        """Override to do slow work, such as a download, here instead of in the constructor."""

    def load_once(self) -> Self:
        if not self._loaded:
            self.load()
            self._loaded = True
        return self

    def trunk_parameters(self) -> Iterable[nn.Parameter]:
        """The weights whose precision may be reduced. Buffers, such as rotary frequencies, never are."""
        return self.parameters()

    def prepare(self, device: torch.device | str = "cpu", dtype: torch.dtype | None = None) -> Self:
        """Load once, freeze, and move to `device`, with the trunk in `dtype` if one is given."""
        self.load_once().eval().requires_grad_(False)
        device, self.precision = torch.empty(0, device=device).device, dtype or self.precision
        dtypes = {each: self.precision or each.dtype for each in self.trunk_parameters() if each.is_floating_point()}
        moving = {each: kind for each, kind in dtypes.items() if (each.device, each.dtype) != (device, kind)}
        needed, free = sum(each.numel() * kind.itemsize for each, kind in moving.items()), free_bytes(device)
        require(
            not moving or needed <= free,
            f"'{getattr(self, 'name', type(self).__name__)}' needs {needed / 2**30:.1f} GiB on {device}, which has "
            f"{free / 2**30:.1f} GiB free. Use a larger device or a smaller model; for a backbone, "
            "--trainer.precision bf16-mixed needs half of what float32 does, and "
            "--trainer.strategy fsdp spreads it over several.",
        )
        for parameter, kind in moving.items():
            parameter.data = parameter.data.to(device, kind)
        return self.to(device)
