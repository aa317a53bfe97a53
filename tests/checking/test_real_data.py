import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import divcheck as dc


def test_a_lognormal_is_too_light_for_the_danish_losses(shared):
    data = pd.read_csv(shared("data/danish_fire.csv"))
    logs = np.log(data["loss"])
    model = np.random.default_rng(0).lognormal(logs.mean(), logs.std(), len(data))
    result = dc.check(model, data, permutations=199)
    assert (result.rejected, result.tail_fault) == (True, "too light")


def test_random_halves_of_loss_alae_match(shared):
    rows = pd.read_csv(shared("data/loss_alae.csv")).sample(frac=1, random_state=0)
    result = dc.check(rows[:750], rows[750:])
    assert (result.rejected, result.misses) == (False, ())


def test_random_halves_of_keystrokes_match_despite_ties_and_negative_values(shared):
    rows = pd.read_csv(shared("data/keystrokes.csv")).sample(frac=1, random_state=0)
    assert not dc.check(rows[:3580], rows[3580:]).rejected


def test_daily_returns_are_read_as_a_series(shared):
    rows = pd.read_csv(shared("data/bmw_siemens_logreturns.csv"))
    result = dc.check(rows[:1000], rows[1000:2000], permutations=19)
    assert result.test.block_length > 1


@pytest.mark.parametrize("dated", [True, False])
def test_a_capped_model_of_the_danish_losses_is_rejected_and_a_good_one_comes_first(shared, dated):
    data, rng = pd.read_csv(shared("data/danish_fire.csv")), np.random.default_rng(0)
    loss = data["loss"].to_numpy()
    shape, _, scale = stats.genpareto.fit(loss[loss > 10] - 10, floc=0)
    # Smoothed, so that it has no atom at 1, as the data do.
    good = 1 + np.abs(rng.choice(loss[loss <= 10], 10_000) * rng.lognormal(0, 0.02, 10_000) - 1)
    far = rng.random(10_000) < np.mean(loss > 10)
    good[far] = stats.genpareto.rvs(shape, 10, scale, far.sum(), random_state=rng)
    wild = np.where(good > 30, 30 * (good / 30) ** 3, good)
    ranking = dc.rank(
        {"capped": good.clip(max=25), "wild": wild, "good": good}, data if dated else loss
    )
    checks = {entry.name: entry.check for entry in ranking.entries}
    assert (ranking.entries[0].name, checks["good"].rejected) == ("good", False)
    (finding,) = checks["capped"].findings
    assert (finding.view, finding.side, finding.model) == ("tail", "right", 0)
    assert finding.data == np.sum(loss > 25)


def test_a_gaussian_copula_misses_the_upper_corner_of_loss_and_expense(shared):
    data, rng = pd.read_csv(shared("data/loss_alae.csv")), np.random.default_rng(0)
    tau = stats.kendalltau(data["loss"], data["alae"]).statistic
    rho, a = np.sin(np.pi * tau / 2), 1 - tau
    frailty = stats.levy_stable.rvs(
        a, 1, 0, np.cos(np.pi * a / 2) ** (1 / a), (10_000, 1), random_state=rng
    )
    copulas = {
        "Gaussian": special.ndtr(rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 10_000)),
        "Gumbel": np.exp(-((rng.exponential(size=(10_000, 2)) / frailty) ** a)),
    }
    models = {
        name: np.transpose(
            [np.quantile(data[c], u, method="nearest") for c, u in zip(data, us.T, strict=True)]
        )
        for name, us in copulas.items()
    }
    best, worst = dc.rank(models, data).entries
    assert (best.name, best.score < worst.score) == ("Gumbel", True)
    assert (worst.check.findings[0].view, worst.check.findings[0].corner) == ("dependence", "upper")
    assert "the margins agree" in worst.check.conclusion


def test_wrong_tails_of_the_stock_indices_are_rejected_as_a_series(shared):
    data, rng = pd.read_csv(shared("data/eustock_logreturns.csv")), np.random.default_rng(0)
    normal = rng.multivariate_normal(data.mean(), data.cov(), 10_000)
    assert dc.check(normal, data, time_series=True).tail_fault == "too light"
    model = stats.multivariate_t(data.mean(), 0.6 * data.cov(), df=5).rvs(10_000, rng)
    assert not dc.check(model, data, time_series=True).rejected
    start, point = np.quantile(model[:, 2], [0.1, 0.01])
    losses = model[:, 2] < start
    squeeze = (np.sort(data["cac"])[59] - start) / (point - start)
    model[losses, 2] = start + squeeze * (model[losses, 2] - start)
    result = dc.check(model, data, time_series=True)
    assert (result.findings[0].columns, result.findings[0].side) == (("cac",), "left")
    (row,) = (q for q in result.quantiles if (q.column, q.level) == ("cac", 0.01))
    assert (row.beyond, row.expected) == pytest.approx((59, 18.6), abs=1)
