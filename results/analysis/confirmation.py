"""Who competes at the end of a search, and who wins.

Seed 0 chooses the finalists, and so flatters them: everything after that rests on fresh seeds.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ...search_spaces.slots import Choice
from ..published.tables import FINAL_MODELS
from ..store.ledger import Ledger
from ..store.records import Confirmation, Protocol, Run, Status, Subset
from .leaderboard import Leaderboard
from .warnings import learnt_nothing

MAX_FINALISTS = 3


def choose_confirmation(
    first_seed: Leaderboard,
    seeds: int,
    *,
    with_papers: bool,
    fixed_settings: tuple[Choice, ...] = (),
    most_finalists: int = MAX_FINALISTS,
) -> Confirmation | None:
    """The most accurate within the limits, the better of their bases and the better paper model."""
    ranked = [entry.candidate for entry in first_seed.entries]
    screened = [entry.candidate for entry in first_seed.entries if not entry.over]
    finalists = screened[:most_finalists]
    if not (finalists and seeds):
        return None

    def rival(wanted: Sequence[Candidate]) -> Candidate:
        """With the fixed settings, or longer training would pass for a better network."""
        best = next((each.network for each in ranked if each.network in wanted), wanted[0])
        return Candidate(best.base, best.choices + fixed_settings)

    papers = [each for each in ranked if with_papers and each in FINAL_MODELS]
    return Confirmation(
        finalists=tuple(finalists),
        baseline=rival([Candidate(each.base) for each in finalists]),
        paper_model=rival(papers) if papers else None,
        seeds=seeds,
        metric=first_seed.metric,
        limits=first_seed.limits,
        screened=tuple(screened),
    )


def fresh_runs(confirmation: Confirmation, runs: Iterable[Run]) -> dict[Candidate, list[Run]]:
    """Each contestant's finished runs, on the seeds that none of them has still to train."""
    ended = {(r.candidate, r.seed): r for r in runs if r.status in (Status.DONE, Status.FAILED)}
    waiting = {seed for candidate, seed in confirmation.runs if (candidate, seed) not in ended}
    found = defaultdict(list)
    for candidate, seed in confirmation.runs:
        if seed not in waiting and ended[candidate, seed].status is Status.DONE:
            found[candidate].append(ended[candidate, seed])
    return dict(found)


class Pick(NamedTuple):
    confirmation: Confirmation
    candidate: Candidate
    run: Run  # its best fresh seed on validation, which is the one to export


def pick(confirmation: Confirmation, runs: Iterable[Run]) -> Pick | None:
    """The contender with the best validation mean, on the seeds that no failure has cost any.

    Of equals, the smallest wins.
    """
    fresh = fresh_runs(confirmation, runs)
    scores = {
        each: {run.seed: run.scores_on(Subset.VAL) for run in own}
        for each, own in fresh.items()
        if each in confirmation.contenders and not learnt_nothing(*own)
    }
    if not scores:
        return None
    shared = [s for s in range(confirmation.seeds + 1) if all(s in own for own in scores.values())]

    def merit(each: Candidate) -> tuple[float, float, int]:
        own, metric = [scores[each][s] for s in shared or scores[each]], confirmation.metric
        first, second = (fmean(s.of(m) for s in own) for m in (metric, metric.tie_break))
        return first, second, -fresh[each][0].cost.params

    winner = max(scores, key=merit)
    return Pick(confirmation, winner, best_seed(fresh[winner], confirmation.metric))


def last_pick(ledger: Ledger, protocol: Protocol) -> Pick | None:
    """That of the last search under this protocol that reached its confirmation."""
    confirmation = ledger.confirmation(protocol.key)
    return pick(confirmation, ledger.current_runs(protocol)) if confirmation else None


def best_seed(runs: Iterable[Run], metric: Metric) -> Run:
    """On validation. Ties go to the higher mAP50, and then to the lower seed."""

    def merit(run: Run) -> tuple[bool, float, float, int]:
        scores = run.scores_on(Subset.VAL)
        return not learnt_nothing(run), scores.of(metric), scores.map50, -run.seed

    return max(runs, key=merit)
