"""Time the way from crowd labels to a data frame of beliefs: from pandas, Polars and CSV.

python -m benchmarks.frames [--reports N]
"""

import argparse
import tempfile
from pathlib import Path
from time import process_time

import pandas as pd
import polars as pl

import prov_belief
from benchmarks.tables import write_reports


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as directory:
        write_reports(path := Path(directory, "reports.csv"), parser.parse_args().reports)
        inputs = {"CSV": path, "pandas": pd.read_csv(path), "Polars": pl.read_csv(path)}
        prov_belief.assess(prov_belief.load(inputs["pandas"].head(50_000)))  # Loads the kernels.
        expected = None
        for name, source in inputs.items():
            start = process_time()
            data = prov_belief.load(source)
            loaded = process_time()
            beliefs = prov_belief.assess(data).to_pandas().set_index("claim").belief
            print(f"{name}: {process_time() - start:.1f} s, of which load {loaded - start:.1f} s")
            expected = beliefs if expected is None else expected
            assert beliefs.sub(expected).abs().max(skipna=False) < 1e-12


if __name__ == "__main__":
    main()
