"""Small and large defects in frames that are too large to train on whole."""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import assert_script_agrees, fmsd_json, start
from ultralytics import YOLO

NETWORK = "yolov8n+width:0.5+levels:p3-p4"


def write_plates(folder, images, size, sides):
    """Each has a bright square with each of these sides, anywhere in a column of its own."""
    folder, rng, size = Path(folder), np.random.default_rng(0), np.array(size)
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
    (folder / "classes.txt").write_text("spot\n")
    for index in range(images):
        grey = cv2.resize(rng.integers(60, 120, (24, 24), np.uint8), size.tolist())
        column, lines = size // (len(sides), 1), []
        for place, side in enumerate(rng.permutation(sides)):
            left, top = corner = rng.integers(column - side) + column * (place, 0)
            grey[top : top + side, left : left + side] = 230
            lines.append("0 {} {} {} {}\n".format(*(corner + side / 2) / size, *side / size))
        cv2.imwrite(f"{folder}/images/{index}.jpg", grey)
        (folder / f"labels/{index}.txt").write_text("".join(lines))
    return folder


def test_tiles_find_each_defect_once_in_training_and_from_the_exported_file():
    data = write_plates("plates", 40, (960, 240), [14, 18, 22, 26, 150])
    settings = "epochs=3+steps_per_epoch=70+large_crop=0+tile=128"
    (row,) = fmsd_json("train", f"{NETWORK}+{settings}", "--data", data, "--device", "cpu")["rows"]
    assert row["passes"] > 10 and row["test_map50"] > 90

    exported = fmsd_json("export", "best", "--output", "model.onnx")
    assert exported["exported_test_map50"] == pytest.approx(row["test_map50"], abs=0.2)
    found = fmsd_json("predict", "model.onnx", data / "images")["rows"]
    assert np.mean([len(each["boxes"]) == 5 for each in found]) >= 0.8
    assert set(assert_script_agrees(exported, sorted((data / "images").iterdir())[:8])) == {"NG"}


def test_a_wide_frame_is_exported_in_its_own_shape():
    data = write_plates("plates", 40, (384, 96), [30, 40])
    settings = "epochs=3+steps_per_epoch=40+imgsz=256+crop=0"
    fmsd_json("train", f"{NETWORK}+{settings}", "--data", data, "--device", "cpu")
    exported = fmsd_json("export", "best", "--output", "model.onnx")
    assert (exported["input"], exported["passes"]) == ([64, 256], 1)
    images = sorted((data / "images").iterdir())[:8]
    assert set(assert_script_agrees(exported, images)) == {"NG"}
    limits = {"conf": exported["threshold"], "iou": fmsd_json("runs")["rows"][0]["iou"]}
    (stock,) = YOLO("model.onnx")(images[0], **limits)
    (ours,) = fmsd_json("predict", "model.onnx", images[0])["rows"]
    expected = [box["confidence"] for box in ours["boxes"]]
    assert stock.boxes.conf.tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts the peak in kilobytes")
def test_frames_of_twelve_megapixels_train_within_4_gb():
    data = write_plates("large", 20, (4000, 3000), [16, 24])
    brief = ["--set", "epochs=1", "--set", "steps_per_epoch=5", "--device", "cpu"]
    process = start("train", NETWORK, "--data", data, *brief)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, process.stderr.read()
    assert usage.ru_maxrss < 4e6
    (cache,) = Path("fmsd-runs/packs").iterdir()
    assert cache.stat().st_size == pytest.approx(20 * 4000 * 3000 * 3, rel=0.01)
