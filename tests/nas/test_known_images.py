"""Images that were saved again are still known, after the originals have gone."""

from pathlib import Path

import numpy as np
import pytest
import torch
from folders import times, write_spots
from helpers import damage, fmsd, fmsd_json, on

from fmsd.nas.data.dataset import Box, Dataset, Sample
from fmsd.nas.data.images import Picture
from fmsd.nas.data.splits.choose import choose_split
from fmsd.nas.data.splits.known_images import KnownImages
from fmsd.results.store.workspace import Workspace


def stems(*arguments):
    splits = fmsd_json("data", *arguments)["splits"]
    return {subset: {Path(image).stem for image in images} for subset, images in splits.items()}


@pytest.fixture(params=["tif", "jpg"])
def saved_again(request, spots):
    if request.param == "tif":
        return write_spots("again", suffix=".tif", pixels=times(16))
    return write_spots("again", suffix=".jpg", quality=40)


def test_copies_keep_their_sides(spots, saved_again):
    assert stems(saved_again) == stems(spots) != stems(saved_again, "--split", "new")
    assert "known by their looks: 40" in " ".join(fmsd_json("data", saved_again)["notes"])


def test_renamed_copies_keep_their_sides(spots):
    again = write_spots("again", suffix=".jpg", quality=60)
    for file in list(again.glob("*/*")):
        file.rename(file.with_stem(f"x{file.stem}"))
    assert stems(again) == {subset: {f"x{s}" for s in own} for subset, own in stems(spots).items()}


def test_weights_are_refused_where_copies_of_their_training_images_are_held_out(saved_again):
    (run,) = fmsd_json("runs")["rows"]
    command = ["train", "yolo11n", *on(saved_again), "--weights", run["id"], "--dry-run"]
    fmsd(*command)
    assert "has trained on" in fmsd(*command, "--split", "new", status=2).stderr


def test_val_scores_only_the_copies_of_test_images(saved_again):
    found = fmsd_json("val", "best", "--data", saved_again)
    assert (found["images"], found["left_out"]) == (4, 36)


def test_other_images_with_the_same_names_are_new(spots):
    other = write_spots("other", seed=1, pixels=times(16))
    assert "looks" not in " ".join(fmsd_json("data", other)["notes"])


def test_val_makes_room_for_crowded_images(spots, monkeypatch):
    crowded = write_spots("crowded", images=1, seed=5, pixels=times(16))
    grid = np.linspace(0.02, 0.98, 21)
    (crowded / "labels/0.txt").write_text(
        "".join(f"0 {x} {y} .03 .03\n" for x in grid for y in grid)
    )
    limits = []
    monkeypatch.setattr(
        "fmsd.nas.detection.predictor.suppress",
        lambda _rows, _iou, max_det: limits.append(max_det) or torch.zeros(0, 7),
    )
    fmsd("val", "best", "--data", crowded)
    assert limits == [882]


def test_damaged_thumbnails_are_named(saved_again):
    damage(*Path("fmsd-runs/thumbnails").iterdir())
    assert "is damaged" in fmsd("data", saved_again, status=2).stderr


def test_small_defects_elsewhere_make_another_image_whatever_its_name():
    def batch(seed):
        rng, samples = np.random.default_rng(seed), []
        for index in range(20):
            pixels, (x, y) = (
                np.full((320, 320, 3), 100, np.uint8),
                rng.integers(314, size=2).tolist(),
            )
            pixels[y : y + 6, x : x + 6] = 220
            picture = Picture(
                name=f"{index}.png",
                digest=f"{seed}x{index}",
                width=320,
                height=320,
                decode=pixels.copy,
            )
            samples.append(Sample(picture, (Box(0, x, y, x + 6, y + 6),)))
        return Dataset(name="", source="", classes=("spot",), samples=tuple(samples))

    known, first = KnownImages(Workspace(Path("fmsd-runs"))), batch(0)
    known.remember(first, split := choose_split(first))
    assert len(known.subsets_in(split, batch(1).samples)) <= 2
