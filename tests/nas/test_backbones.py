"""Pretrained bases. The weights here are made up, so nothing is downloaded."""

import copy
from pathlib import Path

import pytest
import timm
import torch
from helpers import fmsd, fmsd_json, on
from safetensors.torch import save_file

from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import recording
from fmsd.nas.models.backbones import stages_of
from fmsd.nas.models.detector import Detector
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.trainer import Trainer
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.bases import base_of
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError

SMALL = "mobilenetv4s+width:0.25+levels:p3"
CPU = torch.device("cpu")


def a_classifier(base, path, seed=0):
    torch.manual_seed(seed)
    model = timm.create_model(base_of(base).backbone)
    model(torch.rand(2, 3, 64, 64))  # Its BatchNorms then differ from new ones.
    save_file(model.state_dict(), path)
    return model.eval()


@pytest.fixture
def hub(monkeypatch):
    """It has whatever lies in `served.safetensors`, and notes what is downloaded."""
    asked, served, cached = [], Path("served.safetensors"), Path("cached.safetensors")

    def download(repository, _file):
        asked.append(repository)
        cached.write_bytes(served.read_bytes())
        return cached

    def look_up(*_):
        return str(cached) if cached.exists() else None

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", look_up)
    return asked


def words(result):
    return " ".join(result.stderr.split())


@pytest.mark.parametrize("base", ["mobilenetv4s", "mobilenetv3s", "timm:resnet10t"])
def test_a_run_starts_with_the_features_of_the_classifier(base, tiny):
    classifier, candidate = (
        a_classifier(base, "w.safetensors"),
        Candidate.parse(f"{base}+levels:p4"),
    )
    experiment = prepare_experiment(
        Workspace(Path("runs")), data=str(tiny), weights=["w.safetensors"], device="cpu"
    )
    with recording(experiment, Callback()) as recorder:
        job = recorder.prepare(candidate, 0).job
        model = Trainer(job, recorder.cache(job.settings.frame), CPU).average.model
    images, config = torch.rand(1, 3, 64, 96), classifier.pretrained_cfg
    mean, std = (torch.tensor(config[name]).view(3, 1, 1) for name in ("mean", "std"))
    expected = classifier.forward_intermediates((images - mean) / std, intermediates_only=True)[3]
    fused = model.fused()
    for each in (model, fused):
        stages = torch.nn.Sequential(*each.pretrained_stages.values())
        torch.testing.assert_close(stages(images), expected, rtol=1e-3, atol=1e-4)
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in fused.modules())


def test_a_backbone_fuses_on_any_device():
    fused = Detector(Candidate.parse(SMALL), 1).to("meta").fused()
    assert not any(isinstance(each, torch.nn.BatchNorm2d) for each in fused.modules())


@pytest.mark.parametrize(
    "name",
    [
        "timm:resnet10t",
        "timm:mobilenetv2_050",
        "timm:regnetx_002",
        "timm:convnext_atto",
        "mobilenetv4s",
    ],
)
def test_an_equivariant_backbone_sees_nothing_far_away(name):
    stages = torch.nn.Sequential(*stages_of(base_of(name).backbone).values())
    image = torch.rand(1, 3, 32, 1600, requires_grad=True)
    copy.deepcopy(stages).eval()(image)[..., 0].sum().backward()
    assert base_of(name).is_equivariant
    assert image.grad[..., :32].any() and not image.grad[..., -32:].any()


def test_width_and_depth_change_the_neck_and_the_head_alone():
    def params(name):
        model = Detector(Candidate.parse(f"mobilenetv4s+{name}"), 6)
        parts = (model.slot("p5"), model.slot("td3"), model.head.cv2)
        return [sum(each.numel() for each in part.parameters()) for part in parts]

    (backbone, neck, head), narrow, deep = map(params, ("width:1", "width:0.5", "depth:2"))
    assert narrow[0] == deep[0] == backbone
    assert (narrow[1] < neck / 3 < neck < deep[1], narrow[2] < head / 2) == (True, True)
    assert Detector(Candidate("mobilenetv4s"), 6).slot("p5").out_channels == 128


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("timm:resnet5O", "Did you mean 'resnet50'"),
        ("timm:resnet18.a9", "Unknown timm model"),
        ("timm:test_vit", "not a chain of stages"),
        ("timm:hf-hub:some/one", "Unknown base"),
        ("resnet18+star@p3", "is pretrained, and takes no block"),
    ],
)
def test_a_backbone_that_cannot_be_used_is_refused_with_the_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        Detector(Candidate.parse(name), 1)


def test_a_download_is_announced_made_once_and_part_of_the_run(tiny, hub):
    command = ["train", SMALL, *on(tiny), "--set", "epochs=1"]
    assert "will be downloaded from" in words(fmsd(*command, "--dry-run"))
    assert hub == []
    refusal = words(fmsd(*command, status=2))
    assert "Cannot download" in refusal and "--weights" in refusal
    assert not Path("fmsd-runs").exists()

    a_classifier("mobilenetv4s", "served.safetensors")
    assert "Downloading the ImageNet weights" in words(fmsd(*command))
    assert "0 to train" in words(fmsd(*command))
    assert len(hub) == 2

    a_classifier("mobilenetv4s", "cached.safetensors", seed=1)
    assert "loaded from ImageNet weights" in words(fmsd(*command))
    old, new = fmsd_json("runs")["rows"]
    assert (old["outdated"], new["outdated"], new["pretrained"] > 0.5) == (True, False, True)
    assert [row["seeds"] for row in fmsd_json("pareto")["rows"]] == [1]


def test_a_file_that_would_leave_the_backbone_random_is_refused(tiny, hub):
    a_classifier("mobilenetv3s", "other.safetensors")
    Path("cut.safetensors").write_bytes(Path("other.safetensors").read_bytes()[:5000])
    for file, cause in (("other.safetensors", "Too little in"), ("cut.safetensors", "is damaged")):
        assert cause in words(fmsd("train", SMALL, *on(tiny), "--weights", file, status=2))
    assert hub == []
