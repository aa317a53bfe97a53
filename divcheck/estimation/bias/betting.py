"""A lower confidence bound on D from critics and rows that they have not seen.

If Z >= -1/t and t is fixed in advance, then E(1 + tZ) <= exp(t EZ). Multiply this over the rows,
with Z = u(X) - a for x and Z = b - f*(g(Y)) for y, and t = stake / (number of rows). Weak duality
then gives E exp(winnings - stake * D) <= 1, at every sample size and for any tails. A mean of such
variables has the same property however they depend on each other, and Markov's inequality does
the rest.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from divcheck.core.samples import Array
from divcheck.estimation.bias.additive import Dual
from divcheck.estimation.bias.selection import CriticSearch

_MOST_AT_RISK = 0.9  # Of the capital, on any one row.


class Payoff(NamedTuple):
    winnings: float
    stake: float


@dataclass(frozen=True)
class Bet:
    """Both critics are clipped to [low, high], which keeps them admissible."""

    dual: Dual
    low: float
    high: float
    x_mean: float = 0.0
    y_mean: float = 0.0
    stake: float = 0.0

    def payoffs(self, u: Array, g: Array) -> tuple[Array, Array]:
        gains, losses = (np.clip(values, self.low, self.high) for values in (u, g))
        return gains - self.x_mean, self.y_mean - self.dual.conjugate(losses)

    def settle(self, u: Array, g: Array) -> Payoff:
        growth = sum(np.log1p(self.stake / len(z) * z).sum() for z in self.payoffs(u, g))
        return Payoff(float(growth) + self.stake * (self.x_mean - self.y_mean), self.stake)


def _sized(
    bet: Bet, u: Array, g: Array, sizes: tuple[int, int], target: float
) -> tuple[float, Bet]:
    """The bound to expect from this clipping, with the centring and stake that reach it."""
    gains, losses = bet.payoffs(u, g)
    variance = float(gains.var() / sizes[0] + losses.var() / sizes[1])
    bet = replace(bet, x_mean=float(gains.mean()), y_mean=-float(losses.mean()))
    worst = bet.payoffs(np.array(bet.low), np.array(bet.high))
    risk = max(-float(loss) / size for loss, size in zip(worst, sizes, strict=True))
    caution = max(math.sqrt(variance / (2 * target)), risk / _MOST_AT_RISK)
    if not caution > 1e-9 * (bet.high - bet.low) > 0:  # Every row is at its worst: a poor guide.
        caution = max((bet.high - bet.low) / min(sizes), caution)
    if not caution > 0:
        return -math.inf, bet
    expected = bet.x_mean - bet.y_mean - target * caution - variance / (2 * caution)
    return expected, replace(bet, stake=1 / caution)


def place(critic: CriticSearch, x: Array, y: Array, sizes: tuple[int, int], level: float) -> Bet:
    """Choose a bet on samples of these sizes, from the training rows x and y alone."""
    u, g, dual = critic.u(x), critic.g(y), critic.dual
    low, high = critic.span
    highs = sorted({min(high, ceiling) for ceiling in dual.ceilings})
    lows = (low, *np.quantile(u, [0, 0.02]))
    bets = [Bet(dual, min(float(a), b), b) for a in lows for b in highs]
    options = [_sized(bet, u, g, sizes, -math.log1p(-level)) for bet in bets]
    return max(options, key=lambda option: option[0])[1]


def lower_bound(outcomes: list[Payoff], level: float) -> float:
    """The largest D under which the mean capital reaches 1 / (1 - level); at least 0."""
    winnings, stakes = np.array(outcomes).T
    needed = math.log(len(outcomes)) - math.log1p(-level)

    def surplus(value: float) -> float:
        return float(logsumexp(winnings - stakes * value) - needed)

    if surplus(0) <= 0:
        return 0.0
    even = float((winnings[stakes > 0] / stakes[stakes > 0]).max())
    return float(brentq(surplus, 0, even, xtol=even * 1e-12))
