"""How one run trains. Settings that Ultralytics has keep its names and its defaults."""

import math
from decimal import Decimal
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
)

from .errors import InputError, unknown
from .files import validate
from .shape import STRIDE, Shape, whole_strides

AUTO = "auto"
BOX_LOSS, STOCK_BOX_LOSS = "box_loss", "ciou"
SMALLEST_SIDE, LONGEST_SIDE = 2 * STRIDE, 16384
MOST_FOLDS = 20
UNFITTED_IOU = 0.5  # for NMS, until a run has fitted its own
DETECTIONS_PER_BOX = 2  # `max_det` leaves this much room in the most crowded image

Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
CountOrZero = Annotated[int, Field(ge=0)]
ImageSize = Annotated[int, Field(ge=SMALLEST_SIDE, le=LONGEST_SIDE, multiple_of=STRIDE)]
SizeOrZero = Annotated[int, Field(ge=0, le=LONGEST_SIDE, multiple_of=STRIDE)]
Auto = Annotated[Literal["auto"], Tag(AUTO)]
ComponentName = Annotated[str, StringConstraints(to_lower=True, pattern=r"^[a-zA-Z][\w-]*$")]

A_NUMBER, A_RULE = Tag("a number"), Tag("a rule")
NUMBER_OR_AUTO = Discriminator(lambda given: AUTO if given == AUTO else A_NUMBER.tag)
FractionOrAuto = Annotated[Annotated[Fraction, A_NUMBER] | Auto, NUMBER_OR_AUTO]


class Metric(StrEnum):
    MAP50 = "map50"
    MAP75 = "map75"
    MAP50_95 = "map50_95"
    IMAGE_AUROC = "image_auroc"

    @property
    def label(self) -> str:
        if self is Metric.IMAGE_AUROC:
            return "image AUROC"
        return self.replace("map", "mAP").replace("_", "-")

    @property
    def tie_break(self) -> "Metric":
        """Good detectors often part a few images perfectly, and then their boxes decide."""
        return Metric.MAP50 if self is Metric.IMAGE_AUROC else self


MAP_METRICS = (Metric.MAP50, Metric.MAP75, Metric.MAP50_95)


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def _over_boxes(metric: Metric) -> Metric:
    if metric not in MAP_METRICS:
        raise ValueError(f"it must be one of {', '.join(MAP_METRICS)}")
    return metric


def _optimizer_name(name: Any) -> Any:
    return {"sgd": "SGD", "adamw": "AdamW", "muon": "Muon"}.get(str(name).lower(), name)


def _several(folds: int) -> int:
    if folds == 1:
        raise InputError("One fold would leave nothing to train on. Give 2 or more, or 0 for none.")
    return folds


class PlainSettings(Strict):
    """Those that no rule of a recipe fits to the data."""

    batch: Count = 16
    nbs: Count = 64
    patience: CountOrZero = 100
    stop_after: CountOrZero = 0
    val_period: Count = 1
    best_by: Annotated[Metric, AfterValidator(_over_boxes)] = Metric.MAP50_95
    keep: Literal["best", "last"] = "best"
    amp: bool = True
    folds: Annotated[int, Field(ge=0, le=MOST_FOLDS), AfterValidator(_several)] = 0

    large_crop: SizeOrZero = 0
    tile: ImageSize = 1280
    hard_negatives: Fraction = 0.0

    optimizer: Annotated[Literal["SGD", "AdamW", "Muon"], BeforeValidator(_optimizer_name)] = "SGD"
    lr0: Positive = 0.01
    lrf: Fraction = 0.01
    cos_lr: bool = False
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.937
    weight_decay: NonNegative = 0.0005
    warmup_epochs: NonNegative = 3.0
    warmup_momentum: Annotated[float, Field(gt=0, lt=1)] = 0.8
    warmup_bias_lr: NonNegative = 0.1
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.9999
    ema_tau: Count = 2000
    backbone_lr: Positive = 1.0
    frozen_stages: Annotated[int, Field(ge=0, le=4)] = 0

    box_loss: ComponentName = STOCK_BOX_LOSS
    box: NonNegative = 7.5
    cls: NonNegative = 0.5
    dfl: NonNegative = 1.5
    cls_prior: Annotated[float, Field(ge=0, lt=1)] = 0.0
    box_prior: Annotated[float, Field(ge=0, le=7)] = 0.0

    mosaic: FractionOrAuto = 1.0
    close_mosaic: CountOrZero = 10
    close_augment: Fraction = 0.0
    scale: Annotated[Annotated[float, Field(ge=0, lt=1), A_NUMBER] | Auto, NUMBER_OR_AUTO] = 0.5
    stretch: FractionOrAuto = 0.0
    translate: FractionOrAuto = 0.1
    fliplr: Fraction = 0.5
    flipud: Fraction = 0.0
    hsv_h: Fraction = 0.015
    hsv_s: Fraction = 0.7
    hsv_v: FractionOrAuto = 0.4
    contrast: FractionOrAuto = 0.0

    conf: Fraction = 0.001
    iou: FractionOrAuto = 0.7
    max_det: Count = 300


class Settings(PlainSettings):
    """A recipe's resolved values. Those that are still auto follow from the run itself."""

    imgsz: ImageSize
    aspect: Positive = 1.0
    crop: SizeOrZero = 0
    epochs: Count
    steps_per_epoch: CountOrZero = 0

    @property
    def frame(self) -> Shape:
        """What a whole image is scaled to fit. Its long side is `imgsz`."""
        short = max(whole_strides(self.imgsz * min(self.aspect, 1 / self.aspect)), SMALLEST_SIDE)
        return Shape(short, self.imgsz) if self.aspect >= 1 else Shape(self.imgsz, short)

    @property
    def window(self) -> Shape:
        """What a training step sees of a frame."""
        return self.frame.within(max(self.crop, SMALLEST_SIDE)) if self.crop else self.frame

    @property
    def large_window(self) -> Shape:
        """What it sees around a defect that is too large for that."""
        return self.frame.within(max(*self.window, self.large_crop))

    @property
    def is_cropped(self) -> bool:
        return self.window != self.frame

    @property
    def step_pixels(self) -> int:
        return self.batch * self.window.pixels

    def steps_in_epoch(self, training_images: int) -> int:
        return self.steps_per_epoch or math.ceil(training_images / self.batch)

    @property
    def last_epoch(self) -> int:
        """`stop_after` ends a run early, and leaves its schedule as it is."""
        return min(self.stop_after or self.epochs, self.epochs)

    @property
    def nms_iou(self) -> float:
        return UNFITTED_IOU if self.iou == AUTO else float(self.iou)

    def fold_of(self, seed: int) -> int:
        """Seeds take the folds in turn."""
        return seed % self.folds

    def validates_after(self, epoch: int) -> bool:
        return (self.epochs - epoch) % self.val_period == 0

    def room_for(self, boxes: int) -> Self:
        """With a `max_det` that does not limit the score of an image with this many boxes."""
        return self.model_copy(update={"max_det": max(self.max_det, DETECTIONS_PER_BOX * boxes)})


# The rows of one table share these, so no candidate sets them.
_PROTOCOL_SETTINGS = {
    "conf": "a scoring rule",
    "max_det": "a scoring rule",
    "amp": "the precision",
    "folds": "a part of the split",
}
CANDIDATE_SETTINGS = tuple(sorted(Settings.model_fields.keys() - _PROTOCOL_SETTINGS.keys()))
# Only these change what a candidate costs to run.
INPUT_SETTINGS = ("imgsz", "aspect", "crop", "large_crop", "tile")
# A detector of another family has a loss of its own, and ignores these.
LOSS_SETTINGS = (BOX_LOSS, "box", "cls", "dfl", "cls_prior", "box_prior")


@cache
def read_setting(key: str, text: str) -> Any:
    """The value of a candidate's setting."""
    if key in _PROTOCOL_SETTINGS:
        raise InputError(
            f"{key} is {_PROTOCOL_SETTINGS[key]}, which all the rows of a table share. "
            f"Change it with --set {key}={text}."
        )
    if key not in CANDIDATE_SETTINGS:
        raise unknown("setting", key, CANDIDATE_SETTINGS)
    return value_of(key, text)


def value_of(key: str, text: str) -> Any:
    return getattr(validate(Settings, {"imgsz": 640, "epochs": 1, key: text}), key)


def setting_text(value: object) -> str:
    """One spelling for each value, with no character that a name or a shell would misread."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{Decimal(repr(value + 0)).normalize():f}" if isinstance(value, float) else str(value)
