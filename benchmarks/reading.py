"""CPU time to read a table, as a ratio to pandas when that is told the layout."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from divcheck.io import read_table

ROWS = 1_000_000


def seconds(function, *args, **kwargs):
    start = time.process_time()
    function(*args, **kwargs)
    return time.process_time() - start


def cases():
    rng = np.random.default_rng(0)
    long = pd.DataFrame(rng.standard_t(2, (ROWS, 5)), columns=list("abcde"))
    wide = pd.DataFrame(rng.standard_t(2, (5000, 2000)).round(4)).add_prefix("c")
    dated = long[["a", "b"]].assign(a=pd.date_range("2000-01-01", periods=ROWS, freq="min"))
    yield "1,000,000 × 5, full precision", long, {}, {}
    yield "1,000,000 × 5, two decimals", long.round(2), {}, {}
    yield "1,000,000 × 1, two decimals", long[["a"]].round(2), {}, {}
    yield "5,000 × 2,000, four decimals", wide, {}, {}
    yield "1,000,000 × 2, decimal commas", long[["a", "b"]], {"sep": ";", "decimal": ","}, {}
    yield "1,000,000 × 2, timestamps and numbers", dated, {}, {"parse_dates": ["a"]}


def main():
    print("| File | Seconds | Times pandas |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, frame, layout, parsing in cases():
            frame.to_csv(path, index=False, **layout)
            ours = min(seconds(read_table, path) for _ in range(3))
            theirs = min(seconds(pd.read_csv, path, **layout, **parsing) for _ in range(3))
            print(f"| {name} | {ours:.2f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
