import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import a_protocol, a_space_of_everything, candidates, fmsd_json
from hypothesis import example, given, settings
from torch import nn
from ultralytics.nn.modules import Detect

from fmsd.nas.costs.counts import cost_of, slot_costs
from fmsd.nas.models.detector import Detector
from fmsd.nas.models.yolo import yolo_skeleton
from fmsd.nas.training.loss import DetectionLoss
from fmsd.search_spaces.bases import BASES
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.components import ComponentType, Kind
from fmsd.search_spaces.registry import register_plugins
from fmsd.search_spaces.space import Space

COMPARATORS = ("yolov5n", "yolov6n", "yolov8n", "yolov9t", "yolov10n", "yolo26n")
SMALL_BASES = ("yolo11n", "yolo12n", "yolo12n-turbo", *COMPARATORS)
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
    loss = DetectionLoss(model.head, a_protocol().settings)
    margins = [(0, 38), (1, 24), (0, 10), (1, 0)]
    targets = torch.tensor([[[label, m, m, 96.0 - m, 96 - m]] for label, m in margins])
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for _ in range(2):
        optimizer.zero_grad()
        loss(model(images), targets, share=0.5).backward()
        optimizer.step()
    model(images)


def check_it_steps_and_folds(candidate):
    torch.manual_seed(0)
    model, images = Detector(candidate, classes=2), torch.rand(4, 3, 96, 96)
    take_steps(model, images)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            assert parameter.grad.isfinite().all(), name
            assert parameter.ndim < 2 or parameter.any(), name

    fused = model.fused()
    assert not [m for m in fused.modules() if isinstance(m, nn.BatchNorm2d) or hasattr(m, "fold")]
    with torch.no_grad():
        outputs = [each(images)[1] for each in (model.eval(), fused, fused.fused())]
    before, *after = (output.get("one2one", output) for output in outputs)
    for output in after:
        for key in ("boxes", "scores"):
            torch.testing.assert_close(output[key], before[key], rtol=0, atol=5e-3)
    return fused


@settings(max_examples=12)
@given(candidates())
@example(Candidate.parse("fmsd-yolo12"))
@example(Candidate.parse("scd-yolo"))
@example(Candidate.parse("yolo12n+sr:learn@all+sfc+lscd"))
def test_any_mixture_parses_back_builds_steps_and_folds(candidate):
    assert Candidate.parse(str(candidate)) == candidate
    fused = check_it_steps_and_folds(candidate)
    assert repr(fused) == repr(Detector(candidate.graph, classes=2).fused())


@settings(max_examples=20)
@given(candidates(a_space_of_everything(SMALL_BASES)))
@example(Candidate.parse("yolov8s+lscd"))
@example(Candidate.parse("yolo11n+width:0.5+levels:p2-p4+star@td3+lsdecd+imgsz=96"))
def test_a_candidate_of_any_kind_parses_back_builds_steps_and_folds(candidate):
    assert Candidate.parse(str(candidate)) == candidate
    fused = check_it_steps_and_folds(candidate)
    assert fused.head.stride.tolist() == [2**level for level in candidate.levels.numbers]


def test_the_head_keeps_the_activation_of_its_base():
    kinds = {type(module) for module in Detector(Candidate("yolov6n"), 1).modules()}
    assert (nn.ReLU in kinds, nn.SiLU in kinds) == (True, False)


def test_width_and_depth_multiply_those_of_the_base():
    def layers(name):
        return yolo_skeleton(Candidate.parse(name))

    assert layers("yolo11n+width:2") == layers("yolo11s")
    assert layers("yolo11m+depth:2") == layers("yolo11l")
    assert len(layers("yolo11n+levels:p3-p4")) == len(layers("yolo11n")) - 8


@pytest.mark.parametrize("base", [name for name, base in BASES.items() if base.config])
def test_a_depth_stays_in_the_name_exactly_if_it_changes_the_network(base):
    stock = yolo_skeleton(Candidate(base))
    for depth in ("0.1", "0.5", "0.75", "0.9", "1.1", "1.25", "1.5"):
        named = Candidate.parse(f"{base}+depth:{depth}")
        unnamed = SimpleNamespace(base=base, width=1, depth=float(depth), levels=named.levels)
        assert (named == Candidate(base)) == (yolo_skeleton.__wrapped__(unnamed) == stock), depth


def test_a_graph_of_layers_that_were_all_seen_is_counted_exactly_and_not_built(monkeypatch):
    for name in ("yolo11n+width:0.5+star@p2+cfc", "yolo11n+width:0.5+star@p3"):
        cost_of(Candidate.parse(name), 7)
    mixed = Candidate.parse("yolo11n+width:0.5+star@p2,p3+cfc")
    with monkeypatch.context() as patch:
        patch.setattr("fmsd.nas.costs.counts.Detector", None)
        remembered = cost_of(mixed, 7)
    monkeypatch.setattr("fmsd.nas.costs.counts._SEEN", {})
    assert remembered == cost_of(mixed, 7)


def test_a_new_head_or_neck_part_needs_only_its_module_and_a_registration():
    class Narrow(nn.Conv2d):
        def __init__(self, channels):
            super().__init__(channels, 24, 1)

    class Legacy(Detect):
        legacy = True

        def __init__(self, classes, channels):
            super().__init__(classes, ch=channels)

    register_plugins(
        [
            ComponentType(name="narrow", kind=Kind.NECK, summary="", builder=Narrow, reads=(0,)),
            ComponentType(name="legacy", kind=Kind.HEAD, summary="", builder=Legacy),
        ]
    )
    space = Space.of({"base": "yolo11n", "narrow": [False, True], "head": ["stock", "legacy"]})
    candidate = Candidate.parse("yolo11n+legacy+narrow")
    assert (str(candidate), candidate in space) == ("yolo11n+narrow+legacy", True)
    assert check_it_steps_and_folds(candidate).head.cv3[0][0].conv.in_channels == 24
    assert [each.name for each in slot_costs(candidate, 2)][-3:-1] == ["narrow", "head"]


def test_the_core_names_no_block():
    root, allowed = Path(__file__).parents[2], {"registry.py", "bench_format_1.py", "migrations.py"}
    files = [
        f for p in ("cli", "nas", "results", "search_spaces") for f in (root / p).rglob("*.py")
    ]
    naming = re.compile(r"""\b(cfc|sfc|lscd|lsdecd)\b["'=]|\.(cfc|sfc)\b|learned_den""")
    assert {f.name for f in files if naming.search(f.read_text())} <= allowed


@pytest.mark.parametrize("base", COMPARATORS)
def test_comparators_step_and_fold(base):
    fused = check_it_steps_and_folds(Candidate(base=base))
    assert fused.end2end == (base in ("yolov10n", "yolo26n"))


def test_shared_layers_start_from_the_same_weights():
    def weights(name, seed):
        return dict(Detector(Candidate.parse(name), 2, seed).named_parameters())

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
        return Detector(Candidate.parse(name), 2).state_dict()

    torch.testing.assert_close(weights(1), weights(2), rtol=0, atol=0)


def test_new_layers_start_as_the_stock_ones_do():
    model = Detector(Candidate.parse("yolo11n+star@p2+cfc+sfc"), classes=2)
    stock = Detector(Candidate(base="yolo11n"), classes=2)
    assert {m.eps for m in model.modules() if isinstance(m, nn.BatchNorm2d)} == {1e-3}
    assert model.head.stride.tolist() == [8, 16, 32]
    assert torch.equal(model.head.cv3[2][-1].bias, stock.head.cv3[2][-1].bias)
    assert not model.model.cfc.refine[1].weight.any()
    assert not model.model.sfc.align[1].weight.any()
