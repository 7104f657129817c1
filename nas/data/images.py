"""Identifying and decoding image files."""

import hashlib
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from ...search_spaces.errors import InputError

MAX_PIXELS = 160_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_HOT_PIXELS = 50
_QUARTER_TURNS = (5, 6, 7, 8)
_WHITE_OF_12_BITS, _WHITE_OF_14_BITS = 2**12 - 1, 2**14 - 1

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
    peak: float | None  # its highest value but for hot pixels, if it has more than 8 bits a channel

    @classmethod
    def inspect(cls, path: Path) -> Self:
        with _opened(path) as image:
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
                digest=digest(path.read_bytes()),
                width=width,
                height=height,
                orientation=orientation if orientation in range(1, 9) else 1,
                has_alpha=image.has_transparency_data,
                # A JPEG's further frames are previews.
                frames=1 if image.format == "MPO" else getattr(image, "n_frames", 1),
                peak=_peak(_deep_values(path)) if is_deep else None,
            )

    @property
    def is_on_its_side(self) -> bool:
        return self.orientation in _QUARTER_TURNS

    def white(self, levels: Sequence[int]) -> int:
        """The value that becomes 255: the lowest of these levels that holds it, if any does."""
        peak = self.peak or 0
        levels = levels or white_levels([self])
        return next((level for level in levels if peak <= level), levels[-1])

    def picture(self, white_levels: Sequence[int] = ()) -> Picture:
        if self.peak is None:
            decode = partial(_decode, self.path)
        else:
            decode = partial(_decode_deep, self.path, self.white(white_levels))
        size = {"width": self.width, "height": self.height}
        return Picture(name=str(self.path), digest=self.digest, decode=decode, **size)


def white_levels(photos: Iterable[Photo]) -> tuple[int, ...]:
    """The full scale of the camera that took the deep ones, as in 4,095 for 12 bits.

    Scaled each to its own peak, an image's brightness would depend on its defects. Only where
    12-bit and 16-bit images are clearly mixed does each kind get a level of its own.
    """
    peaks = [photo.peak for photo in photos if photo.peak is not None]
    levels = {2 ** int(np.ceil(max(peak, 1))).bit_length() - 1 for peak in peaks}
    below_16_bits = max((level for level in levels if level <= _WHITE_OF_14_BITS), default=0)
    mixed = {_WHITE_OF_12_BITS} if below_16_bits == _WHITE_OF_12_BITS else set()
    return tuple(sorted({max(levels), *mixed})) if levels else ()


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _peak(values: NDArray[np.number]) -> float:
    rank = 1 + min(_HOT_PIXELS, values.size // 100)
    return float(np.partition(values, -rank, axis=None)[-rank])


def _decode(path: Path) -> Pixels:
    with _opened(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def _decode_deep(path: Path, white: int) -> Pixels:
    grey_or_bgr = cv2.convertScaleAbs(_deep_values(path).clip(min=0), alpha=255 / white)
    conversion = cv2.COLOR_GRAY2RGB if grey_or_bgr.ndim == 2 else cv2.COLOR_BGR2RGB
    return np.asarray(cv2.cvtColor(grey_or_bgr, conversion), dtype=np.uint8)


def _deep_values(path: Path) -> NDArray[np.number]:
    """By OpenCV, as Pillow would keep only the top 8 bits of a colour image."""
    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if values is None:
        raise _unreadable(path, "it is truncated or damaged")
    return np.nan_to_num(values, posinf=0)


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
