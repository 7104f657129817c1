"""Identifying and decoding image files."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from ...results.store.files import checksum
from ...results.store.records import PixelRange
from ...search_spaces.errors import InputError
from ..standalone import as_rgb, misfit, to_8_bits, value_range, white_level
from .memo import remembered

MAX_PIXELS = 160_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_QUARTER_TURNS = (5, 6, 7, 8)
_WHITE_OF_12_BITS, _WHITE_OF_14_BITS = 2**12 - 1, 2**14 - 1
_LEAST_CONTRAST = 1 / 8  # Values that span less of the camera's scale are stretched to fill it.
_MARGIN = 1 / 8  # of a stretched span, left free at each end for later images

warnings.filterwarnings("ignore", module=r"PIL\.")  # of odd metadata, and of sizes within our limit
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

Pixels = NDArray[np.uint8]


@dataclass(frozen=True, kw_only=True)
class Picture:
    """An image that is decoded only when asked: upright, as height × width × RGB."""

    name: str
    digest: str
    width: int
    height: int
    decode: Callable[[], Pixels]
    key: str = ""  # of its decoded pixels, if they come from a file


class Values(NamedTuple):
    """Of an image with more than 8 bits a channel, without its stuck pixels."""

    low: float
    median: float
    peak: float


@dataclass(frozen=True, kw_only=True)
class Photo:
    """What an image file says of itself."""

    path: Path
    digest: str
    width: int  # upright
    height: int
    orientation: int  # EXIF's, where 1 is upright already
    has_alpha: bool
    frames: int
    values: Values | None

    @classmethod
    def inspect(cls, path: Path) -> Self:
        with _opened(path) as image:
            own = checksum(path.read_bytes())
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # Pillow opens 16-bit colour as 8-bit, and only the decoder's arguments tell.
            is_deep = image.mode.startswith(("I", "F")) or re.search(";16[BLN]", str(image.tile))
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            if orientation in _QUARTER_TURNS and image.format != "TIFF":  # whose size is upright
                width, height = height, width
            return cls(
                path=path,
                digest=own,
                width=width,
                height=height,
                orientation=orientation if orientation in range(1, 9) else 1,
                has_alpha=image.has_transparency_data,
                # A JPEG's further frames are previews.
                frames=1 if image.format == "MPO" else getattr(image, "n_frames", 1),
                values=_values_of(path, own) if is_deep else None,
            )

    @property
    def is_on_its_side(self) -> bool:
        return self.orientation in _QUARTER_TURNS

    def white(self, scale: PixelRange) -> float:
        return white_level(self.values.peak if self.values else 0, scale.white_levels)

    def check_fits(self, scale: PixelRange) -> None:
        """Refuse values unlike a model's training images. It could see a blank and pass it."""
        levels = scale.black_level, scale.white_levels, scale.lowest_median
        if self.values and (cause := misfit(self.values, *levels)):
            raise InputError(f"{self.path} has {cause}. Scale it as they were.")

    def picture(self, scale: PixelRange) -> Picture:
        if self.values is None:
            decode = partial(_decode, self.path)
        else:
            decode = partial(_decode_deep, self.path, scale.black_level, self.white(scale))
        key = " ".join(map(str, [self.digest, *decode.args[1:]]))
        size = {"width": self.width, "height": self.height}
        return Picture(name=str(self.path), digest=self.digest, decode=decode, key=key, **size)


def pixel_range(photos: Iterable[Photo]) -> PixelRange:
    """One scale for all the deep images, or an image's brightness would depend on its defects."""
    if not (values := [photo.values for photo in photos if photo.values]):
        return PixelRange()
    lows, medians, peaks = zip(*values, strict=True)
    low, span, whites = min(lows), max(peaks) - min(lows), _full_scales(peaks)
    if low < 0 or 0 < span < _LEAST_CONTRAST * whites[-1]:
        black, white = low - _MARGIN * span, low + (1 + _MARGIN) * span
        return PixelRange(black_level=black, white_levels=(white,), lowest_median=min(medians))
    return PixelRange(white_levels=whites, lowest_median=min(medians))


def _full_scales(peaks: Iterable[float]) -> tuple[int, ...]:
    """The camera's, as in 4,095 for 12 bits. Two, where 12 and 16 bits are clearly mixed."""
    levels = {2 ** int(np.ceil(max(peak, 1))).bit_length() - 1 for peak in peaks}
    below_16_bits = max((level for level in levels if level <= _WHITE_OF_14_BITS), default=0)
    mixed = {_WHITE_OF_12_BITS} if below_16_bits == _WHITE_OF_12_BITS else set()
    return tuple(sorted({max(levels), *mixed}))


def _values_of(path: Path, key: str) -> Values:
    return Values(*remembered(f"values {key}", lambda: value_range(_deep_values(path))).tolist())


def stored_values(path: Path) -> NDArray[np.integer]:
    """Of a mask: grey levels, a palette's indices, or each colour as one number."""
    with _opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        if len(upright.getbands()) == 1:
            return np.asarray(upright).astype(np.int64)
        colours = np.asarray(upright.convert("RGB")).astype(np.int64)
    is_grey = np.ptp(colours, axis=2).max() == 0
    return np.asarray(colours[..., 0] if is_grey else colours @ [1 << 16, 1 << 8, 1])


def _decode(path: Path) -> Pixels:
    with _opened(path) as image:
        try:
            return _upright_rgb(image)
        except OSError:
            if (
                image.format == "JPEG"
                and (whole := _with_end_marker(path.read_bytes())) is not None
            ):
                return whole
            raise


def _upright_rgb(image: Image.Image) -> Pixels:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode == "L":  # Most inspection images are grey, and OpenCV widens them faster.
        return as_rgb(np.asarray(image))
    return np.asarray(image.convert("RGB"))


def _with_end_marker(jpeg: bytes) -> Pixels | None:
    """None if more than the marker is lost: what is put in its place then shows in the pixels."""
    first, second = (
        _upright_rgb(Image.open(io.BytesIO(jpeg.removesuffix(b"\xff") + filler + b"\xff\xd9")))
        for filler in (b"", b"\xaa" * 64)
    )
    return first if np.array_equal(first, second) else None


def _decode_deep(path: Path, black: float, white: float) -> Pixels:
    return to_8_bits(_deep_values(path), black, white)


def _deep_values(path: Path) -> NDArray[np.number]:
    """By OpenCV, as Pillow would keep only the top 8 bits of a colour image."""
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if values is None:
        raise _unreadable(path, "it is truncated or damaged")
    return values


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        # Given a path, Pillow maps a plain TIFF into memory, and garbles it if it is rotated.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            yield image
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over {MAX_PIXELS:,} pixels. Cut it into tiles.") from None
    # Ultralytics patches Image.open to answer the first by importing an optional HEIF reader.
    except (UnidentifiedImageError, ModuleNotFoundError):
        raise _unreadable(path, "it is damaged, or not JPEG, PNG, BMP, TIFF or WebP") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, cause: object) -> InputError:
    return InputError(f"Cannot read the image {path}: {cause}. Replace or remove it.")
