"""The model `auto`: chosen and checked on held-out rows, and then fitted to all of them."""

import numpy as np
from numpy.typing import NDArray

from divcheck.checking.check import check
from divcheck.core.progress import progress_bar
from divcheck.core.samples import Array
from divcheck.generators.catalogue import AUTO
from divcheck.generators.columnwise.chain import Chain
from divcheck.generators.columnwise.relations import Relations
from divcheck.generators.columnwise.selection import Training, calibrated, pooled, refit, select
from divcheck.generators.generator import AutoGenerator, HeldOutCheck
from divcheck.table import Table

_SPLITS, _MOST_HELD_OUT = 5, 5000
_FEWEST_CHECKED = 20


def fit_auto(
    points: Array,
    sources: NDArray[np.intp],
    columns: tuple[str, ...],
    *,
    most_steps: int | None,
    rng: np.random.Generator,
    progress: bool,
) -> AutoGenerator:
    """`sources` numbers the observations, in order: copies of one share a number, and a side."""
    is_copy = np.diff(sources, prepend=-1) == 0
    firsts = sources[~is_copy]
    count = min(max(round(len(firsts) / _SPLITS), 1), _MOST_HELD_OUT)
    relations = Relations.find(points)
    table, d = relations.with_gaps(points), len(relations.free)
    shuffled = rng.permutation(firsts)
    folds = [np.isin(sources, shuffled[k * count :][:count]) for k in range(_SPLITS)]
    with progress_bar((_SPLITS + 1) * d, AUTO, progress) as bar:

        def training(rows: NDArray[np.bool_] | slice) -> Training:
            return Training(table[rows], is_copy[rows], rng, bar.update)

        splits = ((training(~fold), table[fold]) for fold in folds if fold.any())
        chains = select(splits, relations, most_steps)
        bar.update((_SPLITS - len(chains)) * d)
        chain = refit(pooled(chains), training(slice(None)))
    is_held = folds[0]
    trial = calibrated(chains[0], training(~is_held))
    found = _check(trial, points[is_held], sources[is_held], columns, rng)
    return AutoGenerator(name=AUTO, columns=columns, n=len(points), check=found, chain=chain)


def _check(
    trial: Chain,
    held_out: Array,
    sources: NDArray[np.intp],
    columns: tuple[str, ...],
    rng: np.random.Generator,
) -> HeldOutCheck | None:
    """The sample is no larger than the held-out rows: a larger one would show the fit's noise."""
    _, first, copies = np.unique(sources, return_index=True, return_counts=True)
    # Thinning leaves independent rows with the weighted law; copies would not be independent.
    rows = held_out[first[rng.random(len(first)) * copies.max() < copies]]
    if len(rows) < _FEWEST_CHECKED:
        return None
    model, data = (Table(side, columns) for side in (trial.sample(len(rows), rng), rows))
    result = check(model, data, rng=rng, progress=False)
    return HeldOutCheck(
        rows=len(rows),
        rejected=bool(result.rejected),
        p_value=float(result.p_value),
        findings=[finding.text for finding in result.findings],
    )
