"""What a check found, as text and as plain data."""

from importlib.metadata import version
from typing import Any

from divcheck.checking import details, screen
from divcheck.checking.comparison import Comparison
from divcheck.core.strict_json import strict


class Check(Comparison):
    """The result of `check`. Print it for the one-screen summary, or `details()` for the rest.

    `findings` and `quantiles` hold the screen's figures, and `forward` and `reverse` the two
    directions of the divergence.
    """

    @property
    def conclusion(self) -> str:
        return screen.conclusion(self)

    def __str__(self) -> str:
        return "\n".join(screen.summary(self))

    def details(self) -> str:
        """The screen in full, then brackets, rules, bias and what to train with."""
        return "\n".join([*screen.summary(self, in_full=True), "", *details.lines(self)])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def to_dict(self) -> dict[str, Any]:
        """What `divcheck check --json` prints."""
        sides = {"x": self.x, "y": self.y}
        ways = {"forward": self.forward, "reverse": self.reverse}
        pair, _ = self.pair, self.debiased
        plain: dict[str, Any] = strict(
            {
                "conclusion": self.conclusion,
                "rejected": self.rejected,
                "p_value": self.p_value,
                "findings": [finding.to_dict() for finding in self.findings],
                "quantiles": [row.to_dict() for row in self.quantiles],
                "reach": self.reach,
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
                "combined": {name: weights.tolist() for name, weights in pair.sums.items()},
                "rounding": {
                    name: str(each)
                    for name, each in zip(pair.columns, pair.resolutions, strict=True)
                    if each
                },
                "centres": self.scaling.centre.tolist(),
                "scales": self.scaling.scale.tolist(),
                "divergence": self.settings.divergence.label,
                "level": self.options.level,
                "seed": self.options.seed,
                "version": version("divcheck"),
            }
        )
        return plain
