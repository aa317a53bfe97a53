import numpy as np
import pandas as pd
import pytest
from scipy import stats

import divcheck as dc


def student(nu, n, seed):
    return dc.laws.StudentT(nu=nu).sample(n, rng=seed)


def scores(models, y):
    return {entry.name: entry.score for entry in dc.rank(models, y, permutations=19).entries}


def test_ranking_orders_the_models_and_marks_twins():
    models = {
        "normal": np.random.default_rng(0).normal(size=900),
        "twin a": student(1.5, 900, 1),
        "twin b": student(1.5, 5000, 2),
    }
    ranking = dc.rank(models, student(1.5, 900, 3), permutations=39)
    first, second, last = ranking.entries
    assert (last.name, last.ties, last.check.rejected) == ("normal", (), True)
    assert (first.ties, second.ties) == ((second.name,), (first.name,))
    assert ranking.rows == (900, 900)


@pytest.mark.parametrize("d", [1, 8, 25])
def test_the_true_law_has_the_least_mean_score_in_any_dimension(d):
    draws = np.random.default_rng(d).normal(size=(8 if d == 1 else 2, 4, 400, d))
    found = [scores({"true": a, "shrunk": 0.8 * b, "wide": 1.25 * c}, y) for y, a, b, c in draws]
    assert pd.DataFrame(found).mean().idxmin() == "true"


@pytest.mark.parametrize("d", [1, 2])
def test_a_model_neither_gains_nor_loses_on_average_by_having_few_rows(d):
    rng = np.random.default_rng(0)
    law = stats.lomax(2) if d == 1 else rng.pareto(2, (3000, d))
    draws = rng.pareto(2, (20, 2, 150, d))
    found = [scores({"few": x, "law": law}, y) for x, y in draws]
    gaps = np.array([each["few"] - each["law"] for each in found])
    assert abs(gaps.mean()) < 2.5 * stats.sem(gaps)


def test_broken_tails_come_last_and_the_quantiles_show_them():
    x, y = np.random.default_rng(0).pareto(1.5, (2, 5000))
    models = {
        "capped": x.clip(max=15),
        "wild": np.where(x > 15, 15 * (x / 15) ** 3, x),
        "3% off": 1.03 * x,
    }
    ranking = dc.rank(models, y, levels=[0.999])
    assert ranking.entries[0].name == "3% off"
    assert ranking.entries[0].score < min(entry.score for entry in ranking.entries[1:]) / 2
    assert ["capped", "15"] in [line.split() for line in str(ranking).splitlines()]


def test_models_that_miss_equally_on_opposite_sides_tie():
    models = {"left": student(3, 400, 1) - 1, "right": student(3, 400, 2) + 1}
    assert dc.rank(models, student(3, 400, 0), permutations=19).entries[0].ties


def test_a_wild_rival_neither_moves_a_score_nor_hides_in_its_own_noise():
    y, good = student(0.8, 1000, 0), student(0.8, 1000, 1)
    rivals = student(5, 1000, 2), student(0.3, 1000, 3)
    best = [dc.rank({"good": good, "bad": x}, y, permutations=19).entries[0] for x in rivals]
    assert [(entry.name, entry.ties) for entry in best] == [("good", ())] * 2
    assert best[0].score == best[1].score


def test_gross_misses_stay_in_order():
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    ranking = dc.rank({str(shift): x + shift for shift in (1000, 10, 100)}, y, permutations=19)
    found = [(entry.name, entry.ties) for entry in ranking.entries]
    assert found == [("10", ()), ("100", ()), ("1000", ())]


def test_tails_are_declared_for_all_models_or_by_name():
    models, y = {"a": student(3, 50, 1), "b": student(3, 50, 2)}, student(3, 50, 0)
    for given, expected in ((3, {"a", "b"}), ({"b": 3}, {"b"})):
        entries = dc.rank(models, y, x_tail=given).entries
        assert {e.name for e in entries if e.check.x.declared == dc.tails.Power(3)} == expected
    with pytest.raises(ValueError, match="names no model"):
        dc.rank(models, y, x_tail={"c": 3})


def test_a_model_that_passes_for_want_of_rows_is_not_called_closest():
    rng, named = np.random.default_rng(0), []
    y, near = rng.lognormal(size=10_000), rng.lognormal(0.07, 1, 10_000)
    for few in rng.lognormal(0, 0.8, (6, 60)):
        ranking = dc.rank({"few": few, "near": near}, y, permutations=99)
        first, second = ranking.entries
        assert ("is closest" in ranking.conclusion) == (first.score <= second.score)
        named.append(ranking.conclusion.endswith("near has the lower score, but is rejected."))
    assert any(named)
