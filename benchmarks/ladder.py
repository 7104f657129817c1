"""The ladder of `auto` on real data: how well its rungs agree, and whether it beats two rivals.

    python benchmarks/ladder.py DATA --minutes 30

One rival trains the first starter for the whole time. The other trains random candidates of the
space at the recipe's length, on as many cores as the search had, and keeps the best on validation.
The rivals' time is CPU time, so other work on the machine does not count against them.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from statistics import fmean

from joblib import cpu_count
from scipy.stats import spearmanr

from fmsd.nas.preparation import prepare_experiment
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.auto import AutoSpace, bases_for

STARTING_SECONDS = 30  # for a command to read the data, and to score and time its run


def fmsd(*arguments):
    """Its JSON, and its CPU seconds."""
    before = os.times()
    command = [sys.executable, "-m", "fmsd.cli", *map(str, arguments), "--format", "json"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return json.loads(printed), sum(os.times()[2:4]) - sum(before[2:4])


def trained(data, candidate):
    """In a workspace of its own, so that no run is free."""
    with tempfile.TemporaryDirectory() as folder:
        printed, seconds = fmsd(
            "train", candidate, "--data", data, "--seed", 1, "--workspace", folder
        )
    (row,) = printed["rows"]
    print(f"  {candidate}: {seconds:.0f} s, val {row['map50']:.1f}", file=sys.stderr)
    return row, seconds


def say(who, row):
    scores = f"val {row['map50']:.1f}, test {row['test_map50']:.1f}"
    print(f"{who}: {row['architecture']}, {row['epochs']} epochs, {scores}", flush=True)


def finished_runs(workspace):
    ledger = workspace.ledger
    return [run for each in ledger.protocols() for run in ledger.runs(each.key) if run.val]


def search(given, _auto):
    time = f"{given.minutes}m"
    found, _ = fmsd(
        "search", "--data", given.data, "--time", time, "--workspace", given.workspace.root
    )
    runs = fmsd("runs", "--workspace", given.workspace.root)[0]["rows"]
    say("auto", next(row for row in runs if row["id"] == found["pick"]["id"]))


def rungs(given, _auto):
    scores = defaultdict(lambda: defaultdict(list))
    for run in finished_runs(given.workspace):
        scores[run.epochs][run.candidate].append(run.val.map50)
    for short, long in combinations(sorted(scores), 2):
        shared = list(scores[short].keys() & scores[long].keys())
        if len(shared) > 2:
            means = ([fmean(scores[each][c]) for c in shared] for each in (short, long))
            agreement = spearmanr(*means).statistic
            print(
                f"{short} and {long} epochs: Spearman {agreement:.2f} over {len(shared)} candidates"
            )


def default(given, auto):
    own = (run for run in finished_runs(given.workspace) if run.candidate == auto.starters[0])
    longest = max(own, key=lambda run: run.epochs)
    epochs = int((60 * given.minutes - STARTING_SECONDS) * longest.epochs / longest.seconds)
    say("default", trained(given.data, auto.starters[0].plus(f"epochs={epochs}"))[0])


def random_search(given, auto):
    rng, cores, rows = random.Random(0), [0.0] * cpu_count(only_physical_cores=True), []
    while min(cores) < 60 * given.minutes - STARTING_SECONDS:
        row, seconds = trained(given.data, auto.space.draw(lambda _, options: rng.choice(options)))
        cores[cores.index(min(cores))] += seconds
        rows.append(row)  # It keeps a run that ends late, which favours it.
    say(f"random, best of {len(rows)}", max(rows, key=lambda row: row["map50"]))


PARTS = {"search": search, "rungs": rungs, "default": default, "random": random_search}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--workspace", type=lambda r: Workspace(Path(r)), default="fmsd-runs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    given = parser.parse_args()
    experiment = prepare_experiment(given.workspace, data=given.data, device="cpu")
    auto = AutoSpace.fit(experiment.profile, experiment.settings, bases_for(experiment.settings))
    for part in given.parts:
        PARTS[part](given, auto)
