"""How good a search's pick is on the test split, and whether it really beats its rivals."""

from dataclasses import dataclass, replace
from itertools import product

from ..search_spaces.architecture import Architecture
from .confirmation import best_seed, fresh_runs, pick
from .effects import Effect, estimate_effects, estimate_mean
from .observations import observe
from .records import Contest, Protocol, Run, Side
from .workspace import Workspace


@dataclass(frozen=True, kw_only=True)
class Outcome:
    contest: Contest
    runs: dict[Architecture, list[Run]]  # on the fresh seeds
    pick: Architecture
    run: Run  # the pick's best fresh seed on validation, which is the one to export
    test: Effect
    leads: dict[Architecture, Effect]  # the pick's, over each rival other than itself
    comparisons: int  # that the verdicts are corrected for


def judge(workspace: Workspace, protocol: Protocol, contest: Contest) -> Outcome | None:
    """Any contender could have been the pick, so verdicts allow for the comparisons of them all."""
    every_run = workspace.ledger.current_runs(protocol)
    runs, winner = fresh_runs(contest, every_run), pick(contest, every_run)
    if winner is None:
        return None
    finished = [run for own in runs.values() for run in own]
    observed = observe(workspace, finished, Side.TEST, contest.metric)
    contrasts = {}
    # The pick goes first, so that its comparison is the one kept where a rival is a finalist too.
    for finalist, rival in product([winner, *contest.contenders], contest.rivals):
        is_new = finalist != rival and f"{rival} {finalist}" not in contrasts
        if is_new and finalist in runs and rival in runs:
            contrasts[f"{finalist} {rival}"] = {finalist: 1.0, rival: -1.0}
    effects = estimate_effects(observed, contrasts)
    test = estimate_mean(observed, winner)
    if test.low is not None and test.high is not None:
        test = replace(test, low=max(test.low, 0), high=min(test.high, 100))
    return Outcome(
        contest=contest,
        runs=runs,
        pick=winner,
        run=best_seed(runs[winner], contest.metric),
        test=test,
        leads={r: effects[f"{winner} {r}"] for r in contest.rivals if f"{winner} {r}" in effects},
        comparisons=len(effects),
    )
