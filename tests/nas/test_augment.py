import colorsys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.ops import box_convert

from fmsd.nas.data.cache import open_cache
from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Picture
from fmsd.nas.standalone import FILL
from fmsd.nas.training.augment import Augmentation, shift_hsv, training_batch
from fmsd.nas.training.device_loader import DeviceLoader, spare_bytes
from fmsd.nas.training.sampling import Sampler
from fmsd.results.store.records import Split, Subset
from fmsd.search_spaces.settings import Settings
from fmsd.search_spaces.shape import Shape

SHAPE = Shape(height=96, width=128)
CPU = torch.device("cpu")
STILL = dict.fromkeys(["mosaic", "scale", "translate", "fliplr", "hsv_h", "hsv_s", "hsv_v"], 0)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Black images of mixed shapes with one red or green box each. Held-out ones are all blue."""
    rng, samples, split = np.random.default_rng(0), [], {}
    for index in range(12):
        (width, height), label = rng.integers(60, 140, 2), index % 2
        (left, top), (across, down) = rng.integers(4, 20, 2), rng.integers(20, 36, 2)
        pixels = np.zeros((height, width, 3), np.uint8)
        pixels[top : top + down, left : left + across, label] = 255
        pixels[..., 2] = 0 if index < 8 else 255
        picture = Picture(
            name="", digest=str(index), width=width, height=height, decode=pixels.copy
        )
        samples.append(Sample(picture, (Box(label, left, top, left + across, top + down),)))
        split[str(index)] = Subset.TRAIN if index < 8 else Subset.VAL
    dataset = Dataset(name="", source="", classes=("red", "green"), samples=tuple(samples))
    return open_cache(
        dataset, Split(subsets=split), SHAPE, tmp_path_factory.mktemp("pack") / "pack.npy"
    )


def augmented(cache, seed=0, **changes):
    return batch_from(DeviceLoader(cache, CPU), seed, **STILL | changes)


@given(
    seed=st.integers(0, 1000),
    mosaic=st.sampled_from([0, 0.5, 1]),
    scale=st.floats(0, 0.6),
    stretch=st.sampled_from([0, 0.3]),
    translate=st.floats(0, 0.3),
    crop=st.sampled_from([0, 64, 96]),
)
def test_boxes_follow_pixels(cache, seed, mosaic, scale, stretch, translate, crop):
    moves = {"scale": scale, "translate": translate, "flipud": 0.5, "fliplr": 0.5}
    batch = augmented(cache, seed, mosaic=mosaic, stretch=stretch, crop=crop, **moves)
    extent = batch.images.shape[:1:-1]
    painted = batch.images[:, :2] - batch.images[:, 2:] > 0.5
    boxed = torch.zeros_like(painted)
    for image, number in batch.targets.any(2).nonzero():
        label, corners = int(batch.targets[image, number, 0]), batch.targets[image, number, 1:]
        x, y, width, height = box_convert(corners, "xyxy", "cxcywh")
        across, down = (
            (torch.arange(n) + 0.5 - c).abs() for n, c in zip(extent, (x, y), strict=True)
        )
        inside = (down < height / 2 - 1)[:, None] & (across < width / 2 - 1)
        assert painted[image, label][inside].all()
        boxed[image, label] |= (down < height / 2 + 1)[:, None] & (across < width / 2 + 1)
    # Only what the edge has cut to a small share of a box, or to a sliver, may go without one.
    margin = 28
    if not (crop and mosaic):  # whose seams are edges too
        assert not (painted & ~boxed)[..., margin:-margin, margin:-margin].any()
        assert (painted & ~boxed).sum() <= (0.3 if crop else 0.1) * painted.sum()
    assert batch.images[:, 2].max() <= FILL / 255 + 1e-5, "a held-out image got into a mosaic"


def test_without_augmentation_a_batch_is_the_packed_images(cache):
    plain = DeviceLoader(cache, CPU).images(cache.subsets[Subset.TRAIN])
    torch.testing.assert_close(augmented(cache).images, plain, rtol=0, atol=1e-4)
    torch.testing.assert_close(augmented(cache, fliplr=1).images, plain.flip(3), rtol=0, atol=1e-4)
    torch.testing.assert_close(augmented(cache, flipud=1).images, plain.flip(2), rtol=0, atol=1e-4)


def test_a_mosaic_joins_images(cache):
    batches = [augmented(cache, seed, mosaic=1, scale=0.5) for seed in range(10)]
    assert max(batch.targets.shape[1] for batch in batches) >= 3


def test_hsv_agrees_with_colorsys():
    torch.manual_seed(0)
    images, changes = torch.rand(6, 3, 5, 1), torch.rand(6, 3) * 1.4 - 0.7
    images[:, :, 0], images[:, :, 1] = 0, 0.4
    for image, shifted, change in zip(images, shift_hsv(images, changes), changes, strict=True):
        turn, saturate, brighten = change.tolist()
        for before, after in zip(image[..., 0].T.tolist(), shifted[..., 0].T.tolist(), strict=True):
            h, s, v = colorsys.rgb_to_hsv(*before)
            hsv = (h + turn) % 1, min(s * (1 + saturate), 1), min(v * (1 + brighten), 1)
            assert after == pytest.approx(colorsys.hsv_to_rgb(*hsv), abs=1e-5)


def test_held_pixels_give_the_same_batch(cache, monkeypatch):
    spare = 3 * cache.pixels.nbytes
    monkeypatch.setattr("fmsd.nas.training.device_loader.spare_bytes", lambda _, runs: spare / runs)
    crowded, roomy = DeviceLoader(cache, CPU), DeviceLoader(cache, CPU)
    crowded.hold_if_room(runs=4)
    roomy.hold_if_room(runs=3, has_trained=False)
    assert roomy.held is None
    roomy.hold_if_room(runs=3)
    assert (crowded.held is None, roomy.held is None) == (True, False)
    for crop in (0, 64):
        held, sent = (batch_from(each, crop=crop) for each in (roomy, crowded))
        torch.testing.assert_close(held, sent, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("free", "reserved", "runs", "spare"),
    [(20, 4, 1, 10), (2, 4, 1, 1), (8, 4, 4, 1), (18, 6, 4, 0)],  # last: its siblings are starting
)
def test_images_take_only_spare_memory(monkeypatch, free, reserved, runs, spare):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free, 24))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: reserved)
    assert spare_bytes(torch.device("cuda"), runs) == spare
    assert spare_bytes(CPU, runs) == 0


@pytest.mark.parametrize("held", [False, True])
def test_a_batch_is_made_without_waiting_for_the_device(cache, held):
    """Tensors on `meta` have no values, so whatever reads one back from it raises."""
    meta = torch.device("meta")
    batch = batch_from(
        DeviceLoader(cache, meta, torch.tensor(cache.pixels, device=meta) if held else None)
    )
    assert {each.device for each in batch} == {meta}


def batch_from(loader, seed=0, **changes):
    """Whole frames come in the cache's order."""
    settings = Settings(imgsz=SHAPE.width, aspect=4 / 3, epochs=99, **changes)
    sampler, rng = Sampler(loader.cache, settings), np.random.default_rng(seed)
    windows = next(sampler.epoch(rng))
    if not settings.crop:
        windows = windows._replace(images=np.sort(windows.images))
    return training_batch(loader, sampler, windows, Augmentation.of(settings, 1, 0), rng)


def test_value_alone_changes_as_it_does_with_hue_and_saturation(cache):
    quick, full = (augmented(cache, hsv_v=0.9, hsv_s=s).images for s in (0, 1e-9))
    torch.testing.assert_close(quick, full, rtol=0, atol=1e-4)


def test_contrast_scales_each_image_about_its_mean(cache):
    plain, changed = (augmented(cache, contrast=amount).images for amount in (0, 0.5))
    spreads = changed.std((1, 2, 3)) / plain.std((1, 2, 3))
    assert np.exp(-0.5) <= spreads.min() < 0.95 < spreads.max() <= np.exp(0.5)
    fainter = spreads.argmin()
    torch.testing.assert_close(changed[fainter].mean(), plain[fainter].mean())


def test_a_run_can_end_with_the_flips_alone():
    settings = Settings(imgsz=64, epochs=10, close_mosaic=0, close_augment=0.2)
    before, after = (Augmentation.of(settings, 80, epoch)._asdict() for epoch in (7, 8))
    assert before == Augmentation.of(settings, 80, 0)._asdict() != after
    assert {key: value for key, value in after.items() if value} == {"fliplr": 0.5}


def test_auto_grows_with_the_length_of_a_run_and_a_number_stays():
    settings = Settings(imgsz=64, epochs=12, scale="auto", mosaic=1)
    amounts = [Augmentation.of(settings, passes, epoch=0) for passes in (10, 50, 80, 800)]
    assert [(each.scale, each.mosaic) for each in amounts] == [
        (0, 1),
        (0.25, 1),
        (0.5, 1),
        (0.5, 1),
    ]
    assert Augmentation.of(settings, 80, epoch=2).mosaic == 0
