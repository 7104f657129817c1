"""Turned copies, crops and tiles stay with their source."""

from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Picture
from fmsd.nas.data.splits.choose import choose_split
from fmsd.nas.data.splits.neighbours import MOST_FOR_EXACT, nearest_rows
from fmsd.results.store.records import Subset

SOURCES = range(20)


def source(n):
    return cv2.resize(np.random.default_rng(n).integers(60, 200, (40, 40), np.uint8), (160, 160))


def a_sample(name, grey):
    (height, width), rgb = grey.shape, np.dstack([grey] * 3)
    picture = Picture(
        name=f"{name}.png", digest=name, width=width, height=height, decode=lambda: rgb
    )
    return Sample(picture, (Box(0, 0, 0, width, height),))


def a_dataset(samples):
    return Dataset(name="", source="", classes=("pit",), samples=tuple(samples))


def turned(n, k):
    return np.asarray(
        Image.fromarray(source(n)[:: -1 if k == 2 else 1]).rotate(37 * k, Image.BILINEAR)
    )


def tile(n, k):
    top, left = 50 * (k // 2), 50 * (k % 2)
    return source(n)[top : top + 110, left : left + 110]


@pytest.mark.parametrize(
    "copy",
    [
        lambda n, k: (f"{n}{('', 'a', '-q7', ' new')[k]}", turned(n, k)),
        lambda n, k: (f"{('', 'u_', 'v_', 'w_')[k]}part{n}", turned(n, k)),
        lambda n, k: (f"{100 + n}{k or ''}", turned(n, k)),
        lambda n, k: (f"coil_{n}_{k}", tile(n, k)),
        lambda n, k: (f"{n}_y{k // 2}_x{k % 2}", tile(n, k)),
        lambda n, k: (f"{n}_{k}", tile(n, k)[:90, :90]) if k else (str(n), source(n)),
    ],
    ids=["turned", "prefixed", "run on", "tiles", "grid", "crops"],
)
def test_copies_share_their_sources_side(copy):
    families = [[a_sample(*copy(n, k)) for k in range(4)] for n in SOURCES]
    split = choose_split(a_dataset(each for family in families for each in family))
    sides = [{split.subsets[each.key] for each in family} for family in families]
    counts = Counter(subset for (subset,) in sides)
    assert counts["val"] in (2, 3) and counts["test"] in (2, 3)


def test_images_that_are_only_named_like_copies_are_not_grouped():
    names = [f"coil{n}{suffix}" for n in SOURCES for suffix in ("", "_1", "_2")]
    samples = [a_sample(name, source(n)) for n, name in enumerate(names)]
    assert choose_split(a_dataset(samples)).groups == []


def test_a_given_split_has_its_copies_moved_to_their_source():
    subsets = [Subset.TRAIN] * 14 + [Subset.VAL] * 3 + [Subset.TEST] * 3
    samples = [
        replace(
            a_sample(f"{n}{'_r' * k}", turned(n, k)), given_subset=Subset.TRAIN if k else subsets[n]
        )
        for n in SOURCES
        for k in range(2)
    ]
    split = choose_split(a_dataset(samples))
    assert [split.subsets[each.key] for each in samples] == [s for s in subsets for _ in range(2)]
    assert len(split.leaks["Turned or cropped copies, moved to their source in test"]) == 3


def test_the_index_finds_the_twins_in_a_large_table():
    rng, half = np.random.default_rng(0), MOST_FOR_EXACT // 2 + 1
    rows = np.tile(rng.normal(size=(half, 36)), (2, 1)) + rng.normal(0, 0.3, (2 * half, 36))
    nearest = nearest_rows(
        (rows / np.linalg.norm(rows, axis=1)[:, None]).astype(np.float32, "F"), 16
    )
    own = np.arange(2 * half)[:, None]
    assert (nearest == (own + half) % (2 * half)).any(axis=1).mean() > 0.99
    assert not (nearest == own).any()
