"""The words of a ranking."""

from collections.abc import Sequence
from dataclasses import dataclass

from divcheck.checking import screen
from divcheck.checking.layout import WIDTH, aligned, wrapped
from divcheck.checking.numerals import level_text, listed, p_text
from divcheck.checking.result import Check

METHOD = (
    "Models that pass come first, each group in order of score: a distance from the data in "
    "quantiles, far tails and dependence, ± its standard error."
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    """One model. `ties` names those with its verdict and a score within noise of its own."""

    name: str
    score: float
    error: float
    ties: tuple[str, ...]
    check: Check


def conclusion(entries: Sequence[Entry]) -> str:
    best, passed = entries[0], sum(not entry.check.rejected for entry in entries)
    if (closest := min(entries, key=lambda entry: entry.score)) is not best:
        return (
            f"{best.name} comes first as it is not rejected, on {best.check.test.sizes[0]:,} rows. "
            f"{closest.name} has the lower score, but is rejected."
        )
    if passed == 1:
        return f"{best.name} is closest to the data, and the only model that is not rejected."
    lead = f"but within noise of {listed(best.ties)}" if best.ties else "by more than noise"
    return f"{best.name} is closest to the data, {lead}." + " No model matches the data." * (
        not passed
    )


def table(entries: Sequence[Entry]) -> list[tuple[str, ...]]:
    places = {entry.name: str(k) for k, entry in enumerate(entries, start=1)}
    rows: list[tuple[str, ...]] = [("", "model", "score", "within noise of", "verdict")]
    for entry in entries:
        check = entry.check
        verdict = f"{'rejected' if check.rejected else 'not rejected'} ({p_text(check.p_value)})"
        verdict += f", tail {check.tail_fault}" if check.tail_fault else ""
        verdict += ", infinite divergence" * check.infinite
        ties = ", ".join(places[name] for name in entry.ties)
        score = f"{entry.score:.2g} ± {entry.error:.1g}"
        rows.append((places[entry.name], entry.name, score, ties, verdict))
    return rows


def focus(entries: Sequence[Entry]) -> list[int]:
    """All columns, with the sums and those that any model has wrong first."""
    failed = [entry.check for entry in entries if entry.check.rejected] or [entries[0].check]
    return list(dict.fromkeys(k for ks in zip(*(c.focus for c in failed), strict=True) for k in ks))


def quantile_table(entries: Sequence[Entry], k: int) -> list[tuple[str, ...]]:
    """The data's quantiles with their intervals, and every model's under them."""
    first = entries[0].check
    rows, scale = first.quantiles_of(k), first.pair.ordered(k)[1].scale

    def line(label: str, values: Sequence[float]) -> tuple[str, ...]:
        return (label, *(screen.value_text(value, rows, scale) for value in values))

    levels = [row.level for row in rows]
    return [
        (first.pair.columns[k], *map(level_text, levels)),
        line("data", [row.data for row in rows]),
        line("  95% from", [row.low for row in rows]),
        line("  95% to", [row.high for row in rows]),
        *(line(e.name, [row.model for row in e.check.quantiles_of(k, levels)]) for e in entries),
    ]


def summary(entries: Sequence[Entry], in_full: bool = False) -> list[str]:
    lines = [*wrapped(conclusion(entries)), "", *aligned(table(entries))]
    for entry in entries:
        if findings := screen.leading(entry.check.findings, 2):
            lines += ["", *wrapped(entry.name), *screen.finding_lines(findings)]
    for k in focus(entries)[: None if in_full else 3]:
        lines += ["", *aligned(quantile_table(entries, k))]
    best = entries[0].check
    lines += ["", *wrapped(" ".join([*screen.remarks(best, entries[0].name), METHOD]))]
    for side in (*(entry.check.x for entry in entries), best.y):
        lines += wrapped(f"{side.name}: {'; '.join(side.notes)}." if side.notes else None)
    for entry in entries if in_full else ():
        lines += ["", "=" * WIDTH, *wrapped(entry.name), "", entry.check.details()]
    return lines
