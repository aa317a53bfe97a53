"""From the test's clues to findings: one for each place, and none that another explains."""

from dataclasses import dataclass, field
from typing import Any, Literal

from divcheck.checking.describing import describe
from divcheck.checking.pair import Pair
from divcheck.checking.regions import Region
from divcheck.checking.tested import Tested
from divcheck.checking.views.evidence import Clue, End, PermutationTest, View


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One way in which the model is wrong.

    `p_value` is adjusted for all that the test looked at. `model` and `data` give the size of the
    fault: each one's value of `measure`. `corner` is that of a pair of columns. `tail` is set if a
    shift or a change of scale would not mend the tail.
    """

    view: View
    columns: tuple[str, ...]
    side: End | None
    p_value: float
    text: str
    measure: str
    model: float
    data: float
    corner: str | None = None
    tail: Literal["too light", "too heavy"] | None = None
    region: Region | None = field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        plain = vars(self) | {"columns": list(self.columns)}
        return {key: value for key, value in plain.items() if key != "region"}


def _in_body_if_near(clue: Clue, pair: Pair) -> Clue:
    """A model that spills over a near edge of the data, such as a deductible, has no tail there."""
    if clue.view != "tail" or clue.side is None or len(clue.columns) > 1 or clue.z > 0:
        return clue
    is_near = pair.ordered(clue.columns[0])[1].edges[clue.side == "right"]
    return clue._replace(view="body", kind="edge") if is_near else clue


def _without_lopsided(clues: list[Clue]) -> list[Clue]:
    """Of clues in order of strength, leave out both tails together where one alone is stronger."""
    sided, kept = set(), []
    for clue in clues:
        if clue.view == "tail" and clue.side:
            sided.add(clue.columns)
        if clue.view != "tail" or clue.side or clue.columns not in sided:
            kept.append(clue)
    return kept


def _strongest_by_place(clues: list[Clue], standing: set[Clue]) -> list[tuple[Clue, bool]]:
    """Of clues in order of strength, the first at each place, and whether any there stands."""
    places: dict[tuple[Any, ...], list[Clue]] = {}
    for clue in clues:
        place: tuple[Any, ...] = (
            clue.view,
            clue.columns,
            clue.side if clue.view == "tail" else None,
        )
        if clue.view == "tail" and (*place[:2], None) in places:  # Both sides were stronger.
            place = (*place[:2], None)
        places.setdefault(place, []).append(clue)
    return [
        (first, any(c in standing and (c.z > 0) == (first.z > 0) for c in (first, *rest)))
        if first.view == "tail"
        else (first, first.view != "dependence" or not standing.isdisjoint((first, *rest)))
        for first, *rest in places.values()
    ]


def _explained(found: list[tuple[Clue, bool]], test: PermutationTest) -> set[Clue]:
    """The clues that echo others: every fault shows in the whole, and a wrong scale far out."""
    by_column: dict[int, list[Clue]] = {}
    for clue, stands in found:
        for column in clue.columns if stands or clue.view == "tail" else ():
            by_column.setdefault(column, []).append(clue)
    echoes = set()
    for clue, stands in found:
        near = {other for k in clue.columns for other in by_column.get(k, ())} - {clue}
        narrower = [o for o in near if len(o.columns) < len(clue.columns)]
        if clue.view == "whole":
            rivals = [o for o in near if o.view != "whole" or o in narrower]
            # A wave is bound to show in some interval, and a gross fault far more in the whole.
            weights = (1 if other.kind == "interval" else 4 for other in rivals)
            explained = sum(w * test.strength(o) for w, o in zip(weights, rivals, strict=True))
            is_echo = explained > test.strength(clue)
        elif clue.family in ("centres", "tails", "all pairs"):
            is_echo = any(other.view == clue.view for other in narrower)
        else:
            is_echo = False
        causes = ("body",) if clue.view == "tail" else ("body", "tail")
        if is_echo or (not stands and any(other.view in causes for other in near)):
            echoes.add(clue)
    wavy = {clue.columns for clue, _ in found if clue.view == "whole" and clue not in echoes}
    return echoes | {c for c, _ in found if c.kind == "interval" and c.columns in wavy}


def findings_of(tested: Tested, pair: Pair, level: float) -> tuple[Finding, ...]:
    """Strongest first. The first has the test's p-value, so there is one exactly if it rejects."""
    test = tested.test
    if test.p_value > level:
        return ()
    clues = sorted(test.clues, key=test.strength, reverse=True)
    clues = clues[: next((k for k, c in enumerate(clues) if test.adjusted_p(c) > level), None)]
    standing = set(tested.standing(clues))
    clues = [_in_body_if_near(clue, pair) for clue in _without_lopsided(clues)]
    found = _strongest_by_place(clues, standing)
    echoes = _explained(found, test)
    kept = [each for each in found if each[0] not in echoes]
    if not kept or test.adjusted_p(kept[0][0]) > test.p_value:
        kept.insert(0, found[0])
    return tuple(
        Finding(
            view=clue.view,
            p_value=test.adjusted_p(clue),
            tail=("too light" if clue.z > 0 else "too heavy")
            if stands and clue.view == "tail"
            else None,
            **describe(clue, pair)._asdict(),
        )
        for clue, stands in kept
    )
