"""The words behind `--details`: the test, the tails, each direction and what to train with."""

from divcheck.checking.advice import Objective
from divcheck.checking.comparison import Comparison
from divcheck.checking.diagnostics import lone_driver
from divcheck.checking.direction import Direction
from divcheck.checking.layout import wrapped
from divcheck.checking.numerals import percent
from divcheck.checking.sides import Side
from divcheck.core.bracket import bracket_text
from divcheck.core.spelling import option

_LISTED_SCALES = 6


def method_text(check: Comparison) -> str:
    test = check.test
    draws = "draws from a normal law that allows for serial dependence"
    text = (
        f"{test.exceeded} of {test.permutations:,} "
        f"{draws if test.block_length > 1 else 'random reshuffles of the rows'} showed a fault as "
        "clear as these samples do, in any view."
    )
    if test.sizes != (len(check.x.points), len(check.y.points)):
        text += " The test used a subsample of {:,} and {:,} rows.".format(*test.sizes)
    return text


def tail_text(side: Side) -> str:
    """The tail on which the verdicts rest."""
    if side.declared is not None:
        return f"{side.tail} ({'of the law' if side.law else 'declared'})"
    left, right = side.index.left, side.index.right
    if left is None or right is None or str(left) == str(right):
        return str(side.index)
    return f"left: {left}; right: {right}"


def size_text(direction: Direction) -> str:
    estimate = direction.estimate
    return (
        f"{estimate.value:.4g}, against a noise floor of {direction.noise_floor:.2g}; "
        f"solver bracket {bracket_text(estimate.lower, estimate.upper)}"
    )


def verdict_text(direction: Direction) -> str:
    verdict = direction.verdict
    rule = f" [{verdict.rule}{', model-derived' * verdict.derived}]" if verdict.source else ""
    return f"{verdict.status}: {verdict.reason.rstrip('.')}{rule}"


def proviso_text(direction: Direction) -> str | None:
    """What a verdict needs beyond the two indices."""
    p, q = direction.names
    if direction.tails.uncovered and direction.verdict.status == "unknown":
        return f"the {q}'s far points miss directions of the {p}'s, so it may be lighter there"
    if direction.verdict.status == "infinite" and direction.may_be_lognormal:
        return f"this assumes a power tail; were the {p} lognormal, it would be finite"
    by_density = direction.verdict.status == "finite" and direction.clip_radius is not None
    if by_density and direction.verdict.assumes and direction.p.points.shape[1] > 1:
        return f"this assumes that the {q}'s tail reaches every direction that the {p}'s does"
    return None


def clipping_text(direction: Direction) -> str | None:
    if direction.clip_radius is None:
        return None
    can = "cannot" if direction.estimable.status == "not estimable" else "may not"
    if not direction.clipped_share:
        return f"samples {can} estimate it, but no row lay far enough out to be clipped"
    return (
        f"samples {can} estimate it, so the farthest {percent(direction.clipped_share)} "
        f"were clipped to radius {direction.clip_radius:.3g}"
    )


def subsample_text(check: Comparison) -> str | None:
    used = len(check.forward.p.points), len(check.forward.q.points)
    if used == (len(check.x.points), len(check.y.points)):
        return None
    return f"The values use {used[0]:,} and {used[1]:,} rows; {option('max_rows')} changes that."


def range_text(objective: Objective) -> str:
    rate = "" if objective.rate.empty else f" (rate: {objective.rate})"
    return f"{objective.finite}{rate}"


def _short(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def scales_text(check: Comparison) -> str:
    if not check.settings.rescale:
        return "columns in their own units"
    columns, scales = check.y.columns, check.scaling.scale
    if len(columns) > _LISTED_SCALES:
        return f"{len(columns)} columns divided by {scales.min():.3g} to {scales.max():.3g}"
    pairs = zip(columns, scales, strict=True)
    return "in units of " + ", ".join(f"{name} / {_short(scale)}" for name, scale in pairs)


def _row(label: str, text: str | None) -> list[str]:
    return wrapped(text, f"  {label}", 16)


def lines(check: Comparison) -> list[str]:
    found = [*wrapped(method_text(check)), "", "Tails (a smaller index means a heavier tail)"]
    found += [*_row("model", tail_text(check.x)), *_row("data", tail_text(check.y)), ""]
    found += wrapped(f"Divergence ({check.settings.divergence.label}; {scales_text(check)})")
    found += [
        "  A ‖ B charges for mass that A has and B lacks; the floor compares two halves of A."
    ]
    for direction, debiased in zip(check.directions, check.debiased, strict=True):
        found += _row(direction.label, size_text(direction))
        found += _row("", lone_driver(direction)) + _row("", str(debiased or ""))
        found += _row("", verdict_text(direction)) + _row("", proviso_text(direction))
        found += _row("", clipping_text(direction))
    found += [*wrapped(subsample_text(check), indent=2), "", *wrapped(f"Train with {check.advice}")]
    objectives = check.advice.objectives
    for w1, w2 in zip(objectives[:2], objectives[2:], strict=True):
        ranges = f"W1 is proved finite for {range_text(w1)}, W2 for {range_text(w2)}"
        found += _row(w1.label, ranges)
    return found
