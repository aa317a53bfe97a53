from fractions import Fraction

import click
import pytest

import divcheck as dc
from divcheck import entropies, kernels
from divcheck.cli import divergence as options


@click.command()
@options.divergence_options
def chosen(divergence):
    return divergence


def parse(text):
    return chosen.main(text.split(), standalone_mode=False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", dc.W1Proximal()),
        ("--alpha 4/3 --L 0.5", dc.W1Proximal(Fraction(4, 3), 0.5)),
        ("--divergence w2 --alpha 1.1 --lam 1e-3", dc.W2Proximal(Fraction(11, 10), 1e-3)),
        ("--divergence mmd", dc.MMDMoreau()),
        (
            "--divergence mmd --alpha 3 --kernel imq:0.05 --lam 0.01",
            dc.MMDMoreau(entropies.Tsallis(3), kernels.IMQ(0.05), 0.01),
        ),
        (
            "--divergence mmd --entropy burg --kernel spline:0 --width 2 --tight",
            dc.MMDMoreau(entropies.Burg(), kernels.Spline(0, width=2), tight=True),
        ),
    ],
)
def test_options_build_the_divergence(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--lam 1", "w2 or mmd, not w1"),
        ("--divergence w2 --tight", "mmd, not w2"),
        ("--divergence mmd --L 1", "w1, not mmd"),
        ("--divergence mmd --entropy kl --alpha 2", "takes no --alpha"),
        ("--divergence mmd --kernel imq:1 --width 1", "only one"),
        ("--divergence mmd --kernel cosine", "must be one of"),
        ("--alpha -1", "positive"),
        ("--alpha 1/0", "positive number"),
        ("--alpha nan", "positive number"),
        ("--alpha 1e999999999", "positive number"),
    ],
)
def test_bad_options(text, message):
    with pytest.raises((ValueError, click.BadParameter), match=message):
        parse(text)


def test_help_lists_every_name():
    assert options.ENTROPIES.split() == list(entropies.BY_NAME)
    assert options.KERNELS.split() == list(kernels.BY_NAME)
