import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import a_protocol, a_run, fmsd

from fmsd.results.store.files import replacing
from fmsd.results.store.keys import UNKEYED_SETTINGS
from fmsd.results.store.ledger import Ledger
from fmsd.results.store.migrations import FORMAT
from fmsd.results.store.records import Split, Status, Subset
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.settings import Settings

LEDGER = Ledger(Path("ledger.sqlite"))


def test_keys_never_change():
    """If this fails, stored workspaces would train everything again."""
    protocol = a_protocol(lr0=0.002, trainer_version=1)
    assert (protocol.key, protocol.run_id(Candidate.parse("scd-yolo"), 1)) == (
        "9572ca0e2482",
        "d0f76b27550f",
    )


def test_a_protocol_is_keyed_by_values_and_not_by_names():
    protocol = a_protocol()
    same = [a_protocol(data_name="x", recipe_name="y"), a_protocol(batch=16, amp=False)]
    different = [
        a_protocol(batch=8),
        a_protocol(best_by="map50"),
        *(a_protocol(**{field: "x"}) for field in ("data", "split", "precision")),
        a_protocol(trainer_version=1),
        a_protocol(weights=("coco",)),
    ]
    assert {each.key for each in same} == {protocol.key}
    assert len({each.key for each in [protocol, *different]}) == len(different) + 1


def test_records_come_back_as_they_were_saved():
    first, second = a_protocol(data_name='it\'s "steel"; --'), a_protocol(epochs=3)
    runs = [a_run(first, "scd-yolo", 60), a_run(first, "yolo11n", 0, status=Status.FAILED)]
    for protocol in (first, second, first):
        LEDGER.use(protocol, Split(subsets={"digest": Subset.VAL}))
    for run in (replace(runs[0], epochs=0), runs[1], runs[0], a_run(second, "yolo11n", 1)):
        LEDGER.save(run)
    assert LEDGER.protocols() == [first, second]
    assert LEDGER.runs(first.key) == runs


def test_a_changed_default_changes_no_key_and_loses_no_run(monkeypatch):
    protocol = a_protocol(iou=0.7)
    LEDGER.use(protocol, Split(subsets={}))
    LEDGER.save(run := a_run(protocol, "yolo11n", 60))
    monkeypatch.setattr(Settings.model_fields["iou"], "default", 0.5)
    assert a_protocol(iou=0.7).key == protocol.key != a_protocol(iou=0.5).key
    monkeypatch.setitem(UNKEYED_SETTINGS, "iou", 0.5)
    assert LEDGER.runs(LEDGER.protocols()[0].key) == [run]


def test_every_setting_with_a_default_has_its_unkeyed_value():
    assert Settings.model_fields.keys() - UNKEYED_SETTINGS.keys() == {"imgsz", "epochs", "amp"}


def test_one_run_has_a_name_in_each_of_its_protocols():
    small, large = a_protocol(imgsz=64), a_protocol(imgsz=96)
    runs = [a_run(small, "yolo11n+imgsz=96", 60), a_run(large, "yolo11n", 60)]
    assert runs[0].id == runs[1].id
    LEDGER.save(runs[0])
    assert LEDGER.runs(large.key) == []
    LEDGER.share([runs[1]])
    assert LEDGER.runs(small.key) + LEDGER.runs(large.key) == runs


def test_a_newer_ledger_is_refused_untouched():
    with closing(sqlite3.connect(LEDGER.path)) as db:
        db.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = LEDGER.path.read_bytes()
    for command in (["runs"], ["train", "yolo11n"]):
        assert "Upgrade fmsd" in fmsd(*command, "--workspace", ".", status=2).stderr
    assert LEDGER.path.read_bytes() == before


def test_a_workspace_has_one_writer():
    with FileLock("fmsd-runs/writer.lock"):
        assert "Another fmsd command" in fmsd("train", "yolo11n", status=2).stderr


def test_a_broken_write_leaves_the_old_file():
    path = Path("file")
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(each, each.read_text()) for each in Path().iterdir()] == [(path, "old")]
