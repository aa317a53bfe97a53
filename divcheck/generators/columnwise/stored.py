"""A chain as a JSON header and named arrays, and back."""

from typing import Any

import numpy as np

from divcheck.core.archives import Arrays, Header
from divcheck.generators.columnwise.balance import LARGEST_BLOCK
from divcheck.generators.columnwise.budgets import Budget
from divcheck.generators.columnwise.chain import Chain, Link
from divcheck.generators.columnwise.gaps import Gap
from divcheck.generators.columnwise.hurdle import Cut, Gate, Hurdle
from divcheck.generators.columnwise.implications import Implication
from divcheck.generators.columnwise.line import Line
from divcheck.generators.columnwise.mixture import Design, Mixture
from divcheck.generators.columnwise.quantiles import Quantiles
from divcheck.generators.columnwise.relations import Formula, Order, Relations
from divcheck.generators.columnwise.sieve import Box, Sieve
from divcheck.generators.columnwise.sources import Sources
from divcheck.generators.columnwise.students import Students
from divcheck.generators.columnwise.summary import Summary

_RECORDS = (
    *(Chain, Link, Quantiles, Mixture, Design, Summary, Students, Line, Sieve, Box, Sources),
    *(Relations, Formula, Order, Budget, Implication, Gap, Hurdle, Cut, Gate),
)
_BY_KIND = {record.__name__.lower(): record for record in _RECORDS}


def to_stored(chain: Chain) -> tuple[Header, Arrays]:
    arrays: Arrays = {}

    def plain(value: Any, key: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key] = value
            return {"array": key}
        if isinstance(value, _RECORDS):
            fields = value._asdict() if isinstance(value, tuple) else vars(value)
            stored = {name: plain(item, f"{key}.{name}") for name, item in fields.items()}
            return {"kind": type(value).__name__.lower(), **stored}
        if isinstance(value, list | tuple):
            return [plain(item, f"{key}.{at}") for at, item in enumerate(value)]
        return value

    return {"chain": plain(chain, "chain")}, arrays


def from_stored(header: Header, arrays: Arrays) -> Chain:
    def built(value: Any) -> Any:
        if isinstance(value, list):
            return [built(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        return _BY_KIND[value["kind"]](
            **{name: built(value[name]) for name in value.keys() - {"kind"}}
        )

    chain: Chain = built(header["chain"])
    if sorted(link.column for link in chain.links) != chain.relations.free:
        raise ValueError
    if chain.block not in range(LARGEST_BLOCK + 1) or (
        chain.sieve and not chain.sieve.share > 0.01
    ):
        raise ValueError
    chain.rehearse()
    return chain
