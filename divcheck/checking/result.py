"""What a check found."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from divcheck.checking import summary
from divcheck.checking.advice import Advice
from divcheck.checking.direction import Direction
from divcheck.checking.permutation import PermutationTest
from divcheck.checking.regions import Region, tail_fault
from divcheck.checking.settings import CheckOptions
from divcheck.checking.sources import Side
from divcheck.core.robust import Scaling
from divcheck.estimation.result import Estimate


@dataclass(frozen=True, kw_only=True, eq=False)
class Check:
    """The result of `check`. Print it for the one-screen summary.

    `misses` holds the regions that differ beyond noise, and `tail_miss` the tail if it does.
    """

    x: Side
    y: Side
    forward: Direction
    reverse: Direction
    test: PermutationTest
    misses: tuple[Region, ...]
    tail_miss: Region | None
    bands: tuple[Region, ...]
    advice: Advice
    scaling: Scaling = field(repr=False)
    settings: CheckOptions = field(repr=False)

    @property
    def directions(self) -> tuple[Direction, Direction]:
        return self.forward, self.reverse

    @property
    def estimate(self) -> Estimate:
        """D(x || y) on the scaled columns."""
        return self.forward.estimate

    @property
    def p_value(self) -> float:
        return self.test.p_value

    @property
    def rejected(self) -> bool:
        return self.p_value <= self.settings.level

    @property
    def infinite(self) -> bool:
        """Whether either direction is proved infinite."""
        return any(direction.verdict.status == "infinite" for direction in self.directions)

    @property
    def tail_fault(self) -> str | None:
        """Whether the model's tail is "too light" or "too heavy", if either is clear."""
        return tail_fault(self.tail_miss)

    @property
    def conclusion(self) -> str:
        return summary.conclusion(self)

    def __str__(self) -> str:
        return summary.summarise(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def to_dict(self) -> dict[str, Any]:
        """What `divcheck check --json` prints."""
        sides = {"x": self.x, "y": self.y}
        ways = {"forward": self.forward, "reverse": self.reverse}
        return {
            "conclusion": self.conclusion,
            "rejected": self.rejected,
            "p_value": self.p_value,
            "test": self.test.to_dict(),
            "estimate": self.forward.estimate_dict(),
            "reverse_estimate": self.reverse.estimate_dict(),
            "noise_floor": {key: way.noise_floor for key, way in ways.items()},
            "verdict": {key: way.verdict_dict() for key, way in ways.items()},
            "tails": {
                key: side.index.to_dict() | {"declared": side.declared and str(side.declared)}
                for key, side in sides.items()
            },
            "tail_fault": self.tail_fault,
            "tail_miss": self.tail_miss and self.tail_miss.to_dict(),
            "misses": [region.to_dict() for region in self.misses],
            "bands": [band.to_dict() for band in self.bands],
            "training": self.advice.to_dict(),
            "inputs": {key: side.to_dict() for key, side in sides.items()},
            "columns": list(self.y.columns),
            "centres": self.scaling.centre.tolist(),
            "scales": self.scaling.scale.tolist(),
            "divergence": self.settings.divergence.label,
            "level": self.settings.level,
            "seed": self.settings.seed,
            "version": version("divcheck"),
        }
