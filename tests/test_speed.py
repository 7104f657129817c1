"""How speed is measured and predicted. How well is for benchmarks/latency.py to say."""

import json
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import fmsd, fmsd_json, on, pretend_speeds

from fmsd.nas.model import timing
from fmsd.nas.model.detector import Detector
from fmsd.nas.model.runtimes import open_session, to_onnx
from fmsd.results.target import Target
from fmsd.search_spaces.architecture import Architecture
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.space import Space


@pytest.mark.parametrize(
    ("drifting", "rounds"), [(0, timing.MIN_ROUNDS), (1, timing.MIN_ROUNDS), (2, timing.MAX_ROUNDS)]
)
def test_rounds_are_added_until_nine_ratios_in_ten_repeat(monkeypatch, drifting, rounds):
    """Each call says how long it took, on a clock that keeps slowing down."""
    clock = count()
    monkeypatch.setattr(timing, "_seconds", lambda call: call(1.01 ** next(clock)))
    calls = [lambda now: now] * (11 - drifting) + [lambda now: now**2] * drifting
    assert len(timing.take_turns(calls)) == rounds


def test_a_prediction_is_the_base_with_its_parts_swapped():
    speeds = pretend_speeds(Space.load("full"))
    latencies = {
        "yolo11n": 10,
        "yolo11n+star@p2,p3+lscd": 13,
        "yolo12n-turbo+cfc+sfc": 15,  # CFC also changes what the head reads
    }
    for name, milliseconds in latencies.items():
        assert 1000 * speeds.predicted_latency(Architecture.parse(name)) == pytest.approx(
            milliseconds
        )
    assert speeds.fps("yolo11n+lscd") is None


def test_a_target_serves_the_sizes_between_those_it_timed():
    sizes = {100: {"yolo11n": 10}, 300: {"yolo11n": 90}}
    target = Target(hardware="a PC", runtime="torch", batch=2, classes=1, milliseconds=sizes)
    assert target.speeds_at(200).fps("yolo11n") == pytest.approx(50)
    with pytest.raises(InputError, match="--imgsz 320"):
        target.speeds_at(320)


def test_onnx_runtime_computes_what_torch_does():
    layer = Detector(Architecture.parse("yolo11n+cfc"), 2).folded().slot("cfc")
    features = torch.rand(1, 256, 5, 7)
    session = open_session(to_onnx(layer, features), torch.device("cpu"))
    (exported,) = session.run(None, {"images": features.numpy()})
    np.testing.assert_allclose(exported, layer(features), atol=1e-5)


def test_a_search_is_limited_by_what_bench_wrote(tiny):
    Path("mine.yaml").write_text("base: yolo11n\nsfc: [false, true]\npublished_rows: false")
    bench = ["bench", "--space", "mine.yaml", "--runtime", "onnx", "--imgsz", 64, "--threads", 1]
    assert len(fmsd_json(*bench, "--device", "cpu", "--output", "line.json")["rows"]) == 4
    assert not Path("fmsd-runs").exists()

    target = json.loads(Path("line.json").read_text())
    assert target["milliseconds"]["64"]["yolo11n/sfc/sfc"] > 0
    target["milliseconds"]["64"] |= {"yolo11n": 10, "yolo11n/sfc/sfc": 10}
    Path("line.json").write_text(json.dumps(target))
    search = ["search", "--target", "line.json", *on(tiny), "--no-papers", "--space"]
    assert "a predicted 100 FPS" in fmsd(*search, "mine.yaml", "--min-fps", 120, status=2).stderr
    assert fmsd_json(*search, "mine.yaml", "--min-fps", 70, "--dry-run")["to_propose"] == 1
    assert "with this --space" in fmsd(*search, "head", status=2).stderr
    Path("line.json").write_text("{}")
    assert "Write it again" in fmsd(*search, "mine.yaml", status=2).stderr


def test_the_papers_definitions_and_the_learned_den_are_reported(tiny):
    learner, training = "yolo11n+sr:learn@p2", [*on(tiny), "--set", "epochs=2"]
    (trained,) = fmsd_json("train", learner, *training)["rows"]
    assert 0 < abs(trained["learned_den"]["p2"] - np.float32(0.9)) < 0.05

    Path("mine.yaml").write_text("base: yolo11n\nstages: {p2: sr:learn}")
    search = ["search", "--space", "mine.yaml", "--no-papers", "--confirm", 0, *training]
    (alone,) = fmsd_json(*search)["rows"]
    (whole,) = fmsd_json(*search, "--fps", "end-to-end")["rows"]
    assert (alone["end_to_end_fps"], alone["learned_den"]) == (None, trained["learned_den"])
    assert whole["end_to_end_fps"] > 0
    batched = fmsd_json(*search, "--fps", "batch16")
    assert (batched["bench"]["batch"], batched["rows"][0]["end_to_end_fps"]) == (16, None)
    assert "Learned den, from 0.9: #1 p2 0." in fmsd("pareto").stdout
