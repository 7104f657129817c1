"""Boxes into the pixels of their upright image, whatever size the label file states.

Where that size is not the image's, either it is wrong, or the image was resized or turned after it
was labelled. The boxes of all the images with the same mismatch say which, or else the user must.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ....search_spaces.errors import InputError
from ..images import Photo
from ..notes import Notes
from ..readers.raw_labels import Labelled, RawBox, StatedSize

SLACK = 2  # pixels by which a size may be off
ENOUGH_BOXES = 30  # to be sure that they would have reached the rest of a larger frame
_FAR_SHORT, _SLIGHTLY_OVER = 0.7, 1.05  # shares of a frame


def in_pixels(
    entries: Sequence[Labelled], photos: Sequence[Photo], notes: Notes
) -> list[list[RawBox]]:
    placed = [list(entry.raw_boxes or ()) for entry in entries]
    mismatches = defaultdict(list)
    for index, (entry, photo) in enumerate(zip(entries, photos, strict=True)):
        stated, actual = entry.size, (photo.width, photo.height)
        if entry.in_fractions:
            placed[index] = [_scaled(raw, *actual) for raw in placed[index]]
        elif stated and stated[:2] != actual and placed[index]:
            mismatches[stated[:2], actual, photo.orientation].append((index, stated))
    for alike in mismatches.values():
        first, size = alike[0]
        raw_boxes = [raw for index, _ in alike for raw in placed[index]]
        are_in_stated_frame = _are_in_stated_frame(raw_boxes, size, photos[first])
        for index, stated in alike:
            photo = photos[index]
            if not are_in_stated_frame:
                notes.add("Stated sizes that are not the image's, ignored", stated.place)
            elif _is_before_turning(stated, photo):
                notes.add("Labels drawn before the EXIF rotation, turned too", stated.place)
                placed[index] = [_turned(raw, photo) for raw in placed[index]]
            else:
                notes.add("Labels of an image that was resized since, scaled", stated.place)
                zooms = photo.width / stated.width, photo.height / stated.height
                placed[index] = [_scaled(raw, *zooms) for raw in placed[index]]
    return placed


def _are_in_stated_frame(raw_boxes: Sequence[RawBox], stated: StatedSize, photo: Photo) -> bool:
    # How far nearly all the boxes reach: a stray one must not move the others.
    ends = [(max(raw.corners[0::2]), max(raw.corners[1::2])) for raw in raw_boxes]
    right, bottom = np.percentile(ends, 90, axis=0, method="higher").tolist()

    def fit(width: float, height: float) -> bool:
        return bool(max(right / width, bottom / height) <= _SLIGHTLY_OVER)

    is_nearly_right = (
        max(abs(stated.width - photo.width), abs(stated.height - photo.height)) <= SLACK
    )
    is_swapped = stated[:2] == (photo.height, photo.width) and not photo.is_on_its_side
    if min(stated[:2]) <= 0 or is_nearly_right or (is_swapped and fit(photo.width, photo.height)):
        return False
    in_stated, in_image = fit(*stated[:2]), fit(photo.width, photo.height)
    if in_stated != in_image and not is_swapped:
        return in_stated
    if in_image and len(raw_boxes) >= ENOUGH_BOXES:
        fills_stated = min(right / stated.width, bottom / stated.height) > _FAR_SHORT
        if fills_stated != (min(right / photo.width, bottom / photo.height) > _FAR_SHORT):
            return bool(fills_stated)
    raise InputError(
        f"{stated.place}: It gives the size as {stated.width:g}×{stated.height:g}, but the image "
        f"is {photo.width}×{photo.height}, and its boxes do not tell which they are in. "
        "Correct the size, and the boxes too if the image was resized or turned since."
    )


def _is_before_turning(stated: StatedSize, photo: Photo) -> bool:
    return photo.is_on_its_side and stated[:2] == (photo.height, photo.width)


def _scaled(raw: RawBox, along_x: float, along_y: float) -> RawBox:
    x1, y1, x2, y2 = raw.corners
    return raw._replace(corners=(x1 * along_x, y1 * along_y, x2 * along_x, y2 * along_y))


def _turned(raw: RawBox, photo: Photo) -> RawBox:
    """Each of EXIF's quarter turns swaps x with y, and may mirror either."""
    top, left, bottom, right = raw.corners
    if photo.orientation in (6, 7):
        left, right = photo.width - right, photo.width - left
    if photo.orientation in (7, 8):
        top, bottom = photo.height - bottom, photo.height - top
    return raw._replace(corners=(left, top, right, bottom))
