import copy
import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import SMOKE, a_job, a_protocol, a_run, fmsd, fmsd_json, on

from fmsd.nas.data.cache import open_cache
from fmsd.nas.data.splits.choose import choose_split
from fmsd.nas.data.synthetic import generate
from fmsd.nas.detection.predictor import Predictor
from fmsd.nas.devices import HALF
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import recording
from fmsd.nas.models.detector import Detector
from fmsd.nas.models.priors import set_priors
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.ema import EMA
from fmsd.nas.training.evaluate import evaluate
from fmsd.nas.training.events import Finished
from fmsd.nas.training.muon import orthogonalised
from fmsd.nas.training.optim import Schedule, make_optimizer
from fmsd.nas.training.trainer import Trainer, train
from fmsd.results.store.records import Epoch, Status, Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.shape import Shape

CPU = torch.device("cpu")
YOLO11N = Candidate(base="yolo11n")
WORKSPACE = Workspace(Path("fmsd-runs"))


def weights_of(event):
    assert isinstance(event, Finished), event
    return torch.load(io.BytesIO(event.weights), weights_only=True)


@pytest.mark.parametrize(
    ("name", "optimizer"),
    [
        ("fmsd-yolo12+sr:learn@td3", "SGD"),
        ("yolo26n", "AdamW"),
        ("mobilenetv4s+levels:p3-p4+frozen_stages=1+steps_per_epoch=2+val_period=2", "Muon"),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(cache, name, optimizer):
    job = a_job(name, epochs=3, batch=6, nbs=12, close_mosaic=1, optimizer=optimizer)
    first, _, _, unbroken = train(job, cache, CPU)
    *_, resumed = train(replace(job, checkpoint=first.checkpoint), cache, CPU)
    torch.testing.assert_close(weights_of(resumed), weights_of(unbroken), rtol=0, atol=0)
    assert [epoch.loss for epoch in resumed.curve] == [epoch.loss for epoch in unbroken.curve]


def test_a_seed_gives_every_architecture_the_same_batches(cache):
    def first_batch(name, seed):
        trainer, seen = Trainer(a_job(name, seed, close_mosaic=0), cache, CPU), []
        trainer.model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        trainer.run_epoch()
        return seen[0]

    assert torch.equal(first_batch("yolo11n", 1), first_batch("scd-yolo", 1))
    assert not torch.equal(first_batch("yolo11n", 1), first_batch("yolo11n", 2))


@pytest.mark.parametrize(("nbs", "steps"), [(4, 4), (8, 2), (12, 2), (64, 1)])
def test_gradients_accumulate_to_the_nominal_batch(cache, nbs, steps):
    trainer = Trainer(a_job(batch=4, nbs=nbs, warmup_epochs=0), cache, CPU)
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
def test_patience_counts_from_the_best_epoch(cache, accuracies, patience, best, done):
    trainer = Trainer(a_job(epochs=9, patience=patience), cache, CPU)
    trainer.curve = [
        Epoch(number=number, loss=1, val=a_run(a_protocol(), "yolo11n", accuracy).val, seconds=1)
        for number, accuracy in enumerate(accuracies, 1)
    ]
    assert (trainer.best_epoch, trainer.done) == (best, done)


def test_a_recipe_can_keep_the_last_epoch_whatever_it_scores(cache):
    trainer = Trainer(a_job(keep="last"), cache, CPU)
    trainer.curve = [
        Epoch(number=n, loss=1, val=a_run(a_protocol(), "yolo11n", 9 - n).val, seconds=1)
        for n in (1, 2)
    ]
    assert (trainer.best_epoch, trainer.kept_epoch) == (1, 2)


def test_the_schedule_warms_up_and_then_decays():
    settings = a_protocol(epochs=10, warmup_epochs=2, lr0=0.01, lrf=0.1, batch=16, nbs=64).settings
    optimizer = make_optimizer(Detector(YOLO11N, 1), settings)

    def at(batch, **changes):
        schedule = Schedule(settings.model_copy(update=changes), batches_per_epoch=50)
        kernels, _, biases = schedule.rates(optimizer, batch)
        return kernels, biases, schedule.momentum(batch), schedule.accumulation(batch)

    assert at(0) == (0, 0.1, 0.8, 1)
    assert at(25) == pytest.approx((0.0025, 0.0775, 0.83425, 2))
    assert at(100) == pytest.approx((0.0082, 0.0082, 0.937, 4))
    assert at(499)[0] == pytest.approx(0.0019)
    assert at(100, cos_lr=True)[0] == pytest.approx(0.00914058)


def test_only_kernels_decay():
    model = Detector(Candidate.parse("yolo11n+sr:learn@p2+lsdecd"), 1)
    groups = make_optimizer(model, a_protocol().settings).param_groups
    decay = {storage(p): group["weight_decay"] for group in groups for p in group["params"]}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            is_kernel = name.endswith("weight") and parameter.ndim > 1
            assert decay[storage(parameter)] == (0.0005 if is_kernel else 0), name


def storage(tensor):
    return tensor.untyped_storage().data_ptr()


@pytest.mark.parametrize("name", ["SGD", "AdamW"])
def test_joined_parameters_step_as_separate_ones(name):
    joined = Detector(Candidate.parse("yolo11n+width:0.25"), 1).to(
        memory_format=torch.channels_last
    )
    separate, settings = copy.deepcopy(joined), a_protocol(optimizer=name, weight_decay=0).settings
    ours = make_optimizer(joined, settings)
    options = {"momentum": 0.937, "nesterov": True} if name == "SGD" else {"betas": (0.937, 0.999)}
    theirs = getattr(torch.optim, name)(separate.parameters(), 0.01, weight_decay=0, **options)
    for model, optimizer in ((joined, ours), (separate, theirs)):
        for _ in range(2):
            sum((3 * each).sin().sum() for each in model.parameters()).backward()
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)
    torch.testing.assert_close(joined.state_dict(), separate.state_dict())


@pytest.mark.parametrize("shape", [(3, 16, 72), (2, 24, 8), (1, 32, 300)])
def test_muons_update_is_nearly_orthogonal_and_points_downhill(shape):
    gradients = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-3
    update = orthogonalised(gradients)
    assert 0.6 < (values := torch.linalg.svdvals(update)).min() <= values.max() < 1.3
    assert torch.cosine_similarity(update.flatten(1), gradients.flatten(1)).min() > 0.8


def test_muon_takes_the_kernels_of_the_papers_blocks_as_it_takes_any_others():
    model = Detector(Candidate.parse("yolo11n+sr@p2+star@td3+lsdecd"), 1)
    groups = make_optimizer(model, a_protocol(optimizer="Muon").settings).param_groups
    taken = {storage(p) for group in groups if group["orthogonal"] for p in group["params"]}
    left = [n for n, p in model.named_parameters() if p.ndim > 1 and storage(p) not in taken]
    dense = [n for n in left if model.get_parameter(n).shape[1] > 1 and "dfl" not in n]
    assert dense == ["model.0.conv.weight", "model.23.box.weight", "model.23.score.weight"]


def test_a_pretrained_backbone_can_be_frozen_in_part_and_learn_more_slowly(cache):
    def moved(**settings):
        brief = {"optimizer": "AdamW", "warmup_epochs": 0, "weight_decay": 0, "frozen_stages": 1}
        trainer = Trainer(a_job("mobilenetv4s+levels:p3", **brief, **settings), cache, CPU)
        before = copy.deepcopy(trainer.model)
        trainer.fit(0)
        return [
            max(
                float((old - new).abs().max())
                for old, new in zip(
                    tensors(before, node), tensors(trainer.model, node), strict=True
                )
            )
            for node in ("p2", "p3", "lateral3")
        ]

    def tensors(model, node):
        layer = model.model.get_submodule(node)
        return (
            layer.state_dict().values() if node == "p2" else map(torch.detach, layer.parameters())
        )

    assert moved(backbone_lr=0.1) == pytest.approx([0, 0.001, 0.01], rel=0.01)


@pytest.mark.parametrize("name", ["yolo11n", "yolo11n+lsdecd", "yolo26n"])
def test_an_untrained_head_predicts_its_priors(name):
    model = Detector(Candidate.parse(f"{name}+width:0.25+levels:p3"), 2).eval()
    set_priors(model.head, confidence=0.02, reach=2)
    for layer in model.head.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
            torch.nn.init.zeros_(layer.weight)
    found = Predictor.of(model, Shape(64, 64), a_protocol().settings)(np.zeros((64, 64, 3), "u1"))
    assert found[:, 4] == pytest.approx(0.02, abs=1e-4)
    assert found[:, 2:4] - found[:, :2] == pytest.approx(2 * 2 * 8, abs=0.5)


def test_the_last_epoch_is_validated_and_every_few_before_it(cache):
    *_, end = train(a_job("yolo11n+width:0.25", epochs=5, val_period=3), cache, CPU)
    assert [epoch.number for epoch in end.curve if epoch.val] == [2, 5]
    assert end.best_epoch in (2, 5)


def test_the_moving_average_trails_the_model():
    model = Detector(YOLO11N, 1)
    average = EMA(model, a_protocol(ema_decay=0.9, ema_tau=1).settings)
    model.model[0].bn.running_mean.fill_(1)
    average.update(torch.tensor(average.pull))
    assert average.model.model[0].bn.running_mean[0] == pytest.approx(1 - 0.9 * (1 - 1 / torch.e))


def test_training_and_validation_are_in_mixed_precision_and_the_last_scores_are_not(cache):
    job = a_job("fmsd-yolo12+star-caa@td3", precision=HALF, epochs=2, batch=16)
    trainer, seen = Trainer(job, cache, CPU), []
    for model in (trainer.model, trainer.average.model):
        model.head.box.register_forward_hook(
            lambda own, _, out: seen.append((own.training, out.dtype))
        )
    trainer.run_epoch()
    assert set(seen) == {(True, torch.float16), (False, torch.float16)}
    seen.clear()
    assert all(each.isfinite().all() for each in weights_of(trainer.finish()).values())
    assert set(seen) == {(False, torch.float32)}


def test_a_diverged_run_fails_with_its_cause_and_no_score(tiny):
    command = ["train", "yolo11n", *on(tiny), "--set", "lr0=1e30", "--set", "epochs=4"]
    assert "the loss became NaN" in fmsd(*command, status=1).stderr
    again = fmsd(*command, status=1).stderr
    assert ("0 to train" in again, "it would again" in again) == (True, True)
    (row,) = fmsd_json("runs")["rows"]
    assert (row["status"], row["map50"], row["test_map50"]) == ("failed", None, None)
    assert "Traceback" in WORKSPACE.log(row["id"]).read_text()
    assert fmsd_json("pareto")["rows"] == []


def test_weights_ruined_by_the_last_step_fail_the_run(cache):
    (event,) = train(a_job(epochs=1, lr0=1e300), cache, CPU)
    assert "NaN" in event.cause


def test_false_alarms_are_mined_in_good_training_images_and_survive_a_resume(cache):
    larger = replace(cache, shape=Shape(128, 128), store=cache.pixels.repeat(2, 1).repeat(2, 2))
    larger = replace(larger, boxes=cache.boxes * (1, 2, 2, 2, 2))
    settings = {"imgsz": 128, "crop": 64, "steps_per_epoch": 2, "cls_prior": 0.5, "epochs": 3}
    job = a_job("yolov8n+width:0.25", hard_negatives=0.5, **settings)
    first, *_, unbroken = train(job, larger, CPU)
    images = torch.load(io.BytesIO(first.checkpoint))["alarms"][:, 0].long().tolist()
    assert images and set(images) <= set(cache.subsets[Subset.TRAIN])
    assert not any(len(cache.boxes_of(image)) for image in images)
    *_, resumed = train(replace(job, checkpoint=first.checkpoint), larger, CPU)
    *_, unmined = train(a_job("yolov8n+width:0.25", **settings), larger, CPU)
    assert resumed.curve[-1].loss == unbroken.curve[-1].loss != unmined.curve[-1].loss


def test_repeating_a_command_resumes_and_then_reuses(tiny):
    class Interrupter(Callback):
        def update(self, run, _):
            if run.epochs == 1:
                raise KeyboardInterrupt

    experiment = prepare_experiment(WORKSPACE, data=str(tiny), recipe="smoke", changes=["epochs=2"])
    with pytest.raises(KeyboardInterrupt), recording(experiment, Interrupter()) as recorder:
        recorder.train_here(YOLO11N, 0)
    stopped = experiment.run(YOLO11N, 0)
    assert (stopped.status, stopped.epochs) == (Status.STOPPED, 1)
    first_epoch = WORKSPACE.ledger.curve(stopped.id)

    command = ["train", "yolo11n", *SMOKE, "--set", "epochs=2"]  # on the workspace's last real data
    (row,) = fmsd_json(*command)["rows"]
    assert (row["id"], row["status"], row["epochs"]) == (stopped.id, "done", 2)
    assert WORKSPACE.ledger.curve(stopped.id)[:1] == first_epoch
    assert [epoch.number for epoch in WORKSPACE.ledger.curve(stopped.id)] == [1, 2]
    assert not WORKSPACE.checkpoint(stopped.id).exists()

    shutil.move("fmsd-runs", "moved")
    assert fmsd_json(*command, "--workspace", "moved", "--metric", "map75")["rows"] == [row]


def test_an_input_need_not_be_square():
    dataset, shape = generate(20), Shape(height=64, width=96)
    cache = open_cache(dataset, choose_split(dataset), shape, Path("wide.npy"))
    job = a_job("yolo11n+width:0.5+levels:p2-p3+sfc+imgsz=96+aspect=1.5", close_mosaic=0, conf=0)
    trainer = Trainer(job, cache, CPU)
    trainer.run_epoch()
    predictor = trainer.predictor(trainer.average.model)
    assert predictor.input == shape
    scored = evaluate(predictor, trainer.loader, Subset.VAL)
    alone = predictor(dataset.samples[cache.subsets[Subset.VAL][0]].picture.decode())
    np.testing.assert_allclose(alone[:5, :4], scored.box[:5], rtol=1e-3, atol=1e-3)


def test_candidates_of_any_shape_and_input_share_a_front_and_their_runs(tiny):
    small, training = (
        "yolo11n+width:0.5+levels:p2-p4+star@td3+lsdecd",
        [*on(tiny), "--set", "epochs=1"],
    )
    for name in ("yolo11n+imgsz=64", "yolo11n+imgsz=96", small):
        fmsd("train", name, *training)
    rows = {row["architecture"]: row for row in fmsd_json("pareto")["rows"]}
    assert {name: (row["input"], row["epochs"]) for name, row in rows.items()} == {
        "yolo11n": ([64, 64], 1),
        "yolo11n+imgsz=96": ([96, 96], 1),
        small: ([64, 64], 1),
    }
    assert len({row["fps"] for row in rows.values()} - {None}) == 3
    assert rows[small]["params"] < rows["yolo11n"]["params"] / 4

    first = fmsd_json("runs")
    assert "0 to train" in fmsd("train", "yolo11n", *training, "--set", "imgsz=96").stderr
    (shared,) = fmsd_json("runs")["rows"]
    assert shared == first["rows"][1] | {"architecture": "yolo11n", "paper": "YOLOv11n"}
    assert fmsd_json("runs", "--protocol", first["protocol"]) == first
