"""The ledger's tables, and the steps that bring an older ledger up to date.

Each step works on plain JSON, so it stays right when the record classes change.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterator
from typing import Any

Json = dict[str, Any]


def row_checksum(record: str) -> int:
    return zlib.crc32(record.encode())


def format_of(db: sqlite3.Connection) -> int:
    """Zero for an empty file."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """All steps are one transaction, so a kill leaves the ledger as it was."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for step in _STEPS[format_of(db) :]:
            step(db)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _to_format_1(db: sqlite3.Connection) -> None:
    for table in (
        "splits (key TEXT PRIMARY KEY, record TEXT NOT NULL)",
        "protocols (key TEXT PRIMARY KEY, record TEXT NOT NULL)",
        "runs (id TEXT PRIMARY KEY, protocol TEXT NOT NULL, record TEXT NOT NULL)",
        "epochs (run TEXT, number INTEGER, record TEXT NOT NULL, PRIMARY KEY (run, number))",
        "timings (bench TEXT, subject TEXT, record TEXT NOT NULL, PRIMARY KEY (bench, subject))",
        "contests (protocol TEXT, record TEXT NOT NULL, PRIMARY KEY (protocol, record))",
        "studies (protocol TEXT, grid TEXT, record TEXT NOT NULL, PRIMARY KEY (protocol, grid))",
        "commands (protocol TEXT, record TEXT NOT NULL, PRIMARY KEY (protocol, record))",
    ):
        db.execute(f"CREATE TABLE {table}")
    db.execute("CREATE INDEX runs_by_protocol ON runs (protocol)")


def _to_format_2(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE goals (data TEXT, split TEXT, record TEXT, PRIMARY KEY (data, split))")
    protocols = {}
    for key, protocol in _editing(db, "protocols", "key"):
        protocol["pixel_range"] = {"white_levels": protocol.pop("white_levels")}
        protocols[key] = protocol
    # Format 1 scaled every frame rate by the first timing of the reference.
    references: dict[str, float] = {}
    for bench, timing in _editing(db, "timings", "bench"):
        timing["reference_seconds"] = references.setdefault(bench, timing["reference_seconds"])
    for key, contest in _editing(db, "contests", "protocol"):
        runs = db.execute("SELECT record FROM runs WHERE protocol = ?", (key,))
        contest["screened"] = sorted({json.loads(run)["architecture"] for (run,) in runs})
        goal = json.dumps({"metric": contest["metric"], "limits": contest["limits"]})
        row = (protocols[key]["data"], protocols[key]["split"], goal)
        db.execute("REPLACE INTO goals VALUES (?, ?, ?)", row)
    db.create_function("row_checksum", 1, row_checksum)
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        db.execute(f"ALTER TABLE {table} ADD COLUMN checksum INTEGER")
        db.execute(f"UPDATE {table} SET checksum = row_checksum(record)")


def _editing(db: sqlite3.Connection, table: str, column: str) -> Iterator[tuple[str, Json]]:
    """Yield each record, oldest first, and store the changes that the caller makes to it."""
    rows = db.execute(f"SELECT rowid, {column}, record FROM {table} ORDER BY rowid").fetchall()
    for rowid, value, text in rows:
        yield value, (record := json.loads(text))
        db.execute(f"UPDATE {table} SET record = ? WHERE rowid = ?", (json.dumps(record), rowid))


_STEPS: tuple[Callable[[sqlite3.Connection], None], ...] = (_to_format_1, _to_format_2)
FORMAT = len(_STEPS)
