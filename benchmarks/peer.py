"""Ultralytics' trainer, on fmsd's split and scored by fmsd. `trainers.py` runs it."""

import argparse
import io
import json
import multiprocessing
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from joblib import cpu_count

import fmsd.nas  # noqa: F401  (which keeps Ultralytics offline)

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


def prepare(given: argparse.Namespace, workspace: Path, **options):
    from fmsd.nas.preparation import prepare_experiment
    from fmsd.results.store.workspace import Workspace

    return prepare_experiment(
        Workspace(workspace),
        data=str(given.data),
        recipe=str(given.recipe),
        device=given.device,
        in_process=True,
        **options,
    )


def train_with_stock(
    given: argparse.Namespace, seed: int, folder: Path, validates: bool = True
) -> Path:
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
            val=validates,
            **json.loads(given.recipe.read_text()),
        )
    if model.trainer.batch_size != DEFAULT_CFG.batch:
        raise RuntimeError("The stock trainer ran out of memory, and halved its batch.")
    return model.trainer.best if validates else model.trainer.last


def scores(given: argparse.Namespace, experiment, weights: Path) -> list[float]:
    """mAP50 on validation and on test, without the padding of the stock validator."""
    from fmsd.nas.detection.predictor import Predictor
    from fmsd.nas.execution.callback import Callback
    from fmsd.nas.execution.recorder import Recorder
    from fmsd.nas.models.detector import Detector
    from fmsd.nas.models.weights import read_weights
    from fmsd.nas.training.device_loader import DeviceLoader
    from fmsd.nas.training.evaluate import evaluate
    from fmsd.results.metrics.average_precision import score
    from fmsd.results.store.records import Subset
    from fmsd.search_spaces.candidate import Candidate

    settings = experiment.protocol.settings
    cache = Recorder(experiment, Callback()).cache(settings.frame)
    model = Detector(Candidate.parse(given.model), cache.classes)
    model.load_state_dict(read_weights(weights))
    predictor = Predictor.of(model.fused().to(experiment.devices.first), settings.frame, settings)
    loader = DeviceLoader(cache, experiment.devices.first)
    records = (evaluate(predictor, loader, subset) for subset in (Subset.VAL, Subset.TEST))
    return [score(record, cache.classes).map50 for record in records]
