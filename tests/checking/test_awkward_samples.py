import numpy as np
import pytest

import divcheck as dc


def check(x, y, max_rows=None):
    return dc.check(x, y, permutations=19, max_rows=max_rows)


def words(result):
    return " ".join(result.details().split())


def isotropic(n, seed):
    return dc.laws.StudentT(d=2, nu=0.5).sample(n, rng=seed)


@pytest.mark.parametrize(
    "narrow",
    [np.abs(isotropic(5000, 1)), np.random.default_rng(1).standard_t(0.5, (5000, 2))],
    ids=["one quadrant", "independent columns"],
)
def test_equal_indices_do_not_prove_finiteness_where_directions_are_missed(narrow):
    """Both are infinite, by the rules for cones and for products, though every index is 1/2."""
    result = check(isotropic(5000, 0), narrow, max_rows=50)
    assert result.forward.verdict.status == "unknown"
    assert result.to_dict()["verdict"]["forward"]["uncovered_directions"]
    assert 2 not in result.advice.objectives[0].finite
    assert "miss directions" in words(result)


def test_tails_that_share_their_directions_are_finite_with_the_assumption_stated():
    result = check(isotropic(5000, 0), isotropic(5000, 1) + 3, max_rows=50)
    assert [way.verdict.status for way in result.directions] == ["finite", "finite"]
    assert "assumes that the data's tail reaches every direction" in words(result)


@pytest.mark.parametrize("values", [(1 / 3, 2 / 3), (-2 / 3, 1 / 7), (1e-20 / 3, 2e-20 / 3)])
def test_regions_part_tied_values_that_are_not_round(values):
    result = check(np.repeat(values, [80, 20]), np.repeat(values, [20, 80]))
    shares = sorted((miss.model_share, miss.data_share) for miss in result.misses)
    assert shares == [(0.2, 0.8), (0.8, 0.2)]


def test_no_clipping_is_claimed_when_no_row_moved():
    result = check(np.repeat([0, 1], [295, 5]), np.repeat([0, 1], [200, 100]))
    assert result.forward.clipped_share == 0
    assert "were clipped" not in words(result)


def test_two_constant_samples_get_a_report(tmp_path):
    dc.write_report(check(np.ones(30), np.ones(30)), tmp_path / "out.html")
    assert "No difference" in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_an_envelope_is_named_in_words():
    envelope = dc.MMDMoreau(kernel=dc.kernels.Gaussian(np.pi), lam=0.5)
    assert envelope.label == ("MMD envelope, Tsallis(alpha=2), Gaussian(s=3.1416), λ = 0.5")


@pytest.mark.parametrize("seed", range(6))
def test_one_stray_row_is_named_and_does_not_set_the_noise_floor(seed):
    x, y = np.random.default_rng(0).normal(size=(2, 195))
    clean = dc.check(x, y, rng=seed)
    assert "comes from" not in str(clean)
    x[41] = 1e9
    result = dc.check(x, y, rng=seed)
    assert "comes from index 41 of the model alone" in str(result)
    assert result.forward.noise_floor < 3 * clean.forward.noise_floor


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("series", [False, True])
@pytest.mark.parametrize("kind", ["huge", "tiny", "binary", "constant column", "few rows"])
def test_awkward_values_get_a_verdict_without_warnings(kind, series, d):
    rng = np.random.default_rng(0)
    x, y = rng.standard_t(3, (2, 20 if kind == "few rows" else 200, d))
    x += 5
    if kind in ("huge", "tiny"):
        x, y = (z * (1e300 if kind == "huge" else 1e-300) for z in (x, y))
    if kind == "binary":
        x, y = (1.0 * (z > 1) for z in (x, y))
    if kind == "constant column":
        x, y = (np.c_[z, np.ones(len(z))] for z in (x, y))
    result = dc.check(x, y, time_series=series, permutations=99)
    assert result.rejected
    assert "nan" not in str(result)
