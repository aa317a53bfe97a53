"""Every constant of the estimator that was chosen by simulation, and not derived.

They were tuned on the laws that benchmarks/tails.py lists as seen. Its `unseen` table measures
them on laws that had no part in that, and must not be used to change them.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Tuning:
    # Columns and sides.
    column_depth: float = 2.0  # Columns are compared on this times sqrt(n) farthest rows,
    column_errors: float = 4.0  # and set aside when this many standard errors behind.
    column_scale_level: float = 0.9
    side_depth: float = 0.6  # Sides are compared on this share of the tail,
    side_errors: tuple[float, float] = (1.6, 0.26)  # to within a + b ln n standard errors.
    origin_levels: tuple[float, float] = (0.001, 0.97)  # A floor, and how far off it may be.

    # Repeated and stray values.
    most_at_cap: float = 0.2  # A larger pile on the extreme must also stand out as a spike.
    floor_share: float = 0.1  # A pile is a floor if this share lies farther out on the other side.
    least_at_limit: float = 0.05  # Of the points that reach it.
    spike_neighbours: int = 10
    spike_chance: float = 1e-4
    most_limits: int = 12
    above_heaps: float = 2.5
    limit_penalty: float = 1.0  # In deviance.
    most_outliers: int = 3
    outlier_window: int = 40
    outlier_chance: float = 1e-5

    # The order of the rows.
    sorted_share: float = 0.1  # Rows that rise, or fall, less often than this were sorted.
    cluster_depth: float = 7.0  # Runs are sought among this times sqrt(n) farthest rows,
    block_length: float = 0.7  # in blocks of this times sqrt(n),
    cluster_errors: float = 4.0  # and count from this many standard errors.

    # Thresholds.
    rank_ratio: float = 1.3  # Each rung has about this many times the points of the one above.
    threshold_ratio: float = 1.5  # And each threshold.
    tail_share: tuple[float, float] = (0.5, 44.0)  # The tail is at most min(a, b / sqrt(n)),
    side_share: float = 0.8  # and this much of its side.
    fewest_beyond: int = 20  # Thresholds go no higher than this many points, where data allow.
    fewest_steps: int = 3  # Fewer levels show no shape, only that nothing lies farther out.
    next_threshold_share: float = 0.4  # The widest fit is skipped if the next keeps this much.
    clump_share: float = 0.1  # So many of the farthest points may be a few repeated sources.
    vote_rows: tuple[float, float] = (30.0, 60.0)  # See `thresholds.votes`.
    vote_ceiling: float = 0.9
    vote_power: float = 3.0
    wary_power: tuple[float, float] = (300.0, 2.0)  # min(points / a, b), for the lower bound.

    # The prior. Centring a skewed law on its median gives it the speed 1, and a symmetric
    # density is usually a smooth function of r^2.
    speeds: tuple[float, ...] = (0.25, 0.35, 0.5, 0.7, 1.0, 1.2, 1.45, 1.7, 2.0, 2.5, 3.0, 4.0)
    skewed: tuple[float, ...] = (0.3, 1.0, 2.0, 1.0, 5.0, 1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 0.3)
    symmetric: tuple[float, ...] = (0.03, 0.03, 0.1, 0.1, 0.3, 0.1, 0.3, 1, 4, 0.5, 0.2, 0.1)
    # No method can tell an index from one that drifts arbitrarily slowly. Speeds under 1 lose
    # weight once the second-order parameter, -s/a, is nearer to 0 than this.
    slow: float = 0.45
    slow_penalty: float = 3.0
    firmness: tuple[float, float, float] = (0.3, 1300.0, 2.0)  # min(a + points / b, c), on g.
    hint_if_symmetric: float = 0.7  # The trust in the speed that a wider fit suggests.
    hint_from_floor: float = 0.4
    hint_from_median: float = 0.1  # About the median, a skewed bulk misleads.
    strongest_hint: float = 10.0
    # The posterior leans right, so this 95% is about the shortest.
    levels: tuple[float, float, float] = (0.015, 0.5, 0.965)

    # Differences of deviance, which are roughly chi-squared.
    threshold_too_low: float = 16.0
    not_light: float = 12.0
    not_light_if_symmetric: float = 6.5  # Student-t(5) needs this even at 10,000 points,
    many_points: int = 3000  # and gets it with this many in the widest fit.
    surely_not_light: float = 15.0
    not_lognormal: float = 8.0
    rival_as_good: float = 2.0
    fading: float = 8.0
    stretched_speed: float = 0.5
    lognormal_slack: float = 1.3  # The factor by which a lognormal may miss the observed level.
    lightest: float = 10.0  # Samples cannot tell a lighter power tail from none.


TUNED = Tuning()
