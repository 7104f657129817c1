"""What a workspace can do without. No score, and no weights of a front, are among it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from ..search_spaces.architecture import Architecture
from ..search_spaces.errors import InputError
from ..search_spaces.recipe import Metric
from .front import Axis, on_front, shared_axes
from .records import Protocol, Status
from .speeds import Speeds
from .standings import standings
from .storage import PARTIAL
from .trained import find_best
from .workspace import Workspace


def spare_files(workspace: Workspace) -> dict[str, list[Path]]:
    """By what they are. Checkpoints that a repeated command would go on from are kept."""
    weights, checkpoints = [], []
    parents = {run_id for each in workspace.ledger.protocols() for run_id in each.parents}
    kept = parents | set(_best_runs(workspace))
    for protocol in workspace.ledger.protocols():
        prized = set(_prized(workspace, protocol))
        for run in workspace.ledger.current_runs(protocol):
            if (
                run.status is Status.DONE
                and run.architecture not in prized
                and run.id not in kept
                and not workspace.was_exported(run.id)
            ):
                weights.append(workspace.weights(run.id))
            if run.status is Status.DONE or run.forecast or run.fails_again:
                checkpoints.append(workspace.checkpoint(run.id))
    found = {
        "packed images": list(map(workspace.pack, workspace.ledger.protocols())),
        "weights behind every front": weights,
        "checkpoints of runs stopped early or ended": checkpoints,
        "half-written files": [
            *workspace.root.glob(f"runs/*/*{PARTIAL}"),
            *workspace.root.glob(f"packs/*{PARTIAL}"),
        ],
    }
    return {kind: sorted(set(filter(Path.is_file, paths))) for kind, paths in found.items()}


def _best_runs(workspace: Workspace) -> Iterator[str]:
    for key in (None, *(protocol.key for protocol in workspace.ledger.protocols())):
        with suppress(InputError):
            yield find_best(workspace, key).run.id


def _prized(workspace: Workspace, protocol: Protocol) -> Iterator[Architecture]:
    """On a front by any metric, cost and bench, not timed yet, or in a confirmation."""
    ledger = workspace.ledger
    for contest in ledger.contests(protocol.key):
        yield from contest.architectures
    timings = ledger.timings(protocol)
    benches = {each.bench for each in timings if each.bench.imgsz == protocol.settings.imgsz}
    for metric, speeds in product(Metric, [None, *(Speeds.on(b, timings) for b in benches)]):
        entries = standings(ledger, protocol, metric, speeds=speeds).entries
        # The front of all costs together holds that of any one of them.
        for axes in (list(Axis), shared_axes(entries, list(Axis))):
            members = on_front(entries, axes)
            yield from (
                e.architecture for e, member in zip(entries, members, strict=True) if member
            )
    timed = {timing.subject for timing in timings if timing.bench in benches}
    yield from (entry.architecture for entry in entries if entry.graph not in timed)
