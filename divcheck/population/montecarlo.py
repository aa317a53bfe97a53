"""Population values by simulation, for laws that do not reduce to the line."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from divcheck import tails
from divcheck.core.arguments import whole
from divcheck.core.progress import progress_bar
from divcheck.core.samples import Array
from divcheck.divergences import (
    AlphaDivergence,
    Divergence,
    MMDMoreau,
    Regularised,
    W1Proximal,
    W2Proximal,
    Wasserstein,
)
from divcheck.estimation.clipping import Clipped, clip, project
from divcheck.estimation.estimate import bracket
from divcheck.laws import Law
from divcheck.population.drawing import Draw, Drawn, has_density, log_shares, sampler
from divcheck.solvers.quadrature.rules import entropy
from divcheck.symbolic.finiteness import finiteness

_MIN_SAMPLES = 64
# The default and the largest number of points from each law.
_SIZES: dict[type, tuple[int, int]] = {
    W1Proximal: (2048, 1_000_000),
    W2Proximal: (2048, 1_000_000),
    MMDMoreau: (1024, 50_000),
    AlphaDivergence: (200_000, 10_000_000),
    Wasserstein: (1024, 4096),
}
_LADDER = ((16, 32), (4, 16), (1, 8))  # The sample size is divided by the first; replicates.
_LEVEL = 0.995  # Each end of a 99% interval.


class Simulated(NamedTuple):
    value: float
    lower: float
    upper: float
    standard_error: float
    note: str


def sample_size(divergence: Divergence, samples: int | None) -> int:
    """The number of points to draw from each law: as given, if within limits, or the default."""
    default, most = _SIZES[type(divergence)]
    if samples is None:
        return default
    if whole(samples, "samples", least=_MIN_SAMPLES) > most:
        raise ValueError(f"samples must be at most {most} for this divergence, got {samples}.")
    return int(samples)


def by_density(
    divergence: AlphaDivergence, p: Law, q: Law, rng: np.random.Generator, n: int
) -> Simulated:
    """Average q f(p / q) / (p + q) over draws from each law, which is bounded if alpha < 1."""
    if not (has_density(p) and has_density(q)):
        raise ValueError(f"D_alpha needs the densities of both laws, got {p!r} and {q!r}.")
    with np.errstate(all="ignore"):
        shares = (log_shares(p, q, law.sample(n, rng)) for law in (p, q))
        terms = np.sum([entropy(*share, float(divergence.alpha)) for share in shares], axis=0)
    value, largest = float(terms.mean()), float(terms.max())
    note = f"{n:,} points from each law, with the exact densities: no bias remains."
    if not largest <= max(0.02 * n, 10) * value < math.inf:
        note = "One draw carries much of the mean, so the divergence may be infinite."
        return Simulated(value, 0.0, math.inf, math.inf, note)
    error = float(terms.std(ddof=1)) / math.sqrt(n)
    margin = float(special.ndtri(_LEVEL)) * error
    return Simulated(value, max(value - margin, 0.0), value + margin, error, note)


def _moment_limit(tail: tails.Tail) -> float:
    """Moments of lower order are known to be finite."""
    match tail:
        case tails.Sides(left, right):
            return min(_moment_limit(left), _moment_limit(right))
        case tails.Product(factors):
            return min(map(_moment_limit, factors))
        case tails.Power(index) | tails.Cone(index):
            return float(index)
    return math.inf if isinstance(tail, tails.Light | tails.Lognormal | tails.Bounded) else 0.0


def _finite_moments(divergence: Divergence, p: Law, q: Law) -> int:
    """How many moments the sample value is known to have: 0, 1 or 2 (theory/estimability.md)."""
    power, alpha = divergence.cost_power, divergence.entropy_order
    if power is None or (alpha is not None and alpha < 1):
        return 2
    laws = (p, q) if alpha is None else (p,)
    limit = min(_moment_limit(law.tail) for law in laws)
    count = sum(limit > k * power for k in (1, 2))
    if alpha is None or not (has_density(p) and has_density(q)):
        return count
    # On shared points, far mass can also stay where it is, at the price of its D_alpha.
    orders = (AlphaDivergence(k * (alpha - 1) + 1) for k in (1, 2))
    return max(count, sum(finiteness(order, p, q).status == "finite" for order in orders))


def _sample_value(divergence: Divergence, drawn: Drawn) -> float:
    """The divergence between two samples; for W_p, its p-th power."""
    x, y, v, w = drawn
    if isinstance(divergence, Regularised):
        return float(np.mean(bracket(divergence, x, y, x_weights=v, y_weights=w, rtol=1e-3)))
    import ot
    from scipy.spatial.distance import cdist

    costs = cdist(x, y) ** divergence.cost_power
    unit = float(v @ costs @ w) or 1.0  # POT's tolerances are absolute.
    value, log = ot.emd2(v, w, costs / unit, numItermax=10**9, log=True)
    if log["warning"]:
        raise RuntimeError(f"The exact transport solver failed: {log['warning']}")
    return float(value) * unit


def _slowest_rate(divergence: Divergence, d: int) -> float:
    """The bias of light-tailed samples falls like n^-rate or faster, logarithms allowed for."""
    return 0.8 * min(divergence.cost_power / d, 1) if divergence.cost_power else 0.5


def _extrapolated(runs: list[Array], slowest: float) -> tuple[float, float, float, float]:
    """The value at n = infinity, its interval and its standard error, from the three sizes."""
    small, middle, large = (float(run.mean()) for run in runs)
    errors = [float(run.std(ddof=1)) / math.sqrt(len(run)) for run in runs]
    # Eight replicates can agree by luck. A quarter of the points should have twice their spread.
    errors[2] = max(errors[2], errors[1] * math.sqrt(len(runs[1]) / len(runs[2])) / 2)
    quantile = float(special.stdtrit(len(runs[-1]) - 1, _LEVEL))

    def at(shrink: float) -> tuple[float, float]:
        weight = shrink / (1 - shrink)  # The bias is multiplied by `shrink` from size to size.
        error = math.hypot((1 + weight) * errors[2], weight * errors[1])
        return large - weight * max(middle - large, 0), error

    seen = (
        (middle - large) / (small - middle) if small - middle > 3 * math.hypot(*errors[:2]) else 0.0
    )
    value, error = at(min(max(seen, 0.25), 4**-slowest))
    low, low_error = at(min(max(seen, 4**-slowest), max(0.8, 4**-slowest)))
    return max(value, 0), max(low - quantile * low_error, 0), large + quantile * errors[2], error


def _replicates(
    divergence: Divergence, draw: Draw, n: int, ball: Clipped | None, progress: bool
) -> list[Array]:
    runs = [np.zeros(count) for _, count in _LADDER]
    with progress_bar(sum(map(len, runs)), "Sampling", progress) as bar:
        for (divisor, _), run in zip(_LADDER, runs, strict=True):
            for k in range(len(run)):
                drawn = draw(n // divisor)
                if ball:
                    x, y = (project(z, ball.centre, ball.radius) for z in (drawn.x, drawn.y))
                    drawn = drawn._replace(x=x, y=y)
                run[k] = _sample_value(divergence, drawn)
                bar.update()
    return runs


def _tail_note(moments: int, ball: Clipped | None, upper: float) -> str:
    if ball:
        return (
            f" The sample value has no mean, so {ball.share:.1%} of the mass was clipped to radius "
            f"{ball.radius:.3g}. The value is that of the clipped laws, which is at most "
            f"{upper:.3g}; the unclipped value is larger by an unknown amount."
        )
    if moments < 2:
        return " The sample value may have no variance, so the far tails can hide any amount more."
    return ""


def by_samples(
    divergence: Divergence,
    p: Law,
    q: Law,
    rng: np.random.Generator,
    n: int,
    progress: bool,
) -> Simulated:
    """Solve the sample problem at three sizes, and extrapolate its bias away."""
    draw = sampler(p, q, rng, fold=not isinstance(divergence, MMDMoreau))
    pilot, moments = draw(n), _finite_moments(divergence, p, q)
    ball = None if moments else clip(pilot.x, pilot.y)
    runs = _replicates(divergence, draw, n, ball, progress)
    value, lower, upper, error = _extrapolated(runs, _slowest_rate(divergence, pilot.x.shape[1]))
    raw = float(runs[-1].mean())
    if divergence == Wasserstein(2):
        error = math.sqrt(value + error) - math.sqrt(value)
        value, lower, upper, raw = map(math.sqrt, (value, lower, upper, raw))
    note = (
        f"{n:,} points from each law gave {raw:.3g}, which is biased upwards. The value and the "
        "lower end extrapolate from three sample sizes; the error of that model remains."
    )
    note += _tail_note(moments, ball, upper)
    return Simulated(value, lower, upper if moments == 2 else math.inf, error, note)
