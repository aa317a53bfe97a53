"""Laws written as text, for the command line."""

import inspect
from collections.abc import Callable
from typing import Any

from divcheck import tails
from divcheck.laws.base import Law
from divcheck.laws.isotropic import Normal, PointMass, PowerBall, StudentT, UniformBall
from divcheck.laws.line import Lognormal, Pareto, Uniform, example_1
from divcheck.laws.product import Product
from divcheck.laws.wrapped import as_law

_FAMILIES: dict[str, Callable[..., Law]] = {
    "student-t": StudentT,
    "cauchy": lambda d=1, loc=0, scale=1: StudentT(d=d, nu=1, loc=loc, scale=scale),
    "normal": Normal,
    "uniform": Uniform,
    "uniform-ball": UniformBall,
    "power-ball": PowerBall,
    "pareto": Pareto,
    "lognormal": Lognormal,
    "point": PointMass,
    "example-1-p": lambda delta=1: example_1(delta)[0],
    "example-1-q": lambda: example_1()[1],
}


def _parameters(text: str) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    for item in text.split(",") if text.strip() else ():
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals or name in parameters:
            raise ValueError(f"write each parameter once, as NAME=VALUE, not {item!r}.")
        numbers = tuple(tails.exact(part, name) for part in value.split(";"))
        parameters[name] = numbers if len(numbers) > 1 else numbers[0]
    return parameters


def _from_scipy(name: str, parameters: dict[str, Any]) -> Law:
    from scipy import stats

    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous):
        raise ValueError(f"scipy.stats has no continuous law called {name!r}.")
    try:
        return as_law(family(**{key: float(value) for key, value in parameters.items()}))
    except TypeError:
        names = ", ".join(filter(None, [family.shapes, "loc, scale"]))
        raise ValueError(f"scipy.{name} takes the parameters {names}.") from None


def _parse_one(text: str) -> Law:
    name, _, rest = text.partition(":")
    name, parameters = name.strip().lower(), _parameters(rest)
    if name.startswith("scipy."):
        return _from_scipy(name.removeprefix("scipy."), parameters)
    if name not in _FAMILIES:
        raise ValueError(f"the families are {', '.join(_FAMILIES)} and scipy.NAME.")
    signature = inspect.signature(_FAMILIES[name])
    try:
        signature.bind(**parameters)
    except TypeError as error:
        names = ", ".join(signature.parameters) or "no parameters"
        raise ValueError(f"{error}; {name} takes {names}.") from None
    return _FAMILIES[name](**parameters)


def parse_law(text: str) -> Law:
    """Read "FAMILY:NAME=VALUE,...". A ";" separates coordinates, and "*" independent factors.

    >>> parse_law("student-t:d=2,nu=1")
    StudentT(d=2, loc=0.0, scale=1.0, nu=1)
    >>> parse_law("cauchy * scipy.gamma:a=2").d
    2
    """
    try:
        factors = [_parse_one(part) for part in text.split("*")]
        return factors[0] if len(factors) == 1 else Product(*factors)
    except ValueError as error:
        raise ValueError(f"Cannot read the law {text!r}: {error}") from None
