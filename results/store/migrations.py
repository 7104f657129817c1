"""The ledger's tables, and the steps that bring an older ledger up to date.

Each step works on plain JSON, so it stays right when the record classes change. No step touches a
file outside the ledger, or computes a key or an id again.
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
    for table, columns in _FORMAT_1.items():
        db.execute(f"CREATE TABLE {table} ({columns}, record)")


def _to_format_2(db: sqlite3.Connection) -> None:
    old = {}
    for table in _FORMAT_1:
        rows = db.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
        old[table] = [(*keys, json.loads(record)) for *keys, record in rows]
        db.execute(f"DROP TABLE {table}")
    for table, columns in _FORMAT_2.items():
        db.execute(f"CREATE TABLE {table} ({columns}, record, checksum, PRIMARY KEY ({columns}))")
    for table, *keys, record in _format_2_rows(old):
        text = json.dumps(record)
        row = (*keys, text, row_checksum(text))
        db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _to_format_3(db: sqlite3.Connection) -> None:
    db.execute("CREATE TABLE ladders (key, record, checksum, PRIMARY KEY (key))")


def _format_2_rows(old: dict[str, list[Any]]) -> Iterator[tuple[Any, ...]]:
    """Each row is its table, its keys and its record."""
    protocols = dict(old["protocols"])
    for key, protocol in protocols.items():
        protocol |= {"key": key, "pixel_range": {"white_levels": protocol.pop("white_levels")}}
        yield "protocols", key, _renamed(protocol, arithmetic="trainer_version")
    for key, split in old["splits"]:
        yield "splits", key, _renamed(split, sides="subsets")
    for run_id, key, run in old["runs"]:
        den = run.pop("learned_den")
        run |= {"input": [protocols[key]["settings"]["imgsz"]] * 2, "learned": den and {"den": den}}
        yield "members", key, run_id, run["architecture"]
        yield "runs", run_id, _renamed(run, architecture="candidate")
    yield from _format_2_timings(old["timings"])
    for key, contest in old["contests"]:
        goal = {"metric": contest["metric"], "limits": contest["limits"]}
        yield "goals", protocols[key]["data"], protocols[key]["split"], goal
        contest["screened"] = _screened(contest, [r for _, own, r in old["runs"] if own == key])
        yield "confirmations", key, json.dumps(contest), contest
    for key, grid, study in old["studies"]:
        yield "grids", key, grid, _renamed(study, side="subset")
    yield from (("epochs", *row) for row in old["epochs"])
    yield from (("commands", key, line, line) for key, line in old["commands"])


def _screened(contest: Json, runs: list[Json]) -> list[str]:
    """Format 1 did not store them. They are those that started before the finalists' last run."""
    ends = (
        n
        for n, run in enumerate(runs)
        if run["seed"] and run["architecture"] in contest["finalists"]
    )
    earlier = (run["architecture"] for run in runs[: max(ends, default=0)])
    return list(dict.fromkeys([*contest["finalists"], *earlier]))


def _format_2_timings(rows: list[Any]) -> Iterator[tuple[str, str, Json]]:
    references: dict[str, float] = {}
    for bench, subject, timing in rows:
        # Format 1 scaled every frame rate by the first timing of the reference.
        timing["reference_seconds"] = references.setdefault(bench, timing["reference_seconds"])
        if "/" not in subject:  # Timings of single layers only steered a search.
            setup = timing.pop("bench")
            workload = [timing.pop("subject"), [setup.pop("imgsz")] * 2, 1]
            key = json.dumps([*setup.values(), workload])
            yield "timings", key, timing | {"setup": setup, "workload": workload}


def _renamed(record: Json, **new_names: str) -> Json:
    return {new_names.get(name, name): value for name, value in record.items()}


# The columns that find a record.
_FORMAT_1 = {
    "splits": "key",
    "protocols": "key",
    "runs": "id, protocol",
    "epochs": "run, number",
    "timings": "bench, subject",
    "contests": "protocol",
    "studies": "protocol, grid",
    "commands": "protocol",
}
_FORMAT_2 = {
    "splits": "key",
    "protocols": "key",
    "runs": "id",
    "members": "protocol, run",
    "epochs": "run, number",
    "timings": "key",
    "confirmations": "protocol, key",
    "goals": "data, split",
    "grids": "protocol, name",
    "commands": "protocol, line",
}
_STEPS: tuple[Callable[[sqlite3.Connection], None], ...] = (
    _to_format_1,
    _to_format_2,
    _to_format_3,
)
FORMAT = len(_STEPS)
