"""The CUDA path on a real GPU. None of it needs Ray."""

import io
from dataclasses import replace

import pytest
import torch
from helpers import a_job, fmsd_json

from fmsd.nas.devices import HALF, Devices
from fmsd.nas.gpus.filling import gpu_bytes
from fmsd.nas.training.trainer import Trainer, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
GPU = torch.device("cuda", 0)
CASES = [
    ("fmsd-yolo12+sr:learn@td3+star-caa@td4", "SGD"),
    ("yolo26n", "AdamW"),
    ("mobilenetv4s+levels:p3-p4+frozen_stages=1", "Muon"),
]
BRIEF = {"precision": HALF, "epochs": 3, "steps_per_epoch": 8, "nbs": 16, "warmup_epochs": 0.5}


def test_this_gpu_passes_its_examination():
    assert Devices.choose("0").working[0].free_bytes > 0


@pytest.mark.parametrize(("name", "optimizer"), CASES)
def test_an_epoch_waits_only_for_its_mean_loss(cache, name, optimizer, recwarn):
    trainer = Trainer(a_job(name, optimizer=optimizer, **BRIEF), cache, GPU)
    trainer.fit(0)
    recwarn.clear()
    torch.cuda.set_sync_debug_mode("warn")
    try:
        trainer.fit(1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sum("called a synchronizing" in str(each.message) for each in recwarn) == 1


@pytest.mark.parametrize(("name", "optimizer"), CASES)
def test_graphs_learn_as_plain_steps_do_and_resume(cache, name, optimizer):
    job = a_job(name, optimizer=optimizer, lr0=0.001, **BRIEF)
    first, *_, plain = train(job, cache, GPU)
    graphed = Trainer(replace(job, cuda_graphs=True, checkpoint=first.checkpoint), cache, GPU)
    while not graphed.done:
        graphed.run_epoch()
    assert (graphed.step.graphs.obstacle, len(graphed.step.graphs.captured)) == (None, 2)
    assert graphed.curve[-1].loss == pytest.approx(plain.curve[-1].loss, rel=0.1)
    weights = torch.load(io.BytesIO(graphed.finish().weights), weights_only=True)
    assert all(each.is_cpu and each.isfinite().all() for each in weights.values())


@pytest.mark.parametrize("wait", [lambda x: x.sum().item(), lambda _: torch.cuda.synchronize()])
def test_a_block_that_cannot_be_captured_trains_on_without_graphs(cache, wait):
    job = a_job(lr0=0.001, optimizer="AdamW", **BRIEF)
    *_, plain = train(job, cache, GPU)
    trainer = Trainer(replace(job, cuda_graphs=True), cache, GPU)
    trainer.model.model[1].register_forward_pre_hook(lambda _, given: (wait(given[0]), given)[1])
    while not trainer.done:
        trainer.run_epoch()
    assert "without CUDA graphs" in trainer.progress().news
    assert trainer.curve[-1].loss == pytest.approx(plain.curve[-1].loss, rel=0.1)


def test_train_learns_the_synthetic_defects_within_the_memory_that_was_reckoned():
    torch.cuda.reset_peak_memory_stats(GPU)
    options = ["--device", 0, "--set", "imgsz=320", "--set", "epochs=20"]
    (row,) = fmsd_json("train", "yolo11n", *options)["rows"]
    job = a_job(imgsz=320)
    reckoned = gpu_bytes(job.candidate, job.settings, 3, half=True)
    assert row["map50"] > 20
    assert torch.cuda.max_memory_allocated(GPU) < reckoned
