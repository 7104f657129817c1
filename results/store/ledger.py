"""The record of every protocol, run and timing, in one SQLite file.

A row is the columns that find it, a record as JSON, and that record's checksum. Each call opens its
own connection. Reading changes nothing on disk: an older ledger is migrated by its first write.
"""

import errno
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from functools import cache, lru_cache
from json import JSONDecodeError
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.ladder import Ladder
from ..costs.goal import Goal
from .keys import fingerprint
from .migrations import FORMAT, format_of, migrate, row_checksum
from .records import Confirmation, Epoch, GridRecord, Protocol, Run, Split, Timing

# SQLite gives its general error for a damaged table name.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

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
        """With the names that they have in this protocol, in the order in which they joined it."""
        members = "(SELECT run, rowid AS place FROM members WHERE protocol = ?)"
        found = self._read(Run, f"runs JOIN {members} ON id = run ORDER BY place", protocol)
        return [
            self._renamed(run, protocol) if run.protocol != protocol or run.model_file else run
            for run in found
        ]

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

    def confirmations(self, protocol: str) -> list[Confirmation]:
        """The last search's comes first."""
        return self._read(
            Confirmation, "confirmations WHERE protocol = ? ORDER BY rowid DESC", protocol
        )

    def confirmation(self, protocol: str) -> Confirmation | None:
        return next(iter(self.confirmations(protocol)), None)

    def grid_records(self, protocol: str) -> list[GridRecord]:
        return self._read(GridRecord, "grids WHERE protocol = ? ORDER BY rowid", protocol)

    def commands(self, protocol: str) -> list[str]:
        """The command lines that have trained under it, in the order of their first use."""
        return self._read(str, "commands WHERE protocol = ? ORDER BY rowid", protocol)

    def goal(self, protocol: Protocol) -> Goal | None:
        """That of the last search on this protocol's data and split."""
        found = self._read(
            Goal, "goals WHERE data = ? AND split = ?", protocol.data, protocol.split
        )
        return found[0] if found else None

    def ladder(self, key: str) -> Ladder | None:
        return next(iter(self._read(Ladder, "ladders WHERE key = ?", key)), None)

    def use(self, protocol: Protocol, split: Split) -> None:
        """Store a protocol with its split, and make it the one used last."""
        with self._writing() as db:
            _put(db, "REPLACE INTO splits", protocol.split, split)
            _put(db, "REPLACE INTO protocols", protocol.key, protocol)

    def save(self, run: Run, epochs: Sequence[Epoch] = ()) -> None:
        """This also makes it a member of its protocol."""
        with self._writing() as db:
            _put(db, "REPLACE INTO runs", run.id, run)
            _join(db, run)
            db.execute("DELETE FROM epochs WHERE run = ? AND number > ?", (run.id, run.epochs))
            for epoch in epochs:
                _put(db, "REPLACE INTO epochs", run.id, epoch.number, epoch)

    def share(self, runs: Iterable[Run]) -> None:
        """Make stored runs members of the protocols that these copies of them name."""
        with self._writing() as db:
            for run in runs:
                _join(db, run)

    def save_timings(self, timings: Iterable[Timing]) -> None:
        with self._writing() as db:
            for timing in timings:
                key = json.dumps([*filter(None, astuple(timing.setup)), timing.workload])
                _put(db, "REPLACE INTO timings", key, timing)

    def save_confirmation(self, protocol: str, confirmation: Confirmation) -> None:
        with self._writing() as db:
            _put(
                db,
                "REPLACE INTO confirmations",
                protocol,
                fingerprint(_dump(confirmation)),
                confirmation,
            )

    def save_goal(self, protocol: Protocol, goal: Goal) -> None:
        with self._writing() as db:
            _put(db, "REPLACE INTO goals", protocol.data, protocol.split, goal)

    def save_ladder(self, key: str, ladder: Ladder) -> None:
        with self._writing() as db:
            _put(db, "REPLACE INTO ladders", key, ladder)

    def save_grid(self, protocol: str, record: GridRecord) -> None:
        with self._writing() as db:
            _put(db, "REPLACE INTO grids", protocol, record.grid.name, record)

    def save_command(self, protocol: str, line: str) -> None:
        with self._writing() as db:
            _put(db, "INSERT OR IGNORE INTO commands", protocol, line, line)

    def forget_timings(self) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM timings")

    def _renamed(self, run: Run, protocol: str) -> Run:
        (name,) = self._read(str, "members WHERE protocol = ? AND run = ?", protocol, run.id)
        return run.named(Candidate.parse(name), protocol)

    def _read(self, kind: type[Record], source: str, *values: object) -> list[Record]:
        if not self.path.exists():
            return []
        with self._connected() as db:
            is_current = format_of(db) == FORMAT
            current = (
                db
                if is_current
                else _migrated_copy(self.path.resolve(), self.path.stat().st_mtime_ns)
            )
            rows = current.execute(f"SELECT record, checksum FROM {source}", values).fetchall()
            if any(not isinstance(text, str) or row_checksum(text) != crc for text, crc in rows):
                raise sqlite3.DatabaseError("a record does not match its checksum")
            return [_adapter(cast(type, kind)).validate_json(text) for text, _ in rows]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as db:
            if format_of(db) < FORMAT:
                migrate(db)
            with db:
                yield db

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as db:
                if (found := format_of(db)) > FORMAT:
                    raise InputError(
                        f"{self.path} has format {found}, and this fmsd reads up to {FORMAT}. "
                        "Upgrade fmsd, or choose another --workspace."
                    )
                yield db
        except (sqlite3.DatabaseError, ValidationError, JSONDecodeError, UnicodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code == sqlite3.SQLITE_FULL:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
            if code in _DAMAGE:
                raise InputError(f"{self.path} is damaged. Restore it from a backup.") from None
            raise InputError(f"Cannot use {self.path}: {error}.") from None


@lru_cache(maxsize=1)
def _migrated_copy(path: Path, _modified: int) -> sqlite3.Connection:
    """In memory. The file's time is part of the cache's key, so a change to it is seen."""
    copy = sqlite3.connect(":memory:", check_same_thread=False)
    with closing(sqlite3.connect(path, timeout=60)) as db:
        db.backup(copy)
    migrate(copy)
    return copy


def _join(db: sqlite3.Connection, run: Run) -> None:
    member, name = (run.protocol, run.id), str(run.candidate)
    if run.model_file:  # A file that has moved takes its runs with it.
        db.execute(
            "DELETE FROM members WHERE protocol = ? AND run = ? AND record != ?",
            (*member, _dump(name)),
        )
    _put(db, "INSERT OR IGNORE INTO members", *member, name)


def _put(db: sqlite3.Connection, statement: str, *keys_and_record: object) -> None:
    *keys, record = keys_and_record
    row = (*keys, text := _dump(record), row_checksum(text))
    db.execute(f"{statement} VALUES ({', '.join('?' * len(row))})", row)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _dump(record: object) -> str:
    return _adapter(cast(type, type(record))).dump_json(record).decode()
