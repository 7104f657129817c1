"""What a report shows of images, once `nas` has run the models on them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Strip:
    """One image as JPEGs: with its true boxes, and then once for each model."""

    name: str
    caption: str
    pictures: Sequence[bytes]


@dataclass(frozen=True, kw_only=True)
class Gallery:
    """What could not be made is empty, and `gaps` says why."""

    worst: Sequence[Strip] = ()
    typical: Sequence[Strip] = ()
    suspects: Sequence[Strip] = ()  # with the first model alone
    heat_maps: Sequence[Strip] = ()
    similarities: Sequence[Sequence[float]] = ()  # for each model, one for each image
    gaps: Sequence[str] = ()
