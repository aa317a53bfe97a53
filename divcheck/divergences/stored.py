"""A divergence as plain data, and back."""

from fractions import Fraction
from typing import Any

import numpy as np

from divcheck import entropies, kernels
from divcheck.divergences.base import Divergence
from divcheck.divergences.envelope import MMDMoreau
from divcheck.divergences.plain import AlphaDivergence, Wasserstein
from divcheck.divergences.proximals import W1Proximal, W2Proximal

BY_KIND: dict[str, type[Divergence]] = {
    kind.kind: kind for kind in (W1Proximal, W2Proximal, MMDMoreau, AlphaDivergence, Wasserstein)
}
_KINDS: dict[str, Any] = {**BY_KIND, **entropies.BY_NAME, **kernels.BY_NAME}


def to_stored(value: Any) -> Any:
    """A divergence, entropy or kernel as plain data.

    >>> to_stored(W1Proximal("3/2"))
    {'kind': 'w1', 'alpha': '3/2', 'L': 1}
    """
    if isinstance(value, Fraction):
        return str(value)
    if not isinstance(value, Divergence | entropies.Entropy | kernels.Kernel):
        return np.asarray(value).item()
    kind = next((name for name, known in _KINDS.items() if type(value) is known), "custom")
    parameters = {} if kind in ("custom", "kl") else vars(value)
    return {"kind": kind, **{name: to_stored(item) for name, item in parameters.items()}}


def from_stored(data: Any) -> Any:
    if not isinstance(data, dict):
        return Fraction(*map(int, data.split("/"))) if isinstance(data, str) else data
    if data["kind"] == "custom":
        raise ValueError("its entropy or kernel is your own, so pass divergence=flow.divergence")
    return _KINDS[data["kind"]](**{key: from_stored(data[key]) for key in data.keys() - {"kind"}})
