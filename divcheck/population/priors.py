"""Which objectives are finite for a Lipschitz network on a prior (theory/algebra.md, A9)."""

import math
from dataclasses import dataclass
from typing import Any

from divcheck import tails
from divcheck.core.arguments import positive, whole
from divcheck.core.strict_json import strict
from divcheck.divergences import Divergence, MMDMoreau, W1Proximal, W2Proximal, Wasserstein
from divcheck.laws import algebra, as_law, is_law
from divcheck.symbolic.finiteness import finiteness
from divcheck.symbolic.theorems import FINITE
from divcheck.symbolic.verdict import UNKNOWN, Verdict


@dataclass(frozen=True, kw_only=True)
class Objective:
    """One divergence in one `direction`. Its `verdict` holds for every Lipschitz network.

    It is infinite for all of them with a prior of index `prior_below` or more, or with one as
    light as exp(-r^`shape_below`). For KL every index will do, so the first is infinite and the
    second sets the limit. Each is None where there is no such limit.
    """

    divergence: Divergence
    direction: str
    verdict: Verdict
    prior_below: float | None = None
    shape_below: float | None = None

    @property
    def name(self) -> str:
        order = self.divergence.entropy_order
        if not self.divergence.cost_power:
            return "MMD envelope"
        return f"W{self.divergence.cost_power}" + (f" proximal, α = {order}" if order else "")

    def to_dict(self) -> dict[str, Any]:
        limit = {"prior_below": strict(self.prior_below), "shape_below": self.shape_below}
        return {"name": self.name, "direction": self.direction, **self.verdict.to_dict(), **limit}


@dataclass(frozen=True, kw_only=True)
class GeneratorObjectives:
    """`objectives` for the tails of a `model` and of `data`. To have the data's own tail, the
    model needs a prior of index `prior_to_match` or less."""

    model: tails.Tail
    data: tails.Tail
    objectives: tuple[Objective, ...]
    prior_to_match: float

    @property
    def finite(self) -> tuple[Objective, ...]:
        """Those that are finite for every network."""
        return tuple(one for one in self.objectives if one.verdict.status == FINITE)

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": str(self.model),
            "data": str(self.data),
            "prior_to_match": strict(self.prior_to_match),
            "objectives": [one.to_dict() for one in self.objectives],
        }

    def __str__(self) -> str:
        lines = [f"Data: {self.data}. Any Lipschitz network on the prior: {self.model}.", ""]
        lines.append(f"{'':<24}{'model ‖ data':<14}data ‖ model")
        for forward, back in zip(self.objectives[::2], self.objectives[1::2], strict=True):
            first, second = (one.verdict.status for one in (forward, back))
            lines.append(f"{forward.name:<24}{first:<14}{second:<10}{_demand(back)}".rstrip())
        notes = ['"finite" and "infinite" hold for every network.']
        if any(one.verdict.status == UNKNOWN for one in self.objectives):
            notes.append('"unknown" can depend on the network.')
        if self.prior_to_match < math.inf:
            notes.append(
                f"The data's own tail needs a prior of index {self.prior_to_match:.3g} or less."
            )
        return "\n".join([*lines, "", *notes, "Model-derived, not peer reviewed."])


def _demand(objective: Objective) -> str:
    if objective.prior_below is None:
        return ""
    if objective.shape_below:
        return f"needs a prior heavier than exp(-r^{objective.shape_below:.3g})"
    return f"needs a prior of index below {objective.prior_below:.3g}"


def _described(given: Any, name: str) -> tuple[tails.Tail, int | None]:
    if isinstance(given, str | tails.Tail):
        return tails.parse_tail(given) if isinstance(given, str) else given, None
    if is_law(given) or name == "prior":
        law = as_law(given)
        return law.tail, law.d
    from divcheck.core.samples import as_points
    from divcheck.tail_estimation.index import tail_index

    found = tail_index(given)
    if found.left and found.right:
        return tails.Sides(found.left.tail, found.right.tail), 1
    return found.tail, as_points(given, name).shape[1]


def _limits(divergence: Divergence, index: float) -> dict[str, float]:
    """What data ‖ model asks of the prior, for data whose `index` is at most this."""
    alpha, power = divergence.entropy_order, divergence.cost_power
    if alpha is None or power is None or alpha < 1 or index > power:
        return {}
    if alpha == 1:
        return {"prior_below": math.inf, "shape_below": index}
    return {"prior_below": index * float(alpha / (alpha - 1))}


def generator_objectives(
    prior: Any, data: Any, *, alpha: Any = 2, d: int | None = None
) -> GeneratorObjectives:
    """For a Lipschitz network on `prior`, which objectives are finite, and how heavy must it be?

    `prior` is a law or a tail, and `data` is rows, a law or a tail. The proximals are judged at
    the order `alpha`, at 1 and at 1/2. `d` is the dimension of data that are only a tail.

    >>> from divcheck.laws import Normal, StudentT
    >>> back = generator_objectives(Normal(d=8), StudentT(d=2, nu=1)).objectives[1]
    >>> back.name, back.direction, back.verdict.status, back.prior_below
    ('W1 proximal, α = 2', 'data ‖ model', 'infinite', 2.0)
    """
    model = algebra.contracted(_described(prior, "prior")[0])
    target, own = _described(data, "data")
    if d is not None and own not in (None, whole(d, "d")):
        raise ValueError(f"d is {d}, but data has {own} dimensions.")
    index = float(algebra.survival(target).high)  # A logarithm can lend the data a moment.
    orders = dict.fromkeys([positive(alpha, "alpha"), 1, 0.5])
    divergences: list[Divergence] = [kind(a) for kind in (W1Proximal, W2Proximal) for a in orders]
    objectives = []
    for divergence in (*divergences, Wasserstein(1), Wasserstein(2), MMDMoreau()):
        for pair, names, limits in (
            ((model, target), ("model", "data"), {}),
            ((target, model), ("data", "model"), _limits(divergence, index)),
        ):
            verdict = finiteness(divergence, *pair, d=own or d, names=names)
            direction = " ‖ ".join(names)
            objectives.append(
                Objective(divergence=divergence, direction=direction, verdict=verdict, **limits)
            )
    return GeneratorObjectives(
        model=model, data=target, objectives=tuple(objectives), prior_to_match=index
    )
