"""Bad trials, damaged files and a full disk, and making room again."""

import io
import pickle
import sqlite3
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import a_run, assert_as_unbroken, fmsd, fmsd_json, on, pretend_timed
from hypothesis import given
from hypothesis import strategies as st

from fmsd.nas.devices import Cluster, Devices
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import recording
from fmsd.nas.execution.trial_queue import TrialQueue
from fmsd.nas.models.weights import load_detector
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.events import Failed
from fmsd.nas.training.trainer import Trainer
from fmsd.results.costs.limits import Limits
from fmsd.results.store.files import is_intact, write, write_sealed
from fmsd.results.store.records import Confirmation, Status, Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.settings import Metric
from fmsd.search_spaces.shape import Shape

YOLO11N = Candidate(base="yolo11n")
WORKSPACE = Workspace(Path("fmsd-runs"))


@pytest.fixture
def experiment(tiny):
    return prepare_experiment(
        WORKSPACE, data=str(tiny), recipe="smoke", changes=["epochs=2"], device="cpu"
    )


@pytest.fixture
def train(tiny):
    return ["train", "yolo11n", *on(tiny), "--set", "epochs=2"]


def interrupt_after_an_epoch(experiment):
    class Interrupter(Callback):
        def update(self, run, _):
            if run.epochs == 1:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), recording(experiment, Interrupter()) as recorder:
        recorder.train_here(YOLO11N, 0)
    return WORKSPACE.checkpoint(experiment.run(YOLO11N, 0).id)


@given(st.binary(min_size=1, max_size=40), st.data())
def test_any_change_to_a_sealed_file_shows(content, data):
    write_sealed(path := Path("sealed"), [content[:5], content[5:]])
    whole = path.read_bytes()
    assert is_intact(path)
    at = data.draw(st.integers(0, len(whole) - 1))
    for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
        path.write_bytes(damaged)
        assert not is_intact(path)


def test_a_full_disk_and_damaged_files_change_no_result(experiment, train):
    checkpoint = interrupt_after_an_epoch(experiment)
    checkpoint.with_name("weights.pt.partial").symlink_to("/dev/full")
    checkpoint.with_name("checkpoint.pt.partial").symlink_to("/dev/full")
    assert "The disk is full" in fmsd(*train, status=1).stderr
    assert [(run.status, run.epochs) for run in experiment.runs()] == [("stopped", 1)]
    assert is_intact(checkpoint)

    for path in (checkpoint, WORKSPACE.image_cache(experiment.protocol.data, Shape(64, 64))):
        with path.open("r+b") as file:
            file.seek(path.stat().st_size // 2)
            file.write(b"damage")
    assert fmsd(*train).stderr.count("is damaged") == 2
    assert_as_unbroken(train)


def test_a_full_ledger_is_a_full_disk(experiment, train, monkeypatch):
    def capped(*arguments, connect=sqlite3.connect, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 2")
        return db

    monkeypatch.setattr(sqlite3, "connect", capped)
    assert "The disk is full" in fmsd(*train, status=1).stderr


def test_running_out_of_memory_fails_the_run_until_the_next_command(train, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "fit", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
        said = fmsd(*train, status=1).stderr
    assert ("out of memory" in said, "error.log" in said) == (True, True)
    assert fmsd_json(*train)["rows"][0]["status"] == "done"


def work_through(experiment, runs, fate, devices=None):
    """`fate` ends each job as a worker would, or lets it die. Returns the seeds started."""
    started, wanted = [], ((YOLO11N, seed) for seed in range(runs))
    with recording(experiment, Callback()) as recorder, recorder.preparer() as preparer:
        queue = TrialQueue(wanted, recorder, devices or experiment.devices, preparer)
        while job := queue.next_job():
            started.append(job.seed)
            if event := fate(job):
                queue.record(job.run_id, event)
            queue.ended(job.run_id)
    return started, recorder.gave_up


def test_a_run_out_of_memory_loses_its_neighbours_before_it_fails(experiment):
    sharing = []

    def starved(job):
        sharing.append(job.runs_per_gpu)
        return Failed(cause="out of memory", log="", lacked_room=True)

    assert work_through(experiment, 2, starved, Devices((0,), 8)) == ([0] * 4 + [1] * 4, False)
    assert sharing == [8, 4, 2, 1] * 2
    assert [run.cause for run in experiment.runs()] == ["out of memory"] * 2


def test_a_slow_proposal_does_not_hold_up_the_caller(experiment):
    def proposals():
        yield YOLO11N, 0
        may_go_on.wait()
        yield YOLO11N, 1

    may_go_on = threading.Event()
    with recording(experiment, Callback()) as recorder, recorder.preparer() as preparer:
        queue = TrialQueue(proposals(), recorder, experiment.devices, preparer)
        first, meanwhile = queue.next_job(0), queue.next_job(0)
        may_go_on.set()
        assert (first.seed, meanwhile, queue.next_job().seed) == (0, None, 1)


def test_a_worker_that_keeps_dying_fails_its_run(experiment):
    assert work_through(experiment, 2, lambda _: None) == ([0, 0, 0, 1, 1, 1], False)
    assert all("died 3 times" in run.cause for run in experiment.runs())


def test_failing_alike_ends_a_command_early_and_the_next_gets_further(experiment):
    def alike(job):
        return Failed(cause=f"NaN in epoch {job.seed}", log="")

    assert work_through(experiment, 20, alike) == ([0, 1, 2], True)
    assert work_through(experiment, 20, alike) == ([0, 1, 2, 3, 4, 5], True)
    varied = work_through(experiment, 20, lambda job: Failed(cause="ab"[job.seed % 2], log=""))
    assert varied == (list(range(20)), False)


def test_nothing_in_a_workspace_can_run_code(experiment, train):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung").absolute(),)

    torch.save({"model": Trap()}, trap := io.BytesIO())
    checkpoint = interrupt_after_an_epoch(experiment)
    write_sealed(checkpoint, [trap.getvalue()])
    assert "UnpicklingError" in fmsd(*train, status=1).stderr

    run = experiment.run(YOLO11N, 0)
    write(WORKSPACE.weights(run.id), trap.getvalue())
    np.savez("objects.npz", box=np.array([Trap()]))
    Path("pickle.npz").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="damaged"):
        load_detector(WORKSPACE, run, 3)
    for name in ("objects.npz", "pickle.npz"):
        Path(name).replace(WORKSPACE.evaluation(run.id, Subset.VAL))
        with pytest.raises(InputError, match="damaged"):
            WORKSPACE.read_evaluation(run, Subset.VAL)
    assert not Path("sprung").exists()


def test_clean_keeps_every_score_the_front_and_work_in_progress(experiment):
    protocol, ledger = experiment.protocol, WORKSPACE.ledger
    stopped = a_run(protocol, "yolov5n", 0, status=Status.STOPPED)
    runs = {
        "best": a_run(protocol, "yolo11n", 60),
        "best by mAP75": a_run(protocol, "yolo12n", 40),
        "behind": a_run(protocol, "yolo11n+cfc", 50),
        "fastest": a_run(protocol, "yolo11n+lscd", 50),
        "not timed": a_run(protocol, "yolo11n+sfc", 50),
        "a start for others": (parent := a_run(protocol, "yolo11n+cfc+sfc", 50)),
        "an earlier finalist": a_run(protocol, "yolo12n+cfc", 50),
        "interrupted": stopped,
        "failed": replace(stopped, id="failed", status=Status.FAILED, fails_again=True),
    }
    with recording(experiment, Callback()) as recorder:
        recorder.cache(Shape(64, 64))
        files = {"pack": WORKSPACE.image_cache(protocol.data, Shape(64, 64))}
        for name, run in runs.items():
            ledger.save(run)
            files[name] = (WORKSPACE.weights if run.val else WORKSPACE.checkpoint)(run.id)
            write(files[name], b"content")
        for each in (replace(protocol, key="child", parents=(parent.id,)), protocol):
            ledger.use(each, experiment.split)
        for finalist in ("yolo12n+cfc", "yolo11n"):
            finalists = (Candidate.parse(finalist),)
            rest = {"paper_model": None, "seeds": 1, "metric": Metric.MAP50, "limits": Limits()}
            ledger.save_confirmation(
                protocol.key, Confirmation(finalists=finalists, baseline=finalists[0], **rest)
            )
    slow = dict.fromkeys(("yolo11n+cfc", "yolo11n+cfc+sfc", "yolo12n+cfc"), 80)
    pretend_timed(experiment, {"yolo11n": 90, "yolo12n": 90, "yolo11n+lscd": 99, **slow})
    before = fmsd_json("pareto")

    assert "Nothing was deleted" in fmsd("clean").stderr
    assert all(path.exists() for path in files.values())
    fmsd("clean", "--yes")
    assert [name for name in files if not files[name].exists()] == [
        "pack",
        "behind",
        "failed",
    ]
    assert fmsd_json("pareto") == before
    fmsd("clean", "--timings")
    assert {row["fps"] for row in fmsd_json("pareto")["rows"]} == {None}


def test_a_clusters_gpus_or_else_its_cores_set_the_runs_at_once():
    cluster = Cluster(address="head:6379", nodes=((16, 2), (3, 1), (8, 0)))
    assert Devices.choose("auto", 4, cluster).slots == 8 + 3
    assert Devices.choose("cpu", 1, cluster).slots == 27
    with pytest.raises(InputError, match="needs a GPU"):
        Devices.choose("cpu", 2)


def test_the_default_workspace_is_never_made_inside_the_data(voc, monkeypatch):
    monkeypatch.chdir(voc)
    assert "inside the data" in fmsd("train", "yolo11n", "--data", ".", status=2).stderr
    assert not Path("fmsd-runs").exists()
