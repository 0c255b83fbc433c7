"""The folder that our trainers write: `config.json` and `model.safetensors`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from ddno_lightning.errors import InputError

FORMAT_VERSION = 1
PACKAGED = Path(__file__).parent / "weights"

Network = TypeVar("Network", bound=nn.Module)


def save_network(network: nn.Module, sizes: dict[str, Any], folder: Path) -> None:
    """Write the weights in half precision, with the sizes that rebuild the network."""
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: weight.half() for name, weight in network.state_dict().items()}, folder / "model.safetensors")
    config = {"format_version": FORMAT_VERSION, "sizes": sizes}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


def load_network(name: str, build: Callable[..., Network]) -> Network:
    """Rebuild a network from a folder, or from the packaged weights of that name."""
    folder = Path(name) if (Path(name) / "model.safetensors").is_file() else PACKAGED / name
    if not (folder / "model.safetensors").is_file():
        raise InputError(f"Cannot load the model '{name}': it is no folder with a model.safetensors.")
    try:
        config = json.loads((folder / "config.json").read_text())
        if config["format_version"] > FORMAT_VERSION:
            raise ValueError("it needs a newer ddno-lightning")
        network = build(**config["sizes"])
        network.load_state_dict(load_file(folder / "model.safetensors"))
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load '{name}' as this kind of model ({error!r:.200}).") from error
    return network
