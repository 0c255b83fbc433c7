"""Corruption and its reverse transitions, shared by training and sampling."""

from ddno_lightning.processes.base import Process, Transition
from ddno_lightning.processes.mixture import Absorbing, Uniform

__all__ = ["Absorbing", "Process", "Transition", "Uniform"]
