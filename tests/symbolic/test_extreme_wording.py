from fractions import Fraction

import pytest
import sympy as sp

import divcheck as dc


@pytest.mark.parametrize("b", [3, 1000, 10**20, 10**400], ids=["3", "1e3", "1e20", "1e400"])
def test_a_printed_range_stays_inside_the_true_one(b):
    """With a = 9/10 the divergence is finite for alpha below b / (b - a)."""
    text = str(dc.finite_alphas(dc.W1Proximal(), d=1, beta1=1.9, beta2=b + 1))
    assert 1 < Fraction(text.removeprefix("α < ")) <= b / (b - Fraction(9, 10))


def test_a_rate_that_holds_in_no_dimension_does_not_depend_on_it():
    rate = dc.sample_complexity(dc.W1Proximal(), d=sp.Symbol("d"), beta1=3, beta2=4)
    assert (rate.headline, rate.source, rate.region) == ("unknown", None, sp.EmptySet)
