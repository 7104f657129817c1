"""A search of the space `auto`, which makes every choice from the data and the time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice

from ...results.analysis.leaderboard import Leaderboard
from ...results.store.records import SCREENING_SEED, Confirmation, Run, Status
from ...search_spaces.candidate import Candidate
from ...search_spaces.ladder import Ladder, Rung
from ..execution.batch import train_and_time
from ..execution.callback import Callback
from ..execution.deadline import Deadline
from ..execution.plan import DryRun
from ..execution.recorder import Failures, Recorder, recording
from ..execution.time_estimate import ending_seconds
from ..experiment import Experiment, Wanted
from .auto_setup import AutoSetup
from .promotion import ranked
from .request import Request, SearchResult
from .rungs import FINALISTS, Climb, RunTime


def run_auto(experiment: Experiment, request: Request, callback: Callback) -> SearchResult | DryRun:
    with experiment.holding(dry_run=request.dry_run):
        setup = AutoSetup.of(experiment, request, callback)
        callback.plan(plan := setup.plan())
        if request.dry_run:
            return DryRun([plan], max(setup.ladder.trials - len(plan.wanted), 0))
        return _Search(setup, callback).run()


class _Search:
    def __init__(self, setup: AutoSetup, callback: Callback) -> None:
        self._setup, self._callback, self._ladder = setup, callback, setup.ladder
        self._experiment, self._request, self._goal = setup.experiment, setup.request, setup.goal
        ending = ending_seconds(self._experiment, FINALISTS, self._goal.metric)
        self._closing = self._request.deadline.sooner(ending)
        self._failures, self._left = Failures(), 0

    def run(self) -> SearchResult:
        self._try_many()
        rungs = list(self._ladder.rungs[:1])
        while rungs and not (rungs[-1].fresh_seeds or self._left or self._failures.gave_up):
            if (rung := self._rung_after(len(rungs) - 1)) is None:
                break
            rungs.append(rung)
            self._train(rung, rungs[:-1])
        return self._result(rungs)

    def _try_many(self) -> None:
        first = self._setup.first_rung
        with self._recording(first) as recorder:
            self._save(self._ladder)
            if self._ladder.rungs:
                wanted = [(each, SCREENING_SEED) for each in self._ladder.rungs[0].candidates]
                train_and_time(recorder, "Trying short runs", wanted, deadline=self._closing)
                return
            count = max(self._ladder.trials - len(tried := self._tried()), 0)
            train_and_time(
                recorder,
                "Trying short runs",
                [],
                proposals=islice(self._in_time(tried), count),
                proposal_count=count,
                deadline=self._closing,
            )
        if self._closing.passed or not self._tried():
            self._left = recorder.left_of(max(self._ladder.trials - len(self._tried()), 0))
        elif not recorder.gave_up:
            done = tuple(run.candidate for run in self._tried() if run.status is Status.DONE)
            self._save(self._ladder.plus(Rung(epochs=self._ladder.first_epochs, candidates=done)))

    def _tried(self) -> list[Run]:
        setup = self._setup
        return [
            r for r in setup.first_rung.runs() if setup.is_trial(r) and setup.first_rung.is_over(r)
        ]

    def _in_time(self, tried: Sequence[Run]) -> Iterator[Wanted]:
        """The starters, and then Optuna's proposals, for as long as the first rung may last."""
        setup, first = self._setup, self._setup.first_rung
        spent = sum(run.seconds for run in tried) / first.devices.slots
        end = Deadline.after(setup.first_seconds - spent)
        unfinished = [run.candidate for run in first.runs() if setup.is_trial(run)]
        over = {run.candidate for run in tried}
        known = [c for c in dict.fromkeys([*setup.starters, *unfinished]) if c not in over]
        proposals = setup.screening.proposals(self._ladder.trials)
        for candidate, seed in chain(((each, SCREENING_SEED) for each in known), proposals):
            is_promised = self._request.trials is not None or candidate in (
                *setup.promised,
                *unfinished,
            )
            if is_promised or not end.passed:
                yield candidate, seed
            elif candidate not in known:
                return

    def _rung_after(self, number: int) -> Rung | None:
        if self._ladder.rungs[number + 1 :]:
            return self._ladder.rungs[number + 1]
        below = self._ladder.rungs[number]
        experiment, board = self._experiment.lasting(below.epochs), self._board(below)
        done = (run for run in experiment.runs() if _is_on(below, run) and run.val)
        rung = Climb(
            board=board,
            times={r.candidate: RunTime.of(experiment.workspace.ledger.curve(r.id)) for r in done},
            usual=self._setup.auto.starters[0],
            recipe_epochs=self._experiment.protocol.settings.epochs,
            steps_per_epoch=experiment.steps_in_epoch(),
            seconds=self._closing.left,
            at_once=experiment.devices.slots,
            most_seeds=self._request.fresh_seeds,
            fixed_epochs=self._setup.fixed_epochs,
        ).next_rung()
        if rung:
            self._save(self._ladder.plus(rung))
        return rung

    def _train(self, rung: Rung, below: Sequence[Rung]) -> None:
        experiment, wanted = self._experiment.lasting(rung.epochs), _runs_of(rung)
        kind = "the finalists" if rung.fresh_seeds else "the best again"
        with self._recording(experiment) as recorder:
            self._confirm(rung, below, rung.candidates)  # or `clean` could take their weights
            activity = f"Training {kind} for {rung.epochs} epochs"
            train_and_time(
                recorder,
                activity,
                wanted,
                deadline=self._closing,
                for_weights=bool(rung.fresh_seeds),
            )
            self._left = recorder.left_of(len(experiment.to_train(wanted)))
            # If time ran out, those that have finished compete among themselves for now.
            self._confirm(
                rung,
                below,
                [c for c in rung.candidates if experiment.is_over(experiment.run(c, 1))],
            )

    def _confirm(self, rung: Rung, below: Sequence[Rung], finalists: Sequence[Candidate]) -> None:
        if not (rung.fresh_seeds and finalists):
            return
        shorter = (
            self._experiment.lasting(each.epochs).protocol.run_id(*run)
            for each in below
            for run in _runs_of(each)
        )
        confirmation = Confirmation(
            finalists=tuple(finalists),
            baseline=None,
            paper_model=None,
            seeds=rung.fresh_seeds,
            metric=self._goal.metric,
            limits=self._goal.limits,
            shorter_runs=tuple(shorter),
        )
        key = self._experiment.lasting(rung.epochs).protocol.key
        self._experiment.workspace.ledger.save_confirmation(key, confirmation)

    def _result(self, rungs: Sequence[Rung]) -> SearchResult:
        first = self._setup.first_rung
        board = self._board(rungs[0]) if rungs else ranked(first, self._goal, self._setup.is_trial)
        last = self._experiment.lasting(rungs[-1].epochs) if rungs else first
        is_final = bool(rungs and rungs[-1].fresh_seeds)
        return SearchResult.of(
            last,
            last.workspace.ledger.confirmation(last.protocol.key) if is_final else None,
            leaderboard=board,
            finalists=self._board(rungs[-1]) if rungs else board,
            fresh_seeds=self._request.fresh_seeds,
            runs_left=self._left,
            failures=self._failures,
        )

    def _board(self, rung: Rung) -> Leaderboard:
        return ranked(self._experiment.lasting(rung.epochs), self._goal, partial(_is_on, rung))

    def _save(self, ladder: Ladder) -> None:
        self._ladder = ladder
        self._experiment.workspace.ledger.save_ladder(self._setup.key, ladder)

    @contextmanager
    def _recording(self, experiment: Experiment) -> Iterator[Recorder]:
        with recording(experiment, self._callback, self._request.command) as recorder:
            experiment.workspace.ledger.save_goal(experiment.protocol, self._goal)
            yield recorder
        self._failures = self._failures.plus(recorder.failures(recorder.runs.values()))


def _runs_of(rung: Rung) -> list[Wanted]:
    seeds = range(1, rung.fresh_seeds + 1) or [SCREENING_SEED]
    return [(candidate, seed) for seed in seeds for candidate in rung.candidates]


def _is_on(rung: Rung, run: Run) -> bool:
    return (run.candidate, run.seed) in _runs_of(rung)
