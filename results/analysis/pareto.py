"""What `fmsd pareto` shows."""

from typing import NamedTuple

from ...search_spaces.settings import Metric
from ..costs.bench_file import BenchFile
from ..store.ledger import Ledger
from ..store.records import Protocol, Status
from .confirmation import Pick, last_pick
from .leaderboard import Leaderboard, leaderboard


class ParetoResult(NamedTuple):
    leaderboard: Leaderboard
    pick: Pick | None


def read_pareto(
    ledger: Ledger, protocol: Protocol, metric: Metric, target: BenchFile | None
) -> ParetoResult:
    """Every finished run of the protocol, ranked, with the last search's pick."""
    if target:
        done = (run for run in ledger.current_runs(protocol) if run.status is Status.DONE)
        target.check_covers([run.input for run in done])
    frame_rates = target.frame_rates(protocol.plugins) if target else None
    board = leaderboard(ledger, protocol, metric, frame_rates=frame_rates)
    return ParetoResult(board, last_pick(ledger, protocol))
