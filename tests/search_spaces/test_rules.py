"""How recipes and inputs follow from the data."""

import numpy as np
import pytest
from helpers import a_profile, a_protocol
from hypothesis import given
from hypothesis import strategies as st

from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.recipe import Recipe
from fmsd.search_spaces.settings import Settings
from fmsd.search_spaces.shape import Shape
from fmsd.search_spaces.tiling import input_shape, overlap_of, tile_corners

QUICK = Recipe.load("quick")
SPECKS = {
    "small_defect": 0.008,
    "median_defect": 0.01,
    "usual_defect": 0.011,
    "large_defect": 0.012,
}


@st.composite
def profiles(draw):
    small, median, usual, large = sorted(draw(st.floats(0.001, 1)) for _ in range(4))
    return a_profile(
        training_images=draw(st.integers(3, 100_000)),
        long_side=draw(st.integers(20, 30_000)),
        aspect=2 ** draw(st.floats(-6, 6)),
        small_defect=small,
        median_defect=median,
        usual_defect=usual,
        large_defect=large,
    )


@pytest.mark.parametrize(("small_defect", "imgsz"), [(0.5, 64), (0.1, 96), (0.001, 256)])
def test_smaller_defects_get_larger_images(small_defect, imgsz):
    assert Recipe.load("smoke").resolve(a_profile(small_defect=small_defect)).imgsz == imgsz


def test_little_data_gets_more_epochs_unless_they_are_set():
    def epochs(images, *changes):
        return Recipe.load("smoke").resolve(a_profile(training_images=images), changes).epochs

    assert (epochs(1440), epochs(32), epochs(32, "epochs=3")) == (12, 70, 3)


def test_a_quick_run_has_enough_steps_for_few_images_and_no_more_for_many():
    def steps(images):
        settings = QUICK.resolve(a_profile(training_images=images))
        return settings.epochs * settings.steps_in_epoch(images)

    assert 700 < steps(80) <= steps(1000) == steps(100_000)


def test_few_defects_spare_a_pretrained_backbone_unless_that_is_changed():
    few, many = (QUICK.resolve(a_profile(training_boxes=boxes)) for boxes in (300, 3000))
    assert (few.backbone_lr < many.backbone_lr, few.frozen_stages > many.frozen_stages) == (
        True,
        True,
    )
    assert QUICK.resolve(a_profile(training_boxes=300), ["backbone_lr=1"]).backbone_lr == 1
    with pytest.raises(InputError, match="lr0"):
        Recipe.of({"few_defects": {"below": 9, "settings": {"lr0": -1}}})


def test_large_defects_train_on_whole_frames_of_the_datas_shape():
    wide, tall = (QUICK.resolve(a_profile(aspect=aspect)) for aspect in (1.5, 1 / 1.5))
    assert (wide.window, tall.window) == (wide.frame, tall.frame) == (Shape(64, 96), Shape(96, 64))


def test_small_defects_in_large_frames_train_on_crops_where_they_are_visible():
    settings = QUICK.resolve(a_profile(long_side=4000, aspect=4 / 3, **SPECKS))
    assert SPECKS["small_defect"] * settings.imgsz >= 16
    assert settings.window == settings.large_window == Shape(settings.crop, settings.crop)


def test_large_defects_among_small_ones_get_larger_crops_and_then_tiles():
    some, huge = (
        QUICK.resolve(a_profile(long_side=4000, **SPECKS | {"large_defect": share}))
        for share in (0.1, 0.9)
    )
    assert some.crop < 0.1 * some.imgsz <= some.large_crop < some.tile
    assert huge.tile == huge.large_crop


@given(profiles(), st.sampled_from(["quick", "standard"]))
def test_any_data_gets_valid_settings_and_is_never_enlarged_much(data, name):
    recipe = Recipe.load(name)
    settings = recipe.resolve(data)
    assert Settings.model_validate(settings.model_dump()) == settings
    assert settings.imgsz <= max(data.long_side + 16, recipe.imgsz.min)
    assert settings.window.pixels <= 4 * recipe.crop.size**2


@given(profiles(), st.sampled_from(["imgsz=320", "epochs=3", "batch=4", "crop=0", "iou=0.6"]))
def test_a_setting_gives_one_run_from_a_name_and_from_set(data, change):
    named = a_protocol(**dict(QUICK.resolve(data))).run_id(Candidate.parse(f"yolo11n+{change}"), 0)
    assert named == a_protocol(**dict(QUICK.resolve(data, [change]))).run_id(
        Candidate("yolo11n"), 0
    )


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("mobilenetv4s+star-caa@td3", Shape(320, 640)),
        ("timm:resnet50", Shape(320, 640)),
        ("yolov8n+sr@p2", Shape(320, 640)),
        ("yolov8n+tile=352", Shape(320, 352)),
        ("yolo11n+crop=0", Shape(320, 640)),
        *((each, Shape(96, 96)) for each in ("yolo11n", "mobilenetv3s", "timm:seresnet50")),
        *((f"resnet18+{part}", Shape(96, 96)) for part in ("lsdecd", "cfc", "mine@td3")),
        ("yolo11n+large_crop=160", Shape(160, 160)),
    ],
)
def test_only_an_equivariant_network_sees_more_than_it_trained_on(name, shape):
    protocol = a_protocol(imgsz=640, aspect=2, crop=96)
    workload = protocol.workload(Candidate.parse(name))
    assert (workload.input, workload.passes == 1) == (shape, shape == Shape(320, 640))


@given(
    st.integers(2, 130),
    st.floats(0.1, 10),
    st.integers(2, 12),
    st.integers(2, 50),
    st.sampled_from(["yolo11n", "yolov8n"]),
)
def test_tiles_cover_their_frame_and_overlap(imgsz, aspect, crop, tile, name):
    settings = Settings(imgsz=32 * imgsz, aspect=aspect, crop=32 * crop, tile=32 * tile, epochs=1)
    shape = input_shape(Candidate(name), settings)
    assert shape.pixels <= max(settings.tile**2, settings.window.pixels)
    lefts, tops = zip(*tile_corners(settings, shape), strict=True)
    for starts, side, length in zip((tops, lefts), shape, settings.frame, strict=True):
        assert (side % 32, min(starts), max(starts) + side) == (0, 0, length)
        assert (side - np.diff(np.unique(starts)) >= overlap_of(settings, shape)).all()
