"""How the time and memory of reading, splitting and packing grow with the data.

Run it on an idle machine, as `python benchmarks/packing.py`. It needs 3 GB of temporary disk.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from fmsd.nas.data.cache import open_cache
from fmsd.nas.data.load import read_dataset
from fmsd.nas.data.splits.choose import choose_split
from fmsd.search_spaces.shape import Shape

# So many JPEGs, so many pixels across, packed at this size.
CASES = ((1800, 200, 192), (40, 4000, 640), (400, 4000, 640))


def write_images(folder: Path, count: int, subset: int) -> None:
    rng = np.random.default_rng(0)
    grain = rng.integers(0, 24, (subset, subset), dtype=np.uint8)
    for index in range(count):
        surface = cv2.resize(rng.integers(40, 200, (24, 24), dtype=np.uint8), (subset, subset))
        cv2.imwrite(str(folder / f"{index}.jpg"), surface + grain, [cv2.IMWRITE_JPEG_QUALITY, 75])
        (folder / f"{index}.txt").write_text(f"{index % 6} 0.5 0.5 0.2 0.3\n")


def measure(folder: Path, size: int) -> list[float]:
    """Seconds for each of the three steps, and this process's peak memory in MB."""
    moments = [time.perf_counter()]
    dataset = read_dataset(str(folder))
    moments.append(time.perf_counter())
    split = choose_split(dataset)
    moments.append(time.perf_counter())
    open_cache(dataset, split, Shape(size, size), folder / "pack.npy")
    moments.append(time.perf_counter())
    return [*np.diff(moments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000]


if __name__ == "__main__":
    print("| images | pixels | read | split | pack | peak memory | pack on disk |")
    print("|---:" * 7 + "|")
    for count, subset, size in CASES:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh,
        ):
            write_images(Path(folder), count, subset)
            *seconds, memory = fresh.submit(measure, Path(folder), size).result()
        times = " | ".join(f"{each:.1f} s" for each in seconds)
        disk = count * 3 * size**2 / 1e6
        print(
            f"| {count:,} | {subset:,} → {size} | {times} | {memory:.0f} MB | {disk:,.0f} MB |",
            flush=True,
        )
