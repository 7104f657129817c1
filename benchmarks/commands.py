"""How long each command and API call takes where nothing is left to train.

    python benchmarks/commands.py WORKSPACE --runs 0 1000

The workspace needs a finished run. A copy of it is filled up to each number of runs, with made-up
candidates of `full` that score below its own runs and share one run's files.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from random import Random

from fmsd.nas.data.files import IMAGE_SUFFIXES, files_under
from fmsd.results.analysis.selection import find_best
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.space import Space


def fill(workspace, runs):
    best, rng, space = find_best(workspace), Random(0), Space.load("full")
    ledger, protocol, real = workspace.ledger, best.protocol, best.run
    timing = next(each for each in ledger.timings(protocol) if each.workload == real.workload)
    for _ in range(runs - len(ledger.runs(protocol.key))):
        candidate = space.draw(lambda _, options: rng.choice(options))
        run = replace(
            real,
            id=protocol.run_id(candidate, 0),
            candidate=candidate,
            seed=0,
            backbone=None,
            cost=replace(real.cost, graph=str(candidate.graph), params=rng.randrange(10**7)),
            val=replace(real.val, map50=real.val.map50 * rng.uniform(0.3, 0.6)),
        )
        folders = (workspace.weights(each.id).parent for each in (real, run))
        shutil.copytree(*folders, copy_function=os.link, dirs_exist_ok=True)
        ledger.save(run, ledger.curve(real.id))
        slower = timing.relative_latency * rng.uniform(0.5, 5)
        ledger.save_timings([replace(timing, workload=run.workload, relative_latency=slower)])


def commands(best):
    data, run, options = best.protocol.data_source, best.run, best.protocol.options
    image = files_under(Path(data), IMAGE_SUFFIXES)[0]
    lines = {
        "--help": [],
        "list": [],
        "show": ["scd-yolo"],
        "data": [data],
        "runs": [],
        "pareto": [],
        "clean": [],
        "train": [run.candidate, "--seed", run.seed, *options],
        "ablate": ["fmsd-modules", *options, "--dry-run"],
        "search": [*options, "--dry-run"],
        "report": ["--compare", run.id],
        "export": ["best", "--output", "model.onnx"],
        "val": ["best", "--data", data],
        "predict": ["best", image],
    }
    yield from ((name, ["-m", "fmsd.cli", name, *rest]) for name, rest in lines.items())
    yield "val FILE", ["-m", "fmsd.cli", "val", "model.onnx", "--data", data]
    yield "predict FILE", ["-m", "fmsd.cli", "predict", "model.onnx", image]
    for call in ("read_runs()", "load()", "build('scd-yolo', 6)"):
        yield f"api.{call}", ["-c", f"from fmsd.nas import api; api.{call}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--runs", type=int, nargs="+", default=[0, 1000])
    given, seconds = parser.parse_args(), {}
    for runs in given.runs:
        with tempfile.TemporaryDirectory() as folder:
            workspace = Workspace(shutil.copytree(given.workspace, Path(folder, "fmsd-runs")))
            fill(workspace, runs)
            for name, arguments in commands(find_best(workspace)):
                started = time.perf_counter()
                command = [sys.executable, *map(str, arguments)]
                ran = subprocess.run(command, cwd=folder, capture_output=True, input=b"")
                assert ran.returncode == 0, ran.stderr.decode()
                seconds.setdefault(name, []).append(f"{time.perf_counter() - started:.1f}")
    for name, own in seconds.items():
        print(f"| `{name}` | {' | '.join(own)} |")
