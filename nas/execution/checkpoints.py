"""Checkpoints wait in memory, and go to the disk by the clock."""

import time
from dataclasses import dataclass

from ...results.store.files import SEAL_BYTES, is_intact, remove, write_sealed
from ...results.store.workspace import Workspace

SAVE_SECONDS = 60


@dataclass
class _Held:
    saved_at: float
    received_at: float
    unsaved: bytes | None = None


class Checkpoints:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._held: dict[str, _Held] = {}

    def read(self, run_id: str) -> bytes | None:
        path = self._workspace.checkpoint(run_id)
        return path.read_bytes()[:-SEAL_BYTES] if is_intact(path) else None

    def copy(self, run_id: str, other_id: str) -> bool:
        """Says whether there was one."""
        if checkpoint := self.read(run_id):
            write_sealed(self._workspace.checkpoint(other_id), [checkpoint])
        return bool(checkpoint)

    def start(self, run_id: str) -> None:
        self._held[run_id] = _Held(saved_at=time.monotonic(), received_at=time.monotonic())

    def offer(self, run_id: str, checkpoint: bytes) -> bool:
        """It is saved if waiting for the next would put over a minute at risk. Says if it was."""
        held, now = self._held[run_id], time.monotonic()
        next_at = now + (now - held.received_at)
        held.unsaved, held.received_at = checkpoint, now
        return next_at - held.saved_at >= SAVE_SECONDS and self.save(run_id)

    def save(self, run_id: str) -> bool:
        """Says whether there was anything to save."""
        if (held := self._held.get(run_id)) is None or held.unsaved is None:
            return False
        write_sealed(self._workspace.checkpoint(run_id), [held.unsaved])
        held.unsaved, held.saved_at = None, time.monotonic()
        return True

    def discard(self, run_id: str) -> None:
        del self._held[run_id]
        remove(self._workspace.checkpoint(run_id))
