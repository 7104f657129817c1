"""The folder that holds everything fmsd keeps. Nothing in it refers to where it lies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..search_spaces.errors import InputError, unknown
from .ledger import Ledger
from .records import Protocol, Run, Side

DEFAULT_ROOT, ROOT_VARIABLE = Path("fmsd-runs"), "FMSD_WORKSPACE"
LEDGER = "ledger.sqlite"
FIRST_STEP = "Start with 'fmsd search --space den', or name another --workspace."


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.root / LEDGER)

    def pack(self, protocol: Protocol) -> Path:
        return self.root / "packs" / f"{protocol.data}-{protocol.settings.imgsz}.npy"

    def checkpoint(self, run_id: str) -> Path:
        return self.root / "runs" / run_id / "checkpoint.pt"

    def weights(self, run_id: str) -> Path:
        return self.root / "runs" / run_id / "weights.pt"

    def evaluation(self, run_id: str, side: Side) -> Path:
        return self.root / "runs" / run_id / f"{side}.npz"

    def log(self, run_id: str) -> Path:
        return self.root / "runs" / run_id / "error.log"

    def plugin(self, revision: str) -> Path:
        return self.root / "plugins" / f"{revision}.py"

    def download(self, name: str) -> Path:
        return self.root / "downloads" / name

    def export(self, run_id: str, min_recall: float | None) -> Path:
        """Named by its threshold's aim too, so that one export never replaces another."""
        aim = f"-recall-{min_recall:g}" if min_recall else ""
        return self.root / "exports" / f"{run_id}{aim}.onnx"

    @property
    def predictions(self) -> Path:
        return self.root / "predictions"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    def protocol(self, key: str | None = None) -> Protocol | None:
        """The protocol with this key, or else the one used last, if there is any."""
        protocols = {protocol.key: protocol for protocol in self.ledger.protocols()}
        if key is None or not protocols:
            return next(iter(protocols.values()), None)
        if key not in protocols:
            raise unknown("protocol", key, protocols)
        return protocols[key]

    def images_trained_on(self, run: Run) -> set[str]:
        """Their hashes, with those of the runs that it started from."""
        protocol = self.protocol(run.protocol)
        assert protocol is not None
        parents = filter(None, map(self.ledger.run, protocol.parents))
        own = self.ledger.split_of(protocol).digests(Side.TRAIN)
        return own.union(*map(self.images_trained_on, parents))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. The lock nests, and ends with the process, however that ends."""
        lock = FileLock((self.root / "writer.lock").absolute(), is_singleton=True)
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another fmsd command is training in {self.root}. "
                "Wait for it, or choose another --workspace."
            ) from None
        except OSError as error:
            raise InputError(
                f"Cannot write to {self.root}: {error.strerror}. Choose another --workspace."
            ) from None
        try:
            yield
        finally:
            lock.release()
