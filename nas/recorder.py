"""The one writer of a workspace: it turns what training reports into ledger rows and files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..results.metrics import score
from ..results.records import Epoch, Run, Side, Status, revisions_in
from ..results.storage import SEAL_BYTES, checksum, is_intact, write, write_sealed
from ..search_spaces.architecture import Architecture
from ..search_spaces.recipe import Metric
from .data.known_images import KnownImages
from .data.pack import open_pack
from .deadline import NEVER, Deadline
from .experiment import Experiment
from .model.cost import cost_of
from .speed import correct_reference, time_finished, untimed
from .training.events import Event, Failed, Finished, Job, Progressed
from .training.loop import train


class Watcher:
    """Is told what goes on. This one does nothing about it."""

    def begin(self, activity: str, runs: int = 0) -> None:
        """A new stage of the work, which will train this many runs."""

    def tell(self, news: str) -> None:
        """Something has gone wrong, and this is what is done about it."""

    def track(self, results: Iterable[Any], activity: str, total: int) -> Iterable[Any]:
        """Passes on the results of some long work on images."""
        return results

    def update(self, run: Run, curve: Sequence[Epoch]) -> None:
        """A run has changed in the ledger. The learning curve comes along where that grew."""


class Recorder:
    def __init__(self, experiment: Experiment, watcher: Watcher) -> None:
        self.experiment = experiment
        self.runs: dict[str, Run] = {}  # those started here, as they stand now
        self.gave_up = False  # on the runs still wanted, as so many failed alike
        self._workspace, self._protocol = experiment.workspace, experiment.protocol
        self.watcher = watcher
        # Finished runs that train again for a lost file. Their records stand until they finish.
        self._repeated: set[str] = set()
        size, path = self._protocol.settings.imgsz, self._workspace.pack(self._protocol)
        self.pack = open_pack(
            experiment.dataset, experiment.split, size, path, watcher.tell, watcher.track
        )

    def left_of(self, missing: int) -> int:
        """How many of the runs that are still missing there was no time for."""
        failed = [run for run in self.runs.values() if run.status is Status.FAILED]
        retryable = sum(not self.experiment.is_over(run) for run in failed)
        return 0 if self.gave_up else max(missing - retryable, 0)

    def train_here(self, architecture: Architecture, seed: int) -> None:
        """One run, in this process."""
        job = self.start(architecture, seed)
        for event in train(job, self.pack, self.experiment.devices.first):
            self.record(job.run_id, event)

    def start(self, architecture: Architecture, seed: int) -> Job:
        """Enter a run as running. One that was cut short goes on from its last saved epoch."""
        run_id = self._protocol.run_id(architecture, seed)
        saved = self._workspace.checkpoint(run_id)
        checkpoint = saved.read_bytes()[:-SEAL_BYTES] if is_intact(saved) else None
        if saved.exists() and not checkpoint:
            self.watcher.tell(f"{saved} is damaged, so {architecture} starts again.")
        initial_weights, share = self.experiment.pretrained.start_of(architecture)
        stored = self._workspace.ledger.run(run_id)
        if stored and stored.status is Status.DONE:
            self.watcher.tell(f"Run {run_id} has missing or damaged files, so it trains again.")
            self._repeated.add(run_id)
            stored = None
        run = (checkpoint and stored) or Run(
            id=run_id,
            protocol=self._protocol.key,
            architecture=architecture,
            seed=seed,
            cost=cost_of(architecture, len(self._protocol.classes)),
            plugins=revisions_in(architecture, self._protocol.plugins),
            pretrained=share,
        )
        self._save(replace(run, status=Status.RUNNING, cause=None, forecast={}, fails_again=False))
        return Job(
            architecture=architecture,
            seed=seed,
            protocol=self._protocol,
            plugins=self.experiment.plugins,
            runs_per_gpu=self.experiment.devices.runs_per_gpu,
            initial_weights=None if checkpoint else initial_weights,
            checkpoint=checkpoint,
        )

    def record(self, run_id: str, event: Event) -> Run:
        """Files go first, so that the ledger never names what a crash left unwritten."""
        run, workspace = self.runs[run_id], self._workspace
        match event:
            case Progressed():
                write_sealed(workspace.checkpoint(run_id), [event.checkpoint])
                self._save(run, event.curve)
            case Finished():
                files = {workspace.weights(run_id): event.weights} | {
                    workspace.evaluation(run_id, side): evaluation.to_bytes()
                    for side, evaluation in event.evaluations.items()
                }
                for path, content in files.items():
                    write(path, content)
                classes = len(self._protocol.classes)
                done = replace(
                    run,
                    status=Status.DONE,
                    best_epoch=event.best_epoch,
                    val=score(event.evaluations[Side.VAL], classes),
                    test=score(event.evaluations[Side.TEST], classes),
                    learned_den=event.learned_den,
                    environment=event.environment,
                    checksums={path.name: checksum(content) for path, content in files.items()},
                )
                self._save(done, event.curve)
                workspace.checkpoint(run_id).unlink(missing_ok=True)
                workspace.log(run_id).unlink(missing_ok=True)
            case Failed():
                write(workspace.log(run_id), event.log.encode())
                failed = replace(
                    run,
                    status=Status.FAILED,
                    cause=event.cause,
                    fails_again=bool(event.repeats_in),
                    environment=event.repeats_in or {},
                )
                self._save(failed)
        return self.runs[run_id]

    def stop_early(self, run: Run, forecast: Mapping[Metric, float]) -> None:
        cause = "clearly behind others that are no larger and no slower"
        self._save(replace(run, status=Status.STOPPED, cause=cause, forecast=forecast))

    def stop_running(self, cause: str) -> None:
        """Including those that a command which was killed has left marked as running."""
        ledger = self._workspace.ledger
        for run in (run for each in ledger.protocols() for run in ledger.runs(each.key)):
            if run.status is Status.RUNNING:
                ledger.save(replace(run, status=Status.STOPPED, cause=cause))

    def time_finished(self, deadline: Deadline = NEVER) -> None:
        """Call this only while nothing trains."""
        graphs, end_to_end = untimed(self.experiment, self.experiment.runs())
        if graphs or end_to_end:
            self.watcher.begin("Timing the finished networks")
            timings = time_finished(self.experiment, graphs, end_to_end, deadline)
            self._workspace.ledger.save_timings(timings)
        else:
            self._workspace.ledger.save_timings(correct_reference(self.experiment, deadline))

    def _save(self, run: Run, curve: Sequence[Epoch] = ()) -> None:
        unsaved = curve[run.epochs :]
        if curve:
            run = replace(run, epochs=len(curve), seconds=sum(epoch.seconds for epoch in curve))
        if run.id not in self._repeated:
            self._workspace.ledger.save(run, unsaved)
        elif run.status is Status.DONE:
            self._workspace.ledger.save(run, curve)
        self.runs[run.id] = run
        self.watcher.update(run, curve)


@contextmanager
def recording(experiment: Experiment, watcher: Watcher) -> Iterator[Recorder]:
    """Hold the workspace. Runs that are still going at the end are marked as stopped."""
    with experiment.workspace.writing():
        recorder = Recorder(experiment, watcher)  # data that cannot be packed is refused here
        KnownImages(experiment.workspace, watcher.track).remember(
            experiment.dataset, experiment.split
        )
        experiment.workspace.ledger.use(experiment.protocol, experiment.split)
        for plugin in experiment.plugins:
            write(experiment.workspace.plugin(plugin.revision), plugin.source)
        try:
            yield recorder
        finally:
            recorder.stop_running("interrupted")
