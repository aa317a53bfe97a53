"""The tables of docs/open-questions.md. Each row is one `divcheck rates` command.

python benchmarks/open_questions.py [SECTION ...]
"""

import contextlib
import io
import json
import sys

from divcheck.cli import main

SPACE = "--sizes 125,250,500,1000,2000 --replicates 30"
LINE = "--sizes 250,1000,4000,16000 --replicates 100"
PLUG_IN = "--estimator plug-in"
MEDIAN = f"{PLUG_IN} --statistic median"
ALPHAS = ("1/2", "1.2", "2", "8")


def t(d, nu):
    return f"student-t:d={d},nu={nu}"


def equal(law):
    return f"{law} {law}"


# Section -> the options that its rows share -> the rows.
SECTIONS = {
    "light": {
        f"--sizes 125,250,500,1000 --replicates 10 {PLUG_IN}": [
            equal(f"{family}:d={d}") for family in ("normal", "uniform-ball") for d in (3, 4, 6)
        ]
    },
    "gap": {
        f"{SPACE} {MEDIAN}": [
            *(equal(t(3, nu)) for nu in (20, 5, 3, 2, 1.5, 1.25, 1.1)),
            *(f"normal:d=3 {t(3, nu)}" for nu in (2, 1, 0.5)),
        ],
        f"{LINE} {MEDIAN}": [
            *(equal(t(1, nu)) for nu in (3, 1.5, 1.25)),
            f"{t(1, 1.5)} normal",
            f"normal {t(1, 0.5)}",
        ],
    },
    "w2": {
        f"--divergence w2 {SPACE} {MEDIAN}": [
            *(equal(f"uniform-ball:d={d}") for d in (3, 6)),
            *(f"normal:d={d},scale=2 normal:d={d}" for d in (3, 6)),
            *(equal(t(3, nu)) for nu in (5, 3)),
        ],
        f"--divergence w2 {LINE} {MEDIAN}": [
            equal("uniform"),
            "normal:scale=2 normal",
            equal(t(1, 3)),
        ],
    },
    "mmd": {
        "--divergence mmd --width 1 --sizes 64,128,256,512 --replicates 40 --rtol 1e-4": [
            *(equal(f"{family}:d={d}") for family in ("normal", "cauchy") for d in (1, 3, 10)),
            "cauchy normal",
            "cauchy:d=3 normal:d=3",
        ]
    },
    "clipping": {
        "--sizes 250,1000,4000,16000,64000 --replicates 30": [
            equal("cauchy"),
            f"{equal('cauchy')} --alpha 1",
            f"{equal('cauchy')} --divergence w2 --alpha 2",
            equal(t(1, 0.5)),
            "pareto:index=0.8 pareto:index=1",
        ],
        "--sizes 250,1000,4000,16000 --replicates 10 --rtol 1e-3": [
            equal("cauchy:d=2"),
            equal("cauchy:d=3"),
            equal(t(2, 0.5)),
        ],
    },
    "heavier": {
        f"--sizes 250,1000,4000,16000 --replicates 60 {PLUG_IN}": [
            f"cauchy {t(1, 0.5)}",
            *(f"{t(1, 0.8)} {t(1, nu)}" for nu in (0.3, 0.7)),
        ]
    },
    "alpha": {
        f"--sizes 250,1000,4000,16000 --replicates 60 --L 3 --rtol 1e-4 {MEDIAN}": [
            f"{t(1, p)} {t(1, q)} --alpha {alpha}"
            for p, q in ((2.5, 8), (8, 2.5), (2.5, 2.5))
            for alpha in ALPHAS
        ],
        f"--sizes 125,250,500,1000 --replicates 12 --L 3 --rtol 1e-3 {MEDIAN}": [
            f"{t(3, p)} {t(3, q)} --alpha {alpha}"
            for p, q in ((2.5, 8), (8, 2.5))
            for alpha in ALPHAS
        ],
    },
}


def row(arguments, shared):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main(f"rates {arguments} {shared} --jobs 1 --json".split())
    if status:
        return f"| `{arguments}` | failed |"
    study = json.loads(printed.getvalue())
    truth, bound = study["truth"]["value"], study["bound"]
    proof = (
        "paper" if bound["paper"]["formula"] else "derived" if bound["conditions_hold"] else "no"
    )
    cells = [f"`{arguments}`", "unknown" if truth is None else f"{truth:.3g}", proof]
    for fit in study["estimators"].values():
        cells.append(f"{fit['slope']:.2f} ± {fit['high'] - fit['slope']:.2f}")
        cells.append(f"{fit['errors'][0]:.2g} → {fit['errors'][-1]:.2g}")
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        for shared, rows in SECTIONS[section].items():
            print(f"\n{section}: divcheck rates ARGUMENTS {shared}")
            print("| Arguments | True value | Rate proved | Slope | First and last error |")
            for arguments in rows:
                print(row(arguments, shared), flush=True)
