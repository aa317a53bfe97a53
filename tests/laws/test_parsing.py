"""Laws and tails as text: any text gives a result or a ValueError."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from divcheck import laws as L
from divcheck import tails

NORMAL, CAUCHY = L.Normal(), L.StudentT(nu=1)


@pytest.mark.parametrize(
    ("text", "law"),
    [
        ("0.9 normal + 0.1 cauchy", L.Mixture([NORMAL, CAUCHY], [0.9, 0.1])),
        ("3*normal:loc=1e+2+1*cauchy", L.Mixture([L.Normal(loc=100), CAUCHY], [3, 1])),
        ("stable:alpha=3/2,beta=-1", L.Stable(1.5, -1)),
        ("cauchy | truncate:low=1 | cap:high=9", L.Capped(L.Truncated(CAUCHY, 1), high=9)),
        ("normal|exp * cauchy|power:k=3", L.Product(L.Exp(NORMAL), L.SignedPower(CAUCHY, 3))),
        ("(normal*cauchy)|affine:scale=1;2", L.Affine(L.Product(NORMAL, CAUCHY), [1, 2])),
        ("normal | plus(cauchy | times(normal))", L.Sum(NORMAL, L.Times(CAUCHY, NORMAL))),
        ("scipy.poisson:mu=2 | max(normal)", L.Maximum(stats.poisson(2), NORMAL)),
    ],
)
def test_compositions_as_text(text, law):
    assert L.parse_law(text) == law


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("normal + cauchy", "each with a weight"),
        ("2*normal", "affine:scale=2"),
        ("normal | squash", "the steps after"),
        ("normal | cap:top=1", "cap takes low, high"),
        ("(normal", "parentheses"),
        ("(" * 500 + "normal" + ")" * 500, "at most"),
        ("pareto:index=1e399", "beyond the range"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_text_names_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        L.parse_law(text)


NUMBERS = st.sampled_from(
    [
        "1",
        "2",
        "3/2",
        "0.5",
        "0",
        "-1",
        "1e300",
        "1e-300",
        "1e399",
        "-1e399",
        "1e-399",
        "1e99999",
        "1/0",
        "nan",
        "inf",
        "1;2",
        "1_0",
        "٣",
        "4000000",
    ]
)
FAMILIES = {
    "student-t": "nu d loc scale",
    "normal": "d loc scale",
    "power-ball": "power d",
    "uniform": "low high",
    "pareto": "index loc scale",
    "stable": "alpha beta scale",
    "point": "loc d",
    "example-1-p": "delta",
    "scipy.t": "df scale",
    "scipy.genextreme": "c loc",
    "scipy.pearson3": "skew",
    "scipy.binom": "n p",
    "scipy.zipf": "a",
}
STEPS = {
    "cap": "low high",
    "truncate": "low high",
    "affine": "scale shift",
    "power": "k",
    "exp": "",
}


@st.composite
def calls(draw, table):
    name = draw(st.sampled_from(sorted(table)))
    keys = table[name].split()[: draw(st.integers(1, 4))]
    return f"{name}:{','.join(f'{key}={draw(NUMBERS)}' for key in keys)}"


LAWS = st.recursive(
    calls(FAMILIES),
    lambda inner: st.one_of(
        st.builds("{}|{}".format, inner, calls(STEPS)),
        st.builds("({})*({})".format, inner, inner),
        st.builds("{} {} + 1 {}".format, NUMBERS, inner, inner),
        st.builds("{}|{}({})".format, inner, st.sampled_from(["plus", "times", "max"]), inner),
    ),
    max_leaves=3,
)
NOISE = st.text("()|*+:=,;./ 1e-n\n\0é", max_size=4)


@pytest.mark.filterwarnings("error")
@settings(max_examples=400, derandomize=True, deadline=None)
@given(LAWS, st.just("") | NOISE, st.integers(0, 40))
def test_any_text_is_a_law_or_a_value_error(text, noise, place):
    with suppress(ValueError):
        law = L.parse_law(text[:place] + noise + text[place:])
        assert isinstance(law.tail, tails.Tail)
        assert law == L.parse_law(text[:place] + noise + text[place:])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(NUMBERS | NOISE | st.sampled_from(["..", ",", "bounded"]) | st.text(), max_size=4))
def test_any_text_is_a_tail_or_a_value_error(pieces):
    with suppress(ValueError):
        assert str(tails.parse_tail("".join(pieces)))
