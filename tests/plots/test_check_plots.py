import numpy as np
import pytest
from matplotlib.figure import Figure

import divcheck as dc


def test_the_radii_plot_shows_the_share_at_or_beyond_each_radius():
    x, y = np.random.default_rng(0).standard_t(3, (2, 200, 2))
    result = dc.check(x, y, permutations=19)
    lines = dc.plots.check.plot_radii(result, Figure().subplots()).get_lines()
    for line, rows in zip(lines, (x, y), strict=True):
        radii = np.linalg.norm((rows - result.scaling.centre) / result.scaling.scale, axis=1)
        expected = [np.mean(radii >= cut * (1 - 1e-12)) for cut in line.get_xdata()]
        assert line.get_ydata() == pytest.approx(expected)
