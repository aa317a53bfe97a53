"""Everything that the theory says about one pair of laws, for one divergence."""

from dataclasses import dataclass
from typing import Any

from divcheck.divergences import Divergence
from divcheck.symbolic.estimability import NOT_ESTIMABLE, estimability
from divcheck.symbolic.finiteness import finiteness
from divcheck.symbolic.problem import pose
from divcheck.symbolic.ranges import AlphaRange, finite_alphas, rate_alphas
from divcheck.symbolic.rates import sample_complexity
from divcheck.symbolic.theorems import FINITE
from divcheck.symbolic.verdict import Verdict


@dataclass(frozen=True)
class Overview:
    """The verdict on finiteness, then the questions that go with it. Absent ones do not apply."""

    verdict: Verdict
    related: dict[str, Verdict]
    alphas: dict[str, AlphaRange]

    @property
    def finite_but_not_estimable(self) -> bool:
        sampled = self.related.get("estimability")
        return self.verdict.status == FINITE and bool(sampled and sampled.status == NOT_ESTIMABLE)

    def to_dict(self) -> dict[str, Any]:
        parts: dict[str, Verdict | AlphaRange] = {**self.related, **self.alphas}
        rest = {name: part.to_dict() for name, part in parts.items()}
        flag = {"finite_but_not_estimable": self.finite_but_not_estimable}
        return self.verdict.to_dict() | flag | rest

    def __str__(self) -> str:
        lines = [str(self.verdict), ""]
        for name, verdict in self.related.items():
            credit = f" [{verdict.rule}{', derived' * verdict.derived}]" if verdict.source else ""
            lines.append(f"{_LABELS[name]}: {verdict.headline}. {verdict.reason}{credit}")
        lines += [f"{_LABELS[name]}: {values}" for name, values in self.alphas.items()]
        if self.finite_but_not_estimable:
            lines += ["", "Finite but not estimable: clip the samples, or use α below 1."]
        return "\n".join(lines).rstrip()


_LABELS = {
    "estimability": "From samples",
    "rate": "Rate",
    "alpha_divergence": "Plain α-divergence",
    "wasserstein": "Plain Wasserstein distance",
    "finite_alphas": "Proved finite for",
    "rate_alphas": "Proved rate for",
}


def overview(
    divergence: Divergence,
    p: Any = None,
    q: Any = None,
    *,
    d: Any = None,
    intrinsic_dim: Any = None,
    embedding: str | None = None,
    **given: Any,
) -> Overview:
    """Ask every question that applies. The arguments are those of `finiteness`."""
    asked = {"d": d, **given}
    embedded = {"intrinsic_dim": intrinsic_dim, "embedding": embedding}
    verdict = finiteness(divergence, p, q, **asked, **embedded)
    if intrinsic_dim is not None or embedding is not None:
        return Overview(verdict, {}, {})  # Corollary 1 speaks of finiteness alone.
    problem = pose(divergence, p, q, **asked)
    related = {"estimability": estimability(divergence, p, q, **asked)}
    if problem.d is not None:
        related["rate"] = sample_complexity(divergence, p, q, **asked)
    if not divergence.parts:
        return Overview(verdict, related, {})
    for name, part in zip(("alpha_divergence", "wasserstein"), divergence.parts, strict=True):
        related[name] = finiteness(part, p, q, **asked)
    alphas = {}
    if not problem.free_symbols:
        alphas["finite_alphas"] = finite_alphas(divergence, p, q, **asked)
        if problem.d is not None:
            alphas["rate_alphas"] = rate_alphas(divergence, p, q, **asked)
    return Overview(verdict, related, alphas)
