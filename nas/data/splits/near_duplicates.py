"""Which images show the same thing, so that one in training would give the other away."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....results.metrics.matching import Floats, Ints, iou
from ....results.store.keys import fingerprint
from ....search_spaces.errors import InputError
from ..dataset import Sample
from ..images import Picture
from ..memo import remembered
from ..parallel import Track, each_in_parallel
from .derived import find_derived
from .neighbours import nearest_rows

THUMBNAIL = 32
LIGHTING = 6  # what changes over more thumbnail pixels than this is not the part's own
ALIKE, ALIKE_IF_TURNED = 0.8, 0.95  # correlations
# Where every part looks like every other, only what is clearly closer than this neighbour counts.
CROWD, STANDS_OUT = 12, 0.7
# How far saving an image again changes its thumbnail, in grey levels: on average, and at most.
SAVED_AGAIN = (0.7, 5)
MOST_COPIES = 64  # past this, a shared name is a habit of naming
_CANDIDATES = 16
_ROUNDING = 1e-4
_THUMBNAILS: WeakKeyDictionary[Picture, Floats] = WeakKeyDictionary()

_AUGMENTED = re.compile(
    r"^aug(mented)?[_-](\d+[_-](?=.))?|[_-]aug(mented)?[_-]?\d*$|_[a-z]{3,4}\.rf\.\w+$", re.I
)
# These could as well name a defect, so they count only where the source is there too.
_CHANGE = r"[hv]?flip(ped)?(lr|ud|_?[hv])?|mirror(ed)?|rot(ated?)?|blur|noise|bright|copy"
_CHANGED = re.compile(rf"([ _-]+({_CHANGE})[_-]?\d*)+$", re.I)


class Likeness(IntEnum):
    LOOKS = 1
    DEFECTS = 2  # the same ones in the same place too, as in the frames of a video
    NAME = 3
    DERIVED = 4  # turned or cut out of the first, or of the same source
    COPY = 5  # made from the same image, and not just another shot of the same part


class NearDuplicate(NamedTuple):
    """Two samples, by their numbers."""

    first: int
    second: int
    link: Likeness


def find_near_duplicates(samples: Sequence[Sample], track: Track) -> list[NearDuplicate]:
    """The surest first. A name alone makes no copy: two uploads can both be called `3.jpg`."""
    families = list(_name_families(samples))
    family_of = {index: number for number, family in enumerate(families) for index in family}
    firsts: dict[str, int] = {}
    return [
        *(
            NearDuplicate(firsts.setdefault(s.picture.digest, i), i, Likeness.COPY)
            for i, s in enumerate(samples)
        ),
        *(NearDuplicate(*pair, Likeness.DERIVED) for pair in find_derived(samples, track)),
        *(
            NearDuplicate(first, other, Likeness.NAME)
            for first, *others in families
            for other in others
        ),
        *(
            duplicates._replace(link=Likeness.COPY)
            if family_of.get(duplicates.first, -1) == family_of.get(duplicates.second)
            else duplicates
            for duplicates in _known_look_alikes(samples, track)
        ),
    ]


def across(pairs: Iterable[NearDuplicate], count: int) -> Iterator[NearDuplicate]:
    """Those that tie one of the first `count` samples to one of the rest, which count from 0."""
    for *pair, link in pairs:
        if min(pair) < count <= max(pair):
            yield NearDuplicate(min(pair), max(pair) - count, link)


def _name_families(samples: Sequence[Sample]) -> Iterator[list[int]]:
    """Files that are named as augmented copies of one source, with that source."""
    families = defaultdict(list)
    paths = [Path(sample.picture.name) for sample in samples]
    placed, stems = {(path.parent, path.stem) for path in paths}, {path.stem for path in paths}
    for index, path in enumerate(paths):
        source = _AUGMENTED.sub("", path.stem)
        source = unchanged if (unchanged := _CHANGED.sub("", source)) in stems else source
        if source not in (path.stem, ""):
            families[path.parent if (path.parent, source) in placed else None, source].append(index)
    for index, path in enumerate(paths):
        for family in {(path.parent, path.stem), (None, path.stem)} & families.keys():
            families[family].append(index)
    return (family for family in families.values() if len(family) <= MOST_COPIES)


def named_groups(samples: Sequence[Sample], pattern: str) -> Iterator[NearDuplicate]:
    """Those in whose file names the pattern finds the same text: its groups, if it has any."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--group-by '{pattern}' is not a regular expression: {error}.") from None
    firsts: dict[object, int] = {}
    for index, sample in enumerate(samples):
        path = Path(sample.picture.name)
        if match := compiled.search(path.as_posix() if "/" in pattern else path.name):
            yield NearDuplicate(
                firsts.setdefault(match.groups() or match[0], index), index, Likeness.NAME
            )
    if not firsts:
        example = Path(samples[0].picture.name).name
        raise InputError(f"--group-by '{pattern}' matches no file name, such as {example}.")


def _known_look_alikes(samples: Sequence[Sample], track: Track) -> list[NearDuplicate]:
    content = [(sample.picture.key, sample.boxes) for sample in samples]
    key = f"look-alikes {fingerprint(content)}" if all(own for own, _ in content) else ""
    rows = remembered(key, lambda: _look_alikes(samples, track), np.int64).reshape(-1, 3)
    return [NearDuplicate(first, second, Likeness(link)) for first, second, link in rows.tolist()]


def _look_alikes(samples: Sequence[Sample], track: Track) -> list[NearDuplicate]:
    """Near-identical shots, flipped or turned or not, the most alike first."""
    thumbnails = thumbnails_of(samples, track)
    detail = _detail(thumbnails)
    found, inner = [], _unit_rows(detail[:, 1:-1, 1:-1])
    candidates = list(_candidates(detail, track))
    for index, others in enumerate(track(candidates, "Finding look-alikes", len(candidates))):
        likeness = _likeness(detail[index], inner[others])
        if likeness.max() < ALIKE:
            continue
        crowd = np.sort(likeness)[-CROWD] if len(others) >= CROWD else 0
        for other, alike in zip(
            others[likeness >= ALIKE], likeness[likeness >= ALIKE], strict=True
        ):
            first, second = samples[index], samples[other]
            stands_out = 1 - alike + _ROUNDING < STANDS_OUT * (1 - crowd)
            link = Likeness.DEFECTS if same_defects(first, second) else Likeness.LOOKS
            if stands_out or link is Likeness.DEFECTS:
                changes = abs(_symmetries(thumbnails[index]) - thumbnails[other]).reshape(8, -1)
                same_pixels = any(np.less((c.mean(), c.max()), SAVED_AGAIN).all() for c in changes)
                same_labels = [b.label for b in first.boxes] == [b.label for b in second.boxes]
                is_copy = stands_out and same_labels and same_pixels
                found.append(
                    (-alike, NearDuplicate(index, int(other), Likeness.COPY if is_copy else link))
                )
    return [duplicates for _, duplicates in sorted(found)]


def thumbnails_of(samples: Sequence[Sample], track: Track) -> Floats:
    """Images × rows × columns, in grey. An image is decoded for this only once."""
    new = [sample.picture for sample in samples if sample.picture not in _THUMBNAILS]
    made = each_in_parallel(_thumbnail, new, "Comparing images", track) if new else []
    _THUMBNAILS.update(zip(new, made, strict=True))
    return np.array([_THUMBNAILS[sample.picture] for sample in samples])


def _thumbnail(picture: Picture) -> Floats:
    def work() -> Floats:
        grey = cv2.cvtColor(picture.decode(), cv2.COLOR_RGB2GRAY).astype(np.float32)
        return np.asarray(cv2.resize(grey, (THUMBNAIL, THUMBNAIL), interpolation=cv2.INTER_AREA))

    values = remembered(picture.key and f"thumbnail {picture.key}", work, np.float32)
    return values.reshape(THUMBNAIL, THUMBNAIL)


def _detail(thumbnails: Floats) -> Floats:
    """What is left without exposure and lighting, squashed so that no strong edge decides alone."""
    detail = np.log(thumbnails + 8)
    for each in detail:
        each -= cv2.GaussianBlur(each, (0, 0), LIGHTING)
    usual = np.median(abs(detail), axis=(1, 2), keepdims=True, overwrite_input=True)
    return np.asarray(np.tanh(detail / (3 * usual + 1e-3), out=detail))


def _likeness(own: Floats, theirs: Floats) -> Floats:
    """The best correlation with each row, shifted by up to a pixel, or else flipped or turned."""
    inner = THUMBNAIL - 2
    shifted = _unit_rows(sliding_window_view(own, (inner, inner)).reshape(-1, inner, inner))
    turned = (theirs @ _unit_rows(_symmetries(own[1:-1, 1:-1])).T).max(axis=1)
    turned[turned < ALIKE_IF_TURNED] = 0
    return np.asarray(np.maximum((theirs @ shifted.T).max(axis=1), turned))


def _unit_rows(squares: Floats) -> Floats:
    rows = squares.reshape(len(squares), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3))


def _symmetries(square: Floats) -> Floats:
    return np.array(
        [
            side[::down, ::across]
            for side in (square, square.T)
            for down in (1, -1)
            for across in (1, -1)
        ]
    )


def _candidates(detail: Floats, track: Track) -> Iterator[Ints]:
    """Each image's nearest others: at half the size, and by what no flip or turn changes."""
    half, count = THUMBNAIL // 2, min(_CANDIDATES, len(detail) - 1)
    halved = detail.reshape(-1, half, 2, half, 2).mean(axis=(2, 4))
    symmetric = sum(
        np.rot90(side, turns, (1, 2)) for side in (halved, halved.mT) for turns in range(4)
    )
    eighths = np.asarray(symmetric)[:, *np.triu_indices(half // 2)]
    if count:
        views = [_unit_rows(halved), _unit_rows(eighths)]
        nearest = each_in_parallel(
            partial(nearest_rows, count=count), views, "Indexing images", track
        )
        yield from map(np.unique, np.hstack(list(nearest)))


def same_defects(first: Sample, second: Sample) -> bool:
    a, b = _largest_boxes(first), _largest_boxes(second)
    return bool(((iou(a[:, 1:], b[:, 1:]) > 0.7) & (a[:, :1] == b[:, 0])).any())


def _largest_boxes(sample: Sample) -> Floats:
    """Rows of (label, box), in fractions of the image, which resizing leaves alone."""
    size = (sample.picture.width, sample.picture.height) * 2
    largest = sorted(sample.boxes, key=lambda box: -box.width * box.height)[:3]
    return np.asarray(np.array(largest, float).reshape(-1, 5) / (1, *size))
