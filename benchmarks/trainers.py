"""fmsd's loop beside Ultralytics' trainer: the same stock model, split and settings on one device.

They take turns, a round of `--at-once` processes each. A run's time is its whole process's, with
the imports and the reading of the data. Both trainers' best weights are scored by fmsd, on squares.
Run it on an idle machine, as `python benchmarks/trainers.py NEU-DET`.
"""

import argparse
import io
import json
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean, stdev
from unittest.mock import patch

from joblib import cpu_count

import fmsd.nas  # noqa: F401  (which keeps Ultralytics offline)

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
MOST_LOADERS = 16


def write_for_both(source: str, folder: Path) -> None:
    """With fmsd's split, in the YOLO layout. The stock trainer writes into what it reads."""
    from fmsd.nas.data.load import read_dataset
    from fmsd.nas.data.splits.choose import choose_split
    from fmsd.results.store.records import Subset

    dataset = read_dataset(source)
    split = choose_split(dataset)
    for subset in Subset:
        for kind in ("images", "labels"):
            (folder / kind / subset).mkdir(parents=True)
        for sample in dataset.on(split, subset):
            image, w, h = Path(sample.picture.name), sample.picture.width, sample.picture.height
            shutil.copy(image, folder / "images" / subset / f"{sample.key}{image.suffix}")
            lines = (
                f"{b.label} {(b.left + b.right) / 2 / w} {(b.top + b.bottom) / 2 / h} "
                f"{b.width / w} {b.height / h}\n"
                for b in sample.boxes
            )
            (folder / "labels" / subset / f"{sample.key}.txt").write_text("".join(lines))
    description = {subset: f"images/{subset}" for subset in Subset} | {"names": dataset.classes}
    (folder / "data.yaml").write_text(json.dumps(description))


def prepare(given: argparse.Namespace, workspace: Path, runs_per_gpu: int = 1):
    from fmsd.nas.experiment import Experiment
    from fmsd.results.store.workspace import Workspace

    return Experiment.prepare(
        Workspace(workspace),
        data=str(given.data),
        recipe=str(given.recipe),
        device=given.device,
        runs_per_gpu=runs_per_gpu,
    )


def runs_per_device(given: argparse.Namespace) -> int:
    """On a CPU, each run has a core of its own."""
    return 1 if given.device == "cpu" else given.at_once


def train_with_fmsd(given: argparse.Namespace, seed: int, folder: Path) -> Path:
    from fmsd.nas.execution.callback import Callback
    from fmsd.nas.execution.recorder import recording
    from fmsd.search_spaces.candidate import Candidate

    experiment = prepare(given, folder, runs_per_device(given))
    with recording(experiment, Callback()) as recorder:
        recorder.train_here(Candidate.parse(given.model), seed)
    (run,) = recorder.runs.values()
    if run.cause:
        raise RuntimeError(f"fmsd's run failed: {run.cause}")
    return experiment.workspace.weights(run.id)


def train_with_stock(given: argparse.Namespace, seed: int, folder: Path) -> Path:
    sys.modules["ray"] = None  # or it would spend seconds on importing fmsd's Ray

    import torch
    from ultralytics import YOLO
    from ultralytics.utils import DEFAULT_CFG
    from ultralytics.utils.torch_utils import init_seeds

    if sys.platform == "linux":  # its loaders would inherit this process's slower `spawn`
        multiprocessing.set_start_method("fork", force=True)
    init_seeds(seed)  # the model is built before the trainer seeds anything
    model = YOLO(f"{given.model}.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(1))
    with (
        redirect_stdout(io.StringIO()),
        # Both would download something.
        patch("ultralytics.data.utils.check_font"),
        patch("ultralytics.engine.trainer.check_amp", return_value=given.device != "cpu"),
    ):
        model.train(
            data=given.data / "data.yaml",
            project=folder,
            seed=seed,
            device=given.device,
            workers=min(max(cpu_count() // given.at_once, 1), MOST_LOADERS),
            cache="ram",
            plots=False,
            deterministic=False,
            **json.loads(given.recipe.read_text()),
        )
    if model.trainer.batch_size != DEFAULT_CFG.batch:
        raise RuntimeError("The stock trainer ran out of memory, and halved its batch.")
    return model.trainer.best


TRAINERS = {"fmsd": train_with_fmsd, "stock": train_with_stock}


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


def scores(given: argparse.Namespace, experiment, cache, weights: Path) -> list[float]:
    """mAP50 on validation and on test."""
    from fmsd.nas.models.detector import Detector
    from fmsd.nas.models.weights import read_weights
    from fmsd.nas.training.device_loader import DeviceLoader
    from fmsd.nas.training.evaluate import evaluate
    from fmsd.results.metrics.average_precision import score
    from fmsd.results.store.records import Subset
    from fmsd.search_spaces.candidate import Candidate

    model = Detector(Candidate.parse(given.model), cache.classes)
    model.load_state_dict(read_weights(weights))
    fused, settings = model.fused().to(experiment.devices.first), experiment.protocol.settings
    loader = DeviceLoader(cache, experiment.devices.first)
    records = (evaluate(fused, loader, subset, settings) for subset in (Subset.VAL, Subset.TEST))
    return [score(record, cache.classes).map50 for record in records]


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
    from fmsd.nas.data.cache import open_cache
    from fmsd.nas.devices import hardware_name

    given.data, given.recipe = folder / "data", folder / "recipe.yaml"
    write_for_both(given.source, given.data)
    length = {"imgsz": given.imgsz, "epochs": given.epochs, "patience": 0}
    given.recipe.write_text(json.dumps(SETTINGS[given.settings] | length))
    experiment = prepare(given, folder / "scoring")
    given.device = str(experiment.devices.gpus[0]) if experiment.devices.gpus else "cpu"
    given.at_once = given.at_once or (1 if experiment.devices.gpus else experiment.devices.slots)
    times, runs = {name: [] for name in TRAINERS}, {name: [] for name in TRAINERS}
    for number in range(given.rounds):
        seeds = range(number * given.at_once, (number + 1) * given.at_once)
        for name in list(TRAINERS)[:: -1 if number % 2 else 1]:
            seconds, results = one_round(name, given, seeds, folder)
            times[name].append(seconds)
            runs[name] += results
            print(f"{given.model}, {name}: a round took {seconds:.0f} s", file=sys.stderr)
    cache = open_cache(
        experiment.dataset,
        experiment.split,
        experiment.protocol.settings.input,
        folder / "pack.npy",
    )
    flops = runs_per_device(given) * flops_of_a_run(given, experiment)
    ideal_seconds = flops / matmul_rate(experiment)
    print(f"{given.model}, {given.settings}, {given.imgsz} px, {given.epochs} epochs,", end=" ")
    print(f"{len(runs['fmsd'])} seeds, {given.at_once} at once on", end=" ")
    print(hardware_name(experiment.devices.first, given.at_once), end="\n\n")
    print("| trainer | a run | peak memory | on a GPU | of matmul rate | val mAP50 | test mAP50 |")
    print("|---" + "|---:" * 6 + "|")
    for name in TRAINERS:
        weights, memory, on_gpu = zip(*runs[name], strict=True)
        subsets = zip(*(scores(given, experiment, cache, each) for each in weights), strict=True)
        cells = [
            f"{fmean(times[name]):.0f} s",
            *(f"{max(each):,.0f} MB" for each in (memory, on_gpu)),
            f"{ideal_seconds / fmean(times[name]):.0%}",
            *(f"{fmean(s):.1f}" + (f" ± {stdev(s):.1f}" if s[1:] else "") for s in subsets),
        ]
        print(f"| {name} | {' | '.join(cells)} |")
    ratios = ", ".join(f"{s / f:.2f}" for s, f in zip(times["stock"], times["fmsd"], strict=True))
    ratio = sum(times["stock"]) / sum(times["fmsd"])
    print(f"\nRuns an hour, over stock's: {ratio:.2f} ({ratios})\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", metavar="DATA")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--settings", choices=SETTINGS, default="light")
    parser.add_argument("--imgsz", type=int, default=96)
    parser.add_argument("--epochs", type=int, default=12)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--at-once", type=int, help="Default: one on a GPU, or one a core.")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    for model in options.models:
        with tempfile.TemporaryDirectory(prefix="fmsd-") as scratch:
            compare(argparse.Namespace(**vars(options), model=model), Path(scratch))
