"""A search of a named space: screen, promote, confirm and judge, within the time given."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from ...results.analysis.confirmation import pick
from ...results.store.records import SCREENING_SEED, Confirmation
from ...search_spaces.space import Space
from ..execution.batch import train_and_time
from ..execution.callback import Callback
from ..execution.deadline import NEVER, Deadline
from ..execution.plan import DryRun, SearchPlan
from ..execution.recorder import Failures, Recorder, recording
from ..execution.time_estimate import TimeEstimate, ending_seconds
from ..execution.timing import untimed
from ..experiment import Experiment
from ..models.checking import fitted_to_files
from .calibration import Calibration
from .finalists import Promotion, ranked
from .planning import plan_search
from .request import Request, SearchResult
from .screening import Screening
from .short_rung import short_rung, with_promoted

TRIALS = 20
SHORT_RUNG_SHARE = 0.4  # of the time given, at most
REPLAN_SECONDS = 2


def run_search(
    experiment: Experiment, space: Space, request: Request, callback: Callback
) -> SearchResult | DryRun:
    request.check(experiment)
    dry_run, deadline, space = request.dry_run, request.deadline, fitted_to_files(space)
    experiment = experiment.ready_for(space.examples, dry_run=dry_run, tell=callback.tell)
    experiment = experiment.sharing_gpus(space.examples)
    goal = request.goal(experiment)
    calibration = Calibration(experiment, space.without(experiment.protocol.own_choices), goal)
    calibration.check_any_fits()
    with experiment.locked(dry_run=dry_run):
        screening = Screening(
            experiment=experiment,
            constraints=calibration.timed_for_limits(callback, deadline, dry_run=dry_run),
            trials=TRIALS if request.trials is None else request.trials,
            metric=goal.metric,
            min_fps=goal.limits.fps,
            with_papers=request.with_papers,
        )
        short = short_rung(screening) if request.uses_ladder else None
        promotion = Promotion(screening=screening, goal=goal, seeds=request.fresh_seeds)
        callback.plan(plan := plan_search(promotion, short))
        if dry_run:
            return DryRun([plan], plan.to_propose + plan.short_runs)
        judged = len(promotion.stand_ins([space.examples[0]]))
        closing = deadline.sooner(ending_seconds(experiment, judged, goal.metric))
        failures = Failures()
        if short:
            with recording(short.experiment, callback) as recorder:
                experiment.workspace.ledger.save_goal(experiment.protocol, goal)
                later = 0 if closing == NEVER else (1 - SHORT_RUNG_SHARE) * closing.left
                _screen(recorder, "Trying short runs", short, calibration, closing, lambda: later)
            failures = recorder.failures(recorder.runs.values())
            promotion = with_promoted(short, promotion)
        with recording(experiment, callback, request.command) as recorder:
            experiment.workspace.ledger.save_goal(experiment.protocol, goal)
            recorder.gave_up, confirmation = failures.gave_up, None
            if not recorder.gave_up:
                reserved = _reserve(plan, promotion, closing)
                _screen(recorder, "Searching", promotion.screening, calibration, closing, reserved)
            if not recorder.gave_up:
                confirmation = _confirm(recorder, plan, promotion, closing)
    return _result(recorder, request, promotion, confirmation, short, failures)


def _screen(
    recorder: Recorder,
    activity: str,
    screening: Screening,
    calibration: Calibration,
    closing: Deadline,
    reserved_seconds: Callable[[], float],
) -> None:
    plan = screening.plan()
    if plan.to_train and calibration.untimed():
        recorder.begin("Timing some of the space's graphs")
        recorder.experiment.workspace.ledger.save_timings(calibration.time(closing))
        screening = replace(screening, constraints=calibration.constraints())
    recorder.reuse((candidate, SCREENING_SEED) for candidate in plan.reused)
    train_and_time(
        recorder,
        activity,
        [(candidate, SCREENING_SEED) for candidate in plan.queued],
        proposals=screening.proposals(plan.to_propose),
        proposal_count=plan.to_propose,
        deadline=closing,
        reserved_seconds=reserved_seconds,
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
        return timing + promotion.seconds_to_reserve(estimate, plan.phases[1], total)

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
    recorder: Recorder,
    request: Request,
    promotion: Promotion,
    confirmation: Confirmation | None,
    short: Screening | None,
    short_failures: Failures,
) -> SearchResult:
    board, left = promotion.leaderboard(confirmation), 0
    if request.allowed is not None:
        unscreened = sum(each.plan().to_train for each in (short, promotion.screening) if each)
        left = recorder.left_of(unscreened + len(promotion.missing(promotion.confirmation())))
    failures = recorder.failures(
        r for r in board.unfinished if r.id in recorder.runs or r.fails_again
    )
    below = ranked(short.experiment, promotion.goal, short.is_trial) if short else None
    return SearchResult.of(
        recorder.experiment,
        confirmation,
        leaderboard=replace(board, rung_below=below),
        finalists=board,
        fresh_seeds=promotion.seeds,
        runs_left=left,
        failures=short_failures.plus(failures),
    )
