"""CPU time to read a million rows, beside pandas when it is told the layout."""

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


def main():
    numbers = pd.DataFrame(np.random.default_rng(0).standard_t(2, (ROWS, 2)), columns=["a", "b"])
    dated = numbers.assign(a=pd.date_range("2000-01-01", periods=ROWS, freq="min"))
    cases = {
        "Commas": (numbers, {}, {}),
        "Semicolons and decimal commas": (numbers, {"sep": ";", "decimal": ","}, {}),
        "Timestamps and numbers": (dated, {}, {"parse_dates": ["a"]}),
    }
    print("| File | divcheck | pandas, told the layout |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (frame, layout, parsing) in cases.items():
            frame.to_csv(path, index=False, **layout)
            ours = seconds(read_table, path)
            theirs = seconds(pd.read_csv, path, **layout, **parsing)
            print(f"| {name} | {ours:.1f} | {theirs:.1f} |")


if __name__ == "__main__":
    main()
