"""Anything that is meant as a law, as a divcheck law."""

from typing import Any

from divcheck.laws.base import Law


def as_law(law: Any, *, tail: Any = None) -> Law:
    """Return a divcheck `law` as it is, and wrap a `scipy.stats` law or random variable.

    `tail`, a description or its text, declares the tail of a continuous SciPy law of your own.

    >>> from scipy import stats
    >>> print(as_law(stats.lomax(1.5)).tail)
    bounded support on the left, power tail with index 3/2 on the right
    """
    if isinstance(law, Law):
        if tail is not None:
            raise ValueError(f"tail is for SciPy laws of your own; {law} derives its tail itself.")
        return law
    from divcheck.laws.scipy_laws.converting import converted  # scipy.stats is slow to load.

    return converted(law, tail)


def is_law(given: Any) -> bool:
    """Whether `given`, a law or data, is meant as a law. Frames can `sample` too."""
    return not hasattr(given, "__len__") and any(hasattr(given, name) for name in ("sample", "rvs"))
