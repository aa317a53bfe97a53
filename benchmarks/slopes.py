"""How often a rate study's 95% interval holds the slope, on tails down to index 1.1.

The slope to hold is that of 1,500 replicates. Each trial fits 20 of them, as a default study does.

python benchmarks/slopes.py
"""

import numpy as np

import divcheck as dc
from divcheck.convergence.fitting import fit_errors

for nu in (1.1, 1.5, 2.2, 3):
    law = dc.laws.StudentT(nu=nu)
    options = {"estimators": "plug-in", "rtol": 1e-3, "jobs": 1, "progress": False}
    study = dc.rate_study(dc.W1Proximal(), law, law, [30, 120, 480], 1500, **options)
    pool, rng, shares = study.grid("plug-in", "error"), np.random.default_rng(0), {}
    for statistic in ("mean", "median"):
        slope = fit_errors(study.sizes, pool, 0 * pool, statistic, study.bound).slope
        trials = (rng.permuted(pool, axis=1)[:, :20] for _ in range(300))
        fits = [fit_errors(study.sizes, e, 0 * e, statistic, study.bound) for e in trials]
        shares[statistic] = f"{np.mean([fit.low <= slope <= fit.high for fit in fits]):.0%}"
    print(f"Student-t({nu}): default {study.statistic}, coverage {shares}", flush=True)
