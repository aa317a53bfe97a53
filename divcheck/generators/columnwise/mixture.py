"""One column's score given earlier ones: a mixture of logistic laws, whose parts a network sets.

On the scale of scores every margin is logistic, so one part is exact for an independent column;
and joint extremes lie along straight lines, on which the network goes on past the data. A value
is an interval of scores, so that atoms and rounded values have their exact likelihood.

A column that others bound has each part cut off at the bounds, and two more parts for being equal
to them. One with a spike has a part for that alone.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_expit

from divcheck.core.samples import Array
from divcheck.generators.columnwise.quantiles import Quantiles
from divcheck.generators.columnwise.summary import Summary
from divcheck.generators.models.network import Floats, Network, Shape, blocks
from divcheck.generators.models.optimiser import Optimiser

OPEN = 1e3  # The score that stands for no bound.
NARROWEST_CELL = 1e-6  # In score: what an unrounded value counts as.
INSIDE, AT_LOW, AT_HIGH = 0, 1, 2

_BATCH = 256
_RATE = 0.01
_NARROWEST = 1e-3  # Of a part, in score.
_WIDEST = 1.1  # Much wider than the margin's own scale of 1, a rare part would be a runaway.
_SPREAD = np.pi / 3**0.5  # Of a logistic law.
_SEEN_TWICE = 6  # Up to this many parents are also given by size, which has no sampling kinks.


class Given(NamedTuple):
    """What is known of some rows before one column is drawn."""

    scores: Array  # Of every column; only those of earlier ones are read.
    sizes: Array  # The same columns under asinh.
    spiked: Array  # 1 where they are at their heaviest atom, which columns often are together.
    limits: Array  # (n, 2): the scores between which this column lies.
    ties: np.ndarray  # (n, 2): whether it may equal its lower bound, and its upper one.

    def part(self, rows: np.ndarray) -> "Given":
        return self if rows.all() else Given(*(known[rows] for known in self))


class Seen(NamedTuple):
    """A column's values, as its likelihood needs them."""

    cells: Array  # (n, 2): the interval of scores.
    places: np.ndarray  # INSIDE, AT_LOW or AT_HIGH.
    middles: Array
    sizes: Array
    margin: Quantiles

    @property
    def log_masses(self) -> Array:
        """Of the cells, under logistic scores."""
        low, high = self.cells.T
        width = np.maximum(high - low, NARROWEST_CELL)
        return np.asarray(np.log(-np.expm1(-width)) + log_expit(high) + log_expit(-low))


class Design(NamedTuple):
    parents: tuple[int, ...]
    summarised: bool  # Whether the network sees only their summary.
    steps: int
    width: int
    parts: int
    decay: float = 0.0  # Of the weights, as a multiple of the learning rate.

    @property
    def views(self) -> int:
        """How many inputs each parent has to itself."""
        return 0 if self.summarised else 1 + (len(self.parents) <= _SEEN_TWICE)

    @property
    def shape(self) -> Shape:
        return Shape(len(self.parents) * self.views + 7, self.width, 3 * self.parts + 2)


class _Parts(NamedTuple):
    """Each has a row for each part, and a column for each point."""

    log_odds: Floats  # With two more rows, for the bounds.
    centres: Floats
    scales: Floats
    growth: Floats  # The derivative of the scales in the network's outputs.


@dataclass(frozen=True, kw_only=True, eq=False)
class Mixture:
    design: Design
    summary: Summary  # The parts lie about its prediction.
    scale: float  # Of the scores about that prediction, as of a logistic law.
    spike: float | None  # The score at which the first part is pinned, if it is.
    weights: Floats

    @classmethod
    def fit(cls, design: Design, given: Given, seen: Seen, rng: np.random.Generator) -> Self:
        parents = given.scores[:, design.parents], given.sizes[:, design.parents]
        summary = Summary.fit(*parents, seen.middles, seen.sizes)
        scale = max(np.std(seen.middles - summary.columns(*parents)[:, -1]) / _SPREAD, 0.02)
        network = Network.initial(design.shape, rng)
        mixture = cls(
            design=design,
            summary=summary,
            scale=min(float(scale), 1.0) if design.parents else 1.0,
            spike=_spike_score(seen.margin) if design.parts > 2 else None,
            weights=network.weights,
        )
        if mixture.spike is not None:  # The other parts start with the spike's whole mass.
            design.shape.split(mixture.weights)[-1][2 * design.parts] = -2
        mixture._train(design.steps, _RATE, given, seen, rng)
        return mixture

    def refitted(self, given: Given, seen: Seen, rng: np.random.Generator) -> Self:
        """Trained on from here, as a fresh start could end far from the fit that was judged."""
        spike = _spike_score(seen.margin) if self.spike is not None else None
        mixture = replace(self, spike=spike, weights=self.weights.copy())
        mixture._train(self.design.steps // 2, _RATE / 2, given, seen, rng)
        return mixture

    def _train(
        self, steps: int, rate: float, given: Given, seen: Seen, rng: np.random.Generator
    ) -> None:
        network = Network(self.design.shape, self.weights)
        inputs, optimiser = self._inputs(given), Optimiser(network)
        matrices = self.design.shape.split(self.weights)[::2]
        # Whole passes over the rows leave less noise in the fit than independent batches.
        passes = np.tile(np.arange(len(inputs)), (steps * _BATCH // len(inputs) + 1, 1))
        batches = rng.permuted(passes, axis=1).ravel()[: steps * _BATCH].reshape(steps, _BATCH)
        for step, rows in enumerate(batches):
            done = network.forward(inputs.take(rows, axis=0))
            parts = self._parts(done.inputs, done.outputs, given.ties.take(rows, axis=0))
            limits, cells = given.limits.take(rows, axis=0), seen.cells.take(rows, axis=0)
            # Rows that are already fitted sharply would drown the rest (Seitzer et al., ICLR 2022).
            # A weight that depends on the parents alone leaves the best fit as it is.
            odds = np.exp(parts.log_odds)
            emphasis = (odds[:-2] * parts.scales).sum(axis=0) + odds[-2] + odds[-1]
            emphasis += odds[0] * (self.spike is not None)
            emphasis **= 1 - step / steps / 2
            slopes = self._likelihood(parts, limits, cells, seen.places[rows])[1]
            network.backward(done, (slopes * (emphasis / -emphasis.sum())).T)
            # A row far from a narrow part would otherwise undo many steps.
            network.gradient /= max(float(np.linalg.norm(network.gradient)) / 5, 1)
            optimiser.step(now := rate * (1 - step / steps) ** 1.5)
            for matrix in matrices:
                matrix *= 1 - now * self.design.decay

    @property
    def parents(self) -> tuple[int, ...]:
        return self.design.parents

    @property
    def is_thin(self) -> bool:
        return self.scale < 0.1

    def log_likelihoods(self, given: Given, seen: Seen) -> Array:
        found = self._likelihood(self._all_parts(given), given.limits, seen.cells, seen.places)[0]
        return np.maximum(found, -1e6).astype(np.float64)

    def draw(
        self, given: Given, limits: Array, rng: np.random.Generator, levels: Array | None = None
    ) -> tuple[Array, np.ndarray]:
        """A score within `limits` for each row, and whether it is to equal a bound instead.

        `levels` are two uniform numbers for each row, to use in place of those of `rng`.
        """
        parts, count = self._all_parts(given), self.design.parts
        rows = np.arange(len(given.limits))
        choices, shares = rng.random((2, len(rows))) if levels is None else levels[::-1]
        totals = np.cumsum(np.exp(parts.log_odds), axis=0)
        picks = np.count_nonzero(totals < totals[-1] * (1 - choices), axis=0)
        centres, scales = (part[np.minimum(picks, count - 1), rows] for part in parts[1:3])
        low, high = (limits.T - centres) / scales
        shares = 1e-16 + (1 - 1e-16) * shares
        below, above = (
            np.logaddexp(
                np.log1p(-shares) + log_expit(s * low), np.log(shares) + log_expit(s * high)
            )
            for s in (1, -1)
        )
        return centres + scales * (below - above), np.maximum(picks - count + 1, INSIDE)

    def _inputs(self, given: Given) -> Floats:
        chosen, views = self.design.parents, self.design.views
        scores, sizes = given.scores[:, chosen], given.sizes[:, chosen]
        limits = np.where(np.abs(given.limits) < OPEN, np.clip(given.limits, -12, 12), 0)
        # Many weak inputs are scaled down, so that a short fit leans on the summary.
        own = [scores / _SPREAD / max(len(chosen) / _SEEN_TWICE, 1) ** 0.5, sizes][:views]
        summary = self.summary.columns(scores, sizes) / [1, 1, 1, _SPREAD]
        spiked = 2 * given.spiked[:, chosen].sum(axis=1) / max(len(chosen), 1)
        return np.column_stack([*own, spiked, limits / _SPREAD, summary]).astype(np.float32)

    def _all_parts(self, given: Given) -> _Parts:
        inputs, network = self._inputs(given), Network(self.design.shape, self.weights)
        outputs = np.concatenate([network.forward(block).outputs for block in blocks(inputs)])
        return self._parts(inputs, outputs, given.ties)

    def _parts(self, inputs: Floats, outputs: Floats, ties: np.ndarray) -> _Parts:
        count, outputs = self.design.parts, np.ascontiguousarray(outputs.T)
        shifts, widths, log_odds = outputs[:count], outputs[count : 2 * count], outputs[2 * count :]
        log_odds[count:][~ties.T] = -40
        log_odds -= log_odds.max(axis=0)
        log_odds -= np.log(np.exp(log_odds).sum(axis=0))
        apart = (3 * (np.arange(count, dtype=outputs.dtype)[:, None] + 0.5) / count) - 1.5
        centres = inputs[:, -1] * _SPREAD + self.scale * (shifts + apart)
        first = (self.scale * (1 if count == 1 else 0.8) - _NARROWEST) / _WIDEST
        shares = 1 / (1 + np.exp(-np.clip(widths, -30, 30)) * (1 / first - 1))
        scales = _WIDEST * shares
        if self.spike is not None:
            centres[0], scales[0] = self.spike, 0
        return _Parts(log_odds, centres, scales + _NARROWEST, scales * (1 - shares))

    def _likelihood(
        self, parts: _Parts, limits: Array, cells: Array, places: np.ndarray
    ) -> tuple[Floats, Floats]:
        """Each row's log-likelihood, and its derivatives in the network's outputs."""
        count = self.design.parts
        terms = _log_mass(parts, cells)
        if (np.abs(limits) < OPEN).any():
            terms -= _log_mass(parts, limits)
        joint = parts.log_odds.copy()
        joint[:count] += terms[0]
        joint[np.array([INSIDE] * count + [AT_LOW, AT_HIGH])[:, None] != places] = -np.inf
        top = joint.max(axis=0)
        shares = np.exp(np.maximum(joint - top, -40))
        total = shares.sum(axis=0)
        shares /= total
        if self.spike is not None:
            terms[1, 0] = 0
        slopes = shares[:count] * terms[1] * self.scale, shares[:count] * terms[2] * parts.growth
        return top + np.log(total), np.concatenate([*slopes, shares - np.exp(parts.log_odds)])


def _spike_score(margin: Quantiles) -> float | None:
    return None if np.isnan(margin.spike) else float(margin.middle(np.array([margin.spike]))[0])


def _softplus(z: Floats) -> Floats:
    # The floor keeps subnormal numbers, which are slow, out of the gradients.
    return np.asarray(np.maximum(z, 0) + np.log1p(np.exp(-np.minimum(np.abs(z), 30))))


def _log_mass(parts: _Parts, intervals: Array) -> Floats:
    """ln P(interval) under each part, and its derivatives in the centre and in the scale."""
    low, high = (intervals.T.astype(parts.centres.dtype)[:, None] - parts.centres) / parts.scales
    lengths = np.maximum(intervals[:, 1] - intervals[:, 0], NARROWEST_CELL).astype(
        parts.centres.dtype
    )
    width = np.minimum(lengths / parts.scales, 30)
    past_low, short_of_high, between = _softplus(low), _softplus(-high), -np.expm1(-width)
    below, above = -np.expm1(-past_low), -np.expm1(-short_of_high)
    in_scale = low * below - high * above - width * (1 - between) / between
    value = np.log(between) - past_low - short_of_high
    return np.stack([value, (below - above) / parts.scales, in_scale / parts.scales])
