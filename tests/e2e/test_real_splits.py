"""Splits of the public datasets."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import fmsd_json


def test_neu_det(neu_det):
    found = fmsd_json("data", neu_det)
    assert (found["images"], found["boxes"], found["imgsz"]["quick"]) == (1800, 4186, 96)
    for images, size in zip(found["splits"].values(), (1440, 180, 180), strict=True):
        names = [Path(image).stem for image in images]
        kinds = Counter(name.rpartition("_")[0] for name in names)
        assert abs(len(names) - size) <= 5
        assert all(abs(count - size / 6) <= 5 for count in kinds.values())
        assert ("patches_101" in names) == ("patches_105" in names)


def test_magnetic_tile_keeps_most_bursts_together(real_data):
    found = fmsd_json("data", real_data / "magnetic-tile")
    assert (found["images"], found["boxes"], found["defect_free"]) == (435, 462, 47)
    with (real_data / "magnetic-tile-bursts.csv").open() as file:
        bursts = {Path(row["image"]).name: row["burst"] for row in csv.DictReader(file)}
    train, val, test = (
        [bursts[Path(i).name] for i in subset] for subset in found["splits"].values()
    )
    assert np.isin(val + test, train).mean() <= 0.4


def test_good_boards_get_their_share(real_data, tmp_path):
    for number, name in enumerate(("deeppcb", "deeppcb-good")):
        shutil.copytree(real_data / name, tmp_path / "both" / str(number))
    for listing in (tmp_path / "both").rglob("ImageSets"):
        shutil.rmtree(listing)
    found = fmsd_json("data", tmp_path / "both", "--split", "new")["splits"]
    good = [sum("/both/1/" in image for image in subset) for subset in found.values()]
    assert good == pytest.approx([240, 30, 30], abs=4)
