"""Laws written as text, for the command line."""

import inspect
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from divcheck import tails
from divcheck.core.arguments import real
from divcheck.laws.affine import Affine
from divcheck.laws.arithmetic import Sum, Times
from divcheck.laws.base import Law
from divcheck.laws.isotropic import Normal, PointMass, PowerBall, StudentT, UniformBall
from divcheck.laws.limits import Capped, Truncated
from divcheck.laws.line import Lognormal, Pareto, Uniform, example_1
from divcheck.laws.maps import Exp, SignedPower
from divcheck.laws.mixing import Maximum, Mixture
from divcheck.laws.product import Product
from divcheck.laws.stable import Stable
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
    "stable": Stable,
    "point": PointMass,
    "example-1-p": lambda delta=1: example_1(delta)[0],
    "example-1-q": lambda: example_1()[1],
}
_STEPS: dict[str, Callable[..., Law]] = {
    "truncate": Truncated,
    "cap": Capped,
    "affine": lambda law, scale=1, shift=0: Affine(law, scale, shift),
    "power": lambda law, k: SignedPower(law, k),
    "exp": Exp,
}
_PAIRINGS: dict[str, Callable[[Law, Law], Law]] = {"plus": Sum, "times": Times, "max": Maximum}
_LONGEST, _MOST_STEPS = 2000, 20
_PLUS = r"(?<![\d.][eE])(?<![=;])\+"  # Not the sign of a number or of its exponent.
_WEIGHTED = re.compile(r"\s*([\d.][\d./eE+-]*)\s*[*\s](.*)", re.DOTALL)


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
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"scipy.stats has no law on the line called {name!r}.")
    try:
        with np.errstate(all="ignore"):
            return as_law(family(**{key: real(value, key) for key, value in parameters.items()}))
    except TypeError:
        names = ", ".join(filter(None, [family.shapes, "loc", "scale" * hasattr(family, "pdf")]))
        raise ValueError(f"scipy.{name} takes the parameters {names}.") from None
    except ArithmeticError:
        raise ValueError(f"scipy.{name} overflows at these parameters.") from None


def _called(name: str, function: Callable[..., Law], text: str, *laws: Law) -> Law:
    signature, parameters = inspect.signature(function), _parameters(text)
    try:
        signature.bind(*laws, **parameters)
    except TypeError as error:
        names = ", ".join(list(signature.parameters)[len(laws) :]) or "no parameters"
        raise ValueError(f"{error}; {name} takes {names}.") from None
    return function(*laws, **parameters)


def _split(text: str, separator: str) -> list[str]:
    """Split where the pattern `separator` stands outside all parentheses."""
    parts, start, depth = [], 0, 0
    for mark in re.finditer(f"[()]|{separator}", text):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth < 0:
            break
        if depth == 0 and mark[0] != ")":
            parts.append(text[start : mark.start()])
            start = mark.end()
    if depth:
        raise ValueError("the parentheses do not match.")
    return [part.strip() for part in (*parts, text[start:])]


def _family(text: str) -> Law:
    if text.startswith("(") and text.endswith(")"):
        return _mixture(text[1:-1])
    name, _, rest = text.partition(":")
    name = name.strip().lower()
    if name.startswith("scipy."):
        return _from_scipy(name.removeprefix("scipy."), _parameters(rest))
    if name not in _FAMILIES:
        raise ValueError(f"the families are {', '.join(_FAMILIES)} and scipy.NAME.")
    return _called(name, _FAMILIES[name], rest)


def _stepped(law: Law, text: str) -> Law:
    name, _, rest = text.partition("(")
    if (name := name.strip().lower()) in _PAIRINGS and rest.endswith(")"):
        return _PAIRINGS[name](law, _mixture(rest[:-1]))
    name, _, rest = text.partition(":")
    if (name := name.strip().lower()) not in _STEPS:
        steps = ", ".join([*_STEPS, *(f"{name}(LAW)" for name in _PAIRINGS)])
        raise ValueError(f"the steps after | are {steps}.")
    return _called(name, _STEPS[name], rest, law)


def _product(text: str) -> Law:
    pipes = (_split(factor, r"\|") for factor in _split(text, r"\*"))
    factors = [reduce(_stepped, steps, _family(first)) for first, *steps in pipes]
    return factors[0] if len(factors) == 1 else Product(*factors)


def _mixture(text: str) -> Law:
    terms = _split(text, _PLUS)
    weighted = [match for term in terms if (match := _WEIGHTED.fullmatch(term))]
    if len(terms) == 1 and not weighted:
        return _product(text)
    if not 1 < len(terms) == len(weighted):
        raise ValueError(
            "a mixture has two or more terms, each with a weight, as in '0.9 normal + 0.1 cauchy'. "
            "A sum is 'normal | plus(cauchy)', and a multiple 'normal | affine:scale=2'."
        )
    weights = [tails.exact(match[1], "A weight") for match in weighted]
    return Mixture([_product(match[2]) for match in weighted], weights)


def parse_law(text: str) -> Law:
    """Read a law from `text` such as "FAMILY:NAME=VALUE,...", where ";" separates coordinates.

    From the tightest to the loosest, "|" applies a step, "*" joins independent coordinates, and
    "+" mixes weighted laws. Parentheses group.

    >>> parse_law("student-t:d=2,nu=1")
    StudentT(d=2, loc=0.0, scale=1.0, nu=1)
    >>> print(parse_law("0.9 lognormal + 0.1 cauchy | truncate:low=0").tail)
    bounded support on the left, power tail with index 1 on the right
    """
    if len(text) > _LONGEST or text.count("(") + text.count("|") > _MOST_STEPS:
        raise ValueError(
            f"A law as text has at most {_LONGEST} characters, and {_MOST_STEPS} steps and groups."
        )
    try:
        return _mixture(text)
    except ValueError as error:
        raise ValueError(f"Cannot read the law {text!r}: {error}") from None
