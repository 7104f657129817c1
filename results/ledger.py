"""The record of every protocol, run and timing, in one SQLite file.

A row is a record as JSON, beside the columns that find it. Each call opens its own connection, and
reading a ledger that does not exist yet finds nothing and creates nothing.
"""

import errno
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from ..search_spaces.errors import InputError
from .records import Contest, Epoch, Protocol, Run, Split, Study, Timing

FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE splits (key TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE protocols (key TEXT PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE runs (id TEXT PRIMARY KEY, protocol TEXT NOT NULL, record TEXT NOT NULL);
CREATE INDEX runs_by_protocol ON runs (protocol);
CREATE TABLE epochs (run TEXT, number INTEGER, record TEXT NOT NULL, PRIMARY KEY (run, number));
CREATE TABLE timings (bench TEXT, subject TEXT, record TEXT NOT NULL, PRIMARY KEY (bench, subject));
CREATE TABLE contests (protocol TEXT, record TEXT NOT NULL, PRIMARY KEY (protocol, record));
CREATE TABLE studies (protocol TEXT, grid TEXT, record TEXT NOT NULL, PRIMARY KEY (protocol, grid));
CREATE TABLE commands (protocol TEXT, record TEXT NOT NULL, PRIMARY KEY (protocol, record));
PRAGMA user_version = {FORMAT};
COMMIT;
"""

Record = TypeVar("Record")


@dataclass(frozen=True)
class Ledger:
    path: Path

    def splits(self) -> list[Split]:
        """The one used last comes first."""
        return self._read(Split, "splits ORDER BY rowid DESC")

    def split_of(self, protocol: Protocol) -> Split:
        (found,) = self._read(Split, "splits WHERE key = ?", protocol.split)
        return found

    def protocols(self) -> list[Protocol]:
        """The one used last comes first."""
        return self._read(Protocol, "protocols ORDER BY rowid DESC")

    def runs(self, protocol: str) -> list[Run]:
        """In the order in which they first started."""
        return self._read(Run, "runs WHERE protocol = ? ORDER BY rowid", protocol)

    def current_runs(self, protocol: Protocol) -> list[Run]:
        """Without those of a plug-in's other revisions, which must never be pooled with these."""
        return list(filter(protocol.is_current, self.runs(protocol.key)))

    def run(self, run_id: str) -> Run | None:
        found = self._read(Run, "runs WHERE id = ?", run_id)
        return found[0] if found else None

    def curve(self, run_id: str) -> list[Epoch]:
        return self._read(Epoch, "epochs WHERE run = ? ORDER BY number", run_id)

    def timings(self, protocol: Protocol) -> list[Timing]:
        """Oldest first, and only of the plug-ins' revisions that this protocol last used."""
        return list(filter(protocol.is_current, self._read(Timing, "timings ORDER BY rowid")))

    def contests(self, protocol: str) -> list[Contest]:
        """The last search's comes first."""
        return self._read(Contest, "contests WHERE protocol = ? ORDER BY rowid DESC", protocol)

    def contest(self, protocol: str) -> Contest | None:
        return next(iter(self.contests(protocol)), None)

    def studies(self, protocol: str) -> list[Study]:
        return self._read(Study, "studies WHERE protocol = ? ORDER BY rowid", protocol)

    def commands(self, protocol: str) -> list[str]:
        """The command lines that have trained under it, in the order of their first use."""
        return self._read(str, "commands WHERE protocol = ? ORDER BY rowid", protocol)

    def use(self, protocol: Protocol, split: Split) -> None:
        """Store a protocol with its split, and make it the one used last."""
        with self._writing() as db:
            db.execute("REPLACE INTO splits VALUES (?, ?)", (protocol.split, _dump(split)))
            db.execute("REPLACE INTO protocols VALUES (?, ?)", (protocol.key, _dump(protocol)))

    def save(self, run: Run, epochs: Sequence[Epoch] = ()) -> None:
        with self._writing() as db:
            db.execute(
                "INSERT INTO runs VALUES (?, ?, ?) "
                "ON CONFLICT (id) DO UPDATE SET record = excluded.record",
                (run.id, run.protocol, _dump(run)),
            )
            db.execute("DELETE FROM epochs WHERE run = ? AND number > ?", (run.id, run.epochs))
            rows = [(run.id, epoch.number, _dump(epoch)) for epoch in epochs]
            db.executemany("REPLACE INTO epochs VALUES (?, ?, ?)", rows)

    def save_timings(self, timings: Iterable[Timing]) -> None:
        with self._writing() as db:
            rows = [(_dump(each.bench), each.subject, _dump(each)) for each in timings]
            db.executemany("REPLACE INTO timings VALUES (?, ?, ?)", rows)

    def save_contest(self, protocol: str, contest: Contest) -> None:
        with self._writing() as db:
            db.execute("REPLACE INTO contests VALUES (?, ?)", (protocol, _dump(contest)))

    def save_study(self, protocol: str, study: Study) -> None:
        with self._writing() as db:
            row = (protocol, study.grid.name, _dump(study))
            db.execute("REPLACE INTO studies VALUES (?, ?, ?)", row)

    def save_command(self, protocol: str, line: str) -> None:
        with self._writing() as db:
            db.execute("INSERT OR IGNORE INTO commands VALUES (?, ?)", (protocol, _dump(line)))

    def forget_timings(self) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM timings")

    def _read(self, kind: type[Record], source: str, *values: object) -> list[Record]:
        if not self.path.exists():
            return []
        with self._connected() as db:
            if not self._has_tables(db):
                return []
            rows = db.execute(f"SELECT record FROM {source}", values).fetchall()
        return [_adapter(cast(type, kind)).validate_json(record) for (record,) in rows]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as db:
            if not self._has_tables(db):
                db.executescript(_SCHEMA)
            with db:
                yield db

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as db:
                yield db
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            raise InputError(f"Cannot use {self.path}: {error}.") from None

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(
                f"{self.path} has format {version}, and this fmsd reads up to {FORMAT}. "
                "Upgrade fmsd, or choose another --workspace."
            )
        return bool(version)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _dump(record: object) -> str:
    return _adapter(cast(type, type(record))).dump_json(record).decode()
