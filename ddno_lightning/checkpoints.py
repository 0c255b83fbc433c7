"""Reading published checkpoints from the hub or a folder, strictly and without their remote code."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ddno_lightning.errors import InputError, require

Network = TypeVar("Network", bound=nn.Module)

_TOKENIZER_FILES = ("tokenizer*", "*tokens*.json", "vocab.*", "merges.txt", "chat_template*", "*.model")


class Checkpoint:
    """A model's files. Each is downloaded when first needed, so a wrong model is refused before its weights come."""

    def __init__(self, name: str, subfolder: str = "") -> None:
        self.name, self.subfolder = name, subfolder

    def fetch(self, *patterns: str) -> Path:
        """The folder, once it has those of its files that match."""
        if (folder := Path(self.name).expanduser()).is_dir():
            return folder / self.subfolder
        from huggingface_hub import snapshot_download

        with explained(self.name):
            wanted = [Path(self.subfolder, pattern).as_posix() for pattern in patterns]
            return Path(snapshot_download(self.name, allow_patterns=wanted)) / self.subfolder

    def file(self, name: str) -> Path:
        path = self.fetch(name) / name
        require(path.is_file(), f"'{self.name}' has no {Path(self.subfolder, name)}. Is it the right kind of model?")
        return path

    def read_json(self, name: str) -> dict[str, Any]:
        with explained(self.name):
            return dict(json.loads(self.file(name).read_bytes()))

    @cached_property
    def config(self) -> dict[str, Any]:
        return self.read_json("config.json")

    def require_type(self, reader: object, *model_types: str) -> None:
        found = self.config.get("model_type")
        require(
            str(found).lower() in model_types,
            f"'{self.name}' is a model of type {found!r}, but {type(reader).__name__} reads "
            f"{' or '.join(map(repr, model_types))}. Choose the class for that type, or another name.",
        )

    def weights(self) -> dict[str, Tensor]:
        """Every tensor of every shard, mapped from the disk."""
        for whole in ("model.safetensors", "pytorch_model.bin"):
            folder, index = self.fetch(whole, f"{whole}.index.json"), f"{whole}.index.json"
            if (folder / whole).is_file() or (folder / index).is_file():
                shards = set(self.read_json(index)["weight_map"].values()) if (folder / index).is_file() else {whole}
                return {key: tensor for shard in sorted(shards) for key, tensor in self.tensors(shard).items()}
        raise InputError(f"'{self.name}' has no model.safetensors or pytorch_model.bin, whole or in shards.")

    def tensors(self, name: str) -> Any:
        """What one file holds. A pickle may hold tensors and embedding tables, and nothing that runs."""
        path = self.file(name)
        with explained(self.name), torch.serialization.safe_globals([nn.Embedding]):
            if path.suffix == ".safetensors":
                return load_file(path)
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)

    def tokenizer(self, tokenizer_class: str = "PreTrainedTokenizerFast") -> Any:
        import transformers

        folder = self.fetch(*_TOKENIZER_FILES)
        with explained(self.name):
            tokenizer = getattr(transformers, tokenizer_class).from_pretrained(folder, trust_remote_code=False)
        require(len(tokenizer) > len(tokenizer.added_tokens_decoder), f"'{self.name}' has no tokenizer files.")
        return tokenizer

    def build(
        self,
        make: Callable[[], Network],
        weights: Mapping[str, Tensor],
        renames: Sequence[tuple[str, str]] = (),
        unused: Sequence[str] = (),
    ) -> Network:
        """A network that holds exactly these weights.

        Args:
            make: Builds it. Its own parameters take no memory.
            weights: The tensors, under the checkpoint's names.
            renames: Regular expressions and their replacements, which lead from those names to the network's.
            unused: Regular expressions for the start of names that the network has no use for.
        """
        with explained(self.name), empty_parameters():
            network = make()
        stored = {_renamed(key, renames): key for key in weights if not any(re.match(each, key) for each in unused)}
        needed = network.state_dict()
        problems = {
            "lacks the weights": needed.keys() - stored.keys(),
            "has the unexpected weights": {key for name, key in stored.items() if name not in needed},
            "has other shapes than its config gives for": {
                key for name, key in stored.items() if name in needed and weights[key].shape != needed[name].shape
            },
        }
        _refuse_weights(self.name, problems)
        network.load_state_dict({name: weights[key] for name, key in stored.items()}, assign=True)
        return network


def load_model(
    auto_class: Any, name: str, may_lack: tuple[str, ...] = (), strict: bool = False, as_stored: bool = False
) -> Any:
    """Load a model that `transformers` has a class for.

    Args:
        auto_class: The class, or the auto class for the kind of model needed.
        name: A hub name or a folder.
        may_lack: Prefixes of weights that the caller never uses.
        strict: Also refuse weights that the model has no place for.
        as_stored: Keep the checkpoint's precision instead of float32, so that a large model reaches its device first.
    """
    with explained(name):
        model, report = auto_class.from_pretrained(
            name, dtype="auto" if as_stored else torch.float32, output_loading_info=True, trust_remote_code=False
        )
    # transformers fills missing weights at random, and the scores would mean nothing.
    kind = auto_class.__name__.removeprefix("AutoModelFor")
    missing = {key for key in report["missing_keys"] if not key.startswith(may_lack)}
    problems = {f"is no {kind} model: it lacks the weights": missing}
    _refuse_weights(name, problems | ({"has the unexpected weights": set(report["unexpected_keys"])} if strict else {}))
    return model


def load_pretrained(auto_class: Any, name: str, **settings: Any) -> tuple[Any, Any]:
    """`load_model`, and the model's tokenizer."""
    return load_model(auto_class, name, **settings), load_tokenizer(name)


def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    with explained(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    require(len(tokenizer) > len(tokenizer.all_special_ids), f"'{name}' has no tokenizer files.")
    return tokenizer


def max_tokens(model: Any, tokenizer: Any) -> int:
    """The longest input that a Hugging Face model accepts."""
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or tokenizer.model_max_length
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)  # RoBERTa's positions start after its padding index
    return int(min(tokenizer.model_max_length, positions - (0 if padding is None else padding + 1)))


@contextmanager
def empty_parameters() -> Iterator[None]:
    """Modules built inside get parameters with no storage. Their buffers, such as rotary tables, stay real."""

    def emptied(module: nn.Module, name: str, parameter: nn.Parameter) -> Any:
        return parameter if parameter.is_meta else nn.Parameter(parameter.to("meta"))

    with nn.modules.module.register_module_parameter_registration_hook(emptied):
        yield


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to fetch or read a model into advice, and hide the libraries' own reports."""
    from huggingface_hub.errors import GatedRepoError
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub client, its HTTP library and the file readers share no base class
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise InputError(
                f"The model '{name}' is gated. Accept its terms at https://huggingface.co/{name}, "
                "and log in with `hf auth login`."
            ) from error
        cause = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:300]
        raise InputError(
            f"Cannot load the model '{name}'. Check the name or folder, and the connection. "
            f"({cause or type(error).__name__})"
        ) from error
    finally:
        logging.set_verbosity(verbosity)


def _renamed(key: str, renames: Sequence[tuple[str, str]]) -> str:
    for pattern, replacement in renames:
        key = re.sub(pattern, replacement, key)
    return key


def _refuse_weights(name: str, problems: Mapping[str, set[str]]) -> None:
    found = [
        f"{problem} {', '.join(sorted(keys)[:3])}{f' and {len(keys) - 3} more' if len(keys) > 3 else ''}"
        for problem, keys in problems.items()
        if keys
    ]
    require(not found, f"'{name}' {'; it '.join(found)}. Check that it is complete, and of the right architecture.")
