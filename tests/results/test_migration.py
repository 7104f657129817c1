"""A workspace, an export and a bench file of release 0.1, from tests/data/make_format_1.py."""

import json
import os
import signal
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
import torch
from helpers import fmsd, fmsd_json

from fmsd.nas import api
from fmsd.nas.data.cache import open_cache
from fmsd.nas.data.load import read_dataset
from fmsd.results.analysis.selection import find_best
from fmsd.results.store import migrations
from fmsd.results.store.migrations import FORMAT, format_of
from fmsd.results.store.workspace import Workspace

ARCHIVE = Path(__file__).parents[1] / "data/format-1.tar.xz"
WORKSPACE = Workspace(Path("fmsd-runs"))
QUICK_OF_0_1 = [
    "--recipe",
    "smoke",
    "--set",
    "cls=0.5",
    "--set",
    "cls_prior=0",
    "--set",
    "box_prior=0",
]
TRAINING = ["--data", "spots", "--device", "cpu", *QUICK_OF_0_1, "--set", "imgsz=64"]
AS_SEARCHED = [*TRAINING, "--set", "epochs=30", "--set", "lr0=0.01", "--weights", "sparse.pt"]


@pytest.fixture
def printed():
    """What release 0.1 printed, by command."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(filter="data")
    return json.loads(Path("printed.json").read_text())


@pytest.fixture(params=["as stored", "migrated"])
def either(request, printed):
    if request.param == "migrated":
        WORKSPACE.ledger.save_timings([])
    return printed


def stored_format():
    with closing(sqlite3.connect(WORKSPACE.ledger.path)) as db:
        return format_of(db)


def assert_rows_hold(rows, earlier):
    assert len(rows) == len(earlier) > 0
    for row, old in zip(rows, earlier, strict=True):
        assert row.get("fps") == pytest.approx(old.get("fps"))
        assert {name: row[name] for name in old} | {"fps": 0} == old | {"fps": 0}


def test_runs_ids_scores_and_frame_rates_are_listed_as_before(either):
    before = WORKSPACE.ledger.path.read_bytes()
    for command in ("runs", "pareto"):
        found = fmsd_json(command)
        assert_rows_hold(found["rows"], either[command]["rows"])
        assert found["protocol"] == either[command]["protocol"]
    assert (found["bench"], found["pick"]) == (either["pareto"]["bench"], either["pareto"]["pick"])
    assert_rows_hold(fmsd_json("pareto", "--target", "line.json")["rows"], either["target"]["rows"])
    child = fmsd_json("runs", "--protocol", either["child"]["protocol"])
    assert_rows_hold(child["rows"], either["child"]["rows"])
    assert WORKSPACE.ledger.path.read_bytes() == before


def test_its_best_run_exports_predicts_loads_and_is_reported(printed):
    assert str(find_best(WORKSPACE).run.candidate) == printed["export"]["architecture"]
    exported = fmsd_json("export", printed["export"]["id"], "--data", "spots")
    for field in ("id", "threshold", "test_map50"):
        assert exported[field] == printed["export"][field]
    (expected,) = printed["predict"]["rows"]
    for model in (exported["id"], "model.onnx"):
        found = fmsd_json("predict", model, "spots/0.png")
        assert found["rows"][0]["boxes"] == [
            pytest.approx(box, abs=0.1) for box in expected["boxes"]
        ]
    assert "no checksum" in found["warnings"][0]
    torch.testing.assert_close(
        api.load(exported["id"]).state_dict(), torch.load(WORKSPACE.weights(exported["id"]))
    )
    fmsd("report", "--data", "spots")
    assert "effects, with 95% intervals" in WORKSPACE.report.read_text()


def test_its_settings_can_be_had_again_and_its_runs_start_others(printed, monkeypatch):
    """Only the trainer's version then stands between its runs and their reuse."""
    for module in ("experiment", "training.trainer"):
        monkeypatch.setattr(f"fmsd.nas.{module}.TRAINER_VERSION", 1)
    weights = {path: path.read_bytes() for path in WORKSPACE.root.glob("runs/*/weights.pt")}
    child = [
        "train",
        "yolo11n",
        *TRAINING,
        "--set",
        "epochs=1",
        "--weights",
        printed["export"]["id"],
    ]
    assert fmsd_json(*child)["rows"][0]["id"] == printed["child"]["rows"][0]["id"]
    assert stored_format() == FORMAT
    plan = fmsd_json(
        "search", "--space", "space.yaml", "--no-papers", "--confirm", 2, *AS_SEARCHED, "--dry-run"
    )
    assert (plan["to_propose"], {row["cached"] for row in plan["rows"]}) == (0, {True})
    assert all(path.read_bytes() == content for path, content in weights.items())


def test_copies_of_its_images_are_known_from_its_cache(printed):
    splits = fmsd_json("data", "spots")["splits"]
    dataset, protocol = read_dataset("spots"), WORKSPACE.protocol()
    cache = WORKSPACE.image_cache(protocol.data, protocol.settings.frame)
    open_cache(dataset, WORKSPACE.ledger.split_of(protocol), protocol.settings.frame, cache)
    WORKSPACE.ledger.use(replace(protocol, data_source="gone"), WORKSPACE.ledger.split_of(protocol))
    for image in map(str, Path("spots").glob("*.png")):
        cv2.imwrite(image, cv2.imread(image), [cv2.IMWRITE_PNG_COMPRESSION, 9])
    assert fmsd_json("data", "spots")["splits"] == splits


@pytest.mark.parametrize("rows_written", [0, 40])
def test_a_kill_during_the_migration_loses_nothing(printed, rows_written):
    if (child := os.fork()) == 0:
        countdown = iter(range(rows_written, -1, -1))
        migrations.row_checksum = lambda _: next(countdown) or os.kill(os.getpid(), signal.SIGKILL)
        WORKSPACE.ledger.save_timings([])
        os._exit(0)
    assert (os.WIFSIGNALED(os.waitpid(child, 0)[1]), stored_format()) == (True, 1)
    WORKSPACE.ledger.save_timings([])
    assert_rows_hold(fmsd_json("runs")["rows"], printed["runs"]["rows"])
