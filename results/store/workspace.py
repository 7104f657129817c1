"""The folder that holds everything fmsd keeps. Nothing in it refers to where it lies."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path

from filelock import FileLock, Timeout

from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError, unknown
from ...search_spaces.shape import Shape
from ..metrics.matching import Evaluation
from .commands import command_line
from .files import checksum, is_intact_archive
from .ledger import Ledger
from .records import Protocol, Run, Split, Subset

DEFAULT_ROOT, ROOT_VARIABLE = Path("fmsd-runs"), "FMSD_WORKSPACE"
LEDGER = "ledger.sqlite"
FIRST_STEP = "Start with 'fmsd search --data PATH', or name another --workspace."
_LOCK = "writer.lock"
_OWN_FOLDERS = ("runs", "packs", "plugins", "models", "downloads", "thumbnails")


def is_workspace(folder: Path) -> bool:
    return (folder / LEDGER).exists()


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.root / LEDGER)

    def image_cache(self, data: str, shape: Shape) -> Path:
        return self.root / "packs" / f"{data}-{shape}.npy"

    def thumbnails(self, split: Split) -> Path:
        return self.root / "thumbnails" / f"{split.key}.npz"

    @property
    def memo(self) -> Path:
        return self.root / "thumbnails" / "memo.sqlite"

    def checkpoint(self, run_id: str) -> Path:
        return self.root / "runs" / run_id / "checkpoint.pt"

    def weights(self, run_id: str) -> Path:
        return self.root / "runs" / run_id / "weights.pt"

    def evaluation(self, run_id: str, subset: Subset) -> Path:
        return self.root / "runs" / run_id / f"{subset}.npz"

    def log(self, run_id: str) -> Path:
        return self.root / "runs" / run_id / "error.log"

    def plugin(self, revision: str) -> Path:
        return self.root / "plugins" / f"{revision}.py"

    def model_file(self, revision: str, name: str) -> Path:
        """It keeps its name, which can hold its scale."""
        return self.root / "models" / revision / Path(name).name

    def download(self, name: str) -> Path:
        return self.root / "downloads" / name

    def export(self, run_id: str, options: Sequence[str]) -> Path:
        """Named by its options too, so that one export never replaces another."""
        words = (word.removeprefix("--min-").removeprefix("--") for word in options)
        return self.root / "exports" / f"{'-'.join([run_id, *words])}.onnx"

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

    def protocol_of(self, run: Run) -> Protocol:
        protocol = self.protocol(run.protocol)
        assert protocol is not None
        return protocol

    def lineage(self, run: Run) -> list[Protocol]:
        """The run's protocol, then those of all the runs whose weights it started from."""
        protocol = self.protocol_of(run)
        parents = filter(None, map(self.ledger.run, protocol.parents))
        return [protocol, *(each for parent in parents for each in self.lineage(parent))]

    def is_intact(self, run: Run, path: Path) -> bool:
        """Whether one of a finished run's files is there, and as it was written."""
        if not path.is_file():
            return False
        if expected := run.checksums.get(path.name):
            return checksum(path.read_bytes()) == expected
        return is_intact_archive(path.read_bytes())  # Format 1 stored no checksums.

    def read(self, run: Run, path: Path) -> bytes:
        if not self.is_intact(run, path):
            command = self.train_command(self.protocol_of(run), run.candidate, run.seed)
            state = "damaged" if path.exists() else "missing"
            raise InputError(f"{path} is {state}. Train that run again with:\n  {command}")
        return path.read_bytes()

    def read_evaluation(self, run: Run, subset: Subset) -> Evaluation:
        content = self.read(run, path := self.evaluation(run.id, subset))
        try:
            return Evaluation.from_bytes(content)
        except (ValueError, TypeError):
            raise InputError(f"{path} is damaged. Delete it, and train that run again.") from None

    def train_command(self, protocol: Protocol | None, candidate: Candidate, seed: int) -> str:
        words = ["fmsd", "train", str(candidate), *(["--seed", str(seed)] if seed else [])]
        options = protocol.options if protocol else ()
        if protocol and self.ledger.splits()[0].key != protocol.split:
            options += ("--split", protocol.split)
        return command_line([*words, *options, "--workspace", str(self.root)])

    def export_command(self, protocol: Protocol, run: Run, options: Sequence[str]) -> str:
        plugins = (pair for pair in pairwise(protocol.options) if pair[0] == "--plugin")
        words = ["fmsd", "export", run.id, *options, *chain(*plugins)]
        return command_line([*words, "--workspace", str(self.root)])

    def mark_exported(self, run_id: str) -> None:
        """A file and not a ledger row, because `export` must work while another command trains."""
        try:
            self._export_mark(run_id).touch()
        except OSError as error:
            # Nothing can be cleaned from a read-only workspace, so it needs no mark.
            if error.errno not in (errno.EACCES, errno.EROFS):
                raise

    def was_exported(self, run_id: str) -> bool:
        return self._export_mark(run_id).exists() or any(self.root.glob(f"exports/{run_id}*"))

    def _export_mark(self, run_id: str) -> Path:
        return self.root / "runs" / run_id / "exported"

    def owns(self, path: Path) -> bool:
        """Whether a resolved path is one of the files that only fmsd may write."""
        root = self.root.resolve()
        first = path.relative_to(root).parts[0].lower() if root in path.parents else ""
        return first.startswith(LEDGER) or first in (_LOCK, *_OWN_FOLDERS)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer. The lock nests, and ends with the process, however that ends."""
        lock = FileLock((self.root / _LOCK).absolute(), is_singleton=True)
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
