"""A search of a named space: screen, promote, confirm and judge, within the time given."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice

from ...results.analysis.confirmation import pick
from ...results.analysis.promotion import by_front
from ...results.store.records import SCREENING_SEED, Confirmation
from ...search_spaces.candidate import Candidate
from ...search_spaces.ladder import GROWTH
from ...search_spaces.space import Space
from ..execution.batch import train_and_time
from ..execution.callback import Callback
from ..execution.deadline import NEVER, Deadline
from ..execution.plan import DryRun, SearchPlan
from ..execution.recorder import Failures, Recorder, recording
from ..execution.time_estimate import TimeEstimate, ending_seconds
from ..execution.timing import untimed
from ..experiment import Experiment
from .calibration import Calibration
from .promotion import Promotion, ranked
from .request import Request, SearchResult
from .screening import Screening

TRIALS = 20
LEAST_PROMOTED = 6
SHORT_RUNG_SHARE = 0.4  # of the time given, at most
REPLAN_SECONDS = 2
TYPICAL_CANDIDATES = 4  # drawn from the space, to stand in for those that Optuna will propose


def run_search(
    experiment: Experiment, space: Space, request: Request, callback: Callback
) -> SearchResult | DryRun:
    request.check(experiment)
    dry_run, deadline = request.dry_run, request.deadline
    experiment = experiment.ready_for(space.examples, dry_run=dry_run, tell=callback.tell)
    experiment = experiment.sharing_gpus(space.examples)
    goal = request.goal(experiment)
    calibration = Calibration(experiment, space.without(experiment.protocol.own_choices), goal)
    calibration.check_any_fits()
    with experiment.holding(dry_run=dry_run):
        screening = Screening(
            experiment=experiment,
            constraints=calibration.timed_for_limits(callback, deadline, dry_run=dry_run),
            trials=TRIALS if request.trials is None else request.trials,
            metric=goal.metric,
            min_fps=goal.limits.fps,
            with_papers=request.with_papers,
        )
        short = _short_rung(screening) if request.uses_ladder else None
        promotion = Promotion(screening=screening, goal=goal, seeds=request.fresh_seeds)
        callback.plan(plan := _plan(_above(short, promotion), short))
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
            promotion = _above(short, promotion)
        with recording(experiment, callback, request.command) as recorder:
            experiment.workspace.ledger.save_goal(experiment.protocol, goal)
            recorder.gave_up, confirmation = failures.gave_up, None
            if not recorder.gave_up:
                reserved = _reserve(plan, promotion, closing)
                _screen(recorder, "Searching", promotion.screening, calibration, closing, reserved)
            if not recorder.gave_up:
                confirmation = _confirm(recorder, plan, promotion, closing)
    return _result(recorder, request, promotion, confirmation, short, failures)


def _short_rung(last: Screening) -> Screening | None:
    """None where it would save little. Candidates that have had a whole run need no short one."""
    experiment, whole = last.experiment, last.experiment.protocol.settings.epochs
    epochs = max(whole // GROWTH, experiment.shortest_budget)
    if 2 * epochs > whole or {"epochs", "steps_per_epoch"} & last.constraints.space.options.keys():
        return None
    shorter, done = experiment.having(epochs=epochs), last.plan().reused
    skipped = {c for c in done if c not in last.papers and not shorter.run(c, SCREENING_SEED)}
    trials = len(last.sample(last.trials)) - len(skipped)
    if trials * epochs + LEAST_PROMOTED * whole >= trials * whole:
        return None
    skipped.update(last.papers)
    return replace(
        last, experiment=shorter, trials=trials, with_papers=False, skipped=frozenset(skipped)
    )


def _above(short: Screening | None, promotion: Promotion) -> Promotion:
    """Its screening takes only those that the short rung promotes, as that stands now."""
    if short is None:
        return promotion
    board = ranked(short.experiment, promotion.goal, short.is_trial)
    promoted = [each.candidate for each in by_front(board)[: _promoted_of(short)]]
    ids = (board.protocol.run_id(each.candidate, SCREENING_SEED) for each in board.entries)
    screening = replace(promotion.screening, trials=0, promoted=promoted)
    return replace(promotion, screening=screening, shorter_runs=tuple(ids))


def _promoted_of(short: Screening) -> int:
    return max(short.trials // GROWTH, LEAST_PROMOTED)


def _plan(promotion: Promotion, short: Screening | None) -> SearchPlan:
    screening, experiment = promotion.screening, promotion.screening.experiment
    short_runs = short.plan().to_train if short else 0
    first = (replace(screening, promoted=()) if short_runs else screening).plan()
    wanted = [(candidate, SCREENING_SEED) for candidate in (*first.reused, *first.queued)]
    missing = wanted[len(first.reused) :]
    typical = screening.sample(TYPICAL_CANDIDATES) or first.queued or first.reused
    if first.to_train or short_runs or (promotion.goal.limits.fps and any(untimed(experiment))):
        confirming = promotion.stand_ins(typical)
    else:
        confirmation = promotion.confirmation()
        wanted += confirmation.runs if confirmation else []
        missing += (fresh := promotion.missing(confirmation))
        confirming = [candidate for candidate, _ in fresh]
    short_epochs = short.experiment.protocol.settings.epochs if short else 0
    to_promote = _promoted_of(short) if short and short_runs else 0

    def stand_ins(count: int) -> list[Candidate]:
        return list(islice(cycle(typical), count))

    return SearchPlan(
        experiment=experiment,
        wanted=wanted,
        missing=missing,
        phases=[
            [each.plus(f"epochs={short_epochs}") for each in stand_ins(short_runs)],
            [*first.queued, *stand_ins(first.to_propose + to_promote)],
            confirming,
        ],
        at_once=experiment.devices.slots,
        goal=promotion.goal,
        reused=first.reused,
        queued=first.queued,
        to_propose=first.to_propose,
        to_promote=to_promote,
        short_epochs=short_epochs,
        exhausts_space=first.exhausts_space,
        fresh_seeds=promotion.seeds,
    )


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
