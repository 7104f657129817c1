"""One run, trained in this process. It needs neither Ray nor Optuna."""

from pathlib import Path
from typing import NamedTuple

from ..results.store.records import Protocol, Run
from ..search_spaces.candidate import Candidate
from .execution.batch import train_and_time
from .execution.callback import Callback
from .execution.plan import DryRun, Plan
from .execution.recorder import Failures, recording
from .experiment import Experiment


class TrainResult(NamedTuple):
    run: Run
    protocol: Protocol
    weights: Path
    failures: Failures


def run_train(
    experiment: Experiment,
    candidate: Candidate,
    seed: int,
    *,
    dry_run: bool,
    callback: Callback,
    command: str = "",
) -> TrainResult | DryRun:
    experiment = experiment.ready_for([candidate], dry_run=dry_run, tell=callback.tell)
    experiment = experiment.sharing_gpus([candidate])
    wanted = [(candidate := candidate.without(experiment.protocol.own_choices), seed)]
    with experiment.locked(dry_run=dry_run):
        missing = experiment.to_train(wanted, for_weights=True)
        phases = [[candidate] * len(missing)]
        callback.plan(
            plan := Plan(experiment=experiment, wanted=wanted, missing=missing, phases=phases)
        )
        if dry_run:
            return DryRun([plan])
        with recording(experiment, callback, command) as recorder:
            train_and_time(recorder, "Training", wanted, for_weights=True)
    run = next(iter(recorder.runs.values()), None) or experiment.run(candidate, seed)
    assert run is not None
    weights = experiment.workspace.weights(run.id)
    return TrainResult(run, experiment.protocol, weights, recorder.failures([run]))
