"""What a GPU needs of a step, checked on a CPU."""

import copy
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import a_job, a_protocol
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from fmsd.nas.models.detector import Detector
from fmsd.nas.training import trainer as training
from fmsd.nas.training.batch import Batch, fixed_room, padded
from fmsd.nas.training.graphs import Graphs
from fmsd.nas.training.optim import Schedule
from fmsd.nas.training.step import Step
from fmsd.nas.training.trainer import Trainer
from fmsd.search_spaces.candidate import Candidate

CPU, ATEN = torch.device("cpu"), torch.ops.aten
CASES = [
    ("fmsd-yolo12+width:0.25+sr:learn@td3+star-caa@td4", "SGD"),
    ("yolo26n+width:0.25", "AdamW"),
    ("mobilenetv4s+levels:p3-p4+width:0.25+frozen_stages=1", "Muon"),
]


class Operations(TorchDispatchMode):
    """Notes what torch is asked to do, as a CUDA graph does."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, _, arguments=(), options=None):
        result = operator(*arguments, **options or {})
        self.seen.append((operator, arguments, options or {}, result))
        return result

    @property
    def waits(self):
        return [str(operator) for operator, given, _, _ in self.seen if would_wait(operator, given)]

    def replay(self):
        def current(tensor):
            return fresh.get(id(tensor), tensor)

        fresh = {}
        for operator, arguments, options, result in self.seen:
            given, named = tree_map_only(torch.Tensor, current, (arguments, options))
            if operator.namespace == "aten":
                with torch.no_grad():
                    again = operator(*given, **named)
                fresh |= dict(zip(map(id, tree_leaves(result)), tree_leaves(again), strict=True))


def would_wait(operator, arguments):
    """It reads values, or has a shape that they decide, or copies a Python list to the device."""
    if operator.overloadpacket in (ATEN.index, ATEN.index_put, ATEN.index_put_):
        return any(each is not None and each.dtype == torch.bool for each in arguments[1])
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return bool(tags & set(operator.tags)) or operator is ATEN.lift_fresh.default


class Recording:
    """Stands in for CUDA's capture. Its replays run no Python of the function."""

    replays = 0

    def warm_up(self, call):
        with Operations() as operations:
            call()
        return bool(operations.waits)

    def capture(self, call):
        with Operations() as operations:
            call()
        done = [True]  # Unlike a real capture, that has done the work of the first replay.

        def replay():
            self.replays += 1
            return done.pop() if done else operations.replay()

        return replay


def a_step(name, half=False, **settings):
    candidate = Candidate.parse(name)
    schedule = Schedule(a_protocol(nbs=16, **settings).settings, batches_per_epoch=9)
    return Step(Detector(candidate.network, 2), schedule, half=half)


def a_batch(seed=0):
    images = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(seed))
    return Batch(images, torch.tensor([[[1.0, 8, 8, 40, 50]], [[0, 0, 0, 0, 0]]]))


@contextmanager
def only_the_step_itself(monkeypatch):
    """Its numbers go from pinned memory, which on a CPU looks like any other copy."""
    monkeypatch.setattr("fmsd.nas.training.step.sent", lambda values, *_: torch.zeros(len(values)))
    with Operations() as operations:
        yield operations


@pytest.mark.parametrize(("name", "optimizer"), CASES)
def test_nothing_in_a_step_waits_for_the_device(name, optimizer, monkeypatch):
    step, batch = a_step(name, half=True, optimizer=optimizer), a_batch()
    step(batch, 0)
    with only_the_step_itself(monkeypatch) as operations:
        step(batch, 1)
    assert (operations.waits, step.average.updates) == ([], 2)


def test_the_count_sees_each_kind_of_wait():
    x = torch.rand(3)
    with Operations() as operations:
        x.sum().item(), x[x > 0], x[[0, 2]], x.unique(), x.nonzero()
    assert len(operations.waits) == 5


@pytest.mark.parametrize(("name", "optimizer"), CASES)
def test_replayed_steps_train_as_plain_ones(cache, name, optimizer, monkeypatch):
    """Rates, the average and the heads' shares all change after the capture."""
    monkeypatch.setattr(training, "CudaCapturer", lambda: recording)
    monkeypatch.setattr(
        "fmsd.nas.training.augment.padded", lambda *given: padded(*given[:2], fixed_room)
    )
    length = {"epochs": 2, "steps_per_epoch": 6, "batch": 2, "nbs": 2, "warmup_epochs": 0.3}
    job, recording = a_job(name, optimizer=optimizer, close_mosaic=0, **length), Recording()
    plain, graphed = (Trainer(replace(job, cuda_graphs=each), cache, CPU) for each in (False, True))
    for trainer in (plain, graphed):
        trainer.fit(0), trainer.fit(1)
    assert (recording.replays >= 12, graphed.step.graphs.obstacle) == (True, None)
    torch.testing.assert_close(
        *(each.average.model.state_dict() for each in (graphed, plain)), rtol=0, atol=0
    )


@pytest.mark.parametrize("waits", [True, False])
def test_what_cannot_be_captured_is_called_plainly(waits):
    class Refusing(Recording):
        def capture(self, call):
            raise RuntimeError("not permitted when stream is capturing")

    def add(x):
        total.add_(x.item() if waits else x)

    total, graphs = torch.zeros(()), Graphs(Refusing())
    for value in torch.arange(7.0):
        graphs.call(add, value)
    assert total == 21
    assert ("makes the host wait" if waits else "not permitted") in graphs.obstacle


@pytest.mark.parametrize(("name", "optimizer"), [*CASES, ("yolo11n+width:0.25", "SGD")])
def test_every_tensor_starts_where_cudnn_can_read_it(name, optimizer):
    step = a_step(name, optimizer=optimizer)
    gradients = [each.grad for each in step.model.parameters() if each.requires_grad]
    tensors = [*step.model.state_dict().values(), *step.average.model.state_dict().values()]
    assert {each.data_ptr() % 16 for each in (*tensors, *gradients) if each.ndim} == {0}


def test_moments_from_another_memory_layout_are_not_used():
    first, second = (a_step("yolo11n+width:0.25", optimizer="AdamW") for _ in range(2))
    first(a_batch(), 1)
    second.load_state_dict(first.state_dict() | {"layout": "another"})
    torch.testing.assert_close(second.model.state_dict(), first.model.state_dict())
    assert not second.optimizer.state


@pytest.mark.parametrize("optimizer", ["SGD", "AdamW", "Muon"])
def test_a_step_that_overflows_changes_no_weight_even_if_it_is_the_first(optimizer):
    step = a_step("yolo11n+width:0.25", half=True, optimizer=optimizer, warmup_epochs=0)
    before = copy.deepcopy(list(step.model.parameters()))
    with step.model.model[1].conv.weight.register_hook(lambda gradient: gradient + torch.inf):
        step(a_batch(), 0)
    torch.testing.assert_close(list(step.model.parameters()), before, rtol=0, atol=0)
    step.scaler.update(1e-3)
    step(a_batch(), 1)
    after = step.model.model[1].conv.weight
    assert after.isfinite().all() and not after.equal(before[3])


def test_batch_norm_moves_as_with_a_falling_momentum():
    step = a_step("yolo11n+width:0.25")
    first, norm = step.model.model[0], nn.BatchNorm2d(step.model.model[0].bn.num_features)
    for number in (0, 5, 400):
        norm.momentum, batch = max(0.03, 10 / (number + 10)), a_batch(number)
        norm(first.conv(batch.images))
        step(batch, number)
        np.testing.assert_allclose(first.bn.running_var, norm.running_var, atol=1e-5)
        np.testing.assert_allclose(first.bn.running_mean, norm.running_mean, atol=1e-5)


@pytest.mark.parametrize("name", ["yolo11n+lsdecd", "yolo26n"])
def test_mixed_precision_decodes_boxes_in_32_bits(name):
    model = Detector(Candidate.parse(f"{name}+width:0.25+levels:p5"), 2).eval()
    with torch.no_grad():
        full, half = (model.detect(torch.zeros(1, 3, 32, 2560), half=each) for each in (0, 1))
    if model.end2end:  # whose equal scores come in any order
        full, half = full.sort(1).values, half.sort(1).values
    torch.testing.assert_close(half, full, rtol=0, atol=0.4)


def test_a_gpu_reports_only_every_few_seconds(cache, monkeypatch):
    monkeypatch.setitem(training.REPORT_SECONDS, "cpu", 1e6)
    job = a_job("yolo11n+width:0.25", epochs=3)
    assert [len(event.curve) for event in training.train(job, cache, CPU)] == [1, 3]
