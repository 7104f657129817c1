import io
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import a_protocol, a_run, assert_agrees_with_ultralytics, fmsd, fmsd_json

from fmsd.nas.data.pack import open_pack
from fmsd.nas.data.split import choose_split
from fmsd.nas.data.synthetic import generate
from fmsd.nas.devices import HALF
from fmsd.nas.experiment import Experiment
from fmsd.nas.model.detector import Detector
from fmsd.nas.recorder import Recorder, Watcher, recording
from fmsd.nas.training.evaluate import detect
from fmsd.nas.training.events import Finished, Job
from fmsd.nas.training.feed import Feed
from fmsd.nas.training.loop import Trainer, train
from fmsd.nas.training.optimise import MovingAverage, Schedule, make_optimizer
from fmsd.results.metrics import score
from fmsd.results.records import Epoch, Side, Status
from fmsd.results.workspace import Workspace
from fmsd.search_spaces.architecture import Architecture

CPU = torch.device("cpu")
YOLO11N = Architecture(base="yolo11n")
WORKSPACE = Workspace(Path("fmsd-runs"))


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    dataset = generate(20)
    return open_pack(
        dataset, choose_split(dataset), 64, tmp_path_factory.mktemp("pack") / "pack.npy"
    )


def a_job(name="yolo11n", seed=0, **settings):
    return Job(architecture=Architecture.parse(name), seed=seed, protocol=a_protocol(**settings))


def weights_of(event):
    assert isinstance(event, Finished), event
    return torch.load(io.BytesIO(event.weights), weights_only=True)


def check_finds_defects(data, at_least):
    """Train with `quick`, then score the stored weights again with the stock validator."""
    (row,) = fmsd_json("train", "yolo11n", "--data", data, "--device", "cpu")["rows"]
    assert (row["status"], row["epochs"]) == ("done", 12)
    assert min(row["map50"], row["test_map50"]) >= at_least

    experiment = Experiment.prepare(WORKSPACE, data=str(data), device="cpu")
    run, pack = experiment.run(YOLO11N, 0), Recorder(experiment, Watcher()).pack
    model = Detector(YOLO11N, pack.classes)
    model.load_state_dict(torch.load(WORKSPACE.weights(run.id), weights_only=True))
    for side, scores in ((Side.VAL, run.val), (Side.TEST, run.test)):
        detections = detect(model.folded(), Feed(pack, CPU), side, experiment.protocol.settings)
        truths = [pack.boxes_of(image) for image in pack.sides[side]]
        assert_agrees_with_ultralytics(scores, truths, detections, pack.size)
        assert score(WORKSPACE.read_evaluation(run, side), pack.classes) == scores
    best = max(epoch.val.map50 for epoch in WORKSPACE.ledger.curve(run.id))
    assert run.val.map50 == pytest.approx(best, abs=0.1)


def test_quick_finds_the_synthetic_defects():
    check_finds_defects("synthetic", at_least=80)


def test_quick_reaches_50_on_neu_det(neu_det):
    check_finds_defects(neu_det, at_least=50)


@pytest.mark.parametrize(
    ("name", "optimizer"), [("fmsd-yolo12+sr:learn@td3", "SGD"), ("yolo26n", "AdamW")]
)
def test_a_resumed_run_ends_as_an_unbroken_one(pack, name, optimizer):
    job = a_job(name, epochs=3, batch=6, nbs=12, close_mosaic=1, optimizer=optimizer)
    first, _, _, unbroken = train(job, pack, CPU)
    *_, resumed = train(replace(job, checkpoint=first.checkpoint), pack, CPU)
    torch.testing.assert_close(weights_of(resumed), weights_of(unbroken), rtol=0, atol=0)
    assert [epoch.loss for epoch in resumed.curve] == [epoch.loss for epoch in unbroken.curve]


def test_a_seed_gives_every_architecture_the_same_batches(pack):
    def first_batch(name, seed):
        trainer, seen = Trainer(a_job(name, seed, close_mosaic=0), pack, CPU), []
        trainer.model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        trainer.run_epoch()
        return seen[0]

    assert torch.equal(first_batch("yolo11n", 1), first_batch("scd-yolo", 1))
    assert not torch.equal(first_batch("yolo11n", 1), first_batch("yolo11n", 2))


@pytest.mark.parametrize(("nbs", "steps"), [(4, 4), (8, 2), (12, 2), (64, 1)])
def test_gradients_accumulate_to_the_nominal_batch(pack, nbs, steps):
    trainer = Trainer(a_job(batch=4, nbs=nbs, warmup_epochs=0), pack, CPU)
    trainer.run_epoch()
    assert trainer.average.updates == steps


@pytest.mark.parametrize(
    ("accuracies", "patience", "best", "done"),
    [
        ([1, 5, 4], 2, 2, False),
        ([1, 5, 4, 3], 2, 2, True),
        ([5, 4, 3], 0, 1, False),
        ([0] * 4, 2, 4, False),
    ],
)
def test_patience_counts_from_the_best_epoch(pack, accuracies, patience, best, done):
    trainer = Trainer(a_job(epochs=9, patience=patience), pack, CPU)
    trainer.curve = [
        Epoch(number=number, loss=1, val=a_run(a_protocol(), "yolo11n", accuracy).val, seconds=1)
        for number, accuracy in enumerate(accuracies, 1)
    ]
    assert (trainer.best_epoch, trainer.done) == (best, done)


def test_the_schedule_warms_up_and_then_decays():
    settings = a_protocol(epochs=10, warmup_epochs=2, lr0=0.01, lrf=0.1, batch=16, nbs=64).settings
    optimizer = make_optimizer(Detector(YOLO11N, 1), settings)

    def at(batch, **changes):
        schedule = Schedule(settings.model_copy(update=changes), batches_per_epoch=50)
        schedule.apply(optimizer, batch)
        kernels, _, biases = optimizer.param_groups
        return kernels["lr"], biases["lr"], kernels["momentum"], schedule.accumulation(batch)

    assert at(0) == (0, 0.1, 0.8, 1)
    assert at(25) == pytest.approx((0.0025, 0.0775, 0.83425, 2))
    assert at(100) == pytest.approx((0.0082, 0.0082, 0.937, 4))
    assert at(499)[0] == pytest.approx(0.0019)
    assert at(100, cos_lr=True)[0] == pytest.approx(0.00914058)


def test_only_kernels_decay():
    model = Detector(Architecture.parse("yolo11n+sr:learn@p2+lsdecd"), 1)
    groups = make_optimizer(model, a_protocol().settings).param_groups
    decay = {id(each): group["weight_decay"] for group in groups for each in group["params"]}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            is_kernel = name.endswith("weight") and parameter.ndim > 1
            assert decay[id(parameter)] == (0.0005 if is_kernel else 0), name


def test_the_moving_average_trails_the_model():
    model = Detector(YOLO11N, 1)
    average = MovingAverage(model, a_protocol(ema_decay=0.9, ema_tau=1).settings)
    model.model[0].bn.running_mean.fill_(1)
    average.update()
    assert average.model.model[0].bn.running_mean[0] == pytest.approx(1 - 0.9 * (1 - 1 / torch.e))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_mixed_precision_trains(pack, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    job = a_job("fmsd-yolo12+star-caa@td3", precision=HALF, epochs=1, batch=16)
    trainer, seen = Trainer(job, pack, torch.device(device)), []
    trainer.model.head.box.register_forward_hook(lambda *hook: seen.append(hook[2].dtype))
    trainer.run_epoch()
    assert set(seen) == {torch.float16}
    assert all(each.isfinite().all() for each in weights_of(trainer.finish()).values())


def test_a_diverged_run_fails_with_its_cause_and_no_score(tiny):
    command = ["train", "yolo11n", "--data", tiny, "--set", "lr0=1e30", "--set", "epochs=4"]
    assert "the loss became NaN" in fmsd(*command, status=1).stderr
    again = fmsd(*command, status=1).stderr
    assert ("0 to train" in again, "it would again" in again) == (True, True)
    (row,) = fmsd_json("runs")["rows"]
    assert (row["status"], row["map50"], row["test_map50"]) == ("failed", None, None)
    assert "Traceback" in WORKSPACE.log(row["id"]).read_text()
    assert fmsd_json("pareto")["rows"] == []


def test_weights_ruined_by_the_last_step_fail_the_run(pack):
    (event,) = train(a_job(epochs=1, lr0=1e300), pack, CPU)
    assert "NaN" in event.cause


def test_repeating_a_command_resumes_and_then_reuses(tiny):
    class Interrupter(Watcher):
        def update(self, run, _):
            if run.epochs == 1:
                raise KeyboardInterrupt

    experiment = Experiment.prepare(WORKSPACE, data=str(tiny), changes=["epochs=2"])
    with pytest.raises(KeyboardInterrupt), recording(experiment, Interrupter()) as recorder:
        recorder.train_here(YOLO11N, 0)
    stopped = experiment.run(YOLO11N, 0)
    assert (stopped.status, stopped.epochs) == (Status.STOPPED, 1)
    first_epoch = WORKSPACE.ledger.curve(stopped.id)

    command = ["train", "yolo11n", "--set", "epochs=2"]  # on the workspace's last real data
    (row,) = fmsd_json(*command)["rows"]
    assert (row["id"], row["status"], row["epochs"]) == (stopped.id, "done", 2)
    assert WORKSPACE.ledger.curve(stopped.id)[:1] == first_epoch
    assert [epoch.number for epoch in WORKSPACE.ledger.curve(stopped.id)] == [1, 2]
    assert not WORKSPACE.checkpoint(stopped.id).exists()

    shutil.move("fmsd-runs", "moved")
    assert fmsd_json(*command, "--workspace", "moved", "--metric", "map75")["rows"] == [row]


def test_train_needs_neither_ray_nor_optuna(tiny):
    code = "import sys; sys.modules.update(ray=None, optuna=None); import fmsd.cli.__main__"
    command = [sys.executable, "-c", code, "train", "yolo11n", "--data", tiny, "--set", "epochs=1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "validation" in result.stdout
