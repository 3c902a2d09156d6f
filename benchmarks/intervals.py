"""How often the report's 95% interval holds the true mean, when scores are normal."""

import numpy as np

from repertoire.analysis.statistics import bootstrap_interval

EXPERIMENTS = 4000

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for seeds in (3, 7):
        intervals = (bootstrap_interval(rng.normal(size=seeds)) for _ in range(EXPERIMENTS))
        covered = sum(low <= 0 <= high for low, high in intervals)
        print(f"{seeds} seeds: {covered / EXPERIMENTS:.0%}")
