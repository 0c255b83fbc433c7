"""Random numbers that are a pure function of a key.

Nothing is stored and no generator has state, so any row of noise can be made again, in any order, on any
device and whatever else is in the batch. The hash is SplitMix64 (Steele, Lea and Flood, 2014).
"""

from enum import IntEnum

import torch
from torch import Tensor

# SplitMix64's constants, as the signed integers that torch can hold.
_STRIDE = 0x9E3779B97F4A7C15 - 2**64
_FIRST_MULTIPLIER = 0xBF58476D1CE4E5B9 - 2**64
_SECOND_MULTIPLIER = 0x94D049BB133111EB - 2**64


class Stream(IntEnum):
    """The independent uses of one key. Saved noise depends on these values."""

    START = 0
    TOKENS = 1
    JUMPS = 2
    ORDER = 3
    ITERATION = 4
    SPAN = 5
    PROBES = 6
    GUESS = 7
    PARTICLES = 8
    RESAMPLE = 9
    RENOISE = 10
    ACCEPT = 11
    MOVES = 12


def fold(keys: Tensor, *salts: int | Tensor) -> Tensor:
    """Derive new int64 keys, independent for each value of the salts. Tensor salts broadcast."""
    for salt in salts:
        keys = keys + (torch.as_tensor(salt) + 1) * _STRIDE
        keys ^= _shift_right(keys, 30)
        keys *= _FIRST_MULTIPLIER
        keys ^= _shift_right(keys, 27)
        keys *= _SECOND_MULTIPLIER
        keys ^= _shift_right(keys, 31)
    return keys


def uniform(keys: Tensor, size: int) -> Tensor:
    """`size` float32 values strictly inside (0, 1) for each key, on a new last axis."""
    bits = _shift_right(fold(keys[..., None], torch.arange(size, device=keys.device)), 11)
    return bits.float().mul_(2.0**-53).clamp_(2.0**-54, 1 - 2.0**-24)


def gumbel(keys: Tensor, size: int) -> Tensor:
    """Gumbel(0, 1) noise (Eq. 8).

    The large values, which let rare tokens win, come from uniforms near zero. Float32 is dense there, so the
    tail is not cut off as it is by the usual -log(-log(u)).
    """
    return uniform(keys, size).neg_().log1p_().neg_().log_().neg_()


def normal(keys: Tensor, size: int) -> Tensor:
    """Standard Gaussian noise."""
    return torch.special.ndtri(uniform(keys, size)).neg_()


def _shift_right(bits: Tensor, by: int) -> Tensor:
    """A logical shift: torch's own copies the sign bit."""
    return (bits >> by).bitwise_and_((1 << (64 - by)) - 1)
