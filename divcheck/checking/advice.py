"""Which direction, proximal and alpha to train with."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from divcheck.checking.coverage import TailPair
from divcheck.checking.direction import ROLES
from divcheck.divergences import Proximal, W1Proximal, W2Proximal
from divcheck.symbolic.estimability import ESTIMABLE, estimability
from divcheck.symbolic.ranges import AlphaRange, finite_alphas, rate_alphas

_PREFERRED_ALPHAS = (Fraction(2), Fraction(3, 2), Fraction(1))


@dataclass(frozen=True, kw_only=True)
class Objective:
    """The alphas proved finite, and proved to have a rate, for one proximal in one direction.

    `estimable` says whether samples estimate it without clipping when alpha >= 1.
    """

    proximal: type[Proximal]
    reverse: bool
    finite: AlphaRange
    rate: AlphaRange
    estimable: bool

    @property
    def label(self) -> str:
        return " ‖ ".join(ROLES[::-1] if self.reverse else ROLES)

    def to_dict(self) -> dict[str, Any]:
        return {
            "divergence": self.proximal.__name__,
            "direction": "reverse" if self.reverse else "forward",
            "finite": self.finite.to_dict(),
            "rate": self.rate.to_dict(),
            "estimable": self.estimable,
        }


@dataclass(frozen=True, kw_only=True)
class Advice:
    """The four objectives, and the one to try first."""

    objectives: tuple[Objective, ...]
    choice: Objective
    alpha: Fraction
    why: str

    def __str__(self) -> str:
        return f"W1 proximal, {self.choice.label}, α = {self.alpha}: {self.why}."

    def to_dict(self) -> dict[str, Any]:
        chosen = self.choice.to_dict()
        return {
            "divergence": chosen["divergence"],
            "direction": chosen["direction"],
            "alpha": float(self.alpha),
            "why": self.why,
            "objectives": [objective.to_dict() for objective in self.objectives],
        }


def _objective(proximal: type[Proximal], reverse: bool, tails: TailPair, d: int) -> Objective:
    question = (proximal(alpha=2), tails.p, tails.q)
    return Objective(
        proximal=proximal,
        reverse=reverse,
        finite=finite_alphas(*question, d=d),
        rate=rate_alphas(*question, d=d),
        estimable=estimability(*question, d=d).status == ESTIMABLE,
    )


def _best_alpha(objective: Objective) -> Fraction:
    return next((a for a in _PREFERRED_ALPHAS if a in objective.finite), Fraction(1, 2))


def advise(forward: TailPair, backward: TailPair, d: int, tail_fault: str | None) -> Advice:
    """Recommend an objective that is proved finite and can see the model's fault.

    A divergence charges for mass that its first argument has and its second lacks, so only
    data || model sees a tail that is too light. W1 is finite wherever W2 is.
    """
    objectives = tuple(
        _objective(proximal, reverse, tails, d)
        for proximal in (W1Proximal, W2Proximal)
        for reverse, tails in ((False, forward), (True, backward))
    )
    if tail_fault is None:
        choice = max(objectives[:2], key=lambda option: (option.estimable, _best_alpha(option)))
    else:
        choice = objectives[tail_fault == "too light"]
    alpha = _best_alpha(choice)
    if alpha < 1:
        why = "without clipping, no larger α is proved finite"
    elif choice.estimable:
        why = "finite and estimable"
    else:
        why = "finite, but clip the far points"
    if tail_fault is not None:
        why = f"it sees a tail that is {tail_fault}; {why}"
    return Advice(objectives=objectives, choice=choice, alpha=alpha, why=why)
