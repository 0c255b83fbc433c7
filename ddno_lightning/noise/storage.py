"""A job's noise on disk: a compressed NumPy archive, with no pickle in it."""

from dataclasses import fields
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from ddno_lightning.errors import require
from ddno_lightning.noise.noise import Noise

FORMAT_VERSION = 1


def save_noise(noise: Noise, file: Path | IO[bytes]) -> None:
    """Write what the sampler needs to run again. The starting ids stand in for the dense initial logits."""
    values = {field.name: getattr(noise, field.name) for field in fields(noise)}
    arrays: dict[str, Any] = {
        name: value.cpu().numpy() if isinstance(value, torch.Tensor) else value
        for name, value in values.items()
        if value is not None
    }
    np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


def load_noise(path: Path, device: torch.device | str = "cpu") -> Noise:
    """Read a file written by `save_noise`."""
    with np.load(path, allow_pickle=False) as archive:
        values: dict[str, Any] = {
            name: torch.from_numpy(array).to(device) if array.ndim else array.item() for name, array in archive.items()
        }
    version = values.pop("format_version")
    require(version <= FORMAT_VERSION, f"{path} has format {version}, which needs a newer ddno-lightning.")
    return Noise(**values)
