"""Compare heavy-tailed distributions with regularised divergences.

Names load on first use, so that importing the package costs neither numba nor SymPy.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "AlphaDivergence": "plain",
    "BlowUpError": "generators.flow",
    "ConvergenceError": "estimation.result",
    "Estimate": "estimation.result",
    "Generator": "generators.generator",
    "MMDMoreau": "divergences",
    "PopulationValue": "estimation.population",
    "TailIndex": "estimation.tail_index",
    "Verdict": "symbolic.verdict",
    "W1Proximal": "divergences",
    "W2Proximal": "divergences",
    "Wasserstein": "plain",
    "check": "checking.check",
    "debias": "estimation.bias",
    "estimability": "symbolic.estimability",
    "estimate": "estimation.estimate",
    "finite_alphas": "symbolic.ranges",
    "finiteness": "symbolic.finiteness",
    "fit_generator": "generators.fit",
    "growth_curve": "estimation.growth",
    "growth_exponent": "symbolic.growth",
    "integrate": "estimation.integrate",
    "load_flow": "generators.flow",
    "load_generator": "generators.generator",
    "particle_flow": "generators.flow",
    "rank": "checking.ranking",
    "rate_alphas": "symbolic.ranges",
    "rate_study": "convergence.study",
    "resume_flow": "generators.flow",
    "sample_complexity": "symbolic.rates",
    "score": "generators.scores",
    "tail_index": "estimation.tail_index",
    "tail_of_density": "symbolic.density",
    "truncated": "estimation.integrate",
    "write_report": "report",
}
_MODULES = {
    **{name: name for name in ("entropies", "io", "kernels", "laws", "plots", "tails", "testing")},
    "targets": "generators.targets",
}


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])
