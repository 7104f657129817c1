"""Whether the intervals of `fmsd ablate --folds` are honest: `python benchmarks/folds.py`.

Folds agree because their runs learn from the same parts, so this simulation really learns. A row of
the grid is a small classifier. Each factor swaps two of its features for two equally good ones, so
no factor has any effect, although on one dataset it will seem to.
"""

import gc
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from fmsd.results.stats.effects import Verdict, estimate_over_folds

DATASETS = 2000
FACTORS, FEATURES_PER_FACTOR = 3, 2
ROWS = list(product((0, 1), repeat=FACTORS))
CONTRASTS = {
    str(factor): {row: (2 * row[factor] - 1) / (len(ROWS) / 2) for row in ROWS}
    for factor in range(FACTORS)
}


def nearest_mean(known: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    return cdist(new, [known[labels == each].mean(0) for each in (0, 1)]).argmin(1)


def nearest_neighbour(known: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    return labels[cdist(new, known).argmin(1)]


@dataclass(frozen=True, kw_only=True)
class Scenario:
    learner: object = nearest_mean
    parts: int = 90
    folds: int = 5
    seeds: int = 1  # for each fold
    signal: float = 0.6  # how far apart the classes are in each feature, in SDs
    run_noise: float = 2.0  # the SD that a seed gives a score, in points


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """In percent."""

    coverage: float
    uncorrected: float  # the coverage of a plain t interval over the folds
    any_verdict: float


SCENARIOS = {
    "nearest mean, 5 folds": Scenario(),
    "3 folds": Scenario(folds=3),
    "10 folds": Scenario(folds=10),
    "3 seeds for each fold": Scenario(seeds=3),
    "40 parts": Scenario(parts=40),
    "little to learn, and no seed noise": Scenario(signal=0.15, run_noise=0),
    "nearest neighbour": Scenario(learner=nearest_neighbour),
    "nearest neighbour, 10 folds, no seed noise": Scenario(
        learner=nearest_neighbour, folds=10, run_noise=0
    ),
}


def simulate(scenario: Scenario, datasets: int = DATASETS) -> Outcome:
    rng, folds = np.random.default_rng(0), scenario.folds
    covered, uncorrected, any_verdict = [], [], []
    quantile = stats.t.ppf(0.975, folds - 1)
    gc.freeze()  # statsmodels collects garbage on every call
    for _ in range(datasets):
        scores = _cross_validate(scenario, rng)
        by_seed = {row: dict(enumerate(own)) for row, own in scores.items()}
        effects = estimate_over_folds(by_seed, folds, CONTRASTS).values()
        covered += [not (each.interval and each.interval.excludes_zero) for each in effects]
        any_verdict.append(any(each.verdict in (Verdict.HELPS, Verdict.HURTS) for each in effects))
        for contrast in CONTRASTS.values():
            means = sum(w * scores[row] for row, w in contrast.items()).reshape(-1, folds).mean(0)
            uncorrected.append(abs(means.mean()) <= quantile * means.std(ddof=1) / folds**0.5)
    gc.unfreeze()
    return Outcome(
        coverage=100 * np.mean(covered),
        uncorrected=100 * np.mean(uncorrected),
        any_verdict=100 * np.mean(any_verdict),
    )


def _cross_validate(scenario: Scenario, rng: np.random.Generator) -> dict[tuple, np.ndarray]:
    """Each row's accuracies, by seed."""
    labels, fold = np.arange(scenario.parts) % 2, np.arange(scenario.parts) // 2 % scenario.folds
    features = rng.normal(scenario.signal * labels, 1, (FACTORS, 2, FEATURES_PER_FACTOR, len(fold)))
    held_out = [fold == each for each in range(scenario.folds)]
    scores = {}
    for row in ROWS:
        seen = features[range(FACTORS), row].reshape(-1, len(fold)).T
        right = [scenario.learner(seen[~h], labels[~h], seen[h]) == labels[h] for h in held_out]
        accuracies = np.tile([100 * each.mean() for each in right], scenario.seeds)
        scores[row] = rng.normal(accuracies, scenario.run_noise)
    return scores


if __name__ == "__main__":
    print("| simulation | intervals that cover | without the correction | grids with any verdict |")
    print("|---|---:|---:|---:|")
    for name, scenario in SCENARIOS.items():
        figures = " | ".join(f"{each:.1f}%" for each in vars(simulate(scenario)).values())
        print(f"| {name} | {figures} |", flush=True)
