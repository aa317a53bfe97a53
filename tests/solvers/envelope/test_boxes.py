import mpmath as mp
import numpy as np
import pytest

from divcheck import kernels as k
from divcheck.solvers.envelope import quartics
from divcheck.solvers.envelope.boxes import Boxes
from divcheck.solvers.envelope.ceiling import Field
from divcheck.solvers.envelope.derivatives import EDGES, derivatives, shells_of
from divcheck.solvers.envelope.moments import expansions
from divcheck.solvers.envelope.sums import KernelSums

PROFILES = {
    k.Gaussian(1): lambda r: mp.exp(-(r**2) / 2),
    k.IMQ(1): lambda r: (1 + r**2) ** -0.5,
    k.InverseQuadric(1): lambda r: 1 / (1 + r**2),
    k.Matern32(1): lambda r: (1 + mp.sqrt(3) * r) * mp.exp(-mp.sqrt(3) * r),
    k.Matern52(1): lambda r: (1 + mp.sqrt(5) * r + 5 * r**2 / 3) * mp.exp(-mp.sqrt(5) * r),
    k.InverseLog(2): lambda r: (1 + mp.log(1 + r**2) / 2) ** -0.5,
    k.Student(3): lambda r: (1 + r**2 / 3) ** -2,
    k.Spline(0): lambda r: (1 - r) ** 2,
    k.Spline(0.5): lambda r: (1 - r) ** 2.5,
    k.Spline2(1): lambda r: (1 - r) ** 4 * (4 * r + 1),
    k.Spline2(3.5): lambda r: (1 - r) ** 6.5 * (6.5 * r + 1),
}


@pytest.fixture(autouse=True)
def _as_in_the_solver(monkeypatch):
    monkeypatch.setattr("divcheck.solvers.envelope.sums._BLOCK", 2**24)  # Saves compiling.
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("kernel", PROFILES, ids=str)
def test_derivatives_and_their_bounds_against_mpmath(kernel):
    squares, profile = np.geomspace(1e-3, 0.98, 15), PROFILES[kernel]
    exact = [list(mp.diffs(lambda t: profile(mp.sqrt(2 * t)), u / 2, 5)) for u in squares]
    exact = np.array(exact, dtype=float).T
    assert np.allclose(derivatives(kernel, squares), exact, rtol=1e-7, atol=1e-9)
    w = np.linspace(0, 1, 200)[:, None] * np.sqrt(squares)
    fifth = abs(exact[5] * w**5 + 10 * exact[4] * w**3 + 15 * exact[3] * w).max(axis=0)
    bound = shells_of(kernel).fifth[np.searchsorted(EDGES, np.sqrt(squares)) - 1]
    assert (fifth <= bound).all()
    assert np.median(bound / fifth) < 2


@pytest.mark.parametrize("kernel", [*PROFILES, k.Spline(1)], ids=str)
@pytest.mark.parametrize("d", [1, 2, 3, 5])
def test_expansions_are_the_taylor_polynomials_along_a_line(kernel, d):
    profile, rng = PROFILES.get(kernel, lambda r: (1 - r) ** 3), np.random.default_rng(d)
    points, way, c = rng.uniform(-0.4, 0.4, (3, d)), rng.normal(size=d), rng.normal(size=3)

    def along(t):
        distances = (mp.sqrt(sum((t * way - point) ** 2)) for point in points)
        return sum(weight * profile(r) for weight, r in zip(c, distances, strict=True))

    # Repeating the terms fills more than one tile.
    terms = np.ascontiguousarray(np.tile(points.T, 100)), np.tile(c, 100) / 100
    found = expansions(KernelSums(kernel, 1), np.zeros((1, d)), *terms, 0.1, np.ones(1))
    powers = quartics.powers(d)
    by_degree = np.bincount(powers.sum(axis=1), found[0][0] * (way**powers).prod(axis=1))
    assert by_degree == pytest.approx(np.array(mp.taylor(along, 0, 4), float), rel=1e-7, abs=1e-8)
    assert found[1] == pytest.approx(abs(c).sum())


@pytest.mark.parametrize("kernel", [k.IMQ(1), k.InverseLog(2)], ids=str)
@pytest.mark.parametrize("distance", [1e4, 1e12])
def test_roofs_stay_close_far_from_terms_that_cancel(kernel, distance):
    points, c = np.array([[0, 0], [distance / 100, 0], [1e100, 0]]), np.array([1, -1, 1e-3])
    field, half = Field(KernelSums(kernel, 2), points, c, 2), np.full(2, distance / 64)
    centres = np.array([[0, distance], [-distance, 0]])
    bounds = Boxes(field.sums, points, c, 2, centres, half).by_quartics(-np.inf)[1]
    corners = centres[:, None] + half * [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    slack = bounds - field.at(corners.reshape(-1, 2)).reshape(2, 4).max(axis=1)
    assert (slack >= 0).all()
    assert slack.max() < 1e-5 * kernel.profile(distance**2) + 1e-12


def field_of(kernel, d, rng):
    """Half of the terms nearly cancel the others, as atoms do the points of x."""
    points, c = rng.normal(0, 0.6, (8, d)), rng.normal(size=8)
    points, c = np.r_[points, points + rng.normal(0, 0.03, (8, d))], np.r_[c, -0.9 * c]
    sums = KernelSums(kernel, d)
    points = sums.scaled(points, "points")
    return Field(sums, points, c, np.sqrt(c @ sums.matrix(points, points) @ c))


@pytest.mark.parametrize("kernel", [*PROFILES, k.Matern52(1.3), k.IMQ(0.5)], ids=str)
@pytest.mark.parametrize("size", [1e-3, 0.04, 0.3, 20])
def test_bounds_hold_throughout_each_box_and_its_halves(kernel, size):
    rng, d = np.random.default_rng(0), {1e-3: 2, 0.3: 1}.get(size, 3)
    field = field_of(kernel, d, rng)
    points, shape = field.points, np.array([1, 0.5 * (d > 1), 1])[: max(d, 2)]
    peaks = field.climb(points, 0.1, -9, 30)[0]
    centres = np.r_[points, peaks, points + 1.5 * size * shape, points + np.eye(len(shape))[0]]
    boxes = Boxes(field.sums, points, field.c, field.norm, centres, size * shape)

    def truth():
        inside = np.clip(rng.normal(size=(60, len(shape))), -1, 1) * boxes.half
        places = (boxes.centres[:, None] + np.r_[inside, 0 * inside[:1]]).reshape(-1, len(shape))
        return field.at(places).reshape(len(boxes.centres), -1).max(axis=1)

    assert (boxes.by_lines(-np.inf)[1] >= truth()).all()
    assert (boxes.by_quartics(-np.inf)[1] >= truth()).all()
    boxes = boxes.halves(np.arange(len(centres)))
    for roof, highest in zip(boxes.roofs[::3], truth()[::3], strict=True):
        # A level just over the centre calls for the sharper bound.
        assert quartics.highest(roof[None], boxes.half[:d], roof[0] + 1e-12) >= highest


@pytest.mark.parametrize("kernel", PROFILES, ids=str)
def test_the_ceiling_is_proved_just_over_the_peak_and_refuted_just_under_it(kernel, monkeypatch):
    monkeypatch.setattr("divcheck.solvers.envelope.boxes._FEW", 0)
    monkeypatch.setattr("divcheck.solvers.envelope.ceiling._BATCH", 100)
    field = field_of(kernel, 2, np.random.default_rng(1))
    places = np.r_[field.points, np.mgrid[-4:4:90j, -4:4:90j].reshape(2, -1).T]
    for span in 0.2 * 0.2 ** np.arange(7):
        best = places[field.at(places).argmax()]
        places = best + span * np.mgrid[-1:1:21j, -1:1:21j].reshape(2, -1).T
    peak = field.at(places).max()
    bound, above = field.ceiling(peak + 1e-7)
    assert (bound, len(above)) == (peak + 1e-7, 0)
    bound, above = field.ceiling(peak - 1e-7)
    assert bound >= peak
    assert field.at(above).min() > peak - 1e-7


def test_a_peak_between_remote_points_is_found():
    sums, c = KernelSums(k.Gaussian(1), 2), np.array([1.0, 1, 1, -1])
    points = np.array([[1e20, -0.5], [1e20, 0.5], [0, 0], [-1e13, 0]])
    field, peak = Field(sums, points, c, 4), 2 * np.exp(-1 / 8)
    assert field.ceiling(peak + 1e-7)[0] == pytest.approx(peak + 1e-7, abs=1e-12)
    bound, above = field.ceiling(peak - 1e-7)
    assert bound >= peak
    assert field.at(above).min() > peak - 1e-7
