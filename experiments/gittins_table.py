"""Prints tables of Gittins indices for Beta and Gaussian arms, and saves them as CSV files.

python experiments/gittins_table.py --discount 0.9 --out results/gittins_table
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from bandit_gym.planning import gaussian_gittins_table, gittins_table

PULLS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--discount", type=float, default=0.9)
    parser.add_argument("--out", type=Path, default=Path("results/gittins_table"))
    options = parser.parse_args()
    discount, shapes, n = options.discount, np.arange(1, PULLS + 2), np.arange(1, PULLS + 1)
    beta = pd.DataFrame(gittins_table(PULLS, discount), shapes, shapes).rename_axis(index="α", columns="β")
    gaussian = pd.DataFrame({"index": gaussian_gittins_table(PULLS, discount)}, pd.Index(n, name="n"))
    gaussian["n·√(1 − discount)·index"] = n * np.sqrt(1 - discount) * gaussian["index"]
    options.out.mkdir(parents=True, exist_ok=True)
    beta.to_csv(options.out / "beta.csv")
    gaussian.to_csv(options.out / "gaussian.csv")
    print(f"Beta(α, β) arms, discount {discount}\n{beta.iloc[:10, :10].round(4).to_string()}\n")
    print(f"Gaussian arms with mean 0 and variance 1/n\n{gaussian.loc[[1, 2, 5, 10, 20, 50, 100]].round(5)}")


if __name__ == "__main__":
    main()
