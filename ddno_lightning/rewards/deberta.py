"""An exact shortcut for DeBERTa, the usual NLI model."""

from typing import Any

from torch import nn


def skip_unused_distances(model: nn.Module) -> None:
    """Make each attention layer project only the relative positions that the text can have.

    It projects all 512 at every call, which for a short text is more work than the rest of the model. Other
    architectures are left alone.
    """
    for module in model.modules():
        if type(module).__name__ == "DisentangledSelfAttention" and hasattr(module, "pos_ebd_size"):
            module.register_forward_pre_hook(_narrow_table, with_kwargs=True)


def _narrow_table(attention: Any, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    table = named["rel_embeddings"]
    centre = len(table) // 2
    attention.pos_ebd_size = span = min(centre, arguments[0].shape[1])
    return arguments, named | {"rel_embeddings": table[centre - span : centre + span]}
