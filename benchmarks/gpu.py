"""Everything that needs a GPU, in under ten minutes: `python benchmarks/gpu.py NEU-DET`.

It runs the CUDA tests, and then measures fmsd beside the stock trainer at 640 pixels. A part that
overruns its time is cut off, and what it has printed by then still holds.
"""

import argparse
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parent.parent


def succeeds(title: str, seconds: int, *arguments: object) -> bool:
    print(f"## {title}\n", flush=True)
    process = psutil.Popen([sys.executable, *map(str, arguments)])
    try:
        return process.wait(seconds) == 0
    except (psutil.TimeoutExpired, subprocess.TimeoutExpired):
        for each in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        print(f"\nCut off after {seconds} s.\n")
        return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--at-once", type=int, default=4, help="Runs on the GPU, for each trainer.")
    given = parser.parse_args()
    trainers = (ROOT / "benchmarks/trainers.py", given.data, "--device", 0, "--rounds", 1)
    results = [
        succeeds("Tests", 100, "-m", "pytest", "-q", ROOT / "tests/e2e/test_cuda.py"),
        succeeds(
            "Equal settings",
            260,
            *trainers,
            *("--only", "equal-settings", "--models", "yolo11n", "--settings", "mosaic"),
            *("--imgsz", 640, "--epochs", 8, "--at-once", given.at_once),
        ),
        succeeds("Time to accuracy", 220, *trainers, "--only", "time-to-accuracy", "--imgsz", 640),
    ]
    sys.exit(not all(results))
