"""The one writer of a workspace: it turns what training reports into ledger rows and files."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...results.metrics.average_precision import score
from ...results.store.files import checksum, remove, write
from ...results.store.records import Epoch, Run, Status, Subset
from ...search_spaces.candidate import Candidate
from ...search_spaces.model_file import files_in_use
from ...search_spaces.shape import Shape
from ..costs.counts import cost_of
from ..data.cache import ImageCache, numbers_in, open_cache
from ..data.splits.known_images import KnownImages
from ..experiment import Experiment, Wanted
from ..training.events import Event, Failed, Finished, Job, Progressed
from ..training.trainer import train
from .callback import Callback, Phase, RunState
from .checkpoints import Checkpoints


class Failure(NamedTuple):
    run: Run
    log: Path
    is_old: bool  # It failed in an earlier command, and would fail again.


class Failures(NamedTuple):
    runs: Sequence[Failure] = ()
    gave_up: bool = False  # So many failed in the same way that the rest were not started.

    def plus(self, others: "Failures") -> "Failures":
        return Failures([*self.runs, *others.runs], self.gave_up or others.gave_up)


class Prepared(NamedTuple):
    run: Run
    job: Job


class Recorder:
    def __init__(self, experiment: Experiment, callback: Callback) -> None:
        self.experiment, self.callback = experiment, callback
        self.runs: dict[str, Run] = {}  # those started here, as they stand now
        self.gave_up = False
        self._workspace, self._protocol = experiment.workspace, experiment.protocol
        self._phase = Phase(activity="Training")
        self._checkpoints = Checkpoints(self._workspace)
        self._is_ending = False
        self._caches: dict[Shape, ImageCache] = {}
        # Finished runs that train again for a lost file. Their records stand until they finish.
        self._repeated: set[str] = set()

    def begin(self, activity: str, runs: int = 0, at_once: int = 1) -> None:
        self._phase = Phase(activity=activity, total=runs, at_once=at_once)
        self.callback.begin(self._phase)

    def cache(self, shape: Shape) -> ImageCache:
        if shape not in self._caches:
            path, callback = self._workspace.image_cache(self._protocol.data, shape), self.callback
            dataset, split = self.experiment.dataset, self.experiment.split
            self._caches[shape] = open_cache(
                dataset, split, shape, path, callback.tell, self._track
            )
        return self._caches[shape]

    @contextmanager
    def preparer(self) -> Iterator[Executor]:
        """A thread for `prepare`. At the end it gives up any packing, which could take minutes."""
        with ThreadPoolExecutor(1) as executor:
            try:
                yield executor
            finally:
                self._is_ending = True
        self._is_ending = False

    def _track(self, results: Iterable[Any], activity: str, total: int) -> Iterator[Any]:
        for each in self.callback.track(results, activity, total):
            if self._is_ending:
                raise CancelledError
            yield each

    def reuse(self, wanted: Iterable[Wanted]) -> None:
        """Those that trained under another protocol now belong to this one too."""
        self._workspace.ledger.share(list(filter(None, (self.experiment.run(*w) for w in wanted))))

    def finish_early(self, run: Run) -> Candidate:
        """Score what a stopped run has learnt so far, as the run of a candidate that ends there."""
        candidate = run.candidate.plus(f"stop_after={run.epochs}")
        is_missing = self.experiment.to_train([(candidate, run.seed)], for_weights=True)
        if is_missing and self._checkpoints.copy(
            run.id, self._protocol.run_id(candidate, run.seed)
        ):
            self.train_here(candidate, run.seed)
        return candidate

    def left_of(self, missing: int) -> int:
        """How many of the runs that are still missing there was no time for."""
        failed = [run for run in self.runs.values() if run.status is Status.FAILED]
        retryable = sum(not self.experiment.is_over(run) for run in failed)
        return 0 if self.gave_up else max(missing - retryable, 0)

    def failures(self, among: Iterable[Run | None]) -> Failures:
        failed = [
            Failure(run, self._workspace.log(run.id), run.fails_again and run.id not in self.runs)
            for run in (self.runs.get(each.id, each) for each in among if each)
            if run.status is Status.FAILED
        ]
        return Failures(failed, self.gave_up)

    def train_here(self, candidate: Candidate, seed: int) -> None:
        """One run, in this process."""
        job = self.start(self.prepare(candidate, seed), self.experiment.devices.sharing)
        for event in train(job, self.cache(job.settings.frame), self.experiment.devices.first):
            self.record(job.run_id, event)

    def prepare(self, candidate: Candidate, seed: int) -> Prepared:
        """The slow part of a start. A run that was cut short goes on from its last saved epoch."""
        run_id = self._protocol.run_id(candidate, seed)
        saved, checkpoint = self._workspace.checkpoint(run_id), self._checkpoints.read(run_id)
        if saved.exists() and not checkpoint:
            self.callback.tell(f"{saved} is damaged, so {candidate} starts again.")
        self.cache(self._protocol.settings_for(candidate).frame)
        _, shape, passes = self._protocol.workload(candidate)
        initial_weights, share = self.experiment.pretrained.start_of(candidate)
        stored = self.experiment.run(candidate, seed)
        if stored and stored.status is Status.DONE:
            self.callback.tell(f"Run {run_id} has missing or damaged files, so it trains again.")
            self._repeated.add(run_id)
            stored = None
        run = (checkpoint and stored) or Run(
            id=run_id,
            protocol=self._protocol.key,
            candidate=candidate,
            seed=seed,
            cost=cost_of(candidate, len(self._protocol.classes)),
            input=shape,
            passes=passes,
            backbone=self._protocol.backbones.get(candidate.base),
            plugins=self._protocol.plugins_of(candidate),
            model_file=self._protocol.model_file_of(candidate),
            pretrained=share,
        )
        fold = self.experiment.fold_for(seed)
        job = Job(
            candidate=candidate,
            seed=seed,
            protocol=self._protocol,
            fold=numbers_in(self.experiment.dataset, fold) if fold else None,
            plugins=self.experiment.plugins,
            cuda_graphs=self.experiment.devices.cuda_graphs,
            initial_weights=None if checkpoint else initial_weights,
            checkpoint=checkpoint,
        )
        return Prepared(run, job)

    def start(self, prepared: Prepared, runs_per_gpu: int = 1) -> Job:
        run = replace(_as_saved(prepared.run), cause=None, fails_again=False)
        self._checkpoints.start(run.id)
        self._save(replace(run, status=Status.RUNNING))
        return replace(prepared.job, runs_per_gpu=runs_per_gpu)

    def record(self, run_id: str, event: Event) -> Run:
        """Files go first, so that the ledger never names what a crash left unwritten."""
        run, workspace = self.runs[run_id], self._workspace
        match event:
            case Progressed():
                is_saved = self._checkpoints.offer(run_id, event.checkpoint)
                unsaved = 0 if is_saved else len(event.curve) - _as_saved(run).epochs
                self._save(replace(run, unsaved_epochs=unsaved), event.curve)
                if event.news:
                    self.callback.tell(event.news)
            case Finished():
                files = {workspace.weights(run_id): event.weights} | {
                    workspace.evaluation(run_id, subset): evaluation.to_bytes()
                    for subset, evaluation in event.evaluations.items()
                }
                for path, content in files.items():
                    write(path, content)
                classes = len(self._protocol.classes)
                done = replace(
                    run,
                    status=Status.DONE,
                    unsaved_epochs=0,
                    best_epoch=event.best_epoch,
                    iou=event.iou,
                    val=score(event.evaluations[Subset.VAL], classes),
                    test=score(event.evaluations[Subset.TEST], classes),
                    learned=event.learned,
                    environment=event.environment,
                    checksums={path.name: checksum(content) for path, content in files.items()},
                )
                self._save(done, event.curve)
                self._checkpoints.discard(run_id)
                remove(workspace.log(run_id))
            case Failed():
                write(workspace.log(run_id), event.log.encode())
                failed = replace(
                    self.save_checkpoint(run),
                    status=Status.FAILED,
                    cause=event.cause,
                    fails_again=bool(event.repeats_in),
                    environment=event.repeats_in or {},
                )
                self._save(failed)
        return self.runs[run_id]

    def save_checkpoint(self, run: Run) -> Run:
        """Whatever the clock says, since the run is about to pause."""
        if self._checkpoints.save(run.id):
            run = self.runs[run.id] = replace(run, unsaved_epochs=0)
            if run.id not in self._repeated:
                self._workspace.ledger.save(run)
        return run

    def stop_running(self, cause: str) -> None:
        """Including those that a command which was killed has left marked as running."""
        ledger = self._workspace.ledger
        try:
            for run in list(self.runs.values()):
                self.save_checkpoint(run)
        finally:
            for run in (run for each in ledger.protocols() for run in ledger.runs(each.key)):
                if run.status is Status.RUNNING:
                    ledger.save(replace(_as_saved(run), status=Status.STOPPED, cause=cause))

    def _save(self, run: Run, curve: Sequence[Epoch] = ()) -> None:
        unsaved = curve[run.epochs :]
        if curve:
            run = replace(run, epochs=len(curve), seconds=sum(epoch.seconds for epoch in curve))
        if run.id not in self._repeated:
            self._workspace.ledger.save(run, unsaved)
        elif run.status is Status.DONE:
            self._workspace.ledger.save(run, curve)
        self.runs[run.id] = run
        latest = run.val or (curve[-1].val if curve else None)
        if latest is None and run.id in self._phase.runs:
            latest = self._phase.runs[run.id].latest
        state = RunState(run, self._protocol.settings_for(run.candidate).last_epoch, latest)
        # The phase is replaced and not changed, because a display reads it from another thread.
        self._phase = replace(self._phase, runs=self._phase.runs | {run.id: state})
        self.callback.update(run, self._phase)


def _as_saved(run: Run) -> Run:
    """Without the epochs that a kill would lose, or has lost."""
    epochs = run.epochs - run.unsaved_epochs
    seconds = run.seconds * epochs / run.epochs if run.unsaved_epochs else run.seconds
    return replace(run, epochs=epochs, unsaved_epochs=0, seconds=seconds)


@contextmanager
def recording(experiment: Experiment, callback: Callback, command: str = "") -> Iterator[Recorder]:
    """Hold the workspace. Runs that are still going at the end are marked as stopped."""
    with experiment.workspace.writing():
        recorder = Recorder(experiment, callback)
        KnownImages(experiment.workspace, callback.track).remember(
            experiment.dataset, experiment.split
        )
        experiment.workspace.ledger.use(experiment.protocol, experiment.split)
        if command:
            experiment.workspace.ledger.save_command(experiment.protocol.key, command)
        for plugin in experiment.plugins:
            write(experiment.workspace.plugin(plugin.revision), plugin.source)
        for file in files_in_use():
            write(experiment.workspace.model_file(file.revision, file.name), file.source)
        try:
            yield recorder
        finally:
            recorder.stop_running("interrupted")
