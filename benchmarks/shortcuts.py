"""Early stopping and the simulator's seed noise, held against real learning curves.

It trains nothing. Run it as `python benchmarks/shortcuts.py docs/neu-det.csv`.
"""

import argparse
from random import Random

import numpy as np
import pandas as pd
from scipy import stats
from simulator import SEED_NOISE

from fmsd.nas.search.pruner import MIN_CORRELATION, Pruner
from fmsd.results.costs.limits import CostEstimate
from fmsd.results.stats.pareto import undominated
from fmsd.results.stats.seed_noise import SeedNoise

ORDERS = 200


def curves_of(runs: pd.DataFrame) -> np.ndarray:
    return runs.filter(like="epoch_").to_numpy()


def print_seed_noise(runs: pd.DataFrame) -> None:
    noise = SeedNoise.pooled(runs.groupby("architecture")["map50"].agg(list))
    low, high = noise.sd * np.sqrt(noise.freedom / stats.chi2.ppf([0.975, 0.025], noise.freedom))
    print(f"Seed SD {noise.sd:.2f} (95%: {low:.2f} to {high:.2f}); simulated: {SEED_NOISE}.")


def print_correlations(runs: pd.DataFrame) -> None:
    """Of the best score so far with the final one, as the scheduler takes it."""
    bests = np.maximum.accumulate(curves_of(runs), axis=1).T
    print(f"| epoch | {' | '.join(str(n + 1) for n in range(len(bests)))} |")
    print("|---" + "|---:" * len(bests) + "|")
    for name, correlate in (("Spearman", stats.spearmanr), ("Pearson", stats.pearsonr)):
        cells = (f"{correlate(then, runs['map50']).statistic:.2f}" for then in bests)
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"The scheduler needs a Pearson correlation of {MIN_CORRELATION}.")


def epochs_trained(runs: pd.DataFrame, order: list[int]) -> np.ndarray:
    """By each run of one seed, had they been a search's candidates, one after another."""
    prices = [CostEstimate(run.params, run.gflops, 1 / run.fps) for run in runs.itertuples()]
    curves, finals = curves_of(runs), runs["map50"].to_numpy()
    epochs = curves.shape[1]
    pruner, trained = Pruner(prices.__getitem__, epochs), np.full(len(runs), epochs)
    for run in order:
        for epoch in range(1, epochs):
            if pruner.forecast_if_behind(run, curves[run, :epoch]) is not None:
                trained[run] = epoch
                break
        else:
            pruner.finish(run, curves[run], finals[run])
    return trained


def replays(runs: pd.DataFrame, orders: int = ORDERS) -> np.ndarray:
    rng, count = Random(0), len(runs)
    return np.array([epochs_trained(runs, rng.sample(range(count), count)) for _ in range(orders)])


def front_of(runs: pd.DataFrame) -> np.ndarray:
    return undominated(np.column_stack([runs["map50"], -runs["params"], runs["fps"]]))


def print_replays(runs: pd.DataFrame) -> None:
    print("| seed | runs | on the front | stopped | epochs saved | orders that stop a front run |")
    print("|---:" * 6 + "|")
    for seed, own in runs.groupby("seed"):
        trained, front, epochs = replays(own), front_of(own), curves_of(own).shape[1]
        stopped = trained < epochs
        shares = stopped.mean(), 1 - trained.mean() / epochs, stopped[:, front].any(axis=1).mean()
        print(f"| {seed} | {len(own)} | {len(front)} | {' | '.join(f'{s:.1%}' for s in shares)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", metavar="CSV")
    for recipe, runs in pd.read_csv(parser.parse_args().file).groupby("recipe"):
        print(f"{recipe}: {len(runs)} runs of {runs['architecture'].nunique()} architectures\n")
        for report in (print_seed_noise, print_correlations, print_replays):
            report(runs)
            print()
