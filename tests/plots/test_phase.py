import pytest
from matplotlib.figure import Figure

import divcheck as dc
from divcheck.plots.phase import PHASES, plot_alpha, plot_phase
from divcheck.tails import GAUSSIAN, Bounded, Cone, Estimated, Power, Sides


def phase_at(ax, x, y):
    (image,) = ax.images
    left, right, bottom, top = image.get_extent()
    rows, columns = image.get_array().shape
    row, column = (y - bottom) / (top - bottom) * rows, (x - left) / (right - left) * columns
    return list(PHASES)[image.get_array()[int(row), int(column)]]


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_plane_of_exponents(ax):
    plot_phase(dc.W1Proximal(2), Estimated(0.8, 1.3), Estimated(2.5), d=2, ax=ax)
    assert phase_at(ax, 2.5, 2.9) == "finite, not estimable"
    assert phase_at(ax, 2.5, 3.1) == "infinite"
    assert phase_at(ax, 3.1, 8) == phase_at(ax, 5, 5.9) == "finite"
    assert phase_at(ax, 4.1, 6.1) == "finite, with a rate"
    box = ax.patches[0].get_bbox()
    assert (box.x0, box.x1, box.y0) == pytest.approx((2.8, 3.3, 4.5))
    assert box.y1 == pytest.approx(ax.get_yticks()[-1])
    assert ax.get_yticklabels()[-1].get_text() == "no power\ntail"
    assert ax.get_title().endswith("unknown")


def test_a_light_tail_is_drawn_in_its_own_phase(ax):
    plot_phase(dc.W2Proximal(1), Power(1), GAUSSIAN, d=3, ax=ax)
    assert phase_at(ax, *ax.patches[0].get_xy()) == "infinite"
    assert phase_at(ax, 4, 9) == "finite, not estimable"
    assert phase_at(ax, 4.9, 3.5) == "finite"


def test_the_plane_of_alpha_leaves_open_what_the_interval_does(ax):
    plot_alpha(dc.W1Proximal(2), Power(0.5), Estimated(1, 1.5), d=1, ax=ax)
    phases = [phase_at(ax, alpha, 1.5) for alpha in (0.5, 1, 1.4, 1.7, 2.1)]
    assert phases == ["finite", *["finite, not estimable"] * 2, "unknown", "infinite"]


def test_each_side_gets_a_mark_and_names_stay_text(ax):
    p, q = Sides(Bounded(), Estimated(0.6, 0.8)), Sides(Power(3), Power(1))
    plot_phase(dc.W1Proximal(2), p, q, ax=ax, names=(r"$\oops$", "{data}"))
    assert [text.get_text() for text in ax.texts] == ["left", "right"]
    ax.figure.draw_without_rendering()


def test_what_cannot_be_drawn_is_refused(ax):
    with pytest.raises(ValueError, match="use plot_alpha"):
        plot_phase(dc.W1Proximal(2), Power(1), Cone(1, (1, 1)), ax=ax)
    with pytest.raises(ValueError, match="needs the dimension"):
        plot_alpha(dc.W1Proximal(2), Power(1), Power(1), ax=ax)
