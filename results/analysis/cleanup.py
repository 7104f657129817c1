"""What a workspace can do without. No score, and no weights of a front, are among it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.settings import Metric
from ..costs.frame_rates import FrameRates
from ..store.files import PARTIAL
from ..store.records import Protocol, Run, Status
from ..store.workspace import Workspace
from .front import Axis, on_front, shared_axes
from .leaderboard import is_scored_by, leaderboard
from .selection import find_best


def spare_files(workspace: Workspace) -> dict[str, list[Path]]:
    """By what they are. Checkpoints that a repeated command would go on from are kept."""
    protocols, root = workspace.ledger.protocols(), workspace.root
    kept = {*_best_runs(workspace), *(parent for each in protocols for parent in each.parents)}
    runs: list[Run] = []
    for protocol in protocols:
        own = workspace.ledger.current_runs(protocol)
        wanted = set(_candidates_to_keep(workspace, protocol))
        kept.update(run.id for run in own if run.candidate in wanted)
        runs += own
    found = {
        "packed images": root.glob("packs/*.npy"),
        "weights behind every front": (
            workspace.weights(run.id)
            for run in runs
            if run.status is Status.DONE
            and run.id not in kept
            and not workspace.was_exported(run.id)
        ),
        "checkpoints of runs that have ended": (
            workspace.checkpoint(run.id)
            for run in runs
            if run.status is Status.DONE or run.fails_again
        ),
        "half-written files": (*root.glob(f"runs/*/*{PARTIAL}"), *root.glob(f"packs/*{PARTIAL}")),
    }
    return {kind: sorted(set(filter(Path.is_file, paths))) for kind, paths in found.items()}


def _best_runs(workspace: Workspace) -> Iterator[str]:
    for key in (None, *(protocol.key for protocol in workspace.ledger.protocols())):
        with suppress(InputError):
            yield find_best(workspace, key).run.id


def _candidates_to_keep(workspace: Workspace, protocol: Protocol) -> Iterator[Candidate]:
    """On a front by any metric, cost and timing setup, not timed yet, or in a confirmation."""
    ledger = workspace.ledger
    for confirmation in ledger.confirmations(protocol.key):
        yield from confirmation.candidates
    timings = ledger.timings(protocol)
    measured = (FrameRates.on(setup, timings) for setup in {each.setup for each in timings})
    metrics = [each for each in Metric if is_scored_by(each, ledger, protocol)]
    for metric, frame_rates in product(metrics, [None, *measured]):
        entries = leaderboard(ledger, protocol, metric, frame_rates=frame_rates).entries
        # The front of all costs together holds that of any one of them.
        for axes in (list(Axis), shared_axes(entries, list(Axis))):
            members = on_front(entries, axes)
            yield from (e.candidate for e, member in zip(entries, members, strict=True) if member)
    timed = {timing.workload for timing in timings}
    yield from (entry.candidate for entry in entries if entry.workload not in timed)
