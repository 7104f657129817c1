"""What a grid spends on anything but training and validation, and whether its workers swell.

It has `fmsd ablate fmsd-modules` train two more seeds than the workspace holds, which is 16 runs.
Run it on an idle machine, as `python benchmarks/overhead.py NEU-DET`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
from joblib import cpu_count

from fmsd.results.store.records import Status
from fmsd.results.store.workspace import Workspace

GRID = ["ablate", "fmsd-modules", "--recipe", "quick", "--device", "cpu"]
SAMPLE_SECONDS = 5
TRIAL_TITLES = ("ray::_Trial", "ray::Resource")  # between its epochs, and in one


def runs_in(workspace: Workspace):
    protocol = workspace.protocol()
    return workspace.ledger.runs(protocol.key) if protocol else []


def worker_megabytes(command: psutil.Popen) -> dict[int, float]:
    """By process id, without what they share: the libraries, the pack and Ray's object store."""
    found = {}
    with suppress(psutil.Error):
        for child in command.children(recursive=True):
            if child.name().startswith(TRIAL_TITLES):
                memory = child.memory_info()
                found[child.pid] = (memory.rss - memory.shared) / 1e6
    return found


def measure(data: str, workspace: Workspace) -> None:
    earlier = runs_in(workspace)
    seeds = len({run.seed for run in earlier}) + 2
    options = ["--seeds", str(seeds), "--data", data, "--workspace", workspace.root]
    line = [sys.executable, "-m", "fmsd.cli", *GRID, *options]
    started, peaks = time.perf_counter(), defaultdict(dict)
    with psutil.Popen(line, stdout=subprocess.DEVNULL) as command:
        while psutil.wait_procs([command], SAMPLE_SECONDS)[1]:
            done = sum(run.status is Status.DONE for run in runs_in(workspace)[len(earlier) :])
            for pid, megabytes in worker_megabytes(command).items():
                peaks[pid][done] = max(peaks[pid].get(done, 0), megabytes)
    seconds, runs = time.perf_counter() - started, runs_in(workspace)[len(earlier) :]
    if command.returncode:
        sys.exit("The grid failed.")
    working = sum(run.seconds for run in runs) / cpu_count()
    print(f"{len(runs)} runs on {cpu_count()} cores in {seconds:.0f} s, of which", end=" ")
    print(f"{working:.0f} s trained or validated: {1 - working / seconds:.1%} overhead.")
    print("Each worker's peak megabytes, by the number of runs that had finished:")
    for own in peaks.values():
        print(" ", "  ".join(f"{done}: {megabytes:.0f}" for done, megabytes in own.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--workspace", type=Path, help="Keep the runs here, with no other grid's.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fmsd-") as scratch:
        measure(given.data, Workspace(given.workspace or Path(scratch)))
