"""A damaged or lost file is never used, and a lost run can be trained again."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from helpers import SPOTS_RECIPE, advised, damage, fmsd, fmsd_json, on

from fmsd.nas.preparation import prepare_experiment
from fmsd.results.analysis.selection import find_best
from fmsd.results.store.records import Subset
from fmsd.results.store.workspace import Workspace

WORKSPACE = Workspace(Path("fmsd-runs"))


@pytest.mark.parametrize("has_checksums", [True, False], ids=["format 2", "format 1"])
@pytest.mark.parametrize("name", ["weights.pt", "val.npz"])
def test_a_damaged_file_of_a_run_is_refused(spots, name, has_checksums):
    run = find_best(WORKSPACE).run
    WORKSPACE.ledger.save(run if has_checksums else replace(run, checksums={}))
    path = WORKSPACE.weights(run.id).with_name(name)
    whole = path.read_bytes()
    for at in (0, 0.3, 0.6, 1) if has_checksums else (0.3, 0.6):
        path.write_bytes(whole)
        damage(path, at, count=1 if has_checksums else 64)
        assert f"{name} is damaged" in fmsd("predict", "best", spots, status=2).stderr


def test_damaged_weights_start_no_other_run(spots):
    run = find_best(WORKSPACE).run
    damage(WORKSPACE.weights(run.id))
    Path("copy.pt").write_bytes(WORKSPACE.weights(run.id).read_bytes())
    for weights in (run.id, "copy.pt"):
        refusal = fmsd("train", "yolo11n", *on(spots), "--weights", weights, status=2)
        assert "is damaged" in refusal.stderr


def test_a_damaged_export_is_refused(spots):
    fmsd("export", "best", "--data", spots, "--output", "model.onnx")
    onnx.checker.check_model("model.onnx")
    whole = (path := Path("model.onnx")).read_bytes()
    for content in (whole.replace(b"Sigmoid", b"Sigmoie"), whole[:-20], whole[:-81], b""):
        path.write_bytes(content)
        assert "is damaged" in fmsd("predict", path, spots, status=2).stderr
    for at in (0, 0.5, 0.9999, 1):
        path.write_bytes(whole)
        damage(path, at)
        assert "is damaged" in fmsd("predict", path, spots, status=2).stderr


def test_a_changed_ledger_record_is_refused(spots):
    with closing(sqlite3.connect(WORKSPACE.ledger.path)) as db, db:
        db.execute("""UPDATE runs SET record = replace(record, '"seed":0', '"seed":1')""")
    assert "ledger.sqlite is damaged" in fmsd("runs", status=2).stderr


def test_a_run_that_has_lost_its_weights_trains_again_to_the_same_ones(spots):
    run = find_best(WORKSPACE).run
    weights = WORKSPACE.weights(run.id).read_bytes()
    WORKSPACE.weights(run.id).unlink()
    command = [*advised(fmsd("predict", "best", spots, status=2)), *on(spots)]
    assert not fmsd_json(*command, "--dry-run")["rows"][0]["cached"]
    assert "trains again" in fmsd(*command).stderr
    assert WORKSPACE.weights(run.id).read_bytes() == weights
    assert [(each.id, each.test) for each in WORKSPACE.ledger.runs(run.protocol)] == [
        (run.id, run.test)
    ]


def test_a_grid_wants_a_run_whose_detections_are_damaged(spots):
    command = ["ablate", "yolo11n+lscd", "--seeds", 1, *on(spots), *SPOTS_RECIPE, "--dry-run"]
    assert fmsd_json(*command)["rows"][0]["cached"]
    damage(WORKSPACE.evaluation(find_best(WORKSPACE).run.id, Subset.TEST))
    assert not fmsd_json(*command)["rows"][0]["cached"]


def test_the_advice_names_the_split_if_a_later_one_is_in_use(spots):
    run = find_best(WORKSPACE).run
    WORKSPACE.weights(run.id).unlink()
    later = prepare_experiment(WORKSPACE, data=str(spots), group_by=r"^\d")
    WORKSPACE.ledger.use(later.protocol, later.split)
    command = advised(fmsd("predict", run.id, spots, status=2))
    assert fmsd_json(*command, *on(spots), "--dry-run")["rows"][0]["protocol"] == run.protocol
