"""Whether `fmsd ablate` is honest on real runs: grids whose rows are all the same network.

    python benchmarks/real_intervals.py NEU-DET

It trains one candidate on many seeds, and deals those runs at random into the rows of each grid.
No factor has an effect, so every verdict is a false one.
"""

import argparse
import gc
from dataclasses import replace
from pathlib import Path

import numpy as np

from fmsd.nas.execution.batch import train_and_time
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import recording
from fmsd.nas.preparation import prepare_experiment
from fmsd.results.analysis.observations import observe
from fmsd.results.stats.effects import Verdict, estimate_effects
from fmsd.results.store.records import Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.contrasts import contrasts
from fmsd.search_spaces.grid import load_grids
from fmsd.search_spaces.settings import Metric

GRIDS = {"two rows": "yolo11n+cfc", "2²": "fmsd-csfcn", "2³": "fmsd-modules"}
GRIDS |= {name: name for name in ("scd-modules", "fmsd-den")}
SEEDS_IN_A_ROW, DEALS = 3, 2000


def train(given, workspace):
    """Straight through Ray Tune, since `ablate` would refuse a grid of one row."""
    changes = [f"epochs={given.epochs}"]
    experiment = prepare_experiment(workspace, data=given.data, recipe="quick", changes=changes)
    candidate = Candidate.parse(given.candidate)
    experiment = experiment.ready_for([candidate], dry_run=False, tell=print)
    with recording(experiment, Callback()) as recorder:
        train_and_time(recorder, "Training", [(candidate, seed) for seed in range(given.seeds)])
    return experiment.runs()


def errors(observed, grid, rng):
    """In percent: the intervals that miss zero, and the grids with any verdict."""
    weights = {each.term: each.weights() for each in contrasts(grid)}
    cells = [cell for cell in grid.candidates for _ in range(SEEDS_IN_A_ROW)]
    seeds = list(range(SEEDS_IN_A_ROW)) * len(grid.candidates)
    misses, verdicts = [], []
    for _ in range(DEALS):
        runs = rng.choice(len(observed.scores), len(cells), replace=False)
        scores, resampled = observed.scores[runs], observed.resampled[:, runs]
        dealt = replace(observed, cells=cells, seeds=seeds, scores=scores, resampled=resampled)
        effects = estimate_effects(dealt, weights).values()
        misses += [each.interval.excludes_zero for each in effects]
        verdicts.append(any(each.verdict is not Verdict.CANNOT_TELL for each in effects))
    return 100 * np.mean(misses), 100 * np.mean(verdicts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--candidate", default="mobilenetv4s+levels:p3-p4")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--seeds", type=int, default=32)
    parser.add_argument("--workspace", type=Path, default="fmsd-runs")
    given = parser.parse_args()
    runs = train(given, workspace := Workspace(given.workspace))
    for subset in (Subset.VAL, Subset.TEST):
        observed = observe(workspace, runs, subset, Metric.MAP50)
        mean, sd = observed.scores.mean(), observed.scores.std(ddof=1)
        print(f"{subset}: {len(runs)} runs, mAP50 {mean:.1f} ± {sd:.2f}")
        gc.freeze()  # statsmodels collects garbage on every call.
        for name, grid in GRIDS.items():
            found = errors(observed, load_grids(grid)[0], np.random.default_rng(0))
            print(
                "  {}: {:.1f}% of intervals miss zero, {:.1f}% get a verdict".format(name, *found)
            )
