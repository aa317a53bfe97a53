import numpy as np
import pandas as pd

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


def test_daily_returns_are_permuted_in_blocks(shared):
    rows = pd.read_csv(shared("data/bmw_siemens_logreturns.csv"))
    result = dc.check(rows[:1000], rows[1000:2000], permutations=19)
    assert result.test.block_length == 1000 // 6
