"""How many steps' activations fit in memory."""

from itertools import chain
from typing import Self

import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone
from ddno_lightning.devices import free_bytes

# The reward's backward pass and the optimiser need the rest.
_SHARE_FOR_ACTIVATIONS = 0.4


class ActivationMeter(torch.autograd.graph.saved_tensors_hooks):
    """Counts the bytes that autograd keeps inside a `with` block, apart from the backbone's weights."""

    def __init__(self, backbone: Backbone) -> None:
        weights = {each.untyped_storage().data_ptr() for each in chain(backbone.parameters(), backbone.buffers())}
        sizes: dict[int, int] = {}

        def record(tensor: Tensor) -> Tensor:
            storage = tensor.untyped_storage()
            if storage.data_ptr() not in weights:
                sizes[storage.data_ptr()] = storage.nbytes()
            return tensor.detach()

        super().__init__(record, lambda tensor: tensor)
        self.sizes, self.device = sizes, backbone.device

    def __enter__(self) -> Self:  # type: ignore[override]
        super().__enter__()
        return self

    def steps_that_fit(self) -> int:
        return int(_SHARE_FOR_ACTIVATIONS * free_bytes(self.device) / max(sum(self.sizes.values()), 1))
