"""When a run's state goes to the disk."""

from itertools import islice
from pathlib import Path

import pytest
import torch
from helpers import assert_as_unbroken, on
from hypothesis import given
from hypothesis import strategies as st

from fmsd.nas.execution import checkpoints
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import Recorder, recording
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.events import Failed, Progressed
from fmsd.nas.training.trainer import train
from fmsd.results.store.records import Epoch
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate

WORKSPACE, YOLO11N = Workspace(Path("fmsd-runs")), Candidate(base="yolo11n")


class Clock:
    now = 0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(checkpoints, "time", clock := Clock())
    return clock


@given(st.integers(1, 200))
def test_saves_are_at_most_a_minute_or_an_epoch_apart_and_never_under_half_of_one(seconds):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(checkpoints, "time", clock := Clock())
        patch.setattr(checkpoints, "write_sealed", lambda *_: saves.append(clock.now))
        saves, held = [0], checkpoints.Checkpoints(WORKSPACE)
        held.start("run")
        while len(saves) < 3:
            clock.now += seconds
            held.offer("run", b"state")
    assert 30 <= saves[1] == saves[2] - saves[1] <= max(60, seconds)


def go_through(recorder, clock, epochs):
    job, curve = recorder.start(recorder.prepare(YOLO11N, 0)), ()
    for number in range(1, epochs + 1):
        clock.now += 25
        curve += (Epoch(number=number, loss=1, val=None, seconds=25),)
        recorder.record(job.run_id, Progressed(curve=curve, checkpoint=b"epoch %d" % number))
    return recorder.runs[job.run_id]


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        (lambda recorder, run: None, 4),  # a kill
        (lambda recorder, run: recorder.stop_running("out of time"), 5),
        (lambda recorder, run: recorder.record(run.id, Failed(cause="", log="")), 5),
    ],
)
def test_a_run_goes_on_from_what_was_saved_and_its_record_agrees(tiny, clock, ending, kept):
    experiment = prepare_experiment(WORKSPACE, data=str(tiny), recipe="smoke", device="cpu")
    with recording(experiment, Callback()):
        recorder = Recorder(experiment, Callback())  # which nothing tidies up after
        ending(recorder, go_through(recorder, clock, epochs=5))
        assert experiment.run(YOLO11N, 0).epochs == 5
        later = Recorder(experiment, Callback())
        job = later.start(later.prepare(YOLO11N, 0))
        run = experiment.run(YOLO11N, 0)
    assert (job.checkpoint, run.epochs, run.seconds) == (b"epoch %d" % kept, kept, 25 * kept)
    assert len(WORKSPACE.ledger.curve(run.id)) == kept


@pytest.mark.parametrize("keep", ["last", "best"])
def test_a_run_that_is_cut_short_is_the_run_that_its_name_gives(tiny, keep):
    changes = ["epochs=9", "val_period=5", f"keep={keep}"]
    experiment = prepare_experiment(WORKSPACE, data=str(tiny), recipe="smoke", changes=changes)
    with recording(experiment, Callback()) as recorder:
        job = recorder.start(recorder.prepare(YOLO11N, 0))
        for event in islice(train(job, recorder.cache(job.settings.frame), torch.device("cpu")), 2):
            recorder.record(job.run_id, event)
        recorder.stop_running("out of time")
        shorter = recorder.finish_early(experiment.run(YOLO11N, 0))
    assert (str(shorter), experiment.run(shorter, 0).epochs) == ("yolo11n+stop_after=2", 2)
    assert WORKSPACE.checkpoint(job.run_id).exists()
    assert_as_unbroken(["train", shorter, *on(tiny), *(f"--set={each}" for each in changes)])
