from pathlib import Path

import pytest
import torch
from helpers import assert_as_unbroken, fmsd, fmsd_json, on

from fmsd.nas.blocks.plugins import Plugin, use_plugins
from fmsd.nas.costs.counts import cost_of
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import recording
from fmsd.nas.experiment import Experiment
from fmsd.nas.models.detector import Detector
from fmsd.nas.training.trainer import train
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate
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
    attention = Plugin.read(ECA).blocks()["eca"].builder(8, "5")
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
    name, workspace = "yolo11n+noisy@p2,after-p5", Workspace(Path("fmsd-runs"))
    experiment = Experiment.prepare(
        workspace,
        data=str(tiny),
        recipe="smoke",
        plugins=[plugin(NOISY)],
        changes=["epochs=2"],
        device="cpu",
    )
    with recording(experiment, Callback()) as recorder:
        job = recorder.start(recorder.prepare(Candidate.parse(name), 0))
        recorder.record(
            job.run_id, next(train(job, recorder.cache(job.settings.frame), torch.device("cpu")))
        )
    command = ["train", name, "--plugin", "mine.py", *on(tiny), "--set", "epochs=2"]
    assert "resumed after epoch 1" in fmsd(*command).stderr
    assert_as_unbroken(command)
