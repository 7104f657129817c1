"""What a step trains on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ...results.metrics.matching import Floats

LEAST_ROOM, ROOM_GROWTH = 16, 4


class Batch(NamedTuple):
    images: Tensor
    targets: Tensor  # images × boxes × (label, left, top, right, bottom), padded with zeros


def padded(rows: Floats, images: int, room_for: Callable[[int], int]) -> Floats:
    """From rows that start with their image's number, in its order."""
    image = rows[:, 0].astype(int)
    place = np.arange(len(rows)) - np.searchsorted(image, image)
    targets = np.zeros((images, room_for(int(place.max(initial=0)) + 1), 5))
    targets[image, place] = rows[:, 1:]
    return targets


def fixed_room(boxes: int) -> int:
    """One of very few counts, since a CUDA graph holds for one shape."""
    room = LEAST_ROOM
    while room < boxes:
        room *= ROOM_GROWTH
    return room
