"""Weighted sums of columns, such as a portfolio or a total loss."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from divcheck.core.arguments import real
from divcheck.core.samples import Array, column_key

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_FORMS = 'such as "total=a+b", "0.6*a-0.4*b", "sum", or one weight for each column, "1,1"'


def _from_text(text: str, columns: Sequence[str]) -> Array:
    keys, rest = [column_key(name) for name in columns], column_key(text)
    if rest in ("sum", "total") and rest not in keys:
        return np.ones(len(columns))
    if re.fullmatch(rf"[-+]?{_NUMBER}( ?, ?[-+]?{_NUMBER})*", rest) and rest not in keys:
        return _weights([float(part) for part in rest.split(",")], columns)
    # Names may hold signs and spaces, so they are matched as they stand, the longest first.
    names = "|".join(map(re.escape, sorted(keys, key=len, reverse=True)))
    term = re.compile(rf" ?([-+]?) ?(?:({_NUMBER}) ?\* ?)?({names}) ?(?=[-+]|$)")
    weights = np.zeros(len(columns))
    while rest:
        if not (found := term.match(rest)):
            raise ValueError(
                f"combine: cannot read {rest!r} in {text!r}. The columns are "
                f"{', '.join(columns[:12])}; write a sum {_FORMS}."
            )
        weights[keys.index(found[3])] += float(found[1] + (found[2] or "1"))
        rest = rest[found.end() :]
    return weights


def _weights(given: Any, columns: Sequence[str]) -> Array:
    if isinstance(given, str):
        return _from_text(given, columns)
    if not hasattr(given, "items"):
        weights = np.array([real(each, "a weight in combine") for each in np.ravel(given)])
        if len(weights) != len(columns):
            raise ValueError(f"combine needs {len(columns)} weights, got {len(weights)}.")
        return weights
    keys, weights = [column_key(name) for name in columns], np.zeros(len(columns))
    for name, weight in given.items():
        if column_key(str(name)) not in keys:
            raise ValueError(f"combine: there is no column {name!r} in {', '.join(columns[:12])}.")
        weights[keys.index(column_key(str(name)))] = real(weight, "a weight in combine")
    return weights


def _named(given: Any) -> list[tuple[str, Any]]:
    if isinstance(given, str):
        name, _, text = given.rpartition("=")
        return [(name.strip(), text)]
    if isinstance(given, Mapping) and not all(isinstance(w, Real) for w in given.values()):
        return [(str(name), each) for name, each in given.items()]
    if isinstance(given, list | tuple) and not all(isinstance(w, Real) for w in given):
        return [pair for each in given for pair in _named(each)]
    return [("", given)]


def combinations(given: Any, columns: Sequence[str]) -> dict[str, Array]:
    """The weights of each sum, by its name.

    >>> combinations("net = gross - 0.8*ceded", ["gross", "ceded"])
    {'net': array([ 1. , -0.8])}
    """
    sums: dict[str, Array] = {}
    for label, each in [] if given is None else _named(given):
        name = label or f"combined {len(sums) + 1}".removesuffix(" 1")
        if column_key(name) in map(column_key, (*columns, *sums)):
            raise ValueError(f"combine: the name {name!r} is taken; give another as NAME=SUM.")
        sums[name] = _weights(each, columns)
        if not (np.isfinite(sums[name]).all() and sums[name].any()):
            raise ValueError(f"combine: {name} needs finite weights that are not all zero.")
    return sums


def with_sums(points: Array, sums: dict[str, Array]) -> Array:
    """Added column by column, so that equal rows get equal sums."""
    with np.errstate(over="ignore", invalid="ignore"):
        added = [sum(w * points[:, k] for k, w in enumerate(each) if w) for each in sums.values()]
    if not np.isfinite(added).all():
        raise ValueError("combine: a sum is too large for float64; use smaller weights.")
    return np.column_stack([points, *added]) if added else points
