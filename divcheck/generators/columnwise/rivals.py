"""The laws that are tried for one column: those of few parameters first, and then networks."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from divcheck.core.samples import Array
from divcheck.generators.columnwise.chain import WIDE, Conditional
from divcheck.generators.columnwise.hurdle import Cut, Gate, Hurdle
from divcheck.generators.columnwise.line import Line
from divcheck.generators.columnwise.mixture import OPEN, Design, Given, Mixture, Seen
from divcheck.generators.columnwise.screening import Suspects
from divcheck.generators.columnwise.stacking import stack_of, stacked_total
from divcheck.generators.columnwise.students import Students, table_of

FEW_PARENTS = 6

_MOST_SEEN = 30  # Parents that a network takes singly.
_BOTH_WAYS = 8  # Earlier columns up to which there is time for Student-t laws without a hurdle.
_GAIN = 0.01  # In log-likelihood a row, for a larger model to be worth its time.
_CLUSTERED = 0.15  # The same for the joint law.
_COPULAS = (1.0, 1.5, 2.2, 3.0, 4.0, 5.5, 8.0, 13.0, 25.0, 100.0)  # Degrees of freedom.
_INDEPENDENT = Design((), True, 0, 1, 1)

Parents = tuple[tuple[int, ...], bool]  # The columns, and whether they are only summarised.


class Rung(NamedTuple):
    """A network's design, apart from what it sees."""

    steps: int
    width: int
    parts: int
    decay: float = 0.0


class Rivals:
    """Laws fitted to the first of two views, with the log-likelihood of each row of the second.

    The first law is the independent one. `work` is roughly the seconds that they take on one
    core; it is counted, not timed, so that a seed gives the same model on a busy machine.
    """

    def __init__(self, views: list[tuple[Given, Seen]], rng: np.random.Generator) -> None:
        self._training, self._held_out = views
        self._rng, self._rows = rng, len(views[0][1].sizes)
        self._is_smooth = not len(views[0][1].margin.atom_scores)
        self._is_intricate = False  # Then a short fit says nothing about a long one.
        self.work = 1e-5 * self._rows
        self.laws: list[Conditional] = []
        self.log_likelihoods: list[Array] = []
        self._enter(Mixture.fit(_INDEPENDENT, *self._training, rng))

    @property
    def is_bounded(self) -> bool:
        return bool((np.abs(self._training[0].limits) < OPEN).any())

    def try_all(self, suspects: Suspects, most_mixed: int, ladder: list[Rung]) -> None:
        """Every kind of law. For a column with a spike they also stand behind a hurdle."""
        views = [self._training, self._held_out]
        cut = Cut.worth_trying(views[0][1], views[1][1]) if suspects.clear else None
        if self.is_bounded or not cut:
            self._try_plain(suspects, most_mixed, ladder)
            return
        if len(suspects.ranked) <= _BOTH_WAYS:  # A cap is better seen as the end of a smooth law.
            self._try_students(suspects, most_mixed)
        others = Rivals([cut.rest(*view) for view in views], self._rng)
        others._try_plain(suspects, most_mixed, ladder)
        self.work += others.work
        closest = suspects.first(min(suspects.clear, FEW_PARENTS))
        gate = Gate.fit(suspects.first(suspects.clear), closest, *self._training)
        for law in others.laws:
            assert not isinstance(law, Hurdle)
            self._enter(Hurdle(cut=cut, gate=gate, rest=law))
        # A gate cannot follow a spike that comes and goes along its parents.
        if len(suspects.ranked) <= _MOST_SEEN:
            self.try_networks(_network_parents(suspects), ladder)

    def _try_plain(self, suspects: Suspects, most_mixed: int, ladder: list[Rung]) -> None:
        if not self.is_bounded:
            self._try_students(suspects, most_mixed)
        self.try_networks(_network_parents(suspects), ladder)

    def _try_students(self, suspects: Suspects, most_mixed: int) -> None:
        """Student-t laws, on the closest column, on those that clearly matter, and on all.

        Mixtures of them are tried on up to `most_mixed` parents.
        """
        total = len(suspects.ranked)
        is_nearly_all = suspects.clear > WIDE and self._rows >= 10 * (total + 1)
        for count in sorted({1, total if is_nearly_all else suspects.clear, total} - {0}):
            parents, are_clear = suspects.first(count), count == suspects.clear
            if not parents or self._rows < 10 * (count + 1):
                continue
            with suppress(np.linalg.LinAlgError):  # Some far rows lie on a plane, within rounding.
                plain = self._students(parents, 1, 0)
                if count <= WIDE:
                    copula = self._best_copula(parents, are_clear)
                else:
                    few = self._best_copula(suspects.first(FEW_PARENTS), True)[1]
                    copula = self._students(parents, 1, few.copula)
                self._enter_students(plain[1])
                self._enter_students(copula[1])
                if are_clear and count <= most_mixed:
                    self._try_mixtures(plain[1], 0, plain[0])
                if are_clear and count <= min(most_mixed, FEW_PARENTS):
                    self._try_mixtures(copula[1], max(copula[1].copula, 4.0), copula[0])
                for is_turned in (False, True)[: count * self._is_smooth]:
                    line = Line.fit(parents, *self._training, is_turned)
                    if line.stays_inside(self._training[0]):
                        self._enter(line)

    def try_networks(self, parent_sets: list[Parents], ladder: list[Rung]) -> None:
        """Networks on each set of parents, and ever longer fits of the best."""
        gains, others = {parents: [0.0] for parents in parent_sets}, len(self.laws)
        for at, rung in enumerate(ladder):
            for parents, so_far in gains.items():
                design = Design(parents[0], parents[1], *rung)
                self.work += 1e-5 * rung.steps * (rung.width + 12)
                so_far.append(self._enter(Mixture.fit(design, *self._training, self._rng)))
            if not gains or (at == 1 and not (self._is_intricate or self._adds_to(others))):
                return
            leaders = sorted(gains, key=lambda parents: -gains[parents][-1])
            near = [each for each in leaders if gains[each][-1] > gains[leaders[0]][-1] - 0.03]
            if at == 0:  # More parents may yet show a pattern, but fewer will not catch up.
                near += [each for each in leaders if len(each[0]) >= len(leaders[0][0])]
            elif at > 1:
                *before, last = gains[leaders[0]]
                near = leaders[: int(last > max(before) + _GAIN)]
            gains = {parents: gains[parents] for parents in near[: 2 if at else None]}

    def _enter(self, law: Conditional) -> float:
        """Its gain a row over independence."""
        self.laws.append(law)
        self.log_likelihoods.append(np.nan_to_num(law.log_likelihoods(*self._held_out), nan=-1e6))
        # A few wild rows must not end a climb; the stack covers them with a broader law.
        return float(np.maximum(self.log_likelihoods[-1] - self.log_likelihoods[0], -10).mean())

    def _enter_students(self, students: Students) -> None:
        """Also as a law of the values themselves, which leaves out the noise of their margin."""
        self._enter(students)
        if self._is_smooth and not students.copula:
            direct = replace(students, table=table_of(self._training[1].margin))
            if direct.stays_inside(self._held_out[0]):
                self._enter(direct)

    def _adds_to(self, count: int) -> bool:
        """Whether the later laws have seen anything that the first `count` have not."""
        table, places = np.array(self.log_likelihoods), np.arange(len(self.laws))
        some, every = (
            stacked_total(table, stack_of(table, places < n)) for n in (count, len(table))
        )
        return every > some + 1

    def _students(
        self, parents: tuple[int, ...], count: int, copula: float, coarser: Students | None = None
    ) -> tuple[float, Students]:
        """With Akaike's criterion a row: the training rows tell such small models apart best."""
        self.work += 2e-7 * self._rows * count * (len(parents) + 8)
        students = Students.fit(parents, count, *self._training, self._rng, copula, coarser)
        own = np.nan_to_num(students.log_likelihoods(*self._training), nan=-1e6)
        fit = np.maximum(own, np.quantile(own, 0.001) - 10).mean()
        return float(fit - 2 * count * (len(parents) + 1) / self._rows), students

    def _best_copula(self, parents: tuple[int, ...], is_fine: bool) -> tuple[float, Students]:
        fits = {at: self._students(parents, 1, _COPULAS[at]) for at in (1, 4, 7)}
        for _ in range(2 * is_fine):
            best = max(fits, key=lambda at: fits[at][0])
            for at in {max(best - 1, 0), best + 1} - set(fits):
                fits[at] = self._students(parents, 1, _COPULAS[at])
        return max(fits.values(), key=lambda fit: fit[0])

    def _try_mixtures(self, single: Students, copula: float, fit: float) -> None:
        """Of ever more laws, for as long as they gain and the rows allow."""
        parents, students, first = single.parents, single, fit
        for count in (2, 4, 8, 16):
            if self._rows < 10 * count * (len(parents) + 1):
                return
            before, last = fit, students
            fit, students = self._students(parents, count, copula, last if count > 2 else None)
            self._enter_students(students)
            self._is_intricate |= count >= 8 and fit > before + 5 * _GAIN
            # Clusters can show in the joint law before they help to predict this column.
            are_clusters = not copula and students.log_density(*self._training) > (
                last.log_density(*self._training) + _CLUSTERED
            )
            is_hopeful = (count == 2 and len(parents) <= FEW_PARENTS) or (
                count == 4 and not copula and fit > first + 10 * _GAIN
            )
            if not (fit > before + _GAIN or are_clusters or is_hopeful):
                return


def _network_parents(suspects: Suspects) -> list[Parents]:
    """The closest earlier column, a few that clearly matter, and all."""
    counts = sorted({1, min(suspects.clear, FEW_PARENTS), total := len(suspects.ranked)})
    # Many parents are tried through their summary, and singly only up to a point.
    singly = [
        (suspects.first(count), False) for count in counts if 0 < count <= min(total, _MOST_SEEN)
    ]
    return singly + [(suspects.first(total), True)] * (total > 1)
