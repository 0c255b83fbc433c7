"""What backbones and rewards share: late loading, and weights that never train."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch
from torch import nn

from ddno_lightning.errors import InputError, require


class Frozen(nn.Module):
    """A model that stays in eval mode, and loads its weights only once the input has been checked."""

    _loaded = False

    def load(self) -> None:
        """Override to do slow work, such as a download, here instead of in the constructor."""

    def prepare(self, device: torch.device | str = "cpu") -> Self:
        """Load once, freeze, and move to `device`."""
        if not self._loaded:
            self.load()
            self._loaded = True
        return self.eval().requires_grad_(False).to(device)


def load_pretrained(auto_class: Any, name: str, may_lack: tuple[str, ...] = ()) -> tuple[Any, Any]:
    """Load a Hugging Face model in float32, and its tokenizer.

    Args:
        auto_class: The `transformers` auto class for the kind of model needed.
        name: A hub name or a folder.
        may_lack: Prefixes of weights that the caller never uses.
    """
    from transformers import AutoTokenizer

    try:
        with _quiet_transformers():
            model, report = auto_class.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # the hub client, its HTTP library and the file readers share no base class
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        raise InputError(
            f"Cannot load the model '{name}'. Check the name or folder, and the connection. ({cause})"
        ) from error
    # transformers fills missing weights at random, and the scores would mean nothing.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith(may_lack))
    kind = auto_class.__name__.removeprefix("AutoModelFor")
    require(not missing, f"'{name}' is no {kind} model: it lacks the weights {', '.join(missing[:3])}.")
    require(len(tokenizer) > len(tokenizer.all_special_ids), f"'{name}' has no tokenizer files.")
    return model, tokenizer


def max_tokens(model: Any, tokenizer: Any) -> int:
    """The longest input that a Hugging Face model accepts."""
    positions = getattr(model.config, "max_position_embeddings", None) or tokenizer.model_max_length
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)  # RoBERTa's positions start after its padding index
    return int(min(tokenizer.model_max_length, positions - (0 if padding is None else padding + 1)))


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide the table of unused weights; missing ones are checked by the caller."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
