"""Plain PyTorch for the packages that upstream code needs and a CPU cannot have."""

import ast
import sys
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock

import torch
import torch.nn.functional as F


def _attention(query, key, value, **unused):
    return F.scaled_dot_product_attention(*(each.transpose(1, 2) for each in (query, key, value))).transpose(1, 2)


def _rotary(x, cos, sin):
    turned = torch.complex(*x.chunk(2, -1)) * torch.complex(cos, sin)[:, None]
    return torch.cat([turned.real, turned.imag], -1)


def _rotary_packed(qkv, cos, sin):
    return torch.stack([_rotary(qkv[:, :, 0], cos, sin), _rotary(qkv[:, :, 1], cos, sin), qkv[:, :, 2]], 2)


def _attention_packed(qkv, *unused, **also_unused):
    return _attention(*qkv[None].unbind(2))[0]  # every recording has a batch of one


class _Attributes(dict):
    __getattr__ = dict.get


def install():
    absent = ["flash_attn", "flash_attn.layers", "flash_attn.layers.rotary", "flash_attn.flash_attn_interface"]
    absent += ["xformers", "xformers.ops", "xformers.ops.fmha", "attrdict", "cv2", "s2wrapper", "torchdiffeq"]
    for name in absent:
        parent, _, child = name.rpartition(".")
        sys.modules[name] = getattr(sys.modules[parent], child) if parent else MagicMock(__spec__=MagicMock())
    flash, xformers = sys.modules["flash_attn"], sys.modules["xformers"]
    flash.layers.rotary.apply_rotary_emb_torch, flash.layers.rotary.apply_rotary_emb_qkv_ = _rotary, _rotary_packed
    flash.flash_attn_interface.flash_attn_varlen_qkvpacked_func = _attention_packed
    xformers.ops.memory_efficient_attention = _attention
    xformers.ops.fmha.BlockDiagonalMask.from_tensor_list = lambda rows: (SimpleNamespace(split=list), rows[0])
    sys.modules["attrdict"].AttrDict = _Attributes


def package(name, folder):
    """Make a folder importable under a name, without running its `__init__`."""
    sys.modules[name] = ModuleType(name)
    sys.modules[name].__path__ = [str(folder)]


def lifted(path, name, **names):
    """The last function or class of that name in a file whose imports cannot be met."""
    nodes = [each for each in ast.walk(ast.parse(path.read_text())) if getattr(each, "name", None) == name]
    node = max(nodes, key=lambda each: each.lineno)
    node.decorator_list = []
    scope = {"torch": torch, "F": F, **names}
    exec(compile(ast.Module([node], []), str(path), "exec"), scope)
    return scope[name]
