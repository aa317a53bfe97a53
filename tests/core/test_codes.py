from pathlib import Path

import numpy as np
import pytest

from divcheck.core.codes import find_codes, is_coded
from divcheck.io import ReadOptions, read_table

CASES = Path(__file__).parents[1] / "cases" / "files"
ORDINARY = {
    "cap": lambda rng, n: np.minimum(rng.pareto(1.2, n), rng.choice([5, 25, 100])),
    "cap of nines": lambda rng, n: np.minimum(rng.pareto(1, n) * 100, 999).round(),
    "limits": lambda rng, n: np.minimum(rng.pareto(0.9, n), rng.choice([1, 10, 100, 1000], n)),
    "zeros far below": lambda rng, n: rng.normal(1e6, 1, n) * (rng.random(n) < 0.9),
    "counts": lambda rng, n: rng.zipf(1.6, n),
    "rare events": lambda rng, n: rng.poisson(0.05, n),
    "doubling": lambda rng, n: 2.0 ** rng.geometric(0.5, n),
    "powers of ten": lambda rng, n: 10 ** np.log10(1 + rng.pareto(0.5, n)).round(),
    "rounded": lambda rng, n: rng.standard_cauchy(n).round(),
    "resampled": lambda rng, n: rng.choice(rng.pareto(0.5, n), n),
    "resampled outlier": lambda rng, n: rng.choice([*rng.normal(size=n), 1e9], n),
    "oversampled outlier": lambda rng, n: rng.choice([*rng.normal(size=n // 10), 1e9], n),
    "panel": lambda rng, n: np.repeat(rng.pareto(0.8, n // 10), 10),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_data_hold_no_code(name):
    rng = np.random.default_rng(0)
    for n in [30, 300, 3000] * 30:
        assert find_codes(ORDINARY[name](rng, n).astype(float)) == []


@pytest.mark.parametrize(
    ("draw", "codes", "times"),
    [
        (lambda rng: rng.standard_t(3, 2000), [-999], 2),
        (lambda rng: rng.standard_t(3, 2000), [-999], 1500),
        (lambda rng: rng.standard_t(3, 2000).round(2), [-9999, -999, -998, 9999], 3),
        (lambda rng: rng.standard_t(3, 2000), [-5000], 5),
        (lambda rng: rng.normal(size=2000).astype(np.float32), [-99.99], 3),
        (lambda rng: rng.normal(size=2000), [9.96921e36], 2),
        (lambda rng: rng.pareto(1.5, 2000) * 1e5, [-999], 4),
        (lambda rng: rng.pareto(1.5, 2000), [99999], 4),
        (lambda rng: rng.integers(1, 6, 2000), [99], 9),
    ],
)
def test_codes_are_found(draw, codes, times):
    values = draw(np.random.default_rng(1))
    values[: times * len(codes)] = np.repeat(codes, times)
    values = values.astype(float)
    found = find_codes(values)
    assert [code.value for code in found] == pytest.approx(codes)
    assert {code.times for code in found} == {times}
    assert is_coded(values, codes).sum() == times * len(codes)


def test_a_count_is_a_repeat():
    values = np.array([-999.0, -1, 0, 1, 2])
    assert find_codes(values, np.array([5.0, 9, 9, 9, 9])) == [(-999, 5, 0)]
    assert find_codes(values, np.array([0.0, 9, 9, 9, 9])) == find_codes(values) == []


def test_the_user_says_whether_a_code_is_data(run):
    path = CASES / "missing-code.csv"
    written = np.loadtxt(path, skiprows=1)
    with pytest.raises(ValueError, match=r"-999 \(5 times\).*missing=\[-999\].*missing=\[\]"):
        read_table(path)
    assert (read_table(path, ReadOptions(missing=[])).points[:, 0] == written).all()
    table = read_table(path, ReadOptions(missing=[-999]))
    assert (table.points[:, 0] == written[written != -999]).all()
    assert table.place(-1) == f"line {len(written) + 1}"
    refused = run("estimate", path, path)
    assert refused.status == 2
    assert "--missing -999 to leave out those rows, or --missing none" in refused.err
    for answer, rows in (("-999,-1e9", len(written) - 5), ("none", len(written))):
        assert f"read {rows:,} rows" in run("score", path, path, "--missing", answer).err


def test_real_data_hold_no_code(shared):
    for path in [*shared("data").glob("*.csv"), CASES / "four-limits.csv", CASES / "panel.csv"]:
        assert read_table(path).screened
