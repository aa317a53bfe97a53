"""The words of a check: its conclusion, and the one screen that leads with the findings."""

import math
from collections.abc import Sequence
from dataclasses import replace

from divcheck import tails
from divcheck.checking.comparison import Comparison
from divcheck.checking.diagnostics import lone_driver
from divcheck.checking.findings import Finding
from divcheck.checking.layout import WIDTH, aligned, wrapped
from divcheck.checking.numerals import amount, digits_for, level_text, listed, p_text, rows_text
from divcheck.checking.quantiles import Quantile
from divcheck.checking.sides import Side
from divcheck.core.spelling import on_command_line
from divcheck.tail_estimation.index import TailIndex

_SHOWN_COLUMNS = 3
_HEIGHT = 24
_UNSETTLED = (0.2, 5)  # Within these multiples of the level, a new draw of the model may cross it.


def fault_text(check: Comparison) -> str | None:
    """The kind of fault, in a few words."""
    if check.tail_fault:
        return f"its tail is {check.tail_fault}"
    views = {finding.view for finding in check.findings}
    if "dependence" in views and not views & {"body", "tail"}:
        return "the margins agree, but the dependence does not"
    return None


def conclusion(check: Comparison) -> str:
    p, fault = p_text(check.p_value), fault_text(check)
    if check.rejected:
        return f"The model does not match the data ({p}){f': {fault}' if fault else ''}."
    return f"No difference beyond sampling noise was found between the model and the data ({p})."


def _reach_text(check: Comparison) -> str:
    beyond = f"say little beyond the {level_text(check.reach)} point"
    if check.test.block_length > 1:
        if not (check.x.dependent or check.y.dependent):
            return f"Read as a series, {min(check.test.sizes):,} rows {beyond}."
        return (
            f"A series shows little: its rows are worth about {amount(check.telling_rows, 2)} "
            f"independent ones, which {beyond}, and a calm stretch cannot refute a heavy model."
        )
    fewer = "The model's " if check.test.sizes[0] < check.test.sizes[1] else ""
    return f"{fewer}{min(check.test.sizes):,} rows {beyond}."


def remarks(check: Comparison, model: str = "the model") -> list[str]:
    """What the verdict does not say."""
    (model_rows, data_rows), found = check.test.sizes, []
    if not check.rejected or check.test.block_length > 1:
        found.append(_reach_text(check))
    is_close = _UNSETTLED[0] <= check.p_value / check.options.level <= _UNSETTLED[1]
    if is_close and check.x.law is None and model_rows < 10 * min(data_rows, check.telling_rows):
        found.append(
            f"Another draw from {model} may change its verdict; {20 * data_rows:,} rows of it, "
            "or its law, would settle it."
        )
    if check.x.weights is not None or check.y.weights is not None:
        found.append(
            f"The test kept {model_rows:,} and {data_rows:,} rows, in proportion to their "
            "weights, so it can miss what the figures show."
        )
    pair = check.pair
    rounded = (
        [  # Only where it could matter.
            f"{pair.columns[k]} in {each}"
            for k, each in enumerate(pair.resolutions)
            if (each and (each.digits or 9) < 4) or each.step > 0.02 * pair.ordered(k)[1].scale
        ]
        if any(pair.resolutions)
        else []
    )
    return found + ([f"Both are read as rounded: {listed(rounded, 3)}."] if rounded else [])


def _index_text(index: TailIndex) -> str:
    if index.capped and index.limits:
        limits = listed([amount(each) for each in index.limits], 3)
        return f"capped at {limits}, before that {_index_text(replace(index, capped=0))}"
    if index.low == math.inf:
        return "no power tail"
    if index.low == index.high:
        return f"index {index.index:.3g}"
    if index.index == math.inf:
        return str(replace(index, may_be_lognormal=False))
    upper = f"to {index.high:.2f}" if index.high < math.inf else "and up"
    return f"index {index.index:.2f} ({index.low:.2f} {upper})"


def _moments_text(index: TailIndex) -> str:
    if index.index == math.inf or index.low > 2:
        return ""
    if index.low > 1:
        return f": a mean, {'perhaps ' * (index.high > 2)}no variance"
    return f": {'perhaps ' * (index.high > 1)}no mean"


def tail_texts(check: Comparison, k: int) -> list[tuple[str, str]]:
    """A label and both indices for each side of column k on which the data have a tail."""
    edges, found = check.pair.ordered(k)[1].edges, []
    for name, is_edge in zip(("left", "right"), edges, strict=True):
        model, data = (getattr(index, name) or index for index in check.indices(k))
        if not is_edge or min(model.index, data.index) < math.inf:
            ours = _index_text(model)
            if check.x.declared and isinstance(check.x.tail, tails.Radial | tails.Sides):
                known = tails.sides(check.x.tail)[name == "right"]
                is_named = check.pair.d == 1 and model.low == math.inf
                ours = str(known).removesuffix(" tail") if is_named else ours
            found.append((name, f"model: {ours}; data: {_index_text(data)}{_moments_text(data)}"))
    if len(found) == 2 and found[0][1] == found[1][1]:
        return [("tails", found[0][1])]
    return [
        (f"{name} tail" if len(found) > 1 or name == "left" else "tail", t) for name, t in found
    ]


def value_text(value: float, rows: Sequence[Quantile], scale: float) -> str:
    """Three digits, or as many more as the column's distance from zero needs."""
    return amount(value, digits_for(min(abs(row.data) for row in rows), scale))


def ranged(value: float, low: float, high: float, rows: Sequence[Quantile], scale: float) -> str:
    middle, start, end = (value_text(each, rows, scale) for each in (value, low, high))
    if low == high:
        return middle
    if math.isinf(low) != math.isinf(high):
        return f"{middle} ({start} and up)" if high == math.inf else f"{middle} (up to {end})"
    return middle if math.isinf(low) else f"{middle} ({start} to {end})"


def quantile_table(check: Comparison, k: int, wide: bool = False) -> list[tuple[str, ...]]:
    """If `wide`, the model has its intervals too."""
    rows, scale = check.quantiles_of(k), check.pair.ordered(k)[1].scale
    headings = ("model", "data (95% interval)", "rows beyond", "expected")
    table: list[tuple[str, ...]] = [(check.pair.columns[k], *headings, "mean beyond: model, data")]
    for row in rows:
        ends = (row.model_low, row.model_high) if wide else (row.model, row.model)
        means = (row.model_mean_beyond, row.data_mean_beyond)
        shown = ("-" if mean is None else value_text(mean, rows, scale) for mean in means)
        table.append(
            (
                level_text(row.level),
                ranged(row.model, *ends, rows, scale),
                ranged(row.data, row.low, row.high, rows, scale),
                rows_text(row.beyond),
                rows_text(row.expected),
                "" if means == (None, None) else " and ".join(shown),
            )
        )
    return table


def divergence_text(check: Comparison) -> str:
    ways = (
        f"{way.label} {'≥ ' * (way.clipped_share > 0)}{solved.value:.2g}, {way.verdict.status}"
        for way, solved in zip(check.directions, check.estimates, strict=True)
    )
    return f"{check.settings.divergence.label.partition(',')[0]} divergence: {'; '.join(ways)}."


def input_text(side: Side) -> str:
    size = "a law" if side.law else f"{len(side.points):,} rows"
    return "; ".join((f"{side.name}, {size}", *side.notes))


def leading(findings: Sequence[Finding], count: int) -> list[Finding]:
    """The strongest `count`, but with each view that has any, so that one cannot hide another."""
    firsts = {finding.view: k for k, finding in reversed(list(enumerate(findings)))}
    kept = list(dict.fromkeys([*sorted(firsts.values()), *range(len(findings))]))[:count]
    return [findings[k] for k in sorted(kept)]


def finding_lines(findings: Sequence[Finding]) -> list[str]:
    lines, indent = [], 4 + max((len(finding.view) for finding in findings), default=0)
    for finding in findings:
        p = p_text(finding.p_value)
        first, *rest = wrapped(finding.text, f"  {finding.view}", indent, WIDTH - 11)
        lines += [first.ljust(WIDTH - 9) + p, *rest]
    return lines


def summary(check: Comparison, in_full: bool = False) -> list[str]:
    single = len(check.pair.columns) == 1
    findings = check.findings if in_full else leading(check.findings, 3 if single else 6)
    lines = [*wrapped(conclusion(check)), *[""] * check.rejected, *finding_lines(findings)]
    if more := len(check.findings) - len(findings):
        lines.append(f"  and {more:,} more finding{'s' * (more > 1)}")
    lines += wrapped(" ".join(remarks(check)), indent=2 * check.rejected)
    shown = check.focus[: None if in_full else max(_SHOWN_COLUMNS, len(check.pair.sums))]
    for k in shown:
        plain = quantile_table(check, k)
        tables = map(aligned, (quantile_table(check, k, True), plain, [row[:-1] for row in plain]))
        fitting = (table for table in tables if in_full or max(map(len, table)) <= WIDTH)
        lines += ["", *next(fitting, aligned(plain))]
        for label, text in tail_texts(check, k):
            lines += wrapped(text, f"  {label}", 14 if " " in label else 9)
    lines += ["", *wrapped(f"Model: {input_text(check.x)}. Data: {input_text(check.y)}.")]
    if not in_full:
        lines += wrapped(divergence_text(check))
        lines += [line for way in check.directions for line in wrapped(lone_driver(way))]
        hidden = len(check.pair.columns) - len(shown)
        columns = f"{hidden:,} more column{'s' * (hidden > 1)}, " * bool(hidden)
        name = "--details" if on_command_line.get() else ".details()"
        lines.append(f"{name} shows {columns}brackets, rules, bias and what to train with.")
    is_too_long = single and not in_full and len(lines) > _HEIGHT
    return [line for line in lines if line or not is_too_long]
