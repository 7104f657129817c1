"""Time `fmsd predict` beside `yolo predict`, with the same ONNX file and the same images.

python benchmarks/predict.py model.onnx IMAGES
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from fmsd.nas.data.files import IMAGE_SUFFIXES, files_under
from fmsd.nas.deployment.onnx_file import ExportedFile

BIN = Path(sys.executable).parent


def timed(command):
    """Its seconds, and its peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def commands(model, images, output, pictures):
    """Both write every box with its confidence, and perhaps a picture of each image."""
    pipeline = ExportedFile.read(model).card.pipeline
    ours = [BIN / "fmsd", "predict", model, images, "--output", output]
    stock = {"model": model, "source": images, "project": output, "save": pictures}
    stock |= {"conf": pipeline.threshold, "iou": pipeline.iou, "save_txt": True, "save_conf": True}
    return {
        "fmsd": ours + ["--no-pictures"] * (not pictures),
        "yolo": [BIN / "yolo", "predict", *(f"{k}={v}" for k, v in stock.items()), "verbose=False"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[1, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    for count in given.counts:
        with tempfile.TemporaryDirectory() as scratch:
            (images := Path(scratch, "images")).mkdir()
            sources = islice(cycle(files_under(given.images, IMAGE_SUFFIXES)), count)
            for number, source in enumerate(sources):
                shutil.copy(source, images / f"{number}{source.suffix}")
            for pictures in (True, False):
                both = commands(given.model, images, Path(scratch, "out"), pictures)
                rounds = [[timed(each) for each in both.values()] for _ in range(given.rounds)]
                ratio = median(theirs[0] / ours[0] for ours, theirs in rounds)
                figures = ", ".join(
                    f"{name} {median(s for s, _ in own):.1f} s and {max(m for _, m in own):.0f} MB"
                    for name, own in zip(both, zip(*rounds, strict=True), strict=True)
                )
                print(
                    f"{count:,} images, pictures {pictures}: {figures}; {ratio:.1f} times as quick"
                )


if __name__ == "__main__":
    main()
