"""Images that were saved again are still known, after the originals have gone."""

from pathlib import Path

import numpy as np
import pytest
from folders import times, write_spots
from helpers import damage, fmsd, fmsd_json, on


def stems(*arguments):
    splits = fmsd_json("data", *arguments)["splits"]
    return {side: {Path(image).stem for image in images} for side, images in splits.items()}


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
    assert stems(again) == {side: {f"x{s}" for s in own} for side, own in stems(spots).items()}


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
        "fmsd.nas.deployment.runner.suppress",
        lambda _, settings, **__: limits.append(settings.max_det) or [np.zeros((0, 6))],
    )
    fmsd("val", "best", "--data", crowded)
    assert limits == [882]


def test_damaged_thumbnails_are_named(saved_again):
    damage(*Path("fmsd-runs/thumbnails").iterdir())
    assert "is damaged" in fmsd("data", saved_again, status=2).stderr
