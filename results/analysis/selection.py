"""Which finished run a user means by a candidate, a run id, or `best`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...search_spaces.candidate import Candidate
from ...search_spaces.errors import InputError
from ...search_spaces.model_file import find_file, is_model_file, model_file
from ...search_spaces.settings import Metric
from ..costs.goal import Goal
from ..store.ledger import Ledger
from ..store.records import SCREENING_SEED, Protocol, Run, Status
from ..store.workspace import FIRST_STEP, Workspace
from .confirmation import best_seed, pick
from .front import Axis
from .leaderboard import Measured, is_scored_by, leaderboard, leaderboard_for
from .trained import Trained

BEST = "best"

_Over = dict[Candidate, Sequence[Axis]]  # the limits that each candidate breaks


class _Option(NamedTuple):
    protocol: Protocol
    entry: Measured
    runs: list[Run]


def find_trained(
    workspace: Workspace, model: str, key: str | None = None, metric: Metric | None = None
) -> Trained:
    """Under the protocol with this key, or the one used last. A run id needs neither."""
    if run := workspace.ledger.run(model):
        own = workspace.protocol_of(run)
        if run.status is not Status.DONE:
            raise _not_trained(workspace, own, run.candidate, run.seed)
        return Trained(workspace=workspace, protocol=own, run=run, reason_chosen="as named")
    if re.fullmatch(r"[0-9a-f]{6,}", model):
        raise InputError(f"There is no run {model} in {workspace.root}. See 'fmsd runs'.")
    if model.lower() == BEST:
        return find_best(workspace, key, metric)
    protocol, candidate = workspace.protocol(key), Candidate.parse(model)
    if protocol:
        candidate = candidate.without(protocol.own_choices)
    runs = _runs_of(candidate, workspace.ledger, protocol) if protocol else []
    seeds = [run for run in runs if run.status is Status.DONE]
    if not (protocol and seeds):
        raise _not_trained(workspace, protocol, candidate, 0)
    run = best_seed(seeds, metric or Metric.MAP50)
    return Trained(
        workspace=workspace, protocol=protocol, run=run, reason_chosen=_which_seed(seeds)
    )


def _runs_of(candidate: Candidate, ledger: Ledger, protocol: Protocol) -> list[Run]:
    """A model file counts as it is now. If it is gone, it counts as it last trained."""
    if not (is_model_file(candidate.base) and find_file(candidate.base).is_file()):
        return [run for run in ledger.current_runs(protocol) if run.candidate == candidate]
    wanted = model_file(candidate.base).revision, candidate.choices
    return [
        run
        for run in ledger.runs(protocol.key)
        if (run.model_file, run.candidate.choices) == wanted
        and run.plugins.items() <= protocol.plugins.items()
    ]


def find_best(
    workspace: Workspace, key: str | None = None, metric: Metric | None = None
) -> Trained:
    """The highest mean validation score on the current data and split, within the last limits."""
    current = workspace.protocol(key)
    goal = (current and workspace.ledger.goal(current)) or Goal()
    metric = metric or goal.metric
    protocols = [
        each
        for each in workspace.ledger.protocols()
        if current and (each.data, each.split) == (current.data, current.split)
    ]
    protocols = [p for p in protocols if is_scored_by(metric, workspace.ledger, p)] or protocols
    over = {each.key: _over_limits(workspace.ledger, each, goal, metric) for each in protocols}
    # Protocols share runs, and a run's luck goes with it into every one of them.
    lucky = {
        run_id
        for each in protocols
        for run_id in _screening_runs(workspace.ledger, each, over[each.key])
    }

    def options_without(left_out: set[str]) -> list[_Option]:
        asked = (each for each in protocols if key in (None, each.key))
        ledger = workspace.ledger
        return [o for p in asked for o in _options(ledger, p, metric, over[p.key], left_out)]

    # A ladder's lower rung has only such runs.
    options = options_without(lucky) or options_without(set())
    # A fold's run has trained on fewer images, and its score is for others.
    options = [each for each in options if not each.protocol.folds_key] or [
        each for each in options if each.protocol.folds_key == options[0].protocol.folds_key
    ]
    if not options:
        raise InputError(f"No run has finished in {workspace.root}. {FIRST_STEP}")
    within = f" with {goal.limits}" if goal.limits.given else ""
    if not (allowed := [option for option in options if not option.entry.over]):
        raise InputError(
            f"The last search asked for a detector{within}, and no finished run is shown to be "
            "one. Name a candidate or a run id, or search again with other limits."
        )
    best = max(allowed, key=lambda each: (not each.entry.learnt_nothing, *each.entry.merit(metric)))
    reason = (
        f"the highest mean validation {metric.label} ({best.entry.accuracy:.1f}) on this data and "
        f"split{within}, and {_which_seed(best.runs)}"
    )
    run = best_seed(best.runs, metric)
    return Trained(workspace=workspace, protocol=best.protocol, run=run, reason_chosen=reason)


def _over_limits(ledger: Ledger, protocol: Protocol, goal: Goal, metric: Metric) -> _Over:
    everything = leaderboard_for(replace(goal, metric=metric), ledger, protocol)
    over = {entry.candidate: entry.over for entry in everything.entries}
    if not (goal.setup or goal.target) and (last := ledger.confirmation(protocol.key)):
        over |= dict.fromkeys(last.finalists if last.limits == goal.limits else (), ())
    return over


def _screening_runs(ledger: Ledger, protocol: Protocol, over: _Over) -> set[str]:
    """The ids of the runs that a search with a pick chose among. The best of them had luck."""
    done = [run for run in ledger.current_runs(protocol) if run.status is Status.DONE]
    decided = [
        confirmation
        for confirmation in ledger.confirmations(protocol.key)
        if (picked := pick(confirmation, done)) and not over[picked.candidate]
    ]
    screened = {candidate for each in decided for candidate in each.screened}
    own = {run.id for run in done if run.seed == SCREENING_SEED and run.candidate in screened}
    return own.union(*(each.shorter_runs for each in decided))


def _options(
    ledger: Ledger, protocol: Protocol, metric: Metric, over: _Over, left_out: set[str]
) -> Iterator[_Option]:
    def counts(run: Run) -> bool:
        return run.status is Status.DONE and run.id not in left_out

    seeds = defaultdict(list)
    for run in filter(counts, ledger.current_runs(protocol)):
        seeds[run.candidate].append(run)
    for entry in leaderboard(ledger, protocol, metric, include=counts).entries:
        if (own := entry.candidate) in over:
            yield _Option(protocol, replace(entry, over=over[own]), seeds[own])


def _which_seed(seeds: list[Run]) -> str:
    return f"the best of its {len(seeds)} seeds on validation" if seeds[1:] else "its only seed"


def _not_trained(
    workspace: Workspace, protocol: Protocol | None, candidate: Candidate, seed: int
) -> InputError:
    command = workspace.train_command(protocol, candidate, seed)
    others = " Or choose another --protocol." if workspace.ledger.protocols()[1:] else ""
    return InputError(f"{candidate} has no finished run here.{others} Train it with:\n  {command}")
