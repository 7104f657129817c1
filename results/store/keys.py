"""The hashes that identify protocols and runs. Each is computed once, and then stored."""

import hashlib
import json
from collections.abc import Iterable

from ...search_spaces.settings import Settings

# A key leaves a setting out while it has the value below. Never change these values, whatever a
# recipe's defaults become: stored runs would then train again. Add a new setting with the value
# that keeps the old behaviour, and stored keys stay right.
UNKEYED_SETTINGS = {
    "batch": 16, "nbs": 64, "patience": 100, "best_by": "map50_95",
    "optimizer": "SGD", "lr0": 0.01, "lrf": 0.01, "cos_lr": False,
    "momentum": 0.937, "weight_decay": 0.0005,
    "warmup_epochs": 3.0, "warmup_momentum": 0.8, "warmup_bias_lr": 0.1,
    "ema_decay": 0.9999, "ema_tau": 2000,
    "box": 7.5, "cls": 0.5, "dfl": 1.5,
    "mosaic": 1.0, "close_mosaic": 10, "scale": 0.5, "translate": 0.1, "fliplr": 0.5, "flipud": 0.0,
    "hsv_h": 0.015, "hsv_s": 0.7, "hsv_v": 0.4,
    "conf": 0.001, "iou": 0.7, "max_det": 300,
    "aspect": 1.0, "crop": 0, "large_crop": 0, "tile": 1280, "steps_per_epoch": 0, "val_period": 1,
    "backbone_lr": 1.0, "frozen_stages": 0, "cls_prior": 0.0, "box_prior": 0.0, "keep": "best",
    "stretch": 0.0, "contrast": 0.0, "folds": 0, "stop_after": 0,
    "close_augment": 0.0, "box_loss": "ciou", "hard_negatives": 0.0,
}  # fmt: skip


def fingerprint(value: object) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def training_key(
    data: str,
    split: str,
    settings: Settings,
    precision: str,
    trainer_version: int,
    weights: Iterable[str],
) -> str:
    """Of all that determines a result, except the network and the seed."""
    values = settings.model_dump(mode="json", exclude={"amp"})  # The precision stands for amp.
    keyed = {name: value for name, value in values.items() if value != UNKEYED_SETTINGS.get(name)}
    return fingerprint([data, split, keyed, precision, trainer_version, *weights])
