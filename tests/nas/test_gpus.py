"""Choosing GPUs and sharing them out. The GPUs here are faked."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import a_protocol, fmsd

from fmsd.nas.devices import Devices
from fmsd.nas.gpus import filling, health
from fmsd.nas.gpus.health import Gpu
from fmsd.nas.gpus.setup import takes_half_precision
from fmsd.nas.preparation import prepare_experiment
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError

GB = 10**9
GOOD, BAD = Gpu(1, "NVIDIA A10", 24 * GB), Gpu(0, "NVIDIA P100", fault="it is too old")


def test_a_bad_gpu_is_named_and_left_out(fake_gpus):
    fake_gpus(BAD, GOOD, GOOD._replace(number=2))
    devices = Devices.choose("auto")
    assert devices.gpus == (1, 2)
    assert devices.notes == ["GPU 0 (NVIDIA P100) is left out: it is too old."]
    assert Devices.choose("auto", in_process=True).gpus == (1,)
    with pytest.raises(InputError, match="too old"):
        Devices.choose("0")


def test_with_only_bad_gpus_the_plan_says_why_it_uses_the_cpu(fake_gpus):
    fake_gpus(BAD)
    said = fmsd("train", "yolo11n", "--dry-run").stderr
    assert ("1 CPU core" in said, "too old" in said) == (True, True)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("CUDA error: no kernel image is available for execution on the device", "Install a build"),
        ("CUDA error: out of memory", "memory is full"),
        (
            "Could not run 'torchvision::nms' with arguments from the 'CUDA' backend",
            "torchvision is",
        ),
        ("CUDA error: uncorrectable ECC error encountered\nmore", "encountered. Check it"),
    ],
)
def test_a_failed_step_says_what_to_do(monkeypatch, error, advice):
    def fail(_):
        raise RuntimeError(error)

    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "a card")
    monkeypatch.setattr(health, "_tiny_step", fail)
    assert advice in health.examine(0).fault


def test_the_tiny_step_passes_on_a_sound_device_and_a_nearly_full_one_is_left_out(monkeypatch):
    step = health._tiny_step
    monkeypatch.setattr(health, "_tiny_step", lambda _: step(torch.device("cpu")))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "a card")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda number: (number * GB, 8 * GB))
    assert "full" in health.examine(0).fault
    assert health.examine(3) == Gpu(3, "a card", 3 * GB)


@pytest.mark.parametrize(
    ("cuda", "visible", "cause"),
    [(None, "0", "built without CUDA"), ("13.0", "", "hides every GPU"), ("13.0", "0", "too old")],
)
def test_a_driver_whose_gpus_torch_cannot_see_is_explained(monkeypatch, cuda, visible, cause):
    def start():
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found version 12020). Please"
        )

    monkeypatch.setattr(health.shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "init", start)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert cause in Devices.choose("auto").notes[0]
    assert Devices.choose("cpu").notes == []
    with pytest.raises(InputError, match=cause):
        Devices.choose("0")


def test_one_card_that_is_unsafe_in_16_bits_puts_all_in_32(fake_gpus, tiny):
    unsafe = ["NVIDIA GeForce GTX 1660 Ti", "Quadro T2000", "NVIDIA T400 4GB", "Tesla K40m"]
    safe = ["Tesla T4", "NVIDIA RTX A2000", "NVIDIA RTX 2000 Ada Generation", "NVIDIA H100"]
    assert list(filter(takes_half_precision, unsafe + safe)) == safe
    fake_gpus(Gpu(0, unsafe[0]), GOOD)
    experiment = prepare_experiment(Workspace(Path("none")), data=str(tiny))
    assert experiment.protocol.precision == "fp32"


@pytest.mark.parametrize(
    ("free", "cores", "host", "given", "runs"),
    [
        (140, 64, 500, None, 8),
        (80, 64, 500, None, 7),
        (80, 7, 500, None, 3),
        (80, 64, 11, None, 2),
        (5, 64, 500, None, 1),
        (2, 2, 1, 5, 5),
    ],
)
def test_memory_and_cores_set_the_runs_on_a_gpu(
    fake_gpus, monkeypatch, tiny, free, cores, host, given, runs
):
    fake_gpus(Gpu(0, "", free * GB), Gpu(1, "", 140 * GB))
    monkeypatch.setattr(filling, "cpu_count", lambda: cores)
    monkeypatch.setattr(
        filling.psutil, "virtual_memory", lambda: SimpleNamespace(available=host * GB)
    )
    experiment = prepare_experiment(
        Workspace(Path("none")), data=str(tiny), recipe="fmsd-paper", runs_per_gpu=given
    )
    assert experiment.sharing_gpus([Candidate(base="yolo11n")]).devices.sharing == runs


def test_a_gpu_with_no_room_for_a_run_is_left_out_unless_all_are_like_that(fake_gpus):
    fake_gpus(Gpu(0, "", GB), GOOD)
    roomy, cramped = (filling.filled(Devices.choose("auto", None), n * GB) for n in (3, 99))
    assert (roomy.gpus, cramped.gpus) == ((1,), (0, 1))
    assert "needs about 3.0 GB" in roomy.notes[0]


def test_a_runs_memory_follows_its_network_its_input_and_its_precision():
    def need(name, half=True, **settings):
        own = a_protocol(**{"imgsz": 640} | settings).settings
        return filling.gpu_bytes(Candidate.parse(name), own, 6, half=half) / GB

    assert need("yolo11n", crop=128) < 1 < 2 < need("yolo11n") < 5
    assert need("yolo11n") < min(need("yolo11n", half=False), need("yolo11s"))


def test_few_runs_are_spread_over_the_gpus():
    devices = Devices((0, 1), runs_per_gpu=4)
    assert [devices.for_runs(count).sharing for count in (0, 2, 3, 50)] == [1, 1, 2, 4]


def test_graphs_are_the_default_only_on_gpus_with_room_for_them(tiny, fake_gpus):
    def has_graphs(need, **options):
        devices = prepare_experiment(Workspace(Path("none")), data=str(tiny), **options).devices
        return filling.filled(devices, need * GB).cuda_graphs

    fake_gpus(Gpu(0, "", 8 * GB))
    assert (has_graphs(3), has_graphs(5), has_graphs(3, cuda_graphs=False)) == (True, False, False)
    assert not Devices.choose("cpu", cuda_graphs=True).cuda_graphs
