"""Values for two Student-t laws by methods that share no code with `dc.integrate`."""

import numpy as np
from scipy import linalg, stats

import divcheck as dc


def _masses(nu, d, edges):
    """The mass of the radius between the edges. Its square over d has an F law."""
    law, squares = stats.f(d, nu), edges**2 / d
    below, above = law.cdf(squares), law.sf(squares)
    return np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))


def _kept_remainder(alpha, a, b, v, w):
    """What lumping two power tails of masses v and w takes from their D_alpha."""
    decay = alpha * a - (alpha - 1) * b
    if alpha <= 1:
        return 0.0
    lump = np.exp(alpha * np.log(v) + (1 - alpha) * np.log(w)) / (alpha * (alpha - 1))
    return lump * (a**alpha * b ** (1 - alpha) / decay - 1) if decay > 0 else np.inf


def _rounded(div, a, b, d, nodes):
    radius = 10.0 ** min(20, 200 / max(a, b))
    steps = np.linspace(0, 1, 2 * nodes + 1)
    points = np.sinh(np.arcsinh(radius) * (0.1 * steps + 0.9 * steps**3))
    edges = np.concatenate([[0], points[1::2], [np.inf]])
    v, w = _masses(a, d, edges), _masses(b, d, edges)
    value = dc.estimate(div, points[::2], points[::2], v, w, rtol=1e-6).value
    beyond = stats.f(d, a).sf(radius**2 / d)
    moved = div.c * beyond * radius**div.p * div.p / (a - div.p) if a > div.p else np.inf
    return value + min(moved, _kept_remainder(float(div.alpha), a, b, v[-1], w[-1]))


def on_grid(div, a, b, d, nodes):
    """Round both radius laws to shared nodes, solve that with the sample solver, and extrapolate.

    Beyond the grid, P's tail is either all moved or all kept, whichever is cheaper.
    """
    coarse, fine = (_rounded(div, a, b, d, count) for count in (nodes // 2, nodes))
    return fine + (fine - coarse) / 3


def linear_response(div, a, b, d):
    """For p = 2 and a close to b: the maximum of E_P g - E_Q (g + g^2/2 + g'^2 / (4 lam))."""
    edges = np.sinh(np.linspace(0, np.arcsinh(10.0 ** min(20, 100 / b)), 40_001))
    v, w = _masses(a, d, edges), _masses(b, d, edges)
    middles, density = (edges[1:] + edges[:-1]) / 2, (v + w) / 2 / np.diff(edges)
    links = (density[1:] + density[:-1]) / 2 / np.diff(middles) / (2 * div.lam)
    diagonal = (v + w) / 2 + np.append(links, 0) + np.append(0, links)
    g = linalg.solveh_banded([np.append(0, -links), diagonal], v - w)
    return g @ (v - w) / 2
