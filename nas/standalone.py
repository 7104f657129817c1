"""Run a detector that fmsd exported. This file needs only NumPy, OpenCV and ONNX Runtime.

    python THIS_FILE model.onnx part1.png part2.png

It prints a line of JSON for each image. A program can import it, and call `Detector.load`.
fmsd itself runs this same code. Licence: AGPL-3.0-or-later.
"""

import hashlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # height and width

FILL = 114  # the grey that Ultralytics pads with
HOT_PIXELS = 50  # This many of an image's lowest and highest values may be from stuck pixels.
EDGE = 4  # A box that ends this many pixels from a tile's edge may go on beyond it.
AGREEMENT = 0.5  # how far two pieces of one defect overlap, within what both of their tiles show
FAINTEST_PIECE = 0.3  # A piece is joined if it has this share of the surest one's confidence.
MOST_BOXES = 20_000
# A file ends with one more metadata entry, as protobuf encodes it: the SHA-256 of all before it.
CHECKSUM_ENTRY = b"\x72\x4f\x0a\x0bfmsd_sha256\x12\x40"


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """All that surrounds the network. An exported file holds it as JSON, under `pipeline`."""

    classes: Sequence[str]
    threshold: float  # An image with any confidence above it is NG.
    iou: float  # for NMS
    end2end: bool  # whether the network needs no NMS
    frame: Size  # Each image is scaled to fit this.
    tile: Size  # the network's input: the whole frame, or a part of it
    corners: Sequence[tuple[int, int]]  # the left and top of each tile
    overlap: int  # the least that neighbouring tiles share
    # How images of more than 8 bits were scaled in training. If there were none, no white level.
    black_level: float = 0
    white_levels: Sequence[float] = ()
    lowest_median: float | None = None


@dataclass(frozen=True)
class Detector:
    network: Callable[[list[Array]], Iterable[Array]]  # from RGB tiles to an output for each
    pipeline: Pipeline

    @staticmethod
    def load(path: str | Path) -> "Detector":
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        if not is_sealed(content := Path(path).read_bytes()):
            raise ValueError(f"{path} is damaged, or is not a file as 'fmsd export' wrote it.")
        session = onnxruntime.InferenceSession(content)
        stored = json.loads(session.get_modelmeta().custom_metadata_map["pipeline"])
        return Detector(network_of(session), Pipeline(**stored))

    def __call__(self, rgb: Array) -> Array:
        """Rows of (left, top, right, bottom, confidence, class), the surest first."""
        if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,):
            raise ValueError("This is no 8-bit RGB image. Pass it through `converted` first.")
        own, size = self.pipeline, rgb.shape[1::-1]
        frame, (height, width) = letterbox(rgb, own.frame), own.tile
        outputs = self.network([frame[y : y + height, x : x + width] for x, y in own.corners])
        # A faint piece in one tile can belong to a sure defect.
        least = own.threshold * (FAINTEST_PIECE if own.corners[1:] else 1)
        rows, *others = found = [self._boxes(output, least) for output in outputs]
        if others:
            corners = np.repeat(own.corners, list(map(len, found)), axis=0)
            rows = merged(np.concatenate(found), corners, own.tile, own.frame, own.overlap)
            rows = suppressed(rows[rows[:, 4] > own.threshold], own.iou)
        boxes = to_original(rows[:, :4], size[0], size[1], own.frame)
        return np.column_stack([boxes.clip(0, size * 2), rows[:, 4:]])

    def read(self, path: str | Path) -> Array:
        """As 8-bit RGB. An image that could pass unseen raises ValueError."""
        return self.converted(stored_image(path))

    def converted(self, image: Array) -> Array:
        """From grey or BGR of any depth, as OpenCV gives it, to 8-bit RGB."""
        if image.dtype == np.uint8:
            return as_rgb(image)
        own, values = self.pipeline, value_range(image)
        if cause := misfit(values, own.black_level, own.white_levels, own.lowest_median):
            raise ValueError(f"it has {cause}")
        return to_8_bits(image, own.black_level, white_level(values[2], own.white_levels))

    def _boxes(self, output: Array, least: float) -> Array:
        if self.pipeline.end2end:
            return np.asarray(output[output[:, 4] > least])
        cells = output[:, output[4:].max(axis=0) > least].T
        centres, halves, scores = cells[:, :2], cells[:, 2:4] / 2, cells[:, 4:]
        columns = [centres - halves, centres + halves, scores.max(axis=1), scores.argmax(axis=1)]
        return suppressed(np.column_stack(columns), self.pipeline.iou)


def sealed(body: bytes) -> bytes:
    return body + CHECKSUM_ENTRY + hashlib.sha256(body).hexdigest().encode()


def is_sealed(content: bytes) -> bool:
    return content == sealed(content[: -len(sealed(b""))])


def stored_image(path: str | Path) -> Array:
    content, flags = np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    frames = cv2.imdecodemulti(content, flags)[1] if content.size else ()
    if len(frames) != 1:
        raise ValueError("it has several frames" if frames else "it is damaged, or no image")
    return frames[0]


def network_of(session: Any) -> Callable[[list[Array]], Iterable[Array]]:
    return lambda tiles: (session.run(None, {"images": as_batch(tile)})[0][0] for tile in tiles)


def as_batch(rgb: Array) -> Array:
    return np.asarray(np.ascontiguousarray(rgb.transpose(2, 0, 1))[None] / np.float32(255))


def suppressed(rows: Array, iou: float) -> Array:
    """Non-maximum suppression within each class."""
    if len(rows) < 2:
        return rows
    # OpenCV moves the classes apart, which needs boxes in the positive range.
    boxes = np.column_stack([rows[:, :2] - rows[:, :2].min(), rows[:, 2:4] - rows[:, :2]])
    labels = rows[:, 5].astype(int).tolist()
    return rows[list(cv2.dnn.NMSBoxesBatched(boxes.tolist(), rows[:, 4].tolist(), labels, 0, iou))]


# Scaling: an image is shrunk or grown to fit the frame, in the middle of a grey border.


def letterbox(rgb: Array, frame: Size) -> Array:
    left, top, right, bottom = frame_of(rgb.shape[1], rgb.shape[0], frame)
    padded = np.full((*frame, 3), FILL, dtype=np.uint8)
    padded[top:bottom, left:right] = cv2.resize(rgb, (right - left, bottom - top))
    return padded


def frame_of(width: int, height: int, frame: Size) -> tuple[int, int, int, int]:
    """Where an image lies in the frame: left, top, right and bottom."""
    zoom = min(frame[1] / width, frame[0] / height)
    width, height = max(round(width * zoom), 1), max(round(height * zoom), 1)
    left, top = (frame[1] - width) // 2, (frame[0] - height) // 2
    return left, top, left + width, top + height


def zoom_and_shift(width: int, height: int, frame: Size) -> tuple[Array, Array]:
    """A box's four corners lie at `zoom * corners + shift` in the frame."""
    left, top, right, bottom = frame_of(width, height, frame)
    return np.array([(right - left) / width, (bottom - top) / height] * 2), np.array(
        [left, top] * 2
    )


def to_original(boxes: Array, width: int, height: int, frame: Size) -> Array:
    zoom, shift = zoom_and_shift(width, height, frame)
    return np.asarray((boxes - shift) / zoom)


# Bit depth: only images of more than 8 bits a channel need this part.


def as_rgb(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)


def to_8_bits(image: Array, black: float, white: float) -> Array:
    above_black = np.where(_is_measured(image), image - float(black), 0).clip(0, white - black)
    return as_rgb(cv2.convertScaleAbs(above_black, alpha=255 / ((white - black) or 1)))


def value_range(image: Array) -> Sequence[float]:
    """The lowest, median and highest value, without stuck pixels."""
    if not (valid := image[_is_measured(image)]).size:
        return 0, 0, 0
    skipped = min(HOT_PIXELS, valid.size // 100)
    ranks = [skipped, valid.size // 2, valid.size - 1 - skipped]
    return [float(value) for value in np.partition(valid, ranks)[ranks]]


def white_level(peak: float, whites: Sequence[float]) -> float:
    """The value that becomes 255: the lowest level that holds the image, if any does."""
    return next((white for white in whites if peak <= white), whites[-1])


def misfit(
    values: Sequence[float], black: float, whites: Sequence[float], usual: float | None
) -> str | None:
    """How an image's values are unlike those in training. The model could see a blank."""
    if not whites:
        return "more than 8 bits a channel, but the model's images had 8"
    (low, median, peak), white = values, whites[-1]
    # A model of fmsd 0.1 has no median, and trained with negative values taken as black.
    if peak > white or (low < black and usual is not None):
        return (
            f"values from {low:,g} to {peak:,g}, but the model's images lay between "
            f"{black:,g} and {white:,g}"
        )
    # It would fit in two bits fewer, and its background is far darker than any in training.
    if usual and 4 * (peak - black) <= white - black and 2 * (median - black) < usual - black:
        return f"a median of {median:,g}, but the darkest of the model's images had {usual:,g}"
    return None


def _is_measured(image: Array) -> Array:
    """Height maps mark a missing reading with NaN, infinity or their type's lowest value."""
    if image.dtype.kind == "u":
        return np.ones(image.shape, bool)
    lowest = (np.finfo if image.dtype.kind == "f" else np.iinfo)(image.dtype).min
    return np.asarray(np.isfinite(image) & (image > lowest))


# Tiles: only a model that takes a frame in several passes needs this part.


def merged(
    rows: Array, corners: Array, tile: Size, frame: Size, overlap: int, most: int = MOST_BOXES
) -> Array:
    """From boxes in tiles, each with its tile's corner, to boxes in the frame.

    A short piece at a tile's edge is dropped, since the neighbour shows that defect whole. Longer
    pieces are joined. Duplicates are left to NMS.
    """
    order = np.argsort(-rows[:, 4], kind="stable")
    rows, tiles = rows[order], np.column_stack([corners, corners + tile[::-1]])[order].astype(float)
    rows[:, :4] += np.tile(corners[order], 2)
    cut_before = (rows[:, :2] < tiles[:, :2] + EDGE) & (tiles[:, :2] > 0)
    cut_after = (rows[:, 2:4] > tiles[:, 2:] - EDGE) & (tiles[:, 2:] < frame[::-1])
    neighbour_has_it = (cut_before & (rows[:, 2:4] < tiles[:, :2] + overlap - EDGE)) | (
        cut_after & (rows[:, :2] > tiles[:, 2:] - overlap + EDGE)
    )
    kept = ~neighbour_has_it.any(axis=1)
    rows, tiles = rows[kept], tiles[kept]
    is_cut = np.asarray((cut_before | cut_after)[kept].any(axis=1))
    is_long = (rows[:, 2:4] - rows[:, :2]).max(axis=1) > overlap

    free, whole = np.ones(len(rows), bool), list[list[float]]()
    for seed in range(len(rows)):
        if free[seed] and len(whole) < most:
            pieces = rows[_pieces(seed, rows, tiles, is_cut, is_long, free)]
            whole.append([*pieces[:, :2].min(axis=0), *pieces[:, 2:4].max(axis=0), *rows[seed, 4:]])
    return np.array(whole, rows.dtype).reshape(-1, 6)


def _pieces(
    seed: int, rows: Array, tiles: Array, is_cut: Array, is_long: Array, free: Array
) -> list[int]:
    """Grow a defect from its surest piece, by one from each tile. All that agree are taken."""
    free[seed], pieces = False, [seed]
    alike = (rows[:, 5] == rows[seed, 5]) & (rows[:, 4] >= FAINTEST_PIECE * rows[seed, 4])
    used = {tuple(tiles[seed])}
    for piece in pieces:
        are_long = is_long & is_long[piece]
        others = np.flatnonzero(free & alike & (is_cut | is_cut[piece] | are_long))
        touches = _area(_common(rows[others, :4], rows[piece, :4])) > 0
        others = others[touches & (tiles[others] != tiles[piece]).any(axis=1)]
        if not len(others):
            continue
        shared = _common(tiles[others], tiles[piece])
        own, theirs = _common(shared, rows[piece, :4]), _common(shared, rows[others, :4])
        both, areas = _area(_common(own, theirs)), np.array([_area(own), _area(theirs)])
        # A network bounds the pieces of a large defect only roughly, so they need agree less.
        whole = np.where(are_long[others], areas.min(axis=0), areas.sum(axis=0) - both)
        for other in others[both > AGREEMENT * whole]:
            free[other] = False
            if (tile := tuple(tiles[other])) not in used:
                used.add(tile)
                pieces.append(other)
    return pieces


def _common(first: Array, second: Array) -> Array:
    starts, ends = np.maximum(first, second)[:, :2], np.minimum(first, second)[:, 2:]
    return np.column_stack([starts, ends])


def _area(boxes: Array) -> Array:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).clip(min=0).prod(axis=1))


def main(model: str, *images: str) -> int:
    detector, status = Detector.load(model), 0
    names = ("left", "top", "right", "bottom", "confidence")
    for image in images:
        try:
            rows = detector(detector.read(image)).tolist()
        except (OSError, ValueError) as error:
            print(json.dumps({"image": image, "verdict": "unreadable", "cause": str(error)}))
            status = 2
            continue
        boxes = [
            {"class": detector.pipeline.classes[int(label)], **dict(zip(names, row, strict=True))}
            for *row, label in rows
        ]
        print(json.dumps({"image": image, "verdict": "NG" if boxes else "OK", "boxes": boxes}))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[2:] else __doc__)
