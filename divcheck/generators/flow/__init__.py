"""Wasserstein gradient flows of the divergences, as moving particles."""

from divcheck.generators.flow.fields import FlowError
from divcheck.generators.flow.record import Flow, load_flow
from divcheck.generators.flow.running import particle_flow, resume_flow
from divcheck.generators.flow.steps import BlowUpError, Settings, State, init, step

__all__ = [
    "BlowUpError",
    "Flow",
    "FlowError",
    "Settings",
    "State",
    "init",
    "load_flow",
    "particle_flow",
    "resume_flow",
    "step",
]
