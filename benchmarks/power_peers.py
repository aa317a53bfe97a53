"""Strong general two-sample tests, all as permutation tests."""

import numpy as np
from scipy import special, stats
from scipy.spatial.distance import cdist


def _deals(rng, m, n, count):
    """Indicator columns of the first sample: the observed one, then `count` random ones."""
    first = np.arange(m + n) < m
    return np.column_stack([first, *(rng.permutation(first) for _ in range(count))]).astype(float)


def _p(statistics):
    return np.mean(statistics >= statistics[0] - 1e-12 * abs(statistics[0]))


def anderson_darling(z, deals):
    """The largest two-sample Anderson-Darling statistic of any column."""
    total, m = len(z), deals[:, 0].sum()
    best = np.zeros(deals.shape[1])
    for column in z.T:
        order = np.argsort(column)
        ends = np.flatnonzero(np.diff(column[order]) > 0)
        k, ties = ends + 1.0, np.diff(np.r_[-1, ends])
        gap = total * np.cumsum(deals[order], axis=0)[ends] - m * k[:, None]
        best = np.maximum(best, (ties / (k * (total - k))) @ gap**2)
    return _p(best)


def _signs(deals):
    return deals / deals[:, 0].sum() - (1 - deals) / (1 - deals[:, 0]).sum()


def energy(z, deals):
    s = _signs(deals)
    return _p(-np.sum(s * (cdist(z, z) @ s), axis=0))


def mmd_fuse(z, deals):
    """Biggs, Schrab and Gretton (2023): a soft maximum over 10 Gaussian and 10 Laplace kernels."""
    s, m, values = _signs(deals), deals[:, 0].sum(), []
    for metric, power in (("euclidean", 2), ("cityblock", 1)):
        distance = cdist(z, z, metric).astype(np.float32)
        low, high = np.quantile(distance[::3][distance[::3] > 0], [0.05, 0.95])
        for width in np.linspace(low / 2, 2 * high, 10, dtype=np.float32):
            kernel = np.exp(
                -(np.minimum(distance / width, 8 if power == 2 else 30) ** power) / power
            )
            np.fill_diagonal(kernel, 0)
            norm = np.sqrt(np.sum(kernel**2) / (m * (m - 1)))
            values.append(m * np.sum(s * (kernel @ s.astype(np.float32)), axis=0) / norm)
    return _p(special.logsumexp(values, axis=0))


def peers(x, y, rng, count=99):
    z, deals = np.vstack([x, y]), _deals(rng, len(x), len(y), count)
    scores = special.ndtri(stats.rankdata(z, axis=0) / (len(z) + 1))
    return {
        "Anderson-Darling": anderson_darling(z, deals),
        "energy on ranks": energy(scores, deals),
        "MMD-FUSE": mmd_fuse(z, deals),
        "MMD-FUSE on ranks": mmd_fuse(scores, deals),
    }
