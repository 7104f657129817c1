"""Finding, identifying and decoding image files."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from glob import glob
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from ...search_spaces.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_QUARTER_TURNS = (5, 6, 7, 8)

Pixels = NDArray[np.uint8]


@dataclass(frozen=True, kw_only=True)
class Picture:
    """An image that is decoded only when asked: upright, as height × width × RGB."""

    name: str
    digest: str
    width: int
    height: int
    decode: Callable[[], Pixels]

    @classmethod
    def from_file(cls, path: Path) -> Self:
        with _opened(path) as image:
            # Pillow opens 16-bit colour as 8-bit, and only the decoder's arguments tell.
            if image.mode.startswith(("I", "F")) or re.search(";16[BLN]", str(image.tile)):
                raise InputError(f"{path} has more than 8 bits a channel. Convert it to 8 bits.")
            width, height = image.size
            turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
            if turned and image.format != "TIFF":  # whose size Pillow gives upright already
                width, height = height, width
        return cls(
            name=str(path),
            digest=digest(path.read_bytes()),
            width=width,
            height=height,
            decode=partial(_decode, path),
        )


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """At any depth, through linked folders, and without hidden files."""
    # Path.rglob follows no links and finds hidden files.
    found = (folder / name for name in glob("**", root_dir=folder, recursive=True))  # noqa: PTH207
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def _decode(path: Path) -> Pixels:
    with _opened(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


@contextmanager
def _opened(path: Path) -> Iterator[ImageFile.ImageFile]:
    try:
        # Given a path, Pillow maps a plain TIFF into memory, and garbles it if it is rotated.
        with path.open("rb") as file, Image.open(file) as image:
            yield image
    except (OSError, Image.DecompressionBombError, ModuleNotFoundError) as error:
        # Ultralytics patches Image.open to answer any failure by importing an optional HEIF reader.
        unknown = isinstance(error, ModuleNotFoundError | UnidentifiedImageError)
        cause = "it is in no format that Pillow knows" if unknown else error
        raise InputError(f"Cannot read the image {path}: {cause}. Replace or remove it.") from None
