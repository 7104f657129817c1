"""Every base, at every scale, against Ultralytics' own."""

import shutil

import pytest
from ultralytics.nn.modules import Bottleneck
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils import ROOT

from fmsd.nas.models.detector import Detector
from fmsd.search_spaces.bases import BASES
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.slots import STAGES


def params(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.mark.parametrize(
    "name", [name for name, base in BASES.items() if base.config and not base.is_turbo]
)
def test_a_stock_base_has_ultralytics_fused_count(name):
    stock = DetectionModel(f"{name}.yaml", nc=6, verbose=False).eval()
    stock.end2end = hasattr(stock.model[-1], "one2one_cv2")
    assert params(Detector(Candidate(name), 6).fused()) == params(stock.fuse(verbose=False))


@pytest.mark.parametrize("name", [name for name, base in BASES.items() if not base.is_file])
def test_the_open_stages_are_those_with_a_bottleneck(name):
    model = Detector(Candidate.parse(f"{name}+width:0.3+levels:p2-p5"), 1)
    closed = {
        s for s in STAGES if not any(isinstance(m, Bottleneck) for m in model.slot(s).modules())
    }
    assert closed == BASES[name].closed.keys()


@pytest.mark.parametrize(
    "file",
    [
        *("v3/yolov3-spp", "v5/yolov5-p6", "v8/yolov8-p2", "v8/yolov8-rtdetr", "v9/yolov9e"),
        *(
            "v10/yolov10s",
            "12/yolo12",
            "26/yolo26-p6",
            "rt-detr/rtdetr-l",
            "rt-detr/rtdetr-resnet50",
        ),
    ],
)
def test_ultralytics_other_files_have_its_fused_count(file):
    name = shutil.copy(ROOT / f"cfg/models/{file}.yaml", ".")
    stock = DetectionModel(name, nc=6, verbose=False).eval()
    stock.end2end = hasattr(stock.model[-1], "one2one_cv2")
    assert params(Detector(Candidate.parse(name), 6).fused()) == params(stock.fuse(verbose=False))
