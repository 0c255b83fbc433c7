"""One backbone spread over all ranks, with PyTorch's FSDP."""

from collections.abc import Iterator

import torch
import torch.distributed as dist
from torch import Tensor, nn

from ddno_lightning.backbones import Backbone
from ddno_lightning.errors import require


def shard(backbone: Backbone, device: torch.device, dtype: torch.dtype) -> None:
    """Leave each rank its slice of every layer. Embeddings and the head stay whole, since samplers read them."""
    from torch.distributed.fsdp import fully_shard

    backbone.load_once().eval().requires_grad_(False)
    trunk = set(backbone.trunk_parameters())
    layers = [layer for layer in _layers(backbone) if set(layer.parameters()) <= trunk]
    require(bool(layers), f"{type(backbone).__name__} has no list of like layers to shard. Use --trainer.strategy ddp.")
    mesh = dist.init_device_mesh(device.type, (dist.get_world_size(),))
    for layer in layers:
        for parameter in layer.parameters():
            parameter.data = parameter.data.to(dtype)
        fully_shard(layer, mesh=mesh, reshard_after_forward=True)


def from_first_rank(values: Tensor) -> Tensor:
    """Rank 0's values. Ranks that share a backbone must make the same calls, so they must never disagree."""
    values = values.detach().to("cuda" if dist.get_backend() == "nccl" else "cpu", copy=True).contiguous()
    dist.broadcast(values, 0)
    return values


def _layers(module: nn.Module) -> Iterator[nn.Module]:
    is_stack = isinstance(module, nn.ModuleList | nn.Sequential) and len({type(each) for each in module}) == 1
    for child in module.children():
        yield from [child] if is_stack and any(True for _ in child.parameters()) else _layers(child)
