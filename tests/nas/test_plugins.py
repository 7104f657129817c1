from pathlib import Path

import pytest
import torch
from helpers import assert_as_unbroken, fmsd, fmsd_json, on, stop_after_an_epoch

from fmsd.nas.blocks.plugins import Plugin, load_plugins, use_plugins
from fmsd.nas.costs.counts import cost_of
from fmsd.nas.models.detector import Detector
from fmsd.nas.models.to_file import as_yaml
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.space import Space

EXAMPLES = Path(__file__).parents[2] / "examples"
ECA = EXAMPLES / "eca.py"
HEADER = "import torch\nfrom torch import nn\nfrom fmsd.nas.api import block\n"
NOISY = f"""{HEADER}
@block("noisy")
class Noisy(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.f = nn.Sequential(nn.Dropout(), nn.Conv2d(channels, channels, 1, bias=False))
        nn.init.zeros_(self.f[1].weight)

    def forward(self, x):
        return x + self.f(x)
"""


def plugin(source):
    Path("mine.py").write_text(source)
    return Plugin.read(Path("mine.py"))


def test_the_example_is_short_and_gates_each_channel():
    assert len(ECA.read_text().splitlines()) < 30
    attention = Plugin.read(ECA).components()["eca"].builder(8, "5")
    x = torch.rand(2, 8, 4, 4) + 1
    gates = torch.conv1d(x.mean((2, 3))[:, None], attention.mix.weight, padding=2).sigmoid()
    torch.testing.assert_close(attention(x) / x, gates[:, 0, :, None, None].expand_as(x))


def test_names_with_followers_are_canonical():
    for typed, canonical in (
        ("yolo11n+cfc+ECA@after-p5,p2", "yolo11n+eca@p2,after-p5+cfc"),
        ("yolo12n+eca:5.0@after-all,all", "yolo12n+eca:5@all,after-all"),
    ):
        assert str(Candidate.parse(typed)) == canonical
    shown = fmsd_json("show", "yolo11n+eca:5@after-p5,after-td3", "--plugin", ECA)
    assert shown["params"] == fmsd_json("show", "yolo11n")["params"] + 10
    assert "--plugin" in fmsd("show", "yolo11n+eca@p2", status=2).stderr
    assert "cannot follow" in fmsd("show", "yolo11n+sr@after-p2", status=2).stderr


@pytest.mark.parametrize("name", ["yolo11n", "fmsd-yolo12"])
def test_a_follower_keeps_its_own_start_and_feeds_all_that_read_its_stage(name):
    use_plugins([plugin(NOISY)])
    plain, images = Candidate.parse(name), torch.rand(2, 3, 64, 64)
    alone, followed = (Detector(each, 2).eval() for each in (plain, plain.plus("noisy@after-all")))
    torch.testing.assert_close(followed(images)[0], alone(images)[0], rtol=0, atol=0)
    for stage in ("p3", "td4", "bu5"):
        alone.slot(stage).register_forward_hook(lambda _, given, output: output * 9)
        followed.slot(f"after-{stage}").register_forward_hook(lambda _, given, output: output * 9)
    torch.testing.assert_close(
        followed(images)[1]["feats"], alone(images)[1]["feats"], rtol=0, atol=0
    )


def test_a_subclass_of_conv_keeps_its_own_forward_when_folded():
    source = f"""{HEADER}from ultralytics.nn.modules import Conv
@block("gated")
class Gated(Conv):
    def __init__(self, channels, residual=True):
        super().__init__(channels, channels)
        self.residual = residual

    def forward(self, x):
        return super().forward(x).sigmoid() + x * self.residual
"""
    use_plugins([plugin(source)])
    model = Detector(Candidate.parse("yolo11n+gated@p3+gated:false@after-td3"), 2).eval()
    assert model.slot("after-td3")[0].residual is False
    images = torch.rand(1, 3, 64, 64)
    outputs = (each(images)[1]["feats"] for each in (model, model.fused()))
    torch.testing.assert_close(*outputs, rtol=1e-4, atol=1e-4)


def test_a_space_with_plug_ins_is_counted_exactly():
    use_plugins([Plugin.read(ECA)])
    space = Space.load(str(EXAMPLES / "attention.yaml"))
    last = space.draw(lambda _, options: options[-1])
    assert cost_of(last, 2).params == sum(p.numel() for p in Detector(last, 2).fused().parameters())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = (", "mine.py, line 1: SyntaxError"),
        ("\nimport nowhere", "mine.py, line 2: ModuleNotFoundError"),
        (HEADER, "has no block"),
        (NOISY.replace('"noisy"', '"star"'), "line 5: ValueError: 'star' is one of fmsd's own"),
        (NOISY.replace("x + self.f(x)", "x + y"), "line 13: NameError"),
        (NOISY.replace("x + self.f(x)", "x[:, :2]"), "must keep the shape"),
        (NOISY.replace("x + self.f(x)", "x.reshape(2, -1, 20, 20)"), "line 13: RuntimeError"),
        (NOISY.replace("channels):", "channels=1e-4):"), "number of channels first"),
        (f"{NOISY}    def fold(self): return nn.Sigmoid()", "folded or not"),
    ],
    ids=["syntax", "import", "empty", "name", "forward", "shape", "size", "first", "fold"],
)
def test_a_mistake_in_a_plug_in_is_refused_by_its_line(source, cause):
    plugin(source)
    assert cause in fmsd("train", "yolo11n+noisy@p2", "--plugin", "mine.py", status=2).stderr


def test_a_block_with_dropout_resumes_exactly(tiny):
    stop_after_an_epoch(tiny, name := "yolo11n+noisy@p2,after-p5", [plugin(NOISY)])
    command = ["train", name, "--plugin", "mine.py", *on(tiny), "--set", "epochs=2"]
    assert "resumed after epoch 1" in fmsd(*command).stderr
    assert_as_unbroken(command)


PLACES = {
    "stage": ("partial@p4,td3", "partial@p4,td3", 2),
    "downsampler": ("spd", "spd@down-all", 4),
    "upsampler": ("subpixel", "subpixel@up-all", 1),
    "fusion": ("weighted", "weighted@fuse-all", 2),
    "pooling": ("atrous", "atrous@sppf", 1),
    "head": ("slim", "slim@head", 1),
}


@pytest.mark.parametrize("kind", PLACES)
def test_each_example_takes_its_places_and_its_name_is_read_without_it(kind):
    (typed, canonical, count), base = PLACES[kind], "yolo11n+width:0.5+levels:p3-p4"
    load_plugins([EXAMPLES / f"{kind}.py"])
    candidate = Candidate.parse(f"{base}+{typed}")
    Path("back.yaml").write_text(as_yaml(candidate, 2))
    sizes = {
        sum(each.numel() for each in Detector(name, 2).fused().parameters())
        for name in (candidate, Candidate("back.yaml"))
    }
    assert sizes == {cost_of(candidate, 2).params} != {cost_of(candidate.skeleton, 2).params}
    assert sum(bool(node.component) for node in Detector(candidate, 2).nodes) == count
    load_plugins([])
    assert Candidate.parse(f"{base}+{canonical}") == candidate
    assert str(candidate) == f"{base}+{canonical}"


def test_all_the_examples_train_together(tiny):
    options = [word for kind in PLACES for word in ("--plugin", EXAMPLES / f"{kind}.py")]
    name = "+".join(["yolo11n+width:0.5", *(typed for typed, *_ in PLACES.values())])
    (row,) = fmsd_json("train", name, *on(tiny), "--set", "epochs=1", *options)["rows"]
    assert (row["status"], len(row["plugins"])) == ("done", len(PLACES))


@pytest.mark.parametrize(
    ("kind", "old", "new", "cause"),
    [
        (
            "stage",
            "return x + self",
            "return x[:, :1] + 0 * x[:, :1]  # self",
            r"must turn .* into .2, 128",
        ),
        (
            "downsampler",
            "nn.PixelUnshuffle(2), Conv(4 * c1",
            "Conv(c1",
            "downsampler SpaceToDepth must turn",
        ),
        ("upsampler", ", nn.PixelShuffle(2)", "", r"into .2, 64, 40, 40., not .2, 256, 20, 20."),
        ("fusion", "return torch.cat(", "return (", r"fusion WeightedConcat must turn .*tuple"),
        ("pooling", "Conv(3 * c1, c2)", "Conv(c1, c2)", r"line \d+: RuntimeError"),
        (
            "head",
            "4 * self.reg_max, 1)",
            "4 * self.reg_max, 1, bias=False)",
            "convolutions with a bias",
        ),
        (
            "head",
            "4 * self.reg_max, 1)",
            "8 * self.reg_max, 1)",
            "must return what Detect does",
        ),
        ("box_loss", "truth)\n", "truth).mean()\n", r"must turn .3, 4. into .3,."),
        ("box_loss", "return ", "return -", "must be lower for the right box"),
        (
            "box_loss",
            "(predicted, truth)\n",
            "(predicted.detach(), truth)\n",
            "must have a gradient",
        ),
    ],
)
def test_a_broken_contract_is_named_when_the_file_is_loaded(kind, old, new, cause):
    plugin((EXAMPLES / f"{kind}.py").read_text().replace(old, new))
    with pytest.raises(InputError, match=f"mine.py.*{cause}"):
        load_plugins(["mine.py"])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("yolo11n+spd@p3", r"Write \+spd"),
        ("yolo11n+star@down-p3", "goes in a stage"),
        ("mobilenetv4s+spd@down-p3", "is pretrained"),
        ("yolo12n+atrous", "no SPPF"),
    ],
)
def test_a_component_in_the_wrong_place_is_refused(name, cause):
    load_plugins([EXAMPLES / "downsampler.py", EXAMPLES / "pooling.py"])
    with pytest.raises(InputError, match=cause):
        Candidate.parse(name).check()
