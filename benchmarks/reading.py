"""How long `fmsd data` takes on many images, the first time and again.

python benchmarks/reading.py 3000 30000
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

SIDE = 200


def write_dataset(folder, count):
    """Grey textures as JPEG, with a YOLO label file for each."""
    rng = np.random.default_rng(0)
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    (folder / "classes.txt").write_text("pit\nscratch\n")
    for n in range(count):
        grey = cv2.resize(rng.integers(90, 220, (25, 25), np.uint8), (SIDE, SIDE))
        x, y = rng.integers(20, SIDE - 20, 2)
        grey[y - 10 : y + 10, x - 10 : x + 10] = 20
        cv2.imwrite(f"{folder}/images/part_{n}.jpg", grey)
        (folder / f"labels/part_{n}.txt").write_text(f"{n % 2} {x / SIDE} {y / SIDE} 0.1 0.1\n")


def timed(folder):
    """Seconds on the clock, and of the CPU."""

    def now():
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = now()
    subprocess.run(
        [sys.executable, "-m", "fmsd.cli", "data", "data"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return np.subtract(now(), before)


if __name__ == "__main__":
    for count in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            write_dataset(Path(folder, "data"), count)
            for which in ("first", "again"):
                print(
                    "{:,} images, {}: {:.1f} s, {:.1f} s of CPU".format(
                        count, which, *timed(folder)
                    )
                )
