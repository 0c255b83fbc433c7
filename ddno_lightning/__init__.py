"""Steer a frozen discrete diffusion model toward any reward by optimising its noise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ddno_lightning.api import steer
    from ddno_lightning.backbones import Backbone
    from ddno_lightning.errors import InputError
    from ddno_lightning.results import Result
    from ddno_lightning.rewards import Reward, Samples

__all__ = ["Backbone", "InputError", "Result", "Reward", "Samples", "steer"]

_MODULES = dict(zip(__all__, ["backbones", "errors", "results", "rewards", "rewards", "api"], strict=True))


def __getattr__(name: str) -> Any:
    """Import on first use, so that `ddno --help` does not wait for PyTorch."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
