"""A recipe: how to train. Settings that Ultralytics has keep its names and its defaults."""

import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from .errors import InputError, unknown
from .files import Catalogue, blaming, validate

RECIPES = Catalogue("recipe")
CPU_RECIPE, GPU_RECIPE = "quick", "standard"
STRIDE = 32
DETECTIONS_PER_BOX = 2  # `max_det` leaves this much room in the most crowded image

Fraction = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]
ImageSize = Annotated[int, Field(ge=2 * STRIDE, le=4096, multiple_of=STRIDE)]


class Metric(StrEnum):
    MAP50 = "map50"
    MAP75 = "map75"
    MAP50_95 = "map50_95"

    @property
    def label(self) -> str:
        return self.replace("map", "mAP").replace("_", "-")


class Shape(NamedTuple):
    """Of a network's input, in pixels."""

    height: int
    width: int

    @property
    def pixels(self) -> int:
        return self.height * self.width

    def __str__(self) -> str:
        return str(self.width) if self.width == self.height else f"{self.width}x{self.height}"


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ImageSizeRule(_Strict):
    """The smallest size within the bounds at which a small defect is `defect` pixels across."""

    min: ImageSize
    max: ImageSize
    defect: Count

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min > self.max:
            raise InputError(f"imgsz: min ({self.min}) is above max ({self.max}).")
        return self

    def fit(self, small_defect: float) -> int:
        needed = STRIDE * math.ceil(self.defect / small_defect / STRIDE)
        return min(max(needed, self.min), self.max)


class EpochsRule(_Strict):
    """`min` epochs, or more where the data is too small to fill `batches` batches in them."""

    min: Count
    batches: Count

    def fit(self, batches_per_epoch: int) -> int:
        return max(self.min, math.ceil(self.batches / batches_per_epoch))


def _optimizer_name(name: Any) -> Any:
    return {"sgd": "SGD", "adamw": "AdamW"}.get(str(name).lower(), name)


class _Shared(_Strict):
    batch: Count = 16
    nbs: Count = 64
    patience: Annotated[int, Field(ge=0)] = 100
    best_by: Metric = Metric.MAP50_95
    amp: bool = True

    optimizer: Annotated[Literal["SGD", "AdamW"], BeforeValidator(_optimizer_name)] = "SGD"
    lr0: Annotated[float, Field(gt=0)] = 0.01
    lrf: Fraction = 0.01
    cos_lr: bool = False
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.937
    weight_decay: NonNegative = 0.0005
    warmup_epochs: NonNegative = 3.0
    warmup_momentum: Annotated[float, Field(gt=0, lt=1)] = 0.8
    warmup_bias_lr: NonNegative = 0.1
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.9999
    ema_tau: Count = 2000

    box: NonNegative = 7.5
    cls: NonNegative = 0.5
    dfl: NonNegative = 1.5

    mosaic: Fraction = 1.0
    close_mosaic: Annotated[int, Field(ge=0)] = 10
    scale: Annotated[float, Field(ge=0, lt=1)] = 0.5
    translate: Fraction = 0.1
    fliplr: Fraction = 0.5
    flipud: Fraction = 0.0
    hsv_h: Fraction = 0.015
    hsv_s: Fraction = 0.7
    hsv_v: Fraction = 0.4

    conf: Fraction = 0.001
    iou: Fraction = 0.7
    max_det: Count = 300


class Settings(_Shared):
    """A recipe's resolved values: nothing is left to the data."""

    imgsz: ImageSize
    epochs: Count

    @property
    def input(self) -> Shape:
        return Shape(self.imgsz, self.imgsz)

    def room_for(self, boxes: int) -> Self:
        """With a `max_det` that does not limit the score of an image with this many boxes."""
        return self.model_copy(update={"max_det": max(self.max_det, DETECTIONS_PER_BOX * boxes)})


# The rows of one table share these, so no candidate sets them.
_PROTOCOL_SETTINGS = {"conf": "a scoring rule", "max_det": "a scoring rule", "amp": "the precision"}
CANDIDATE_SETTINGS = tuple(sorted(Settings.model_fields.keys() - _PROTOCOL_SETTINGS.keys()))
INPUT_SETTINGS = ("imgsz",)  # Only these change what a candidate costs to run.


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
    return getattr(validate(Settings, {"imgsz": 640, "epochs": 1, key: text}), key)


def setting_text(value: object) -> str:
    """One spelling for each value, with no character that a name or a shell would misread."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{Decimal(repr(value + 0)).normalize():f}" if isinstance(value, float) else str(value)


_NUMBER_OR_RULE = Discriminator(lambda given: "a rule" if isinstance(given, dict) else "a number")


class Recipe(_Shared):
    description: str = ""
    imgsz: Annotated[
        Annotated[ImageSize, Tag("a number")] | Annotated[ImageSizeRule, Tag("a rule")],
        _NUMBER_OR_RULE,
    ] = 640
    epochs: Annotated[
        Annotated[Count, Tag("a number")] | Annotated[EpochsRule, Tag("a rule")], _NUMBER_OR_RULE
    ] = 100

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> Self:
        return validate(cls, content)

    @classmethod
    def load(cls, name_or_file: str, changes: Sequence[str] = ()) -> Self:
        """Read a recipe and apply changes of the form `KEY=VALUE`."""
        content = RECIPES.read(name_or_file)
        with blaming(name_or_file):
            recipe = cls.of(content)
        for change in changes:
            with blaming(f"--set {change}"):
                key, equals, value = change.partition("=")
                if not equals:
                    raise InputError("Write KEY=VALUE, as in epochs=20.")
                content[key.strip()] = value.strip()
                recipe = cls.of(content)
        return recipe

    def resolve(
        self, *, small_defect: float, training_images: int, most_boxes: int = 0
    ) -> Settings:
        """`small_defect` is a small box's short side, as a share of its image's long side."""
        imgsz, epochs = self.imgsz, self.epochs
        if isinstance(imgsz, ImageSizeRule):
            imgsz = imgsz.fit(small_defect)
        if isinstance(epochs, EpochsRule):
            epochs = epochs.fit(math.ceil(training_images / self.batch))
        shared = {name: getattr(self, name) for name in _Shared.model_fields}
        settings = Settings(imgsz=imgsz, epochs=epochs, **shared)
        return settings if "max_det" in self.model_fields_set else settings.room_for(most_boxes)
