"""fmsd beside Ultralytics' trainer: in time to accuracy, and with equal settings.

With equal settings, both train the same stock model on one device. They take turns, a round of
`--at-once` processes each. A run's time is its whole process's, with the imports and the reading of
the data. Run it on an idle machine, as `python benchmarks/trainers.py NEU-DET`.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

import time_to_accuracy
from peer import prepare, scores, train_with_stock, write_for_both

# Whatever is not named keeps the default that the two trainers share.
SETTINGS = {
    "light": {
        "optimizer": "AdamW",
        "lr0": 0.002,
        "nbs": 16,
        "warmup_epochs": 1,
        "warmup_bias_lr": 0,
        "mosaic": 0,
        "scale": 0.2,
    },
    "mosaic": {"optimizer": "SGD", "lr0": 0.01, "nbs": 16, "close_mosaic": 0},
}
MODELS = ["yolo11n", "yolo12n"]
MATRIX = 1024


def runs_per_device(given: argparse.Namespace) -> int:
    """On a CPU, each run has a core of its own."""
    return 1 if given.device == "cpu" else given.at_once


def train_with_fmsd(
    given: argparse.Namespace, seed: int, folder: Path, graphs: bool = True
) -> Path:
    from fmsd.nas.execution.callback import Callback
    from fmsd.nas.execution.recorder import recording
    from fmsd.search_spaces.candidate import Candidate

    experiment = prepare(given, folder, runs_per_gpu=runs_per_device(given), cuda_graphs=graphs)
    with recording(experiment, Callback()) as recorder:
        recorder.train_here(Candidate.parse(given.model), seed)
    (run,) = recorder.runs.values()
    if run.cause:
        raise RuntimeError(f"fmsd's run failed: {run.cause}")
    return experiment.workspace.weights(run.id)


NO_GRAPHS = "fmsd without graphs"
TRAINERS = {
    "fmsd": train_with_fmsd,
    "stock": train_with_stock,
    NO_GRAPHS: partial(train_with_fmsd, graphs=False),
}


def one_run(trainer: str, given: argparse.Namespace, seed: int, folder: Path):
    """Its weights, and the peak megabytes of its own process and of the GPU."""
    import torch

    weights = TRAINERS[trainer](given, seed, folder)
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    on_gpu = max(map(torch.cuda.max_memory_allocated, gpus), default=0)
    return weights, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, on_gpu / 1e6


def one_round(trainer: str, given: argparse.Namespace, seeds: range, folder: Path):
    started = time.perf_counter()
    with ProcessPoolExecutor(len(seeds), multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(one_run, trainer, given, s, folder / f"{trainer}-{s}") for s in seeds]
    return time.perf_counter() - started, [run.result() for run in runs]


def matmul_rate(experiment) -> float:
    """FLOPs a second, of a GPU or one core.

    The better of a product and the same as a 1×1 convolution: on a CPU these use different
    libraries, which can be a factor of two apart.
    """
    import torch

    from fmsd.nas.devices import HALF, threads

    device = experiment.devices.first
    dtype = torch.float16 if experiment.protocol.precision == HALF else torch.float32
    side = MATRIX * (8 if device.type == "cuda" else 1)
    matrix = torch.rand(side, side, device=device, dtype=dtype) / side
    image, kernel = matrix.view(16, 8, -1, side).permute(0, 3, 1, 2), matrix[..., None, None]
    products = (lambda: (matrix @ matrix)[0, 0], lambda: torch.conv2d(image, kernel)[0, 0, 0, 0])
    with threads(1):
        best = min(min(timeit.repeat(lambda p=p: p().item(), number=1)) for p in products)
    return 2 * side**3 / best


def flops_of_a_run(given: argparse.Namespace, experiment) -> float:
    """A backward pass is taken as two forward ones."""
    from fmsd.nas.costs.counts import COUNTING_INPUT, cost_of
    from fmsd.results.store.records import Subset
    from fmsd.search_spaces.candidate import Candidate

    gflops = cost_of(Candidate.parse(given.model), len(experiment.protocol.classes)).gflops
    images = given.epochs * len(experiment.on(Subset.TRAIN))
    return 3e9 * gflops * given.imgsz**2 / COUNTING_INPUT.pixels * images


def compare(given: argparse.Namespace, folder: Path) -> None:
    from fmsd.nas.devices import hardware_name

    given.recipe, given.imgsz = folder / "recipe.yaml", given.imgsz or 96
    length = {"imgsz": given.imgsz, "epochs": given.epochs, "patience": 0}
    given.recipe.write_text(json.dumps(SETTINGS[given.settings] | length))
    experiment = prepare(given, folder / "scoring")
    given.device = str(experiment.devices.gpus[0]) if experiment.devices.gpus else "cpu"
    given.at_once = given.at_once or (1 if experiment.devices.gpus else experiment.devices.slots)
    names = [name for name in TRAINERS if experiment.devices.gpus or name != NO_GRAPHS]
    times, runs = {name: [] for name in names}, {name: [] for name in names}
    for number in range(given.rounds):
        seeds = range(number * given.at_once, (number + 1) * given.at_once)
        for name in names[:: -1 if number % 2 else 1]:
            seconds, results = one_round(name, given, seeds, folder)
            times[name].append(seconds)
            runs[name] += results
            print(f"{given.model}, {name}: a round took {seconds:.0f} s", file=sys.stderr)
    flops = runs_per_device(given) * flops_of_a_run(given, experiment)
    ideal_seconds = flops / matmul_rate(experiment)
    print(f"{given.model}, {given.settings}, {given.imgsz} px, {given.epochs} epochs,", end=" ")
    print(f"{len(runs['fmsd'])} seeds, {given.at_once} at once on", end=" ")
    print(hardware_name(experiment.devices.first, given.at_once), end="\n\n")
    print("| trainer | a run | peak memory | on a GPU | of matmul rate | val mAP50 | test mAP50 |")
    print("|---" + "|---:" * 6 + "|")
    for name in names:
        weights, memory, on_gpu = zip(*runs[name], strict=True)
        subsets = zip(*(scores(given, experiment, each) for each in weights), strict=True)
        cells = [
            f"{fmean(times[name]):.0f} s",
            *(f"{max(each):,.0f} MB" for each in (memory, on_gpu)),
            f"{ideal_seconds / fmean(times[name]):.0%}",
            *(f"{fmean(s):.1f}" + (f" ± {stdev(s):.1f}" if s[1:] else "") for s in subsets),
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    print()
    for name in (name for name in names if name != "stock"):
        ratios = ", ".join(f"{s / f:.2f}" for s, f in zip(times["stock"], times[name], strict=True))
        ratio = sum(times["stock"]) / sum(times[name])
        print(f"Runs an hour of {name}, over stock's: {ratio:.2f} ({ratios})\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", metavar="DATA")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--settings", choices=SETTINGS, default="light")
    parser.add_argument("--imgsz", type=int, help="Default: 96; for time to accuracy, as `smoke`.")
    parser.add_argument("--only", choices=["time-to-accuracy", "equal-settings"])
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--at-once", type=int, help="Default: one on a GPU, or one a core.")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fmsd-") as scratch:
        write_for_both(options.source, data := Path(scratch, "data"))
        shared = vars(options) | {"data": data}
        if options.only != "equal-settings":
            time_to_accuracy.compare(
                argparse.Namespace(**shared), Path(tempfile.mkdtemp(dir=scratch))
            )
        for model in options.models if options.only != "time-to-accuracy" else ():
            compare(argparse.Namespace(**shared, model=model), Path(tempfile.mkdtemp(dir=scratch)))
