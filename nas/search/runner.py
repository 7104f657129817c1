"""A search from start to end: calibrate, screen, confirm and judge, within the time given."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice
from typing import NamedTuple

from ...results.analysis.confirmation import pick
from ...results.analysis.leaderboard import Leaderboard
from ...results.analysis.outcome import Outcome, judge
from ...results.analysis.selection import Trained, find_best
from ...results.costs.bench_file import BenchFile
from ...results.costs.frame_rates import FpsMethod
from ...results.costs.goal import Goal
from ...results.costs.limits import Limits
from ...results.store.records import SCREENING_SEED, Confirmation
from ...search_spaces.errors import InputError
from ...search_spaces.settings import Metric
from ...search_spaces.space import Space
from ..execution.batch import train_and_time
from ..execution.callback import Callback, Phase
from ..execution.deadline import NEVER, Deadline
from ..execution.plan import DryRun, SearchPlan
from ..execution.recorder import Failures, Recorder, recording
from ..execution.time_estimate import TimeEstimate, ending_seconds
from ..execution.timing import untimed
from ..experiment import Experiment
from .calibration import Calibration
from .promotion import Promotion
from .screening import Screening

REPLAN_SECONDS = 2
TYPICAL_CANDIDATES = 4  # drawn from the space, to stand in for those that Optuna will propose


class SearchResult(NamedTuple):
    leaderboard: Leaderboard
    outcome: Outcome | None
    best: Trained | None  # what `best` means now, which can be a run from outside this search
    fresh_seeds: int
    runs_left: int  # that there was no time for
    failures: Failures


def run_search(
    experiment: Experiment,
    space: Space,
    *,
    trials: int,
    fresh_seeds: int,
    limits: Limits,
    metric: Metric,
    target: BenchFile | None,
    with_papers: bool,
    stops_early: bool,
    deadline: Deadline,
    dry_run: bool,
    callback: Callback,
    command: str = "",
) -> SearchResult | DryRun:
    goal = Goal(
        metric=metric,
        limits=limits,
        setup=None if target else experiment.timing_setup,
        target=target,
        end_to_end=experiment.fps is FpsMethod.END_TO_END,
    )
    experiment = experiment.ready_for(space.examples, dry_run=dry_run, tell=callback.tell)
    experiment = experiment.sharing_gpus(space.examples)
    calibration = Calibration(experiment, space.without(experiment.protocol.own_choices), goal)
    calibration.check_any_fits()
    with experiment.holding(dry_run=dry_run):
        timings = []
        if limits.fps and not target:
            callback.begin(Phase(activity="Timing some of the space's graphs"))
            timings = calibration.time(deadline)
            if not dry_run:
                experiment.workspace.ledger.save_timings(timings)
        calibration.check_any_fits(constraints := calibration.constraints(timings))
        screening = Screening(
            experiment=experiment,
            constraints=constraints,
            trials=trials,
            metric=metric,
            min_fps=limits.fps,
            with_papers=with_papers,
            stops_early=stops_early,
        )
        promotion = Promotion(screening=screening, goal=goal, seeds=fresh_seeds)
        callback.plan(plan := _plan(promotion))
        if dry_run:
            return DryRun([plan], plan.to_propose)
        judged = len(promotion.stand_ins([space.examples[0]]))
        closing = deadline.sooner(ending_seconds(experiment, judged, metric))
        with recording(experiment, callback, command) as recorder:
            experiment.workspace.ledger.save_goal(experiment.protocol, goal)
            _screen(recorder, plan, promotion, calibration, closing)
            confirmation = (
                None if recorder.gave_up else _confirm(recorder, plan, promotion, closing)
            )
    return _result(recorder, promotion, confirmation, is_hurried=deadline != NEVER)


def _plan(promotion: Promotion) -> SearchPlan:
    screening, experiment = promotion.screening, promotion.screening.experiment
    first = screening.plan()
    wanted = [(candidate, SCREENING_SEED) for candidate in (*first.reused, *first.queued)]
    missing = wanted[len(first.reused) :]
    typical = screening.sample(TYPICAL_CANDIDATES) or first.queued or first.reused
    if first.to_train or (promotion.goal.limits.fps and any(untimed(experiment))):
        confirming = promotion.stand_ins(typical)
    else:
        confirmation = promotion.confirmation()
        wanted += confirmation.runs if confirmation else []
        missing += (fresh := promotion.missing(confirmation))
        confirming = [candidate for candidate, _ in fresh]
    return SearchPlan(
        experiment=experiment,
        wanted=wanted,
        missing=missing,
        phases=[[*first.queued, *islice(cycle(typical), first.to_propose)], confirming],
        at_once=experiment.devices.slots,
        kept_checkpoints=first.to_propose // 2 if screening.stops_early else 0,
        goal=promotion.goal,
        reused=first.reused,
        queued=first.queued,
        to_propose=first.to_propose,
        exhausts_space=first.exhausts_space,
        fresh_seeds=promotion.seeds,
    )


def _screen(
    recorder: Recorder,
    plan: SearchPlan,
    promotion: Promotion,
    calibration: Calibration,
    closing: Deadline,
) -> None:
    screening = promotion.screening
    if plan.to_screen and calibration.untimed():
        recorder.begin("Timing some of the space's graphs")
        recorder.experiment.workspace.ledger.save_timings(calibration.time(closing))
        screening = replace(screening, constraints=calibration.constraints())
    recorder.reuse((candidate, SCREENING_SEED) for candidate in plan.reused)
    train_and_time(
        recorder,
        "Searching",
        [(candidate, SCREENING_SEED) for candidate in plan.queued],
        proposals=screening.proposals(plan.to_propose),
        proposal_count=plan.to_propose,
        deadline=closing,
        reserved_seconds=_reserve(plan, promotion, closing),
        prune=screening.prune,
    )


def _reserve(plan: SearchPlan, promotion: Promotion, closing: Deadline) -> Callable[[], float]:
    """Screening must leave time for what follows it, reckoned by the latest runs."""
    total = closing.left

    @lru_cache(maxsize=1)
    def reserved(_moment: float) -> float:
        if closing == NEVER or (estimate := _latest_estimate(plan)) is None:
            return 0
        graphs, end_to_end = untimed(plan.experiment)
        timing = estimate.seconds_to_time(len(graphs) + len(end_to_end))
        return timing + promotion.seconds_to_reserve(estimate, plan.phases[0], total)

    return lambda: reserved(time.monotonic() // REPLAN_SECONDS)


def _confirm(
    recorder: Recorder, plan: SearchPlan, promotion: Promotion, closing: Deadline
) -> Confirmation | None:
    estimate = None if closing == NEVER else _latest_estimate(plan)
    if (confirmation := promotion.confirmation_within(closing.left, estimate)) is None:
        return None
    # It is saved before its runs too, or `clean` could take a finalist's weights meanwhile.
    promotion.save(confirmation)
    train_and_time(recorder, "Confirming the finalists", confirmation.runs, deadline=closing)
    confirmation = promotion.save(confirmation)
    if picked := pick(confirmation, recorder.experiment.runs()):
        wanted = [(picked.candidate, picked.run.seed)]
        if recorder.experiment.to_train(wanted, for_weights=True):
            train_and_time(
                recorder, "Training the pick again", wanted, deadline=closing, for_weights=True
            )
    return confirmation


def _latest_estimate(plan: SearchPlan) -> TimeEstimate | None:
    estimate = (plan.estimate or TimeEstimate(experiment=plan.experiment, paces=[])).updated()
    return estimate if estimate.paces else None


def _result(
    recorder: Recorder, promotion: Promotion, confirmation: Confirmation | None, *, is_hurried: bool
) -> SearchResult:
    experiment, best, left = recorder.experiment, None, 0
    board = promotion.leaderboard(confirmation)
    picked = pick(confirmation, experiment.runs()) if confirmation else None
    with suppress(InputError):  # No run has finished, or none is within the limits.
        best = find_best(experiment.workspace)
    if is_hurried:
        unconfirmed = promotion.missing(promotion.confirmation())
        left = recorder.left_of(promotion.screening.plan().to_train + len(unconfirmed))
    return SearchResult(
        leaderboard=board,
        outcome=judge(experiment.workspace, experiment.protocol, picked) if picked else None,
        best=best,
        fresh_seeds=promotion.seeds,
        runs_left=left,
        failures=recorder.failures(
            r for r in board.unfinished if r.id in recorder.runs or r.fails_again
        ),
    )
