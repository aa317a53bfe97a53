"""Hypothesis strategies, and a check that holds any estimator to the theory.

This needs Hypothesis: `pip install hypothesis`.
"""

from divcheck.testing.checker import CounterExample, check_divergence
from divcheck.testing.conjectures import refute
from divcheck.testing.identities import IDENTITIES
from divcheck.testing.law_strategies import laws
from divcheck.testing.strategies import (
    Case,
    Measure,
    alphas,
    cases,
    envelopes,
    measures,
    proximals,
    tail_indices,
)

__all__ = [
    "IDENTITIES",
    "Case",
    "CounterExample",
    "Measure",
    "alphas",
    "cases",
    "check_divergence",
    "envelopes",
    "laws",
    "measures",
    "proximals",
    "refute",
    "tail_indices",
]
