"""What an inspection line needs of an export: good parts, a script, 8 bits and speed."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from folders import read, write_spots, write_voc
from helpers import assert_script_agrees, damage, fmsd, fmsd_json, on
from PIL import Image

from fmsd.nas.blocks.plugins import load_plugins
from fmsd.nas.data.dataset import Box, Sample
from fmsd.nas.data.synthetic import generate
from fmsd.nas.deployment.strips import StripMaker
from fmsd.nas.standalone import Detector, as_batch

WITHOUT_TORCH = """
import sys
sys.modules.update(dict.fromkeys(["torch", "ultralytics", "ray", "scipy"]))
from fmsd.cli.app import app
app()
"""


def write_good(folder="good", count=24, first=1000):
    """Synthetic surfaces with no defect, which the usual 240 do not include."""
    Path(folder).mkdir(parents=True)
    new = [s for s in generate(first + 10 * count).samples if int(s.picture.name[10:]) >= first]
    for sample in (each for each in new if not each.boxes):
        Image.fromarray(sample.picture.decode()).save(f"{folder}/{sample.picture.name[10:]}.png")
    return folder


def test_good_parts_join_the_data_and_stay_with_it(tiny):
    good = write_good(count=20, first=20)
    fmsd("train", "yolo11n", *on(tiny), "--good", good, "--set", "epochs=1")
    assert fmsd_json("data", tiny, "--good", good, "--good", good)["defect_free"] == 22
    (run,) = fmsd_json("runs")["rows"]
    assert 0 <= run["image_auroc"] <= 100
    again = ["yolo11n", "--device", "cpu", "--recipe", "smoke", "--set", "epochs=1"]
    assert fmsd_json("train", *again, "--metric", "image_auroc")["rows"][0]["id"] == run["id"]
    (row,) = fmsd_json("pareto", "--metric", "image_auroc")["rows"]
    assert row["image_auroc"] == run["image_auroc"]


def test_good_parts_follow_a_given_split_by_their_folders(yolo):
    write_good("good/test", count=3, first=20)
    splits = fmsd_json("data", yolo, "--good", "good")["splits"]
    assert sum("good" in Path(name).parts for name in splits["test"]) == 3


def test_what_is_not_good_is_refused(tiny):
    assert "no folder of good parts" in fmsd("data", tiny, "--good", "typo", status=2).stderr
    assert "has defects" in fmsd("data", tiny, "--good", tiny / "IMAGES", status=2).stderr
    refusal = fmsd("search", *on(write_spots("spots")), "--metric", "image_auroc", status=2)
    assert "--good PATH" in refusal.stderr


def test_good_parts_set_a_threshold_and_other_ones_test_it(trained):
    usual = fmsd_json("export", "best")
    aim = ["--good", write_good(first=240), "--good", write_good("seen", 5, 0)]
    aim += ["--max-false-rejects", "0"]
    exported = fmsd_json("export", "best", *aim)
    (chosen,) = (row for row in exported["trade_off"] if row["chosen"])
    (before,) = (row for row in usual["trade_off"] if row["chosen"])
    assert chosen["false_rejects"]["count"] == 0
    assert chosen["false_rejects"]["images"] == before["false_rejects"]["images"] + 12
    assert exported["false_rejects"]["images"] == usual["false_rejects"]["images"] + 12
    assert exported["path"] != usual["path"] and exported["fps"] > 0
    assert "368 held-out defective images" in " ".join(exported["notes"])

    same = pytest.approx(exported["threshold"], abs=2e-4)
    assert fmsd_json("predict", "best", "seen", *aim)["threshold"] == same
    scored = fmsd_json("val", "best", *aim)
    assert scored["threshold"] == same
    assert scored["images"] == fmsd_json("val", exported["path"], *aim[:4])["images"] < 29 - 12


def test_an_exported_file_is_scored_and_run_without_its_workspace(trained):
    fmsd("export", "best", "--output", "model.onnx")
    other = write_voc(replace(generate(280), classes=read(trained).classes), Path("other"))
    expected = fmsd_json("val", "best", "--data", other)
    shutil.rmtree("fmsd-runs")
    found = fmsd_json("val", "model.onnx", "--data", other)
    assert (found["images"], found["left_out"]) == (64, 216)
    assert found["map50"] == pytest.approx(expected["map50"], abs=0.2)
    assert found["escapes"] == expected["escapes"]
    refusal = fmsd("val", "model.onnx", "--data", other, "--min-recall", "0.9", status=2)
    assert "export the model again" in refusal.stderr
    assert not Path("fmsd-runs").exists()

    command = [sys.executable, "-c", WITHOUT_TORCH, "predict", "model.onnx", write_good(count=9)]
    subprocess.run([*command, "--output", "out"], check=True, capture_output=True)
    assert len(list(Path("out").iterdir())) == 9 + 2
    fmsd("predict", "model.onnx", "good", "--output", "out", "--no-pictures")
    assert len(list(Path("out").iterdir())) == 2
    assert "chosen" in fmsd("val", "model.onnx", "--good", "good").stdout


def test_the_script_gives_predicts_boxes_on_12_bit_images_and_passes_nothing_unseen(spots):
    exported = fmsd_json("export", "best", "--data", spots, "--output", "model.onnx")
    assert any("false rejects are unknown" in each for each in exported["notes"])
    images = sorted(Path(spots, "images").iterdir())[:5]
    Image.fromarray(np.full((64, 64), 60_000, np.uint16)).save("bright.png")
    Image.effect_noise((64, 64), 50).save("cut.jpg")
    Path("cut.jpg").write_bytes(Path("cut.jpg").read_bytes()[:1000])
    grey = Image.new("L", (64, 64), 100)
    grey.save("pages.tif", save_all=True, append_images=[grey])
    (exif := Image.Exif())[0x0112] = 6
    Image.fromarray((np.asarray(Image.open(images[0])) // 16).astype("u1")).save(
        "turned.jpg", exif=exif
    )
    odd = ["turned.jpg", "bright.png", "cut.jpg", "pages.tif"]
    verdicts = assert_script_agrees(exported, [*images, *odd], status=2)
    assert verdicts == ["NG"] * 6 + ["unreadable"] * 3
    with pytest.raises(ValueError, match="8-bit RGB"):
        Detector.load("model.onnx")(np.zeros((64, 64, 3), np.uint16))
    damage("model.onnx")
    with pytest.raises(ValueError, match="damaged"):
        Detector.load("model.onnx")

    Path(exported["script"]).write_text("# my own changes")
    again = fmsd_json("export", "best", "--data", spots, "--output", "model.onnx")
    assert Path(again["script"]).read_text() == "# my own changes"
    assert any("was kept" in each for each in again["notes"])


def test_8_bits_halve_the_file_and_may_lose_only_so_much(trained, monkeypatch):
    exported = fmsd_json("export", "best", "--int8", "--max-loss", "10", "--output", "model.onnx")
    _, full, int8 = exported["rows"]
    assert Path("model.onnx").stat().st_size == int8["bytes"] < full["bytes"] / 2
    assert exported["threshold"] == int8["threshold"] != full["threshold"]
    assert int8["fps"] > 0 < full["fps"] and int8["test_map50"] > 70
    assert "NG" in assert_script_agrees(exported, sorted((trained / "IMAGES").iterdir())[:5])

    # Calibrated on far too bright images, its steps are too coarse for any defect.
    monkeypatch.setattr("fmsd.nas.deployment.quantize.as_batch", lambda tile: 1e4 * as_batch(tile))
    failed = fmsd("export", "best", "--int8", "--output", "bad.onnx", status=1)
    assert "over --max-loss 2" in failed.stdout and not Path("bad.onnx").exists()


def test_only_a_small_defect_is_shown_enlarged():
    (sample, *_), box = generate(1).samples, Box(0, 120, 0, 126, 6)
    strips = StripMaker([Sample(sample.picture, (box,))], ["pit"], [])
    assert strips.of(0, "", np.array(box[1:])).caption == "(enlarged 3 times)"
    assert strips.of(0, "", np.array([0, 0, 40, 9])).caption == ""


def test_a_plug_ins_short_name_finds_its_run(tiny):
    plugin = ["--plugin", Path(__file__).parents[2] / "examples/head.py"]
    fmsd("train", "yolo11n+slim", *on(tiny), "--set", "epochs=1", *plugin)
    load_plugins([])  # as in a new process
    assert fmsd_json("predict", "yolo11n+slim", tiny / "IMAGES/0.png", "--conf", "0.5", *plugin)[
        "rows"
    ]
