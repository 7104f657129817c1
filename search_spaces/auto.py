"""The space `auto`, fitted to the data, with the candidates that are known to be good starts."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple, Self

from .bases import base_of
from .candidate import Candidate
from .components import Kind
from .registry import names_of
from .rules import DataProfile
from .settings import SMALLEST_SIDE, Settings
from .shape import STRIDE
from .slots import HEAD, STOCK_HEAD
from .space import Space

DESCRIPTION = "The default: networks, inputs and settings that are fitted to your data"
PRETRAINED = ("mobilenetv4s", "mobilenetv3s", "resnet18")
FROM_SCRATCH = ("yolo11n", "yolov8n", "yolo11s")
# Of the recipe's input. A larger one costs more on whole frames than on crops.
FRAME_SCALES, CROP_SCALES = (1 / 2, 2 / 3, 4 / 3, 5 / 3), (1 / 2, 2 / 3, 4 / 3)
WIDTHS = (1, 0.5, 0.25)
FINE_DEFECT = 12  # pixels. Smaller ones may gain from the level P2.
USUAL_LEVELS = "p3-p4"


class AutoSpace(NamedTuple):
    space: Space
    starters: list[Candidate]  # The first is the one to beat.
    lighter: list[Candidate]  # ever lighter forms of that one, for where it breaks a limit

    @classmethod
    def fit(
        cls, data: DataProfile, settings: Settings, bases: Sequence[str], fixed: Sequence[str] = ()
    ) -> Self:
        """The settings that are `fixed` stay as the user has set them."""
        is_cropped = settings.is_cropped
        sizes = [settings.imgsz] if "imgsz" in fixed else _sizes(data, settings, is_cropped)
        has_fine_defects = data.small_defect * settings.imgsz < FINE_DEFECT
        tried = {"imgsz": sizes, "lr0": [settings.lr0, settings.lr0 / 2]}
        tried |= {"crop": [settings.crop, settings.crop + STRIDE]} if is_cropped else {}
        content = {
            "base": bases,
            "levels": [USUAL_LEVELS, "p3-p5", "p3", *["p2-p4"] * has_fine_defects],
            "width": list(WIDTHS),
            # SR is left out, since it changes a score by less than a seed does.
            "stages": {"td3": ["plain", "star"]},
            **({} if is_cropped else _whole_frame_parts()),
            "settings": {key: values for key, values in tried.items() if key not in fixed},
            "published_rows": False,
        }
        return cls(Space.of(content), _starters(bases, sizes), _lighter(bases[0], sizes))


def bases_for(settings: Settings) -> list[str]:
    """After training on crops, the others would see each image as dozens of tiles."""
    is_whole = not settings.is_cropped
    return [b for b in (*PRETRAINED, *FROM_SCRATCH) if is_whole or base_of(b).is_equivariant]


def _whole_frame_parts() -> dict[str, object]:
    """They pool over a whole map, and so would need tiles after training on crops."""
    necks = dict.fromkeys(names_of(Kind.NECK), (False, True))
    return {**necks, HEAD: [STOCK_HEAD, *names_of(Kind.HEAD)]}


def _sizes(data: DataProfile, settings: Settings, is_cropped: bool) -> list[int]:
    """The recipe's own first. None is larger than the images are."""
    native = max(STRIDE * round(data.long_side / STRIDE), settings.imgsz)
    scaled = (settings.imgsz * each for each in (CROP_SCALES if is_cropped else FRAME_SCALES))
    whole = (min(max(STRIDE * round(each / STRIDE), SMALLEST_SIDE), native) for each in scaled)
    return list(dict.fromkeys([settings.imgsz, *whole]))


def _starters(bases: Sequence[str], sizes: Sequence[int]) -> list[Candidate]:
    (first, *others), named = bases, partial(_named, sizes[0])
    smallest = "mobilenetv3s" if "mobilenetv3s" in bases else first
    middle = min((each for each in sizes if each > sizes[0]), default=None)
    starters = [
        named(first),
        named(first, size=max(sizes)),
        named(smallest, width=min(WIDTHS), levels="p3", size=min(sizes)),
        named(first, levels="p3-p5", size=middle),
        named(first, width=0.5),
        *map(named, others),
    ]
    return list(dict.fromkeys(starters))


def _lighter(base: str, sizes: Sequence[int]) -> list[Candidate]:
    shapes = product((each for each in sizes if each <= sizes[0]), WIDTHS)
    by_work = sorted(shapes, key=lambda shape: -(shape[0] ** 2) * (1 + shape[1]))
    return [
        _named(sizes[0], base, width=width, levels=levels, size=size)
        for levels in (USUAL_LEVELS, "p3")
        for size, width in by_work
    ]


def _named(
    usual_size: int,
    base: str,
    *,
    width: float = 1,
    levels: str = USUAL_LEVELS,
    size: int | None = None,
) -> Candidate:
    own_size = [f"imgsz={size}"] if size not in (None, usual_size) else []
    return Candidate(base).plus(f"width:{width}", f"levels:{levels}", *own_size)
