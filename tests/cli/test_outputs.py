"""No output lands on an input or on a workspace's own files, or becomes a sample."""

import shutil
from pathlib import Path

from helpers import fmsd, fmsd_json, on


def contents(*folders):
    return {f: f.read_bytes() for folder in folders for f in Path(folder).rglob("*") if f.is_file()}


def test_nothing_is_written_over_data_or_a_workspace(spots):
    weights = next(Path("fmsd-runs/runs").glob("*/weights.pt"))
    Path("link.png").symlink_to(spots / "images/0.png")
    fmsd("data", spots, "--save-split", "split.csv")
    before = contents(spots, "fmsd-runs")
    for command in (
        ["data", spots, "--sheet", spots / "images/0.png"],
        ["data", spots, "--sheet", "link.png"],
        ["data", spots, "--save-split", spots / "labels/1.txt"],
        ["data", spots, "--save-split", spots / "labels/new.txt"],
        ["data", spots, "--save-split", "fmsd-runs/ledger.sqlite", "--workspace", "other"],
        ["data", spots, "--save-split", "fmsd-runs/ledger.sqlite-journal"],
        ["data", spots, "--save-split", weights],
        ["data", spots, "--split", "split.csv", "--save-split", "split.csv"],
        ["bench", "--space", "head", "--output", spots / "classes.txt"],
        ["bench", "--space", "head", "--output", "fmsd-runs/ledger.sqlite"],
        ["predict", "best", spots, "--output", "fmsd-runs/runs"],
        ["train", "yolo11n", *on(spots), "--workspace", spots],
    ):
        fmsd(*command, status=2)
    assert contents(spots, "fmsd-runs") == before


def test_fmsds_own_pictures_replace_each_other_and_are_never_samples(spots):
    for _ in range(2):
        fmsd("predict", "best", spots / "images", "--output", spots / "checked")
        for name in ("0.jpg", "sheet.png"):
            fmsd("data", spots, "--sheet", spots / "images" / name, "--save-split", "split.csv")
    shutil.copy(spots / "checked/0.boxes.jpg", spots / "images/renamed.jpg")
    found = fmsd_json("data", spots)
    assert (found["images"], found["defect_free"]) == (40, 0)


def test_every_image_gets_a_picture_of_its_own(spots):
    Path("new").mkdir()
    for name in ("a.png", "a.tif", "a.2.png", "A.2.tif", "a.3.png"):
        shutil.copy(spots / "images/0.png", f"new/{name}")
    rows = fmsd_json("predict", "best", "new", "--output", "out")["rows"]
    assert (
        len({row["picture"].lower() for row in rows}) == len(list(Path("out").glob("*.jpg"))) == 5
    )


def test_a_threshold_may_be_zero(spots):
    assert fmsd_json("predict", "best", spots / "images/0.png", "--conf", 0)["threshold"] == 0
    assert "no share" in fmsd("predict", "best", spots, "--conf", "x", status=2).stderr
