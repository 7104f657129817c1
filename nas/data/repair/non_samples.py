"""Images with no label that show no good part: previews, plots, and copies of labelled images."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from ..alignment import align
from ..dataset import Sample
from ..files import Images
from ..memo import remembered
from ..names import ends_of, good_words, is_output, words_of
from ..readers.mask_files import is_flat

PROBES = 6
_INSET = 0.3  # of a box, on each side: no line that is drawn around it reaches so far
_CHANGED, _COLOURED = 12, 60  # grey levels
_COPIES = "Unlabelled copies of a labelled image, ignored"


def non_samples(
    unlabelled: Sequence[Sample], labelled: Sequence[Sample], folder: Images
) -> Iterator[tuple[Sample, str]]:
    """Each with what it is. Images of one folder and one habit of naming are judged together."""
    if not unlabelled:
        return
    by_words, digests = defaultdict(list), {each.picture.digest for each in labelled}
    for sample in labelled:
        by_words[words_of(_path(sample).stem)].append(sample)
    has_labels = {name for each in labelled for name in folder.folders_of(_path(each))}
    words_of_labelled = good_words(word for words in by_words for word in words)
    habits: dict[object, dict[Sample, list[Sample]]] = defaultdict(dict)
    for sample in unlabelled:
        words = words_of((path := _path(sample)).stem)
        own = [name for name in folder.folders_of(path) if name not in has_labels]
        if sample.picture.digest in digests:
            yield sample, _COPIES
        elif is_output(own, path.stem):
            yield sample, "Unlabelled masks, previews and copies, known by their names, ignored"
        elif good_words([*own, path.stem]) - words_of_labelled:
            continue
        elif shared := next(filter(by_words.get, [words, *ends_of(words)]), None):
            habits[path.parent, len(words) - len(shared)][sample] = by_words[shared]
    for sources_of in habits.values():
        yield from ((each, _COPIES) for each in _copies(sources_of))


def _copies(sources_of: Mapping[Sample, Sequence[Sample]]) -> list[Sample]:
    def is_copy(sample: Sample) -> bool:
        return any(_shows_defects_of(source, sample) for source in sources_of[sample][:PROBES])

    samples = list(sources_of)
    probes = samples[:: max(len(samples) // PROBES, 1)]
    found = sum(map(is_copy, probes))
    return samples if 2 * found > len(probes) else list(filter(is_copy, samples if found else ()))


def _shows_defects_of(source: Sample, other: Sample) -> bool:
    """A good part of the same design can look just the same, but for the inside of the boxes."""
    first, second = source.picture, other.picture
    if (first.width, first.height) == (second.width, second.height):
        key = f"drawn {first.key} {second.key} {source.boxes[:PROBES]}"
        is_mask = is_flat(_path(other)) and not is_flat(_path(source))
        if is_mask or remembered(key, lambda: _is_drawn_on(source, other))[0]:
            return True
    if (alignment := align(first, second)) is None:
        return False
    if alignment.is_same_view(first, second):
        return (first.width, first.height) != (second.width, second.height)
    centres = alignment.moved(
        np.array([box[1:] for box in source.boxes]).reshape(-1, 2, 2).mean(axis=1)
    )
    return bool((abs(centres / (second.width, second.height) - 0.5) < 0.5).all(axis=1).any())


def _is_drawn_on(source: Sample, other: Sample) -> bool:
    """The same shot, in which every defect is unchanged or has been coloured."""
    ours, theirs = (each.picture.decode() for each in (source, other))
    change = cv2.absdiff(ours, theirs).max(axis=2)
    noise = max(3 * np.percentile(change, 75), _CHANGED)
    added_colour = np.ptp(theirs, axis=2).astype(int) - np.ptp(ours, axis=2)

    def is_kept(left: float, top: float, right: float, bottom: float) -> bool:
        across, down = _INSET * (right - left), _INSET * (bottom - top)
        inner = change[
            int(top + down) : int(bottom - down) + 1, int(left + across) : int(right - across) + 1
        ]
        whole = added_colour[int(top) : int(bottom) + 1, int(left) : int(right) + 1]
        return bool(np.percentile(inner, 90) < noise or (whole > _COLOURED).mean() > 0.02)

    return bool(np.median(change) <= 3) and all(is_kept(*box[1:]) for box in source.boxes[:PROBES])


def _path(sample: Sample) -> Path:
    return Path(sample.picture.name)
