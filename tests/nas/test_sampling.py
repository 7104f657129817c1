"""Which parts of which images a run trains on."""

import numpy as np
import pytest

from fmsd.nas.data.cache import blank_cache
from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Picture
from fmsd.nas.training.sampling import Sampler
from fmsd.results.store.records import Split, Subset
from fmsd.search_spaces.settings import Settings
from fmsd.search_spaces.shape import Shape

SPECK, STAIN = Box(0, 600, 10, 620, 30), Box(1, 100, 50, 300, 250)


@pytest.fixture(scope="module")
def cache():
    """Of ten training images, six are good. Those that are held out have both defects."""
    boxes = [(SPECK,)] * 3 + [(STAIN,)] + [()] * 6 + [(SPECK, STAIN)] * 2
    pictures = (
        Picture(name="", digest=f"{n:02}", width=640, height=320, decode=None) for n in range(12)
    )
    dataset = Dataset(name="", source="", classes="ab", samples=tuple(map(Sample, pictures, boxes)))
    subsets = {f"{n:02}": Subset.TRAIN if n < 10 else Subset.VAL for n in range(12)}
    return blank_cache(dataset, Split(subsets=subsets), Shape(320, 640))


def epoch_of(cache, **changes):
    settings = Settings(imgsz=640, aspect=2, epochs=1, **changes)
    return list(Sampler(cache, settings).epoch(np.random.default_rng(0)))


def share_holding(steps, box, images):
    corners = np.concatenate(
        [
            np.hstack([w.centres + np.array(w.shape[::-1]) * side for side in (-0.5, 0.5)])
            for w in steps
        ]
    )
    assert (corners >= 0).all() and (corners[:, 2:] <= (640, 320)).all()
    holds = (corners[:, :2] <= box[1:3]).all(axis=1) & (corners[:, 2:] >= box[3:]).all(axis=1)
    return np.mean(holds & np.isin(np.concatenate([w.images for w in steps]), images))


def test_an_epoch_is_one_pass_unless_its_steps_are_counted_and_then_defects_get_half(cache):
    one_pass, counted = epoch_of(cache, batch=4), epoch_of(cache, batch=4, steps_per_epoch=7)
    assert [len(each.images) for each in one_pass] == [4, 4, 2]
    for steps, shown in ((one_pass, [1] * 10), (counted, [4] * 4 + [2] * 6)):
        assert np.bincount(np.concatenate([each.images for each in steps])).tolist() == shown


def test_most_crops_hold_a_defect_and_some_show_good_parts(cache):
    steps = epoch_of(cache, crop=96, steps_per_epoch=100)
    shown = np.bincount(np.concatenate([each.images for each in steps])) / 1600
    assert len(shown) == 10 and 0.1 < shown[4:].sum() < 0.2
    assert share_holding(steps, SPECK, [0, 1, 2]) > 0.4
    assert shown[3] > 1.3 * shown[:3].mean(), "the rare class is shown more often"


def test_a_large_defect_is_seen_whole_in_larger_windows(cache):
    steps = epoch_of(cache, crop=96, large_crop=288, steps_per_epoch=100)
    large = [each for each in steps if each.shape == (288, 288)]
    assert 10 < len(large) < 30 and {len(each.images) for each in large} == {4}
    assert share_holding(large, STAIN, [3]) > 0.6


@pytest.mark.parametrize(("confidence", "share"), [(0.9, 0.2), (0.02, 0.04)])
def test_false_alarms_get_a_share_of_the_crops_that_follows_their_weight(cache, confidence, share):
    settings = Settings(
        imgsz=640, aspect=2, epochs=1, crop=96, steps_per_epoch=200, hard_negatives=0.2
    )
    sampler = Sampler(cache, settings)
    sampler.alarms = np.array([[7, *SPECK[1:], confidence]])
    steps = list(sampler.epoch(np.random.default_rng(0)))
    assert share_holding(steps, SPECK, [7]) == pytest.approx(share, abs=0.02)
