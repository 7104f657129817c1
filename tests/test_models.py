import pytest
import torch
from helpers import a_protocol, architectures, fmsd_json
from hypothesis import example, given, settings
from torch import nn

from fmsd.nas.model.cost import graph_of
from fmsd.nas.model.detector import Detector
from fmsd.search_spaces.architecture import COMPARATORS, Architecture

# The counts that the papers' tables round to: name, classes, parameters, GFLOPs.
COUNTS = [
    ("yolo12n-turbo", 5, 2_509_319, 6.803),
    ("yolo12n-turbo+sr:0.9@p2,p3,bu5", 5, 2_509_319, 6.803),
    ("yolo12n-turbo+cfc", 5, 2_766_423, 7.001),
    ("yolo12n-turbo+sfc", 5, 2_707_783, 7.572),
    ("yolo12n-turbo+cfc+sfc", 5, 2_891_159, 7.710),
    ("yolo12n-turbo+lsdecd", 5, 2_186_752, 6.506),
    ("yolo12n-turbo+cfc+sfc+lsdecd", 5, 2_643_600, 7.472),
    ("yolo12n-turbo+sr:0.9@p2,p3,bu5+cfc+sfc+lsdecd", 5, 2_643_600, 7.472),
    ("yolo11n", 6, 2_583_322, 6.377),
    ("yolo11n+star@all", 6, 2_472_978, 6.441),
    ("yolo11n+star-caa@all", 6, 3_034_866, 8.137),
    ("yolo11n+lscd", 6, 2_260_497, 6.080),
    ("yolo11n+lsdecd", 6, 2_260_625, 6.080),
    ("yolo11n+star@all+lscd", 6, 2_150_153, 6.143),
    ("yolo11n+star-caa@all+lsdecd", 6, 2_712_169, 7.839),
    ("yolo12n", 6, 2_557_898, 7.306),
    ("yolov5n", 6, 2_504_114, 7.069),
    ("yolov6n", 6, 4_234_338, 11.700),
    ("yolov8n", 6, 3_006_818, 8.088),
    ("yolov9t", 6, 1_971_954, 7.602),
    ("yolov10n", 6, 2_266_338, 6.592),
    ("yolo26n", 6, 2_376_006, 5.315),
]


@pytest.mark.parametrize(("name", "classes", "params", "gflops"), COUNTS)
def test_show_gives_the_papers_counts(name, classes, params, gflops):
    shown = fmsd_json("show", name, "--classes", classes)
    assert (shown["architecture"], shown["params"]) == (name, params)
    assert shown["gflops"] == pytest.approx(gflops, abs=0.01)


def take_steps(model, images):
    """Enough to move every weight off zero, and BatchNorm's statistics to the real ones."""
    model.args = a_protocol().settings
    labels = {
        "batch_idx": torch.arange(4.0),
        "cls": torch.tensor([0.0, 1, 0, 1]),
        "bboxes": torch.tensor([[0.5, 0.5, side, side] for side in (0.2, 0.5, 0.8, 1)]),
    }
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for _ in range(2):
        optimizer.zero_grad()
        model.init_criterion()(model(images), labels)[0].sum().backward()
        optimizer.step()
    model(images)


def check_it_steps_and_folds(architecture):
    torch.manual_seed(0)
    model, images = Detector(architecture, classes=2), torch.rand(4, 3, 96, 96)
    take_steps(model, images)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            assert parameter.grad.isfinite().all(), name
            assert parameter.ndim < 2 or parameter.any(), name

    folded = model.folded()
    assert not [m for m in folded.modules() if isinstance(m, nn.BatchNorm2d) or hasattr(m, "fold")]
    with torch.no_grad():
        outputs = [each(images)[1] for each in (model.eval(), folded, folded.folded())]
    before, *after = (output.get("one2one", output) for output in outputs)
    for output in after:
        for key in ("boxes", "scores"):
            torch.testing.assert_close(output[key], before[key], rtol=0, atol=5e-3)
    return folded


@settings(max_examples=12)
@given(architectures())
@example(Architecture.parse("fmsd-yolo12"))
@example(Architecture.parse("scd-yolo"))
@example(Architecture.parse("yolo12n+sr:learn@all+sfc+lscd"))
def test_any_mixture_parses_back_builds_steps_and_folds(architecture):
    assert Architecture.parse(str(architecture)) == architecture
    folded = check_it_steps_and_folds(architecture)
    assert repr(folded) == repr(Detector(graph_of(architecture), classes=2).folded())


@pytest.mark.parametrize("base", COMPARATORS)
def test_comparators_step_and_fold(base):
    folded = check_it_steps_and_folds(Architecture(base=base))
    assert folded.end2end == (base in ("yolov10n", "yolo26n"))


def test_shared_layers_start_from_the_same_weights():
    def weights(name, seed):
        return dict(Detector(Architecture.parse(name), 2, seed).named_parameters())

    plain, reseeded = weights("yolo12n", 0), weights("yolo12n", 1)
    changed = weights("yolo12n-turbo+sr:0.9@p2+star@td3+cfc+sfc", 0)
    shared = [
        name for name in plain if name in changed and changed[name].shape == plain[name].shape
    ]
    assert {"model.2.m.0.cv1.conv.weight", "model.21.cv2.0.0.conv.weight"} <= set(shared)
    for name in shared:
        if plain[name].ndim > 1:
            assert torch.equal(plain[name], changed[name]), name
    assert not torch.equal(plain["model.0.conv.weight"], reseeded["model.0.conv.weight"])


@pytest.mark.parametrize("name", [*COMPARATORS, "fmsd-yolo12", "scd-yolo"])
def test_the_seed_alone_decides_the_initial_weights(name):
    def weights(global_seed):
        torch.manual_seed(global_seed)
        return Detector(Architecture.parse(name), 2).state_dict()

    torch.testing.assert_close(weights(1), weights(2), rtol=0, atol=0)


def test_new_layers_start_as_the_stock_ones_do():
    model = Detector(Architecture.parse("yolo11n+star@p2+cfc+sfc"), classes=2)
    stock = Detector(Architecture(base="yolo11n"), classes=2)
    assert {m.eps for m in model.modules() if isinstance(m, nn.BatchNorm2d)} == {1e-3}
    assert model.head.stride.tolist() == [8, 16, 32]
    assert torch.equal(model.head.cv3[2][-1].bias, stock.head.cv3[2][-1].bias)
    assert not model.model.cfc.refine[1].weight.any()
    assert not model.model.sfc.align[1].weight.any()
