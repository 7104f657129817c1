"""A search of the space `auto`, which makes every choice from the data and the time."""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice, takewhile
from statistics import median

from ...results.analysis.leaderboard import Leaderboard
from ...results.store.records import SCREENING_SEED, Confirmation, Run, Status, Subset
from ...search_spaces.candidate import Candidate
from ...search_spaces.ladder import Ladder, Rung
from ..execution.batch import train_and_time
from ..execution.callback import Callback
from ..execution.deadline import Deadline
from ..execution.plan import DryRun
from ..execution.recorder import Failures, Recorder, recording
from ..execution.time_estimate import STOPPING_SECONDS, ending_seconds
from ..execution.timing import time_finished
from ..experiment import Experiment, Wanted
from .auto_setup import AutoSetup
from .finalists import ranked
from .request import Request, SearchResult
from .rungs import FINALISTS, RungPlanner, RunTime


def run_auto(experiment: Experiment, request: Request, callback: Callback) -> SearchResult | DryRun:
    request.check(experiment)
    with experiment.locked(dry_run=request.dry_run):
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
        # Making a rung's protocol profiles the data and hashes the backbones' weights.
        self._with_settings = cache(self._experiment.with_settings)

    def run(self) -> SearchResult:
        self._try_many()
        rungs = list(self._ladder.rungs[:1])
        while rungs and not (rungs[-1].is_last or self._left or self._failures.gave_up):
            if (rung := self._rung_after(len(rungs) - 1)) is None:
                self._left = int(any(not each.over for each in self._board(rungs[-1]).entries))
                break
            self._train(rung, rungs)
            rungs.append(rung)
        return self._result(rungs)

    def _try_many(self) -> None:
        """The first rung. Runs that earlier commands have left there count as its trials."""
        setup, first, stored = self._setup, self._setup.first_rung, self._ladder.rungs[:1]
        started = [run.candidate for run in self._trials()]
        certain = stored[0].candidates if stored else dict.fromkeys([*setup.promised, *started])
        wanted = [(each, SCREENING_SEED) for each in certain]
        room = 0 if stored else max(self._ladder.trials - len(certain), 0)
        with self._recording(first) as recorder:
            self._save(self._ladder)
            train_and_time(
                recorder,
                "Trying short runs",
                wanted,
                proposals=islice(self._while_there_is_time(certain), room),
                proposal_count=room,
                deadline=self._closing,
            )
        runs = [first.run(*each) for each in wanted] if stored else self._trials()
        self._failures = recorder.failures(runs)
        self._left = recorder.left_of(
            len(first.to_train({*wanted, *((r.candidate, r.seed) for r in runs if r)}))
        )
        if not (stored or self._left or recorder.gave_up):
            tried = tuple(run.candidate for run in self._trials())
            self._save(self._ladder.plus(Rung(epochs=self._ladder.first_epochs, candidates=tried)))

    def _trials(self) -> list[Run]:
        return list(filter(self._setup.is_trial, self._setup.first_rung.runs()))

    def _while_there_is_time(self, taken: Container[Candidate]) -> Iterator[Wanted]:
        """The other starters, and then Optuna's proposals. A given number of trials is kept to."""
        setup = self._setup
        spent = sum(run.seconds for run in self._trials()) / setup.first_rung.devices.slots
        end = Deadline.after(setup.first_seconds - spent if self._request.trials is None else None)
        starters = ((each, SCREENING_SEED) for each in setup.starters if each not in taken)
        proposals = setup.screening.proposals(self._ladder.trials)
        return takewhile(lambda _: not end.passed, chain(starters, proposals))

    def _rung_after(self, number: int) -> Rung | None:
        if self._ladder.rungs[number + 1 :]:
            return self._ladder.rungs[number + 1]
        below = self._ladder.rungs[number]
        experiment, times = self._under(below), self._times(below)
        rung = RungPlanner(
            board=self._board(below),
            times=times,
            usual=self._setup.usual,
            recipe_epochs=self._experiment.protocol.settings.epochs,
            steps_per_epoch=experiment.steps_in_epoch(),
            seconds=self._closing.left - _to_cut_short(times.values()),
            at_once=experiment.devices.slots,
            most_seeds=self._request.fresh_seeds,
            fixed_epochs=self._setup.fixed_epochs,
            folds=self._ladder.folds or 1,
            folds_done=below.folds,
        ).next_rung()
        if rung:
            self._save(self._ladder.plus(rung))
        return rung

    def _times(self, rung: Rung) -> dict[Candidate, RunTime]:
        experiment = self._under(rung)
        split, curve = experiment.fold_for(0) or experiment.split, experiment.workspace.ledger.curve
        test_share = len(split.digests(Subset.TEST)) / len(split.digests(Subset.VAL))
        own_steps = experiment.settings.steps_in_epoch(len(split.digests(Subset.TRAIN)))
        growth = experiment.steps_in_epoch() / own_steps  # A fold has fewer images to pass over.
        done = (run for run in self._runs_on(rung) if run.val)
        return {run.candidate: RunTime.of(curve(run.id), growth, test_share) for run in done}

    def _train(self, rung: Rung, below: Sequence[Rung]) -> None:
        with self._recording(experiment := self._under(rung)) as recorder:
            if rung.is_last:
                self._train_finalists(recorder, rung, below)
            else:
                on_folds = f", on {rung.folds} folds" * (rung.folds > 1)
                activity = f"Training the best again for {rung.epochs} epochs{on_folds}"
                train_and_time(recorder, activity, rung.runs, deadline=self._closing)
        self._left = recorder.left_of(len(experiment.to_train(rung.runs)))
        self._failures = self._failures.plus(recorder.failures(self._runs_on(rung)))

    def _train_finalists(self, recorder: Recorder, rung: Rung, below: Sequence[Rung]) -> None:
        """If time runs out, each competes with what it has learnt by then."""
        experiment, (_, seed), times = recorder.experiment, rung.runs[0], self._times(below[-1])
        # Until they are recorded as finalists, `clean` could take their weights.
        self._confirm(rung, rung.candidates, below)
        train_and_time(
            recorder,
            f"Training the finalists for {rung.epochs} epochs",
            rung.runs,
            deadline=self._closing,
            reserved_seconds=partial(_to_cut_short, times.values()),
            for_weights=True,
        )
        contenders = (*rung.candidates, *self._score_late(recorder, rung, below[-1]))
        ended = [each for each in contenders if experiment.is_over(experiment.run(each, seed))]
        self._confirm(rung, ended, below)

    def _score_late(self, recorder: Recorder, rung: Rung, below: Rung) -> list[Candidate]:
        """The most promising first, while there is time. Returns their new names."""
        (_, seed), times, shortened = rung.runs[0], self._times(below), []
        finalists = (
            e.candidate for e in self._board(below).entries if rung.holds(e.candidate, seed)
        )
        for run in filter(None, (recorder.experiment.run(each, seed) for each in finalists)):
            is_late = run.status is Status.STOPPED and run.epochs > below.epochs
            if is_late and self._closing.left > times[run.candidate].ending:
                recorder.begin(f"Scoring {run.candidate} as it is", 1)
                shortened.append(recorder.finish_early(run))
        if shortened:
            time_finished(recorder, self._closing)
        return shortened

    def _confirm(self, rung: Rung, finalists: Sequence[Candidate], below: Sequence[Rung]) -> None:
        if rung.fresh_seeds and finalists:
            shorter = [run for each in below for run in self._runs_on(each)]
            shorter += [
                r for r in self._runs_on(rung) if r.candidate not in (*rung.candidates, *finalists)
            ]
            confirmation = Confirmation(
                finalists=tuple(finalists),
                baseline=None,
                paper_model=None,
                seeds=rung.fresh_seeds,
                metric=self._goal.metric,
                limits=self._goal.limits,
                shorter_runs=tuple(run.id for run in shorter),
            )
            key = self._under(rung).protocol.key
            self._experiment.workspace.ledger.save_confirmation(key, confirmation)

    def _under(self, rung: Rung) -> Experiment:
        """The finalists need no folds, and so train on more images."""
        return self._with_settings(
            epochs=rung.epochs, folds=0 if rung.is_last else self._ladder.folds
        )

    def _runs_on(self, rung: Rung) -> list[Run]:
        return [run for run in self._under(rung).runs() if _is_on(rung, run)]

    def _result(self, rungs: Sequence[Rung]) -> SearchResult:
        first = self._setup.first_rung
        board = self._board(rungs[0]) if rungs else ranked(first, self._goal, self._setup.is_trial)
        last = self._under(rungs[-1]) if rungs else first
        is_final = bool(rungs and rungs[-1].fresh_seeds)
        shows_last = bool(rungs and rungs[-1].is_last and not is_final)  # It has no other table.
        finalists = self._board(rungs[-1]) if rungs else board
        return SearchResult.of(
            last,
            last.workspace.ledger.confirmation(last.protocol.key) if is_final else None,
            # That a tiny network learns nothing in a short run says nothing of the data.
            leaderboard=finalists if shows_last else replace(board, warnings=finalists.warnings),
            finalists=finalists,
            fresh_seeds=self._request.fresh_seeds,
            runs_left=self._left,
            failures=self._failures,
        )

    def _board(self, rung: Rung) -> Leaderboard:
        return ranked(self._under(rung), self._goal, partial(_is_on, rung))

    def _save(self, ladder: Ladder) -> None:
        self._ladder = ladder
        self._experiment.workspace.ledger.save_ladder(self._setup.key, ladder)

    @contextmanager
    def _recording(self, experiment: Experiment) -> Iterator[Recorder]:
        with recording(experiment, self._callback, self._request.command) as recorder:
            experiment.workspace.ledger.save_goal(experiment.protocol, self._goal)
            yield recorder


def _is_on(rung: Rung, run: Run) -> bool:
    return rung.holds(run.candidate, run.seed)


def _to_cut_short(times: Iterable[RunTime]) -> float:
    """The seconds in which Ray can go, and the best two of the late runs be scored."""
    return STOPPING_SECONDS + 2 * median([each.ending for each in times] or [0])
