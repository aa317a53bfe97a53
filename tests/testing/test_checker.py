"""`check_divergence` catches wrong estimators, and each identity can fail."""

import numpy as np
import pytest
from hypothesis import given

import divcheck as dc
from divcheck import testing


def exact(*arguments):
    return dc.estimate(*arguments).value


def wrapped(change):
    """An estimator that solves exactly, but spoils the value."""
    return lambda divergence, *data: change(exact(divergence, *data), divergence, *data)


def plain_transport(divergence, *data):
    return exact(type(divergence)(2, 1e-12), *data) / 1e-12 * divergence.c


def nothing_stays(divergence, *data):
    return exact(type(divergence)(max(divergence.alpha, 1), divergence.c), *data)


def single_precision(divergence, x, y, v, w):
    return exact(divergence, x.astype(np.float32), y.astype(np.float32), v, w)


def inverted_weight(divergence, *data):
    return exact(type(divergence)(divergence.alpha, divergence.c**-1), *data)


WRONG = {
    "I1": plain_transport,
    "I2": lambda divergence, x, y, v, w: exact(divergence, y, x, w, v),
    "I3": wrapped(lambda value, *_: value + 1e-4),
    "I4": inverted_weight,
    "I5": wrapped(lambda value, *_: 0.99 * value),
    "I6": lambda divergence, *data: exact(type(divergence)(2, divergence.c), *data),
    "I7": wrapped(lambda value, _, x, *rest: value / (1 + np.abs(x).max())),
    "I8": single_precision,
    "I9": wrapped(lambda value, *_: value**0.5),
    "I10": lambda divergence, x, y, v, w: exact(divergence, x, y),
    "I11": wrapped(lambda value, *_: value**2),
    "I12": wrapped(lambda value, *_: value**2),
    "I13": nothing_stays,
    "M1": wrapped(lambda value, *_: 2 * value),
    "M3": wrapped(lambda value, divergence, *_: value * divergence.lam),
}


@pytest.mark.parametrize("name", testing.IDENTITIES)
def test_each_identity_catches_a_wrong_estimator(name):
    divergences = testing.envelopes() if name.startswith("M") else testing.proximals()
    with pytest.raises(testing.CounterExample, match=rf"^{name} \(") as caught:
        testing.check_divergence(WRONG[name], divergences, identities=[name], dimensions=[1])
    _, p, q = caught.value.case
    assert caught.value.identity == name
    assert max(len(np.unique(measure.points)) for measure in (p, q)) <= 2


def test_the_report_can_be_replayed():
    with pytest.raises(testing.CounterExample) as caught:
        testing.check_divergence(plain_transport, testing.proximals(1), dimensions=[1])
    call, reported = str(caught.value).splitlines()[-1].split("#")
    replayed = eval(call.strip(), {"estimator": plain_transport, "W1Proximal": dc.W1Proximal})
    assert replayed == pytest.approx(float(reported))


def test_an_estimator_may_take_no_weights_and_know_one_divergence():
    def estimator(divergence, x, y):
        assert (divergence.p, divergence.alpha, x.shape[1]) == (1, 2, 1)
        return dc.estimate(divergence, x, y)

    counts = testing.check_divergence(
        estimator, dc.W1Proximal(), dimensions=[1], weighted=False, max_examples=5
    )
    assert counts == {f"I{k}": 5 for k in range(1, 12)}


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (lambda *_: None, "raised TypeError"),
        (lambda *_: np.nan, "gave nan"),
        (lambda _, x, *rest: x.fill(9) or 0.0, "changed its arguments"),
    ],
)
def test_crashes_and_side_effects_are_counter_examples(estimator, reason):
    with pytest.raises(testing.CounterExample, match=reason):
        testing.check_divergence(estimator)


def test_a_failure_that_does_not_repeat_is_still_reported():
    values = iter([-1.0])
    with pytest.raises(testing.CounterExample, match="0 <= D"):
        testing.check_divergence(lambda *_: next(values, 0.0), identities=["I1"])


@pytest.mark.parametrize(
    "options",
    [
        {"identities": ["I99"]},
        {"identities": ["M1"]},
        {"dimensions": [0]},
        {"rtol": np.nan},
        {"max_examples": 0},
        {"divergences": "w1"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        testing.check_divergence(dc.estimate, **options)


@given(testing.cases(testing.proximals(2), dimensions=[4], max_size=3, outliers=False))
def test_strategies_keep_to_their_arguments(case):
    assert isinstance(case.divergence, dc.W2Proximal)
    for measure in (case.p, case.q):
        assert measure.points.shape in [(1, 4), (2, 4), (3, 4)]
        assert np.abs(measure.points).max() <= 4
        assert measure.masses.sum() == pytest.approx(1)
