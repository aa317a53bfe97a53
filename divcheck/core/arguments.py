"""Checks on single numbers. Each names the argument that is at fault."""

import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np

Seed = int | np.integer[Any] | np.random.SeedSequence | np.random.Generator | None


def real(value: Any, name: str, *, above: float = -math.inf, below: float = math.inf) -> float:
    """A finite number strictly between the limits."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not above < number < below:  # Written this way round, NaN fails too.
        if below < math.inf:
            raise ValueError(f"{name} must be between {above:g} and {below:g}, got {value}.")
        limit = f" above {above:g}" if above > -math.inf else ""
        raise ValueError(f"{name} must be a finite number{limit}, got {value}.")
    return number


def whole(value: Any, name: str, *, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, got {value}.")
    if most is not None and int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}, got {value}.")
    return int(value)


def positive(value: Any, name: str) -> Any:
    """A positive number in its own type, text as a fraction, or a SymPy symbol left free.

    >>> positive("3/2", "alpha")
    Fraction(3, 2)
    """
    if getattr(value, "free_symbols", None):
        return value
    number = value
    try:
        if isinstance(value, str):
            # Fraction alone would write out every digit of 1e999999999.
            in_range = all(1e-300 <= float(part) <= 1e300 for part in value.split("/"))
            number = Fraction(value) if in_range else 0
            number = int(number) if number.denominator == 1 else number
        valid = bool(0 < number < math.inf)
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise ValueError(f"{name} must be a positive, finite number, got {value}.")
    return number


def seed_from(rng: Seed) -> int:
    """One integer that reproduces the run, and can be printed."""
    if isinstance(rng, numbers.Integral):
        return whole(rng, "rng", least=0)
    return int(np.random.default_rng(rng).integers(2**32))
