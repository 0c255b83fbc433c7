"""Corruption and its reverse transitions, shared by training and sampling."""

from ddno_lightning.processes.base import LastStep, Process, Transition
from ddno_lightning.processes.metric import MetricPath
from ddno_lightning.processes.mixture import Absorbing, Mixture, ScoreAbsorbing, Uniform, UniformPosterior
from ddno_lightning.processes.schedules import Schedule

__all__ = [
    "Absorbing",
    "LastStep",
    "MetricPath",
    "Mixture",
    "Process",
    "Schedule",
    "ScoreAbsorbing",
    "Transition",
    "Uniform",
    "UniformPosterior",
]
