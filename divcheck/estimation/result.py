"""What every sample solver returns."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy.typing import ArrayLike

from divcheck.core.bracket import Bracket
from divcheck.core.samples import Array
from divcheck.divergences import Divergence


class Solution(Protocol):
    """A solver's optimisers, in the caller's order of points and worked out on demand."""

    @property
    def eta(self) -> Array: ...
    @property
    def kept(self) -> Array: ...
    @property
    def plan(self) -> Any: ...
    @property
    def potential(self) -> Array: ...
    @property
    def gradient(self) -> Array: ...
    @property
    def y_gradient(self) -> Array: ...
    def critic(self, points: ArrayLike) -> Array: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate(Bracket):
    """The divergence between two samples.

    `lower` and `upper` bound the solver's error. They say nothing about sampling error.
    """

    divergence: Divergence
    solution: Solution = field(repr=False)

    @property
    def eta(self) -> Array:
        """The mass that the intermediate measure puts on each point of y."""
        return self.solution.eta

    @property
    def kept(self) -> Array:
        """The mass that it leaves at each point of x: zero unless f'(inf) is finite."""
        return self.solution.kept

    @property
    def plan(self) -> Any:
        """The (m, n) sparse array of mass moved from x to y; None for an envelope."""
        return self.solution.plan

    @property
    def potential(self) -> Array:
        """The dual variable at each point of y."""
        return self.solution.potential

    @property
    def gradient(self) -> Array:
        """The derivative of the value in x, shaped like x."""
        return self.solution.gradient

    @property
    def y_gradient(self) -> Array:
        """The derivative of the value in y, shaped like y."""
        return self.solution.y_gradient

    def critic(self, points: ArrayLike) -> Array:
        """The dual function at any points: high where x has more mass than y."""
        return self.solution.critic(points)
