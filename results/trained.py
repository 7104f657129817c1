"""Which finished run a user means by an architecture, a run id, or `best`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..search_spaces.architecture import Architecture
from ..search_spaces.errors import InputError
from ..search_spaces.recipe import Metric
from .confirmation import best_seed, pick
from .evaluation import Evaluation
from .goal import Goal
from .inspection import Threshold
from .learning import learning_warnings
from .records import SCREENING_SEED, Protocol, Run, Side, Status
from .standings import Measured, standings
from .workspace import FIRST_STEP, Workspace

BEST = "best"


@dataclass(frozen=True, kw_only=True)
class Trained:
    workspace: Workspace
    protocol: Protocol
    run: Run
    reason_chosen: str

    def evaluation(self, side: Side) -> Evaluation:
        return self.workspace.read_evaluation(self.run, side)

    def threshold(self, min_recall: float | None = None) -> Threshold:
        return Threshold.set_on(self.evaluation(Side.VAL), self.protocol.settings.conf, min_recall)

    def check_learnt(self) -> None:
        """Refuse a run whose threshold would call every part good, or every part defective."""
        if warnings := learning_warnings([self.run]):
            raise InputError(warnings[0])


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
            raise _not_trained(workspace, own, run.architecture, run.seed)
        return Trained(workspace=workspace, protocol=own, run=run, reason_chosen="as named")
    if re.fullmatch(r"[0-9a-f]{6,}", model):
        raise InputError(f"There is no run {model} in {workspace.root}. See 'fmsd runs'.")
    if model.lower() == BEST:
        return find_best(workspace, key, metric)
    protocol, architecture = workspace.protocol(key), Architecture.parse(model)
    runs = workspace.ledger.current_runs(protocol) if protocol else []
    seeds = [run for run in runs if run.architecture == architecture and run.status is Status.DONE]
    if not (protocol and seeds):
        raise _not_trained(workspace, protocol, architecture, 0)
    run = best_seed(seeds, metric or Metric.MAP50)
    return Trained(workspace=workspace, protocol=protocol, run=run, reason_chosen=_of(seeds))


def find_best(
    workspace: Workspace, key: str | None = None, metric: Metric | None = None
) -> Trained:
    """The highest mean validation score on the current data and split, within the last limits."""
    current = workspace.protocol(key)
    goal = (current and workspace.ledger.goal(current)) or Goal()
    metric = metric or goal.metric
    options = [
        option
        for each in workspace.ledger.protocols()
        if current and (each.data, each.split) == (current.data, current.split)
        if key in (None, each.key)
        for option in _options(workspace, each, goal, metric)
    ]
    if not options:
        raise InputError(f"No run has finished in {workspace.root}. {FIRST_STEP}")
    within = f" with {goal.limits}" if goal.limits.given else ""
    if not (allowed := [option for option in options if not option.entry.over]):
        raise InputError(
            f"The last search asked for a detector{within}, and no finished run is shown to be "
            "one. Name an architecture or a run id, or search again with other limits."
        )
    best = max(allowed, key=lambda option: (not option.entry.learnt_nothing, option.entry.accuracy))
    reason = (
        f"the highest mean validation {metric.label} ({best.entry.accuracy:.1f}) on this data and "
        f"split{within}, and {_of(best.runs)}"
    )
    run = best_seed(best.runs, metric)
    return Trained(workspace=workspace, protocol=best.protocol, run=run, reason_chosen=reason)


def _options(
    workspace: Workspace, protocol: Protocol, goal: Goal, metric: Metric
) -> Iterator[_Option]:
    """Once a search has a pick, its screening runs are left out: the best of them had luck."""
    ledger = workspace.ledger
    done = [run for run in ledger.current_runs(protocol) if run.status is Status.DONE]
    speeds = goal.speeds(protocol, ledger.timings(protocol))
    everything = standings(
        ledger,
        protocol,
        metric,
        speeds=speeds,
        limits=goal.limits,
        limits_end_to_end=goal.end_to_end,
    )
    over = {entry.architecture: entry.over for entry in everything.entries}
    if not (goal.bench or goal.target) and (last := ledger.contest(protocol.key)):
        over |= dict.fromkeys(last.finalists if last.limits == goal.limits else (), ())
    screened = {
        architecture
        for contest in ledger.contests(protocol.key)
        if (winner := pick(contest, done)) and not over[winner]
        for architecture in contest.screened
    }

    def counts(run: Run) -> bool:
        return run.seed != SCREENING_SEED or run.architecture not in screened

    for entry in standings(ledger, protocol, metric, include=counts).entries:
        runs = [run for run in done if run.architecture == entry.architecture and counts(run)]
        yield _Option(protocol, replace(entry, over=over[entry.architecture]), runs)


def _of(seeds: list[Run]) -> str:
    return f"the best of its {len(seeds)} seeds on validation" if seeds[1:] else "its only seed"


def _not_trained(
    workspace: Workspace, protocol: Protocol | None, architecture: Architecture, seed: int
) -> InputError:
    command = workspace.train_command(protocol, architecture, seed)
    others = " Or choose another --protocol." if workspace.ledger.protocols()[1:] else ""
    return InputError(
        f"{architecture} has no finished run here.{others} Train it with:\n  {command}"
    )
