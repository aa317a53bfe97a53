"""Choose one column's link by the likelihood of rows that it was not fitted to."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from divcheck.core.samples import Array
from divcheck.generators.columnwise.chain import UNWARPED, Link, PartialTable
from divcheck.generators.columnwise.mixture import NARROWEST_CELL
from divcheck.generators.columnwise.quantiles import Quantiles
from divcheck.generators.columnwise.rivals import FEW_PARENTS, Rivals, Rung
from divcheck.generators.columnwise.screening import Suspects
from divcheck.generators.columnwise.stacking import simplest_stack

BY_SCORE = 4  # Rungs for scores. The last is only worth its time on a thin curve.

_DETERMINED = 1.2  # The parents' gain in log-likelihood, from which sizes are tried for scores.
_THIN = 3  # The same, from which the column is taken to lie on a curve.


class Chosen(NamedTuple):
    link: Link
    log_densities: Array  # Of the held-out rows.
    gain: float  # How much of their mean is due to the parents.
    work: float


class Choice(NamedTuple):
    column: int
    suspects: Suspects
    sides: list[tuple[PartialTable, Array]]  # The training rows, and the held-out ones.
    rng: np.random.Generator

    def by_score(self, is_copy: NDArray[np.bool_], most_mixed: int, ladder: list[Rung]) -> Chosen:
        margin = Quantiles.fit(self.sides[0][1][:, self.column], is_copy)
        rivals = self._rivals(margin)
        rivals.try_all(self.suspects, most_mixed, ladder[:BY_SCORE])
        return self._blended(rivals, margin)

    def or_by_size(self, chosen: Chosen, ladder: list[Rung]) -> Chosen:
        """The kinks of a margin would blur a column that the others all but determine."""
        link = chosen.link
        if not (chosen.gain > _DETERMINED and ladder) or len(link.margin.atom_scores):
            return chosen
        parents = link.mixtures[int(np.argmax(link.shares))].parents
        # On a thin curve the longest fit is the best, and calibration would spoil a rival.
        is_thin, rivals = chosen.gain > _THIN, self._rivals(margin := link.margin.by_size())
        rungs = [ladder[1], ladder[-1]] if is_thin else ladder
        rivals.try_networks([(parents, len(parents) > FEW_PARENTS)], rungs)
        other = self._blended(rivals, margin)
        is_better = other.log_densities.mean() + is_thin / 2 > chosen.log_densities.mean()
        return (other if is_better else chosen)._replace(work=chosen.work + other.work)

    def _rivals(self, margin: Quantiles) -> Rivals:
        views = [
            (rows.given(self.column, margin), rows.seen(self.column, margin, side[:, self.column]))
            for rows, side in self.sides
        ]
        return Rivals(views, self.rng)

    def _blended(self, rivals: Rivals, margin: Quantiles) -> Chosen:
        table, held_out = np.array(rivals.log_likelihoods), self.sides[1][1]
        # A bound piles up or thins out mass, which only a fitted mixture describes.
        first = int(rivals.is_bounded and len(table) > 1)
        counts = np.array([len(law.parents) for law in rivals.laws])
        stack = simplest_stack(table[first:], counts[first:], self.suspects.clear)
        shares = np.r_[np.zeros(first), stack]
        link = Link(
            column=self.column,
            margin=margin,
            mixtures=[rivals.laws[pick] for pick in np.flatnonzero(shares)],
            shares=shares[shares > 0].tolist(),
            tilt=np.zeros(held_out.shape[1]),
            warp=UNWARPED,
        )
        found = np.maximum(logsumexp(table, axis=0, b=shares[:, None]), table[0] - 10)
        low, high = margin.interval(values := held_out[:, self.column])
        # An atom off any grid counts by its mass, as it has no density.
        cells = np.where(
            high - low > NARROWEST_CELL,
            np.log(margin.step or 1),
            np.log(NARROWEST_CELL) - margin.log_slopes(values),
        )
        return Chosen(link, found - cells, float(np.mean(found - table[0])), rivals.work)
