"""Whether `fmsd ablate` is honest on real runs: grids whose rows are all the same network.

    python benchmarks/real_intervals.py NEU-DET

It trains one candidate on many seeds, and deals those runs at random into the rows of each grid.
No factor has an effect, so every verdict is a false one.
"""

import argparse
import gc
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from fmsd.results.analysis.observations import observe
from fmsd.results.stats.effects import Verdict, estimate_effects
from fmsd.results.store.records import Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.contrasts import contrasts
from fmsd.search_spaces.grid import load_grids
from fmsd.search_spaces.settings import Metric

GRIDS = {"two rows": "yolo11n+cfc", "2²": "fmsd-csfcn", "2³": "fmsd-modules"}
GRIDS |= {name: name for name in ("scd-modules", "fmsd-den")}
SEEDS_IN_A_ROW, DEALS = 3, 2000


def train(given):
    with tempfile.TemporaryDirectory() as folder:
        (grid := Path(folder, "grid.yaml")).write_text(f"rows: [{given.candidate}]\n")
        command = ["ablate", grid, "--data", given.data, "--seeds", given.seeds]
        command += ["--set", f"epochs={given.epochs}", "--workspace", given.workspace]
        subprocess.run(
            [sys.executable, "-m", "fmsd.cli", *map(str, command)], check=True, stdout=sys.stderr
        )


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
    train(given := parser.parse_args())
    workspace = Workspace(given.workspace)
    runs = workspace.ledger.current_runs(workspace.protocol())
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
