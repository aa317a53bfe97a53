"""Sweep dc.integrate over every continuous SciPy family, against exact means and closed forms.

python benchmarks/scipy_families.py [FAMILY ...]
"""

import math
import sys
import time
from collections import Counter
from pathlib import Path

from scipy import stats
from scipy.stats._distr_params import distcont

import divcheck as dc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scipy_oracles import BARELY_A_MEAN, CHECKS, exact_mean


def _outcome(check, law, mean):
    try:
        lower, upper, truth = check(law, mean)
    except dc.ConvergenceError as error:
        return "refused", str(error)
    slack = 1e-8 * max(abs(truth), 1) if math.isfinite(truth) else 0  # That of the oracle.
    held = lower - slack <= truth <= upper + slack
    return ("held" if held else "wrong"), f"[{lower:.9g}, {upper:.9g}] for {truth:.9g}"


def main():
    cases = [(name, shapes, None) for name, shapes in distcont if name != "vonmises"]
    cases += BARELY_A_MEAN
    cases = [case for case in cases if case[0] in sys.argv[1:] or len(sys.argv) == 1]
    counts, seconds = {name: Counter() for name in CHECKS}, []
    for family, shapes, mean in cases:
        frozen = getattr(stats, family)(*shapes)
        mean = exact_mean(frozen) if mean is None else mean
        start, law = time.process_time(), dc.laws.as_law(frozen)
        for name, check in CHECKS.items():
            outcome, detail = _outcome(check, law, mean)
            counts[name][outcome] += 1
            if outcome != "held":
                print(f"{family}{shapes}, {name}: {outcome}: {detail}", file=sys.stderr)
        seconds.append((time.process_time() - start, family))
    print(f"{len(cases)} laws of {len({case[0] for case in cases})} families")
    print("| Check | Held | Refused | Wrong |\n|---|---|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count['held']} | {count['refused']} | {count['wrong']} |")
    seconds.sort()
    slowest = ", ".join(f"{family} {time:.1f}" for time, family in seconds[-5:])
    print(f"CPU seconds a law: median {seconds[len(seconds) // 2][0]:.2f}; {slowest}")


if __name__ == "__main__":
    main()
