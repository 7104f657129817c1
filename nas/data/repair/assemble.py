"""From labels as written to a Dataset. Every repair is made here, the same for all formats."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ....results.store.records import PixelRange, Subset
from ....search_spaces.errors import InputError
from ..dataset import Box, Dataset, Sample
from ..files import Images
from ..images import Photo, pixel_range
from ..names import good_words
from ..notes import Notes
from ..parallel import Track, each_in_parallel
from ..readers.raw_labels import Corners, Found, Labelled, RawBox, check_box_count, precedence
from .non_samples import non_samples
from .sizes import in_pixels

MAX_CLASSES = 10_000
_NOISE = 0.01  # pixels; what the last digits of a label file amount to


def assemble(
    found: Found,
    name: str,
    source: Path,
    folder: Images,
    notes: Notes,
    track: Track,
    scale: PixelRange | None,
) -> Dataset:
    """`scale` is that of a trained model, which the images must then fit."""
    entries = _each_once(found.images, notes)
    paths = [entry.image for entry in entries]
    photos = list(each_in_parallel(Photo.inspect, paths, "Reading images", track))
    if scale:
        for photo in photos:
            photo.check_fits(scale)
    scale, placed = scale or pixel_range(photos), in_pixels(entries, photos, notes)
    raw_boxes = [_tidy(each, photo, notes) for each, photo in zip(placed, photos, strict=True)]
    classes = _classes(found.classes, {raw.name for each in raw_boxes for raw in each}, notes)
    labels = {name: label for label, name in enumerate(classes)}
    is_split = _is_split(entries, raw_boxes, notes)
    read = [
        Sample(
            photo.picture(scale),
            tuple(sorted(Box(labels[raw.name], *raw.corners) for raw in kept)),
            entry.subset if is_split else None,
        )
        for entry, photo, kept in zip(entries, photos, raw_boxes, strict=True)
    ]
    unlabelled = [
        sample for sample, entry in zip(read, entries, strict=True) if entry.raw_boxes is None
    ]
    left_out = dict(non_samples(unlabelled, [sample for sample in read if sample.boxes], folder))
    samples = []
    boxes_of: dict[str, tuple[Box, ...]] = {}
    for entry, photo, sample in zip(entries, photos, read, strict=True):
        if entry.raw_boxes is None and sample in left_out:
            notes.add(left_out[sample], entry.image)
            continue
        for oddity in _oddities(entry, photo, scale):
            notes.add(oddity, entry.image)
        if boxes_of.setdefault(photo.digest, sample.boxes) != sample.boxes:
            notes.add("Copies of an image with other boxes than it has, kept", entry.image)
        samples.append(sample)
    return Dataset(
        name=name,
        source=str(source),
        format=found.format,
        classes=classes,
        samples=tuple(samples),
        repairs=dict(notes.places),
        pixel_range=scale,
    )


def _is_split(
    entries: Sequence[Labelled], raw_boxes: Sequence[Sequence[RawBox]], notes: Notes
) -> bool:
    """One subset alone is no split: exporters put everything under `train`."""
    subsets = {entry.subset for entry in entries}
    with_boxes = {entry.subset for entry, own in zip(entries, raw_boxes, strict=True) if own}
    training = [entry.image for entry in entries if entry.subset is Subset.TRAIN]
    # A set for anomaly detection, such as MVTec's, trains on good parts alone.
    if (
        with_boxes
        and not with_boxes & {Subset.TRAIN, None}
        and training
        and all(good_words(each.parts[-2:-1]) for each in training)
    ):
        notes.add("Splits with only good parts in train, set aside", training[0].parent)
        return False
    return len(subsets) > 1


def _each_once(entries: Sequence[Labelled], notes: Notes) -> list[Labelled]:
    """A file that stands in several subsets stays in the first of them."""
    kept: dict[Path, Labelled] = {}
    for entry in sorted(entries, key=lambda entry: precedence(entry.subset)):
        check_box_count(len(entry.raw_boxes or ()), entry.image)
        if (first := kept.setdefault(entry.image, entry)) is entry:
            continue
        if len({frozenset(raw[:2] for raw in e.raw_boxes or ()) for e in (first, entry)}) > 1:
            places = " and ".join(e.size.place for e in (first, entry) if e.size)
            raise InputError(f"{places} give {entry.image} different boxes. Remove one.")
        if first.subset == entry.subset:
            notes.add("Images that are listed twice, taken once", entry.image)
        else:
            notes.add(
                f"Images in both {first.subset} and {entry.subset}, kept in {first.subset}",
                entry.image,
            )
    return list(kept.values())


def _tidy(raw_boxes: Iterable[RawBox], photo: Photo, notes: Notes) -> list[RawBox]:
    """Clip boxes to the image, and drop empty and repeated ones."""
    limits = (photo.width, photo.height) * 2
    kept: dict[object, RawBox] = {}
    for raw in raw_boxes:
        if not raw.name.strip():
            raise InputError(f"{raw.place}: This box's class has no name. Give it one.")
        if raw.rotation:
            notes.add("Rotated boxes, taken as their upright bounds", raw.place)
        x1, y1, x2, y2 = (round(float(corner), 2) for corner in _upright(raw))
        corners = (min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2))
        left, top, right, bottom = inside = tuple(
            float(max(0, min(corner, limit))) for corner, limit in zip(corners, limits, strict=True)
        )
        if right <= left or bottom <= top:
            notes.add("Boxes with no area inside the image, dropped", raw.place)
        elif (raw.name, inside) in kept:
            notes.add("Boxes that repeat another, dropped", raw.place)
        else:
            kept[raw.name, inside] = raw._replace(corners=(left, top, right, bottom))
            if corners != (x1, y1, x2, y2):
                notes.add("Boxes with their corners swapped, put right", raw.place)
            if any(abs(a - b) > _NOISE for a, b in zip(inside, corners, strict=True)):
                notes.add("Boxes over the edge, clipped", raw.place)
    return list(kept.values())


def _upright(raw: RawBox) -> Corners:
    if not raw.rotation:
        return raw.corners
    left, top, right, bottom = raw.corners
    cos, sin = (abs(of(math.radians(raw.rotation))) for of in (math.cos, math.sin))
    x, y = (left + right) / 2, (top + bottom) / 2
    across, down = (right - left) / 2, (bottom - top) / 2
    across, down = across * cos + down * sin, across * sin + down * cos
    return x - across, y - down, x + across, y + down


def _classes(declared: Sequence[str], used: set[str], notes: Notes) -> tuple[str, ...]:
    """In the declared order, or else by name. A class is its name, whatever ids it has."""
    if len(used) > MAX_CLASSES:
        raise InputError(f"The data has {len(used):,} classes, and fmsd takes {MAX_CLASSES:,}.")
    for name in dict.fromkeys(declared):
        if name not in used:
            notes.add("Classes with no box, dropped", name)
    classes = tuple(name for name in dict.fromkeys([*declared, *sorted(used)]) if name in used)
    spellings = defaultdict(list)
    for name in classes:
        spellings[name.casefold()].append(name)
    for names in (names for names in spellings.values() if len(names) > 1):
        notes.add("Classes that differ only in case, kept apart", " and ".join(names))
    return classes


def _oddities(entry: Labelled, photo: Photo, scale: PixelRange) -> Iterator[str]:
    if entry.raw_boxes is None:
        yield "Images with no label file, taken as defect-free"
    if photo.orientation != 1:
        yield "Images turned upright by their EXIF tag"
    if photo.has_alpha:
        yield "Images whose transparency is ignored"
    if photo.frames > 1:
        yield "Images with several frames, of which the first is read"
    if photo.values:
        black = f"{scale.black_level:,g} as black and " if scale.black_level else ""
        yield f"Images of more than 8 bits, with {black}{photo.white(scale):,g} taken as white"
