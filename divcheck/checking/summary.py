"""The words of a check and a ranking: the conclusion, and the one-screen summary."""

import textwrap
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING

from divcheck.checking.advice import Objective
from divcheck.checking.diagnostics import drivers
from divcheck.checking.direction import Direction
from divcheck.checking.regions import Region
from divcheck.checking.sources import Side
from divcheck.tail_estimation.index import TailIndex

if TYPE_CHECKING:
    from divcheck.checking.ranking import Ranking
    from divcheck.checking.result import Check

WIDTH = 100
_LISTED_SCALES = 6


def bracket_text(lower: float, upper: float) -> str:
    """Rounded outwards, so that the printed bracket is still a bracket.

    >>> bracket_text(2 / 3, 2 / 3)
    '[0.6666666, 0.6666667]'
    """
    ends = ((lower, ROUND_FLOOR), (upper, ROUND_CEILING))
    low, high = (float(Context(7, way).create_decimal(end)) for end, way in ends)
    return f"[{low:.7g}, {high:.7g}]"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share >= 0.1 else f"{100 * share:.2g}%"


def p_text(p_value: float) -> str:
    return f"p = {p_value:.3g}" if p_value < 0.1 else f"p = {p_value:.2f}"


def conclusion(check: "Check") -> str:
    p, fault = p_text(check.p_value), check.tail_fault
    if check.rejected:
        return f"The model does not match the data ({p})" + (
            f": its tail is {fault}." if fault else "."
        )
    if fault or check.misses:
        found = f"the model's tail is {fault}" if fault else "the model misses in one region"
        return f"The overall test finds no difference ({p}), but {found}."
    return f"No difference beyond sampling noise was found between the model and the data ({p})."


def permutation_text(check: "Check") -> str:
    test = check.test
    text = (
        f"{test.exceeded} of {test.permutations} random reshuffles differed as much as these "
        "samples, in either direction."
    )
    if test.block_length > 1:
        text += f" Rows are serially dependent, so blocks of {test.block_length} were permuted."
    if test.sizes != (len(check.x.points), len(check.y.points)):
        text += " The test used a subsample of {:,} and {:,} rows.".format(*test.sizes)
    if check.x.weights is not None or check.y.weights is not None:
        text += " Rows were kept in proportion to their weights; for counts, pass --counts."
    return text


def input_text(source: Side) -> str:
    return "; ".join((f"{source.name}, {len(source.points):,} rows", *source.notes))


def _side(index: TailIndex | None) -> str | None:
    """How a side's tail reads, if it has a power tail."""
    return None if index is None or index.index == float("inf") else str(index)


def tail_text(source: Side) -> str:
    index = source.index
    if source.declared is not None:
        return f"{source.declared} (declared)"
    left, right = _side(index.left), _side(index.right)
    if bool(left) != bool(right) and _side(index):
        return f"{'left' if left else 'right'} side, {index}"
    if left and right and str(index) in (left, right):
        return f"left side, {left}; right side, {right}"
    return str(index)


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


def driver_text(direction: Direction) -> str | None:
    """Name a row that sets the value by itself, as a typing error in a file would."""
    value = direction.estimate.value
    if value <= 2 * direction.noise_floor:
        return None
    top = drivers(direction, 1)
    if top.effects.sum() <= value / 2:
        return None
    return f"most of it comes from row {top.positions[0] + 1:,} of the {direction.names[0]} alone"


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


def floor_text(check: "Check") -> str | None:
    """Reconcile a rejection with values that look like noise."""
    if check.rejected and all(d.estimate.value < 1.5 * d.noise_floor for d in check.directions):
        return "Both values are near their floors; the floors are rough, and the test decides."
    return None


def subsample_text(check: "Check") -> str | None:
    used = len(check.forward.p.points), len(check.forward.q.points)
    if used == (len(check.x.points), len(check.y.points)):
        return None
    return "The values use a subsample of {:,} and {:,} rows; see --max-rows.".format(*used)


def region_text(region: Region) -> str:
    shares = f"model {percent(region.model_share)}, data {percent(region.data_share)}"
    return f"{region.where}: {shares}"


def range_text(objective: Objective) -> str:
    rate = "" if objective.rate.empty else f" (rate: {objective.rate})"
    return f"{objective.finite}{rate}"


def _short(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


def scales_text(check: "Check") -> str:
    if not check.settings.rescale:
        return "columns in their own units"
    columns, scales = check.y.columns, check.scaling.scale
    if len(columns) > _LISTED_SCALES:
        return f"{len(columns)} columns divided by {scales.min():.3g} to {scales.max():.3g}"
    pairs = zip(columns, scales, strict=True)
    return "in units of " + ", ".join(f"{name} / {_short(scale)}" for name, scale in pairs)


def _printable(text: str) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _line(label: str, text: str | None, indent: int = 0) -> list[str]:
    return textwrap.wrap(
        _printable(text or ""),
        WIDTH,
        initial_indent=label.ljust(indent),
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _row(label: str, text: str | None) -> list[str]:
    return _line(f"  {label}", text, 16)


def _input_lines(role: str, source: Side) -> list[str]:
    return _row(role, input_text(source)) + _row("", f"tail: {tail_text(source)}")


def _miss_lines(check: "Check") -> list[str]:
    lines = _row("tail", region_text(check.tail_miss)) if check.tail_miss else []
    for region in check.misses:
        lines += _row("too much" if region.too_much else "too little", region_text(region))
    if not lines:
        return ["Where the model misses: no single region stands out from noise."]
    return ["Where the model misses (shares of all rows)", *lines]


def summarise(check: "Check") -> str:
    lines = [*_line("", check.conclusion), *_line("", permutation_text(check)), ""]
    lines += ["Samples (a smaller tail index means a heavier tail)"]
    lines += [*_input_lines("model", check.x), *_input_lines("data", check.y)]
    lines += ["", *_miss_lines(check), ""]
    lines += _line("", f"Divergence ({check.settings.divergence.label}; {scales_text(check)})")
    lines += [
        "  A ‖ B charges for mass that A has and B lacks; the floor compares two halves of A."
    ]
    for direction in check.directions:
        lines += _row(direction.label, size_text(direction))
        lines += _row("", driver_text(direction)) + _row("", str(direction.debiased or ""))
        lines += _row("", verdict_text(direction)) + _row("", proviso_text(direction))
        lines += _row("", clipping_text(direction))
    lines += _line("", floor_text(check), 2) + _line("", subsample_text(check), 2)
    lines += ["", *_line("", f"Train with {check.advice}")]
    objectives = check.advice.objectives
    for w1, w2 in zip(objectives[:2], objectives[2:], strict=True):
        ranges = f"W1 is proved finite for {range_text(w1)}, W2 for {range_text(w2)}"
        lines += _row(w1.label, ranges)
    return "\n".join(lines)


def _listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def ranking_conclusion(ranking: "Ranking") -> str:
    best = ranking.entries[0]
    lead = f"but within noise of {_listed(best.ties)}" if best.ties else "by more than noise"
    if all(entry.check.rejected for entry in ranking.entries):
        return f"{best.name} is closest to the data, {lead}. No model matches the data."
    return f"{best.name} is closest to the data, {lead}."


def ranking_method(ranking: "Ranking") -> str:
    name = ranking.entries[0].check.settings.divergence.label
    return (
        f"The score is the larger direction of the divergence ({name}), on clipped points in "
        "the data's scale, with {:,} rows of each model and {:,} of the data. ± is a "
        "standard error. Each p-value is that model's own check."
    ).format(*ranking.rows)


def ranking_table(ranking: "Ranking") -> list[tuple[str, ...]]:
    places = {entry.name: str(k) for k, entry in enumerate(ranking.entries, start=1)}
    table: list[tuple[str, ...]] = [("", "model", "score", "within noise of", "own check")]
    for entry in ranking.entries:
        check = entry.check
        outcome = "rejected" if check.rejected else "not rejected"
        remarks = [f"{outcome} ({p_text(check.p_value)})"]
        remarks += [f"tail {check.tail_fault}"] if check.tail_fault else []
        remarks += ["infinite"] if check.infinite else []
        ties = ", ".join(places[name] for name in entry.ties) or "-"
        score = f"{entry.score:.3g} ± {entry.error:.2g}"
        table.append((places[entry.name], _printable(entry.name), score, ties, ", ".join(remarks)))
    return table


def summarise_ranking(ranking: "Ranking") -> str:
    table = ranking_table(ranking)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    lines = [*_line("", ranking.conclusion), "", *rows, "", *_line("", ranking_method(ranking))]
    for source in (*(entry.check.x for entry in ranking.entries), ranking.entries[0].check.y):
        notes = [*source.notes, *["serially dependent, so taken in blocks"] * source.dependent]
        lines += _line("", f"{source.name}: {'; '.join(notes)}." if notes else None)
    return "\n".join(lines)
