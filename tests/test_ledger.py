import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import a_protocol, a_run, fmsd

from fmsd.results.ledger import FORMAT, Ledger
from fmsd.results.records import Side, Split, Status
from fmsd.results.storage import replacing
from fmsd.search_spaces.architecture import Architecture

LEDGER = Ledger(Path("ledger.sqlite"))


def test_keys_never_change():
    """If this fails, stored workspaces would train everything again."""
    protocol = a_protocol(lr0=0.002)
    assert (protocol.key, protocol.run_id(Architecture.parse("scd-yolo"), 1)) == (
        "9572ca0e2482",
        "d0f76b27550f",
    )


def test_a_protocol_is_keyed_by_values_and_not_by_names():
    protocol = a_protocol()
    same = [replace(protocol, data_name="x", recipe_name="y"), a_protocol(batch=16, amp=False)]
    different = [
        a_protocol(batch=8),
        a_protocol(best_by="map50"),
        *(replace(protocol, **{field: "x"}) for field in ("data", "split", "precision")),
        replace(protocol, arithmetic=2),
        replace(protocol, weights=("coco",)),
    ]
    assert {each.key for each in same} == {protocol.key}
    assert len({each.key for each in [protocol, *different]}) == len(different) + 1


def test_records_come_back_as_they_were_saved():
    first, second = a_protocol('it\'s "steel"; --'), a_protocol(epochs=3)
    runs = [a_run(first, "scd-yolo", 60), a_run(first, "yolo11n", 0, status=Status.FAILED)]
    for protocol in (first, second, first):
        LEDGER.use(protocol, Split(sides={"digest": Side.VAL}))
    for run in (replace(runs[0], epochs=0), runs[1], runs[0], a_run(second, "yolo11n", 1)):
        LEDGER.save(run)
    assert LEDGER.protocols() == [first, second]
    assert LEDGER.runs(first.key) == runs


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
