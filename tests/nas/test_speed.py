"""How speed is measured and predicted. How well is for benchmarks/latency.py to say."""

import json
import random
import zlib
from functools import cache
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import a_protocol, a_space_of_everything, candidates, fmsd, fmsd_json, on
from hypothesis import given, settings

from fmsd.nas.costs import latency
from fmsd.nas.costs.cost_model import ROUGH_GRAPHS, THOROUGH_GRAPHS, calibration_graphs
from fmsd.nas.costs.latency import CALLS_PER_TURN, MAX_ROUNDS
from fmsd.nas.models.detector import Detector
from fmsd.nas.runtimes.onnx import session_on, to_onnx
from fmsd.results.costs.bench_file import BenchFile
from fmsd.results.costs.latency_model import LatencyModel, needs_of
from fmsd.results.store.records import Workload
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.errors import InputError
from fmsd.search_spaces.shape import Shape
from fmsd.search_spaces.space import SPACES, Space

EVERYTHING = a_space_of_everything(["yolo11n", "yolo12n", "yolov6n"])


@pytest.mark.parametrize(
    ("drifting", "rounds"),
    [(0, latency.MIN_ROUNDS), (1, latency.MIN_ROUNDS), (2, latency.MAX_ROUNDS)],
)
def test_rounds_are_added_until_nine_ratios_in_ten_repeat(monkeypatch, drifting, rounds):
    """Each call says how long it took, on a clock that keeps slowing down."""
    clock = count()
    monkeypatch.setattr(latency, "MAX_ROUNDS", MAX_ROUNDS)
    monkeypatch.setattr(latency, "CALLS_PER_TURN", CALLS_PER_TURN)
    monkeypatch.setattr(latency, "_seconds", lambda call: call(1.01 ** next(clock)))
    calls = [lambda now: now] * (11 - drifting) + [lambda now: now**2] * drifting
    assert len(latency.take_turns(calls)) == rounds


def at(size, name):
    return Workload(str(name), Shape(size, size))


def test_a_fit_on_some_whole_graphs_predicts_the_others():
    """Parts add to a latency, and width and input multiply it."""
    space = Space.of(SPACES.read("full") | {"width": [0.5, 1], "imgsz": [64, 128]})
    protocol, rng = a_protocol(), random.Random(0)

    def truth(candidate):
        added = sum(
            zlib.crc32(str(each).encode()) % 10 for each in candidate.graph.components.items()
        )
        return (100 + added) * candidate.width * protocol.workload(candidate).input.pixels / 1e7

    timed = calibration_graphs(space, THOROUGH_GRAPHS)
    model = LatencyModel({protocol.workload(c): truth(c) * rng.gauss(1, 0.01) for c in timed})
    drawn = [space.draw(lambda _, options: rng.choice(options)) for _ in range(50)]
    errors = [abs(model.predict(protocol.workload(each)) / truth(each) - 1) for each in drawn]
    assert (len(timed), max(errors) < 0.1) == (THOROUGH_GRAPHS, True)
    assert model.predict(at(64, "yolov8n")) is model.predict(at(96, "yolo11n")) is None


@settings(max_examples=10)
@given(candidates(EVERYTHING))
def test_the_calibration_graphs_tell_the_latency_of_any_candidate(candidate):
    timed = {
        need for each in _rough_calibration() for need in needs_of(a_protocol().workload(each))
    }
    assert needs_of(a_protocol().workload(candidate)) <= timed


@cache
def _rough_calibration():
    return calibration_graphs(EVERYTHING, ROUGH_GRAPHS)


def test_a_bench_file_of_format_1_predicts_the_sum_of_its_layers():
    path = Path(__file__).parents[2] / "benchmarks/full-96px.json"
    layers = json.loads(path.read_text())["milliseconds"]["96"]
    added = ["p2/star", "bu4/star-caa", "cfc/cfc", "sfc/sfc+cfc", "head/lscd+cfc"]
    total = layers["yolo11n"] + sum(layers[f"yolo11n/{each}"] for each in added)
    total -= sum(layers[f"yolo11n/{each}"] for each in ("p2/plain", "bu4/plain", "head/stock"))
    graph = at(96, "yolo11n+star@p2+star-caa@bu4+cfc+sfc+lscd")
    assert BenchFile.load(path).frame_rates().fps(graph) == pytest.approx(1000 / total, rel=0.02)


def test_a_target_serves_the_sizes_between_those_it_timed():
    sizes = {100: {"yolo11n": 10}, 300: {"yolo11n": 90}}
    target = BenchFile(hardware="a PC", runtime="torch", batch=2, classes=1, milliseconds=sizes)
    assert target.frame_rates().fps(at(200, "yolo11n")) == pytest.approx(50)
    assert target.frame_rates().fps(at(200, "yolo11n+lscd")) is None
    with pytest.raises(InputError, match="--imgsz 192 --imgsz 224 --imgsz 320"):
        target.check_covers([Shape(320, 320), Shape(200, 200)])


def test_onnx_runtime_computes_what_torch_does():
    layer = Detector(Candidate.parse("yolo11n+cfc"), 2).fused().slot("cfc")
    features = torch.rand(1, 256, 5, 7)
    session = session_on(to_onnx(layer, features), torch.device("cpu"))
    (exported,) = session.run(None, {"images": features.numpy()})
    np.testing.assert_allclose(exported, layer(features), atol=1e-5)


def test_a_search_is_limited_by_what_bench_wrote(tiny):
    Path("mine.yaml").write_text("base: yolo11n\nsfc: [false, true]\npublished_rows: false")
    setup = ["bench", "--space", "mine.yaml", "--runtime", "onnx", "--imgsz", 64, "--threads", 1]
    assert len(fmsd_json(*setup, "--device", "cpu", "--output", "line.json")["rows"]) == 4
    assert not Path("fmsd-runs").exists()

    target = json.loads(Path("line.json").read_text())
    assert target["milliseconds"]["64"]["yolo11n+sfc"] > 0
    target["milliseconds"]["64"] |= {"yolo11n": 10, "yolo11n+sfc": 20}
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
