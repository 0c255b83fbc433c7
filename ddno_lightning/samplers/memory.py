"""How many steps' activations fit in memory."""

from itertools import chain
from pathlib import Path
from typing import Self

import psutil
import torch
from torch import Tensor

from ddno_lightning.backbones import Backbone

# The reward's backward pass and the optimiser need the rest.
_SHARE_FOR_ACTIVATIONS = 0.4
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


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


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = psutil.virtual_memory().available
    # psutil sees the host's memory, not a container's limit.
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss)
