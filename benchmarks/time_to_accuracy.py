"""The time in which `fmsd train` reaches the stock trainer's validation mAP50.

The peer is `yolo11n` from scratch, at its best settings for a short run, with no validation before
its last epoch. fmsd has the recipe `quick`, and trains from the start for ever more epochs until
the mean of its seeds gets there. Every run is a whole process in an empty folder, and NMS has an
IoU of 0.7. The time is CPU time on a CPU, and the clock's on a GPU. `trainers.py` runs this.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

import psutil
from peer import prepare, scores, train_with_stock

PEER = {
    **{"epochs": 12, "patience": 0, "nbs": 16, "cls": 2},
    **{"optimizer": "AdamW", "lr0": 0.0015, "momentum": 0.9},
    **{"warmup_epochs": 1, "warmup_bias_lr": 0, "flipud": 0.5},
    **dict.fromkeys(["mosaic", "scale", "translate", "hsv_h", "hsv_s", "hsv_v"], 0),
}
CANDIDATES = ["mobilenetv4s+levels:p3-p4", "yolo11n"]
EPOCHS = (1, 2, 3, 4, 6, 8, 12)
EPOCHS_ON_A_GPU = (3, 6, 12)  # There, starting takes longer than a few more epochs.


def in_own_process(function, given: argparse.Namespace, *arguments):
    """Its result, and the time of that process with all that it started."""
    started = time.perf_counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result, seconds = pool.submit(_with_cpu_seconds, function, given, *arguments).result()
    return result, seconds if given.device == "cpu" else time.perf_counter() - started


def _with_cpu_seconds(function, *arguments):
    result, process = function(*arguments), psutil.Process()
    return result, sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(True)))


def fmsd_train(given: argparse.Namespace, candidate: str, epochs: int, seed: int):
    """Its validation mAP50, and the time of the command."""
    options = ["--data", given.data, "--device", given.device, "--seed", seed, "--format", "json"]
    options += ["--recipe", "quick", "--set", "iou=0.7", "--set", f"epochs={epochs}"]
    started = time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="fmsd-") as folder:
        command = [sys.executable, "-m", "fmsd.cli", "train", candidate, *map(str, options)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    on_cpu, on_clock = sum(psutil.Process().cpu_times()[2:4]), time.perf_counter() - started
    return json.loads(done.stdout)["rows"][0][
        "map50"
    ], on_cpu if given.device == "cpu" else on_clock


def compare(given: argparse.Namespace, folder: Path) -> None:
    given.model, given.recipe = "yolo11n", "smoke"
    imgsz = given.imgsz or prepare(given, folder / "sizing").protocol.settings.imgsz
    given.recipe = folder / "peer.yaml"
    given.recipe.write_text(json.dumps(PEER | {"imgsz": imgsz}))
    experiment = prepare(given, folder / "scoring")
    given.device = str(experiment.devices.gpus[0]) if experiment.devices.gpus else "cpu"
    given.at_once = given.at_once or experiment.devices.slots
    seeds = range(given.rounds * given.at_once)

    def for_each_seed(run):
        with ThreadPoolExecutor(given.at_once) as pool:
            return list(zip(*pool.map(run, seeds), strict=True))

    def print_row(trainer, epochs, accuracies, seconds, ratio=""):
        each = ", ".join(f"{value:.1f}" for value in accuracies)
        cells = (trainer, epochs, f"{fmean(accuracies):.1f} ({each})", f"{fmean(seconds):.0f} s")
        print(f"| {' | '.join(map(str, cells))} | {ratio} |", flush=True)

    print(f"Time to accuracy, on {experiment.timing_setup.hardware}\n")
    print("| trainer | epochs | val mAP50 | time | sooner |\n|---|---:|---:|---:|---:|")
    weights, peer_seconds = for_each_seed(
        lambda seed: in_own_process(train_with_stock, given, seed, folder / f"peer-{seed}", False)
    )
    goals = [scores(given, experiment, each)[0] for each in weights]
    print_row(f"stock, `yolo11n` at {imgsz} px", PEER["epochs"], goals, peer_seconds)
    for candidate in CANDIDATES:
        for epochs in EPOCHS if given.device == "cpu" else EPOCHS_ON_A_GPU:
            accuracies, seconds = for_each_seed(
                lambda seed, c=candidate, e=epochs: in_own_process(fmsd_train, given, c, e, seed)[0]
            )
            has_reached = fmean(accuracies) >= fmean(goals)
            ratio = f"{fmean(peer_seconds) / fmean(seconds):.1f}×" if has_reached else "not reached"
            print_row(f"fmsd, `{candidate}`", epochs, accuracies, seconds, ratio)
            if has_reached:
                break
    print()
