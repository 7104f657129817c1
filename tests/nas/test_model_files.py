"""Users' model files as bases, and candidates written as model files."""

import shutil
from pathlib import Path

import pytest
import torch
from helpers import a_space_of_everything, candidates, fmsd, fmsd_json, on
from hypothesis import example, given, settings
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import ROOT

from fmsd.nas.api import build, load
from fmsd.nas.blocks.plugins import load_plugins
from fmsd.nas.models.checking import fitted_to_files
from fmsd.nas.models.detector import Detector, graph_of
from fmsd.nas.models.to_file import as_yaml
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.bases import inspected
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.model_file import ModelFile
from fmsd.search_spaces.space import Space

EXAMPLE = Path(__file__).parents[2] / "examples" / "paper"
TINY = """
nc: 80
backbone:
  - [-1, 1, Conv, [8, 3, 2]]
  - [-1, 1, Conv, [16, 3, 4]]
  - [-1, 1, C2f, [16, True]]  # P3
  - [-1, 1, Conv, [32, 3, 2]]
  - [-1, 1, Conv, [32, 3, 4]]  # P6
head:
  - [[4, 2, 3], 1, Detect, [nc]]
"""
BRIEF = ("--set", "epochs=1", "--set", "imgsz=96")


def saved(text=TINY, name="mine.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def stock_file(file, name=None):
    return str(shutil.copy(ROOT / "cfg/models" / file, name or Path(file).name))


def params(model):
    return sum(parameter.numel() for parameter in model.parameters())


def stock_params(name):
    stock = DetectionModel(name, nc=6, verbose=False).eval()
    stock.end2end = hasattr(stock.model[-1], "one2one_cv2")
    return params(stock.fuse(verbose=False))


@pytest.mark.parametrize(
    "file",
    ["v3/yolov3-tiny.yaml", "v8/yolov8-ghost-p6.yaml", "26/yolo26-p2.yaml", "v6/yolov6.yaml"],
)
def test_a_file_has_ultralytics_fused_count(file):
    assert params(build(stock_file(file), 6).fused()) == stock_params(Path(file).name)


def test_a_copy_of_a_base_is_that_base_with_its_places_and_its_scale():
    stock_file("11/yolo11.yaml", "yolo11+copy.yaml")
    parts = "+star@td3,p5+sr@p2+star@after-bu4+sfc+lscd"
    ours, theirs = (build(base + parts, 2) for base in ("yolo11+copy.yaml", "yolo11n"))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    assert [each.slot for each in ours.nodes] == [each.slot for each in theirs.nodes]
    assert params(build("yolo11s+copy.yaml", 2)) == params(build("yolo11s", 2))
    assert params(build("yolo11+copy.yaml+width:2+star@all", 2)) == params(
        build("yolo11s+star@all", 2)
    )


def test_levels_in_any_order_train_export_and_outlive_their_file(tiny):
    (row,) = fmsd_json("train", f"./{saved()}+sfc+box_loss=wiou", *on(tiny), *BRIEF)["rows"]
    assert (row["architecture"], row["status"]) == ("mine.yaml+sfc+box_loss=wiou", "done")
    Path("mine.yaml").unlink()
    model = load(row["architecture"])
    assert model.stride.tolist() == [64, 8, 16]
    assert model.slot("sfc").f == [2, 4]
    assert model(torch.rand(1, 3, 96, 96))[0].shape == (1, 7, 2**2 + 16**2 + 8**2)
    assert [each["id"] for each in fmsd_json("runs")["rows"]] == [row["id"]]


def test_a_runs_id_follows_the_content_alone(tiny):
    def trained(name):
        return fmsd_json("train", name, *on(tiny), *BRIEF)["rows"][0]["id"]

    first = trained(saved())
    restyled = TINY.replace("nc: 80", "# Mine\nnc: 3").replace("[-1, 1, C2f", "[1,1,'C2f'")
    assert trained(saved(restyled, "Models/Moved.yml")) == first
    (run,) = Workspace(Path("fmsd-runs")).ledger.runs(fmsd_json("runs")["protocol"])
    assert str(run.candidate) == run.workload.subject == "Models/Moved.yml"
    assert params(load("mine.yaml")) == params(load(first))
    saved(TINY.replace("True", "False"), "Models/Moved.yml")
    with pytest.raises(InputError, match="no finished run"):
        load("Models/Moved.yml")
    assert trained("Models/Moved.yml") != first
    assert len(fmsd_json("pareto")["rows"]) == 1
    assert load(first).slot("p3").m[0].add


@pytest.mark.parametrize("change", [("\n", "\r\n"), ("\nnc", "\ufeffnc"), ("True", "'True'")])
def test_a_file_as_an_editor_saves_it_is_the_same_file(change):
    Path("other.yaml").write_bytes(TINY.replace(*change).encode())
    assert ModelFile.read("other.yaml").revision == ModelFile.read(saved()).revision


MODULES = """
import torch
from torch import nn
from ultralytics.nn.modules import C2f, Conv, Detect

class Wide(C2f):
    pass

class Gate(nn.Module):
    def __init__(self, channel, reduction=4):
        super().__init__()
        self.f = nn.Conv2d(channel, channel // reduction, 1)

    def forward(self, x):
        return x * self.f(x).mean(1, keepdim=True)

class Both(nn.Module):
    def __init__(self, dimension=1):
        super().__init__()
        self.dimension = dimension

    def forward(self, maps):
        return torch.cat(maps, self.dimension)

class Mine(Detect):
    pass
"""
WITH_MODULES = """
depth_multiple: 0.5
width_multiple: 0.5
backbone:
  - [-1, 1, Conv, [32, 3, 8]]
  - [-1, 4, Wide, [64, True]]
  - [-1, 1, Gate, [64, 8]]
  - [[-1, 0], 1, Both, [1]]
head:
  - [[3], 1, Mine, [nc]]
"""


def test_a_plug_ins_modules_are_called_as_ultralytics_calls_its_own():
    ours = build(saved(WITH_MODULES), 6, plugins=saved(MODULES, "mine.py")).fused()
    plain = WITH_MODULES.replace("Wide", "C2f").replace("Gate, [64, 8]", "nn.Identity, []")
    plain = plain.replace("Both", "Concat").replace("Mine", "Detect")
    assert params(ours) == stock_params(saved(f"nc: 6{plain}", "plain.yaml")) + 33 * 4


@pytest.mark.parametrize(
    ("parameters", "row", "called"),
    [
        ("inc, ouc, k=1", "[128, 3]", [16, 64, 3]),
        ("c1, c2, n=1, c3k=False", "[32]", [16, 16, 1, False]),
        ("dim=512, r=4", "[]", [16, 4]),
        ("c1", "[32]", [16]),
        ("c1, r=4", "[8]", [16, 8]),
        ("c1, r=4", "[c1, 16]", [16, 16]),
        ("c1, r=4", "[16]", "could be its channels, or its r"),
        ("level", "[0]", [0]),
        ("width", "[]", [16]),
        ("eps=0.1", "[]", [0.1]),
        ("c1", "[3, 5]", r"It was called as Any.16, 3, 5."),
    ],
)
def test_a_modules_parameters_decide_how_it_is_called(parameters, row, called):
    source = f"""import torch
class Any(torch.nn.Identity):
    def __init__(self, {parameters}):
        given = [each for each in locals().values() if isinstance(each, int | float)]
        super().__init__()
        self.given = given
"""
    rows = f"backbone: [[-1, 1, Conv, [32, 3, 8]], [-1, 1, Any, {row}]]"
    file = saved(f"width_multiple: 0.5\n{rows}\nhead: [[[1], 1, Detect, [nc]]]")
    if isinstance(called, str):
        with pytest.raises(InputError, match=called):
            build(file, 1, plugins=saved(source, "mine.py"))
    else:
        assert build(file, 1, plugins=saved(source, "mine.py")).model[1][0].given == called


FORK = """
import torch
from torch import nn
from ultralytics.nn.modules import C3k2

class Conv(nn.Conv2d):
    pass

class Mine(C3k2):
    pass

class OldHead(nn.Module):
    def __init__(self, nc=80, width=8, ch=()):
        super().__init__()
        self.stems = nn.ModuleList(Conv(each, width, 1) for each in ch)
        self.cv2, self.cv3 = nn.Conv2d(width, 64, 1), nn.Conv2d(width, nc, 1)

    def forward(self, x):
        for n, stem in enumerate(self.stems):
            x[n] = torch.cat([self.cv2(stem(x[n])), self.cv3(stem(x[n]))], 1)
        return x if self.training else None
"""


def test_a_forks_variant_of_a_stage_changes_nothing_else():
    text = Path(stock_file("11/yolo11.yaml")).read_text().replace("C3k2", "Mine")
    ours = build(saved(text), 6, plugins=saved(FORK, "mine.py"))
    assert params(ours.fused()) == stock_params("yolo11n.yaml")
    assert {m.eps for m in ours.modules() if isinstance(m, torch.nn.BatchNorm2d)} == {1e-3}


def test_a_head_in_the_older_form_trains(tiny):
    file = saved(TINY.replace("Detect, [nc]", "OldHead, [nc, 16]"))
    fmsd("train", file, "--plugin", saved(FORK, "mine.py"), *on(tiny), *BRIEF)
    model = load(file, plugins="mine.py")
    assert model.head.inner.cv3.bias.sigmoid().tolist() == pytest.approx([0.01] * 3, abs=0.001)
    assert model.fused()(torch.rand(1, 3, 64, 64))[0].shape == (1, 7, 1 + 64 + 16)


def test_a_plug_ins_own_sppf_is_ambiguous_in_a_file_alone():
    plugin = saved("import torch\nclass SPPF(torch.nn.Identity): pass", "mine.py")
    assert params(build("yolo11n", 1, plugins=plugin)) == params(build("yolo11n", 1))
    with pytest.raises(InputError, match="layer 9: Both Ultralytics and a plug-in"):
        build(stock_file("11/yolo11.yaml"), 1, plugins=plugin)


def test_an_edit_of_a_module_makes_a_new_run_and_the_old_one_asks_for_its_code(tiny):
    command = [
        "train",
        saved(WITH_MODULES),
        "--plugin",
        saved(MODULES, "mine.py"),
        *on(tiny),
        *BRIEF,
    ]
    first = fmsd_json(*command)["rows"][0]["id"]
    saved(MODULES.replace(".mean(", ".sum("), "mine.py")
    assert fmsd_json(*command)["rows"][0]["id"] != first
    with pytest.raises(InputError, match="as it was then"):
        load(first, plugins="mine.py")


RUN = "__import__('pathlib').Path('ran').touch()"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("C2f", "C2ff", "layer 2 (C2ff): Unknown module 'C2ff'. Did you mean 'C2f'?"),
        ("[16, True]", "[]", "layer 2 (C2f): IndexError"),
        (
            "[-1, 1, C2f, [16, True]]",
            "[[0, 1], 1, Concat, [1]]",
            "layer 2 (Concat): RuntimeError: Sizes",
        ),
        ("[-1, 1, C2f", "[3, 1, C2f", "layer 2: It reads layer 3"),
        ("[-1, 1, C2f", "[-1, C2f", "layer 2: Write [from"),
        ("[16, True]", "[1000000]", "layer 2: Its argument 1,000,000 is over"),
        ("Detect", "Segment", "layer 5 (Segment): The last layer must be a detection head"),
        ("head:", "neck:", "must have a `backbone` and a `head`"),
        ("C2f, [16, True]", "TorchVision, [512, resnet18, DEFAULT]", "would download"),
        ("C2f, [16, True]", "TorchVision, [16, fcn_resnet50, None]", "would download"),
        ("nc: 80", f'activation: "{RUN}"', "must be one of torch's"),
        ("nc: 80", f'nc: !!python/object/apply:eval ["{RUN}"]', "mine.yaml, line 2"),
        ("C2f, [16, True]", f'DetectionModel, [{{activation: "{RUN}"}}]', "Unknown module"),
        ("C2f, [16, True]", "torch_safe_load, [ran]", "Unknown module"),
        ("[16, True]", f'["{RUN}"]', "layer 2 (C2f): TypeError"),
    ],
)
def test_a_bad_file_is_refused_by_its_layer_and_runs_nothing(old, new, cause):
    refusal = fmsd("show", saved(TINY.replace(old, new)), status=2).stderr
    assert cause in " ".join(refusal.split())
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ("star@p4", "no place for star at p4. Choose from: p3."),
        ("levels:p3", "its model file gives"),
    ],
)
def test_a_part_needs_its_place_in_the_file(parts, cause):
    with pytest.raises(InputError, match=cause):
        build(f"{saved()}+{parts}", 1)


def test_a_space_finds_the_file_beside_it_and_uses_only_its_places():
    saved(name="sub/mine.yaml")
    space = Space.load(saved("base: mine.yaml\nstages: {each: [plain, star]}", "sub/space.yaml"))
    assert list(map(str, fitted_to_files(space))) == ["sub/mine.yaml", "sub/mine.yaml+star@p3"]


def test_only_a_file_of_plain_convolutions_sees_whole_frames_after_crops():
    assert inspected(saved()).is_equivariant
    assert not inspected(stock_file("11/yolo11.yaml")).is_equivariant


@pytest.mark.usefixtures("one_worker")
def test_ablate_takes_a_model_file_apart_on_ray(tiny):
    shutil.copytree(EXAMPLE, "paper")
    command = [
        "ablate",
        "--plugin",
        "paper/modules.py",
        *on(tiny),
        "--set",
        "epochs=1",
        "--seeds",
        1,
    ]
    printed = fmsd_json(*command, "paper/mine.yaml+lscd+box_loss=nwd")
    assert [row["status"] for row in printed["rows"]] == ["done"] * 4
    assert [each["term"] for each in printed["effects"]] == [
        "lscd",
        "box_loss=nwd",
        "lscd × box_loss=nwd",
    ]
    for target in (["paper/grid.yaml"], ["paper/mine.yaml", "--add", "lscd"]):
        assert all(row["cached"] for row in fmsd_json(*command, *target, "--dry-run")["rows"])


def test_two_copies_of_one_file_make_no_ablation(tiny):
    grid = saved(f"rows: [{saved()}, {saved(name='copy.yaml')}]", "grid.yaml")
    assert "the same network" in fmsd("ablate", grid, *on(tiny), status=2).stderr


@settings(max_examples=8)
@given(candidates(a_space_of_everything(["yolo11n", "yolo26n", "yolov6n", "yolov9t", "yolov10n"])))
@example(Candidate.parse("fmsd-yolo12"))
@example(Candidate.parse("mobilenetv4s+width:0.5+levels:p3-p4+cfc+star@after-p3+imgsz=96"))
@example(Candidate.parse("yolox-nano"))
def test_any_candidate_comes_back_from_its_file_with_the_same_layers(candidate):
    load_plugins([])
    back = Candidate(saved(as_yaml(candidate, 2), "found.yaml"))
    shapes = (
        [p.shape for p in Detector(each, 2).fused().parameters()] for each in (candidate, back)
    )
    assert next(shapes) == next(shapes)
    assert inspected(back.base).backbone == inspected(candidate.base).backbone
    assert back.is_equivariant == candidate.is_equivariant
    assert len(graph_of(back).nodes) == len(graph_of(candidate).nodes)


def test_stock_ultralytics_builds_the_file_of_a_candidate_without_components():
    name = "yolo11m+width:0.25+levels:p2-p4"
    file = saved(fmsd("show", name, "--yaml").stdout)
    assert stock_params(file) == fmsd_json("show", name, "--classes", 6)["params"]
