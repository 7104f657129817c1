"""How good a search's pick is on the test split, and whether it really beats its rivals."""

from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean, stdev
from typing import NamedTuple

from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ..stats.effects import Effect, estimate_effects, estimate_mean
from ..stats.intervals import t_interval
from ..store.records import Confirmation, Protocol, Run, Subset
from ..store.workspace import Workspace
from .confirmation import Pick, fresh_runs
from .observations import observe


class Contestant(NamedTuple):
    """With its validation score on the fresh seeds."""

    candidate: Candidate
    seeds: int
    mean: float
    sd: float | None


@dataclass(frozen=True, kw_only=True)
class Outcome:
    pick: Pick
    contestants: dict[Candidate, Contestant]
    test: Effect
    leads: dict[Candidate, Effect]  # the pick's, over each rival other than itself
    comparisons: int  # that the verdicts are corrected for

    @property
    def confirmation(self) -> Confirmation:
        return self.pick.confirmation


def judge(workspace: Workspace, protocol: Protocol, picked: Pick) -> Outcome:
    """Any contender could have been the pick, so verdicts allow for the comparisons of them all."""
    confirmation, winner, _ = picked
    runs = fresh_runs(confirmation, workspace.ledger.current_runs(protocol))
    finished = [run for own in runs.values() for run in own]
    observed = observe(workspace, finished, Subset.TEST, confirmation.metric)
    contrasts = {}
    # The pick goes first, so that its comparison is the one kept where a rival is a contender too.
    for own, rival in product([winner, *confirmation.contenders], confirmation.rivals):
        is_new = own != rival and f"{rival} {own}" not in contrasts
        if is_new and own in runs and rival in runs:
            contrasts[f"{own} {rival}"] = {own: 1.0, rival: -1.0}
    effects, test = estimate_effects(observed, contrasts), estimate_mean(observed, winner)
    if test.interval is None:  # With one seed, only the choice of images can be allowed for.
        own_runs = [cell == winner for cell in observed.cells]
        variance = observed.resampled[:, own_runs].mean(axis=1).var()
        test = replace(
            test, interval=t_interval(test.estimate, variance, max(observed.images - 1, 1))
        )
    leads = ((rival, effects.get(f"{winner} {rival}")) for rival in confirmation.rivals)
    return Outcome(
        pick=picked,
        contestants={each: _contestant(own, confirmation.metric) for each, own in runs.items()},
        test=replace(test, interval=test.interval and test.interval.of_score()),
        leads={rival: lead for rival, lead in leads if lead},
        comparisons=len(effects),
    )


def _contestant(runs: list[Run], metric: Metric) -> Contestant:
    scores = [run.scores_on(Subset.VAL).of(metric) for run in runs]
    sd = stdev(scores) if len(scores) > 1 else None
    return Contestant(runs[0].candidate, len(runs), fmean(scores), sd)
