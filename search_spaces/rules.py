"""The rules by which a recipe fits settings to the training images."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Tag, field_validator, model_validator

from .errors import InputError
from .files import validate
from .settings import A_NUMBER, LONGEST_SIDE, Count, ImageSize, PlainSettings, Settings, Strict
from .shape import STRIDE, whole_strides

NATIVE = "native"
WORTH_CROPPING = 2  # A frame is cropped if it has more than this many crops' pixels.
FITS_A_CROP = 0.75  # A defect does if it is at most this share of the crop's side.

_NUMBER_OR_NATIVE = Discriminator(lambda given: NATIVE if given == NATIVE else A_NUMBER.tag)


@dataclass(frozen=True, kw_only=True)
class DataProfile:
    """All that the rules know of the data. A defect's size is a share of its image's long side."""

    training_images: int
    long_side: float  # of the median image, in pixels
    aspect: float  # the width over the height of a frame that holds most images
    small_defect: float  # a short side
    median_defect: float  # a long side
    usual_defect: float  # a long side that most do not exceed
    large_defect: float  # a long side, in the class that has the largest
    training_boxes: int
    most_boxes: int = 0  # in any one image


class ImageSizeRule(Strict):
    """The smallest size within the bounds at which a small defect is `defect` pixels across.

    It grows further until a median defect is `median` pixels long, or a large one `large`.
    """

    min: ImageSize
    max: Annotated[
        Annotated[ImageSize, A_NUMBER] | Annotated[Literal["native"], Tag(NATIVE)],
        _NUMBER_OR_NATIVE,
    ]
    defect: Count
    median: Count | None = None
    large: Count = LONGEST_SIDE

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.max != NATIVE and self.min > int(self.max):
            raise InputError(f"imgsz: min ({self.min}) is above max ({self.max}).")
        return self

    def fit(self, data: DataProfile) -> int:
        detailed = min((self.median or 0) / data.median_defect, self.large / data.large_defect)
        needed = whole_strides(max(self.defect / data.small_defect, detailed))
        most = STRIDE * round(data.long_side / STRIDE) if self.max == NATIVE else int(self.max)
        return max(min(needed, most, LONGEST_SIDE), self.min)


class CropRule(Strict):
    """Crops of `size` where the frame is much larger, and of up to `large` around large defects.

    Crops are twice that size if many defects would not fit, in batches of fewer images.
    """

    size: ImageSize
    large: ImageSize

    def fit(self, data: DataProfile, settings: Settings) -> dict[str, int]:
        frame = settings.frame
        if frame.pixels <= WORTH_CROPPING * frame.within(self.size).pixels:
            return {}
        crop = self.size * (2 if data.usual_defect * max(frame) > self.size else 1)
        fitted = {"crop": crop}
        if crop > self.size:
            fitted |= {"batch": math.ceil(settings.batch / 2), "nbs": math.ceil(settings.nbs / 2)}
        if (longest := data.large_defect * max(frame)) > FITS_A_CROP * crop:
            fitted["large_crop"] = min(whole_strides(longest / FITS_A_CROP), self.large, max(frame))
            # A network finds no more of a defect than it has seen. Pieces on tiles are joined.
            if FITS_A_CROP * longest > self.large:
                fitted["tile"] = self.large
        return fitted


class EpochsRule(Strict):
    """`min` epochs, or more where the data is too small to fill `batches` batches in them."""

    min: Count
    batches: Count

    def fit(self, steps_per_epoch: int) -> int:
        return max(self.min, math.ceil(self.batches / steps_per_epoch))


class StepsRule(Strict):
    """A run on whole frames takes `frames` steps an epoch, and one on crops `crops`.

    It takes fewer where a batch of crops has over `pixels` pixels, or where they would make more
    than `passes` passes over the images.
    """

    frames: Count
    crops: Count
    pixels: Count
    passes: Count

    def fit(self, data: DataProfile, settings: Settings) -> int:
        step = settings.step_pixels
        usual = self.crops * min(self.pixels / step, 1) if settings.crop else self.frames
        return math.ceil(
            min(usual, self.passes * data.training_images * settings.frame.pixels / step)
        )


class FewDefectsRule(Strict):
    """Other settings, for training images with fewer than `below` boxes in all."""

    below: Count
    settings: dict[str, Any]

    @field_validator("settings")
    @classmethod
    def _check_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        checked = validate(PlainSettings, given)
        return {key: getattr(checked, key) for key in given}

    def fit(self, data: DataProfile) -> dict[str, Any]:
        return self.settings if data.training_boxes < self.below else {}
