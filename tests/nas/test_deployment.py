import csv
import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from folders import ODD_CLASSES, boxes_by_stem, read, write_coco, write_voc
from helpers import a_run, fmsd, fmsd_json, on
from PIL import Image

from fmsd.nas import api
from fmsd.nas.data.synthetic import generate
from fmsd.nas.runtimes.onnx import session_on, to_onnx
from fmsd.results.analysis.selection import find_trained
from fmsd.results.store.records import Status
from fmsd.results.store.workspace import Workspace

WORKSPACE = Workspace(Path("fmsd-runs"))
ECA = Path(__file__).parents[2] / "examples/eca.py"
STOCK = """
import json, sys
sys.modules["fmsd"] = None
from ultralytics import YOLO
model = YOLO("model.onnx")
(found,) = model(sys.argv[1], conf=float(sys.argv[2]), verbose=False)
print(json.dumps([[model.names[int(row[5])], *row[:5]] for row in found.boxes.data.tolist()]))
"""


@pytest.fixture
def large(trained):
    """An image with three defects, five times as large and with a margin, and its true boxes."""
    stem, boxes = next(each for each in boxes_by_stem(read(trained)).items() if len(each[1]) == 3)
    image = Image.open(trained / f"IMAGES/{stem}.png").resize((640, 640)).crop((0, 0, 640, 620))
    Path("new/one").mkdir(parents=True)
    image.save("new/one/大 part.png")
    return Path("new/one/大 part.png"), [(name, *(5 * c for c in box)) for name, *box in boxes]


def test_an_export_scores_as_its_run_and_loads_in_stock_ultralytics(large):
    exported = fmsd_json("export", "best", "--output", "model.onnx", "--min-recall", "100%")
    (run,) = fmsd_json("runs")["rows"]
    assert exported["test_map50"] == run["test_map50"] > 80
    assert exported["exported_test_map50"] == pytest.approx(run["test_map50"], abs=0.2)
    assert exported["escapes"]["images"] + exported["false_rejects"]["images"] == 24

    shutil.rmtree("fmsd-runs")
    ours = fmsd_json("predict", "model.onnx", large[0])
    assert ours["threshold"] == exported["threshold"]
    command = [sys.executable, "-c", STOCK, large[0], str(ours["threshold"])]
    theirs = json.loads(subprocess.check_output(command).splitlines()[-1])
    assert [name for name, *_ in theirs] == [box["class"] for box in ours["rows"][0]["boxes"]] != []
    for (_, *corners, confidence), box in zip(theirs, ours["rows"][0]["boxes"], strict=True):
        assert confidence == pytest.approx(box["confidence"], abs=1e-3)
        assert corners == pytest.approx([box[k] for k in ("left", "top", "right", "bottom")], abs=2)


def test_an_export_that_scores_otherwise_fails_and_is_not_written(trained):
    run = find_trained(WORKSPACE, "best").run
    WORKSPACE.ledger.save(replace(run, test=replace(run.test, map50=0)))
    assert fmsd_json("export", run.id)["path"], "no decision may read the test split"
    WORKSPACE.ledger.save(replace(run, val=replace(run.val, map50=run.val.map50 - 0.3)))
    assert "Failed" in fmsd("export", run.id, "--output", "model.onnx", status=1).stdout
    assert not list(Path().glob("model*"))


@pytest.mark.parametrize(
    "name",
    [
        "yolo12n-turbo+sr:learn@p2+star@p3+star-caa@td3+eca@bu4,after-p5+cfc+sfc+lsdecd",
        "yolo11n+sfc+lscd",
        "yolo26n",
    ],
)
def test_every_block_and_head_exports(name):
    model, images = api.build(name, 3, plugins=[ECA]), torch.rand(4, 3, 96, 96)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    model.train()(images)  # or the signal would die away in untrained BatchNorms
    fused = model.fused()
    session = session_on(to_onnx(fused, images[:1]), torch.device("cpu"))
    (output,) = session.run(None, {"images": images[1:2].numpy()})
    expected = fused(images[1:2])[0].numpy()
    if fused.end2end:  # whose boxes come in the order of scores that all but tie
        output, expected = output[..., 4], expected[..., 4]
    np.testing.assert_allclose(output, expected, rtol=5e-3, atol=1e-5 if fused.end2end else 5e-2)


def test_a_model_is_the_best_seed_on_validation(trained):
    protocol = WORKSPACE.protocol()
    runs = [a_run(protocol, "yolo12n", score, seed=seed) for seed, score in enumerate((20, 30, 25))]
    runs[2] = replace(runs[2], test=replace(runs[2].test, map50=99))
    for run in runs:
        WORKSPACE.ledger.save(run)
    assert find_trained(WORKSPACE, "YOLO12n").run == runs[1]
    assert find_trained(WORKSPACE, runs[0].id).run == runs[0]
    assert str(find_trained(WORKSPACE, "best").run.candidate) == "yolo11n"


def test_an_untrained_architecture_is_refused_with_the_command_that_trains_it(tiny):
    assert "No run has finished" in fmsd("export", "best", status=2).stderr
    assert "fmsd train yolo12n" in fmsd("export", "yolo12n", status=2).stderr
    fmsd("train", "yolo11n", *on(tiny), "--set", "epochs=1")
    WORKSPACE.ledger.save(a_run(WORKSPACE.protocol(), "yolo12n", 0, status=Status.STOPPED))
    _, *command = shlex.split(fmsd("export", "yolo12n", status=2).stderr.splitlines()[-1])
    (row,) = fmsd_json(*command, "--device", "cpu", "--dry-run")["rows"]
    assert (row["architecture"], row["protocol"]) == ("yolo12n", WORKSPACE.protocol().key)


def test_predict_gives_original_pixels_and_never_passes_what_it_cannot_read(trained, large):
    image, truth = large
    good = next(stem for stem, boxes in boxes_by_stem(read(trained)).items() if not boxes)
    Image.open(trained / f"IMAGES/{good}.png").save("new/大 part.bmp")
    Path("new/大 part.jpg").write_text("no image")
    rows = fmsd_json("predict", "best", "new", "--output", "out", status=2)["rows"]
    assert [row["verdict"] for row in rows] == ["NG", "OK", "unreadable"]
    for name, *corners in truth:
        own = [list(box.values())[2:] for box in rows[0]["boxes"] if box["class"] == name]
        assert abs(np.subtract(own, corners)).max(axis=1).min() < 40
    assert Image.open(rows[0]["picture"]).size == Image.open(image).size
    assert json.loads(Path("out/predictions.json").read_text())["rows"] == rows
    with Path("out/predictions.csv").open(encoding="utf-8-sig") as file:
        sheet = list(csv.DictReader(file))
    assert len(sheet) == len(rows[0]["boxes"]) + 2
    assert not any(row["class"].startswith("=") for row in sheet)
    assert (
        "holds some of the images"
        in fmsd("predict", "best", "new", "--output", "new", status=2).stderr
    )


def test_predict_judges_no_part_unseen_and_none_twice(trained, monkeypatch):
    Path("new").mkdir()
    grey = Image.new("L", (64, 64), 120)
    grey.save("new/pages.tif", save_all=True, append_images=[grey])
    grey.save("new/other.gif")
    grey.resize((70_000, 8)).save(f"new/{'line' * 60}.png")
    workspace = WORKSPACE.root.absolute()
    monkeypatch.chdir("new")
    for _ in range(2):
        found = fmsd_json(
            "predict", "best", ".", "--workspace", workspace, "--output", "out", status=2
        )
        assert [row["verdict"] == "unreadable" for row in found["rows"]] == [False, True]
        assert found["skipped"][".gif"] == 1


def test_val_leaves_out_what_was_trained_on_and_matches_classes_by_name(trained):
    own = fmsd_json("val", "best", "--data", trained)
    assert (own["images"], own["left_out"]) == (24, 216)

    # The same images saved again, and 40 new ones, with the classes in another order.
    dataset = generate(280)
    samples = [
        replace(s, boxes=tuple(b._replace(label=2 - b.label) for b in s.boxes))
        for s in dataset.samples
    ]
    other = write_coco(
        replace(dataset, classes=ODD_CLASSES[::-1], samples=samples), Path("other"), ["test"] * 280
    )
    for file in other.rglob("*.png"):
        Image.open(file).copy().save(file, "JPEG", quality=75)
    found = fmsd_json("val", "best", "--data", other)
    assert (found["images"], found["left_out"]) == (64, 216)
    assert min(found["ap50"].values()) > 70
    good = [each for each in generate(300).samples if not each.boxes]
    only_good = fmsd_json(
        "val", "best", "--data", write_voc(replace(dataset, samples=good), Path("good"))
    )
    assert (only_good["map50"], only_good["false_rejects"]["images"]) == (None, only_good["images"])
    assert "knows none of" in fmsd("val", "best", "--data", "synthetic", status=2).stderr


def test_the_python_api(trained):
    frame = api.read_runs()
    (run,) = frame.to_dict("records")
    assert (run["architecture"], run["status"]) == ("yolo11n", "done")
    assert run["map50"] == pytest.approx(np.mean([run[f"ap50.{name}"] for name in ODD_CLASSES]))

    model = api.load(run["id"], "fmsd-runs")
    assert (model.training, tuple(model.names.values())) == (False, ODD_CLASSES)
    torch.testing.assert_close(model.state_dict(), torch.load(WORKSPACE.weights(run["id"])))
    fused = api.build("yolo11n", classes=3).fused()
    assert sum(each.numel() for each in fused.parameters()) == run["params"]
    with pytest.raises(api.InputError, match="no workspace"):
        api.read_runs("elsewhere")
