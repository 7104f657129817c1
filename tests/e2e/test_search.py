"""Searches on real Ray, as a user runs them."""

import json
import shutil
import socket
from pathlib import Path

import psutil
import pytest
from folders import write_spots
from helpers import SPOTS_RECIPE, assert_as_unbroken, fmsd, fmsd_json, on, start, wait_for

from fmsd.nas import api
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.ray_tune.trials import train_all
from fmsd.nas.execution.recorder import recording
from fmsd.nas.preparation import prepare_experiment
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate

# Logs the hosts that any Python process of a command reaches for, whether it gets through or not.
SPY = """
import os, sys

def spy(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    with open(os.path.join(os.path.dirname(__file__), "hosts"), "a") as log:
        print(host, file=log)

sys.addaudithook(spy)
"""
# If the machine has become quieter, a repeat would rightly correct the frame rates.
WITHOUT_RAY = """
import sys
sys.modules["ray"] = None
from fmsd.results.costs.frame_rates import FrameRates
FrameRates.is_corrected_by = lambda *_: False
import fmsd.cli.__main__
"""
LOOPBACK = {"127.0.0.1", "::1", "localhost"}


def test_a_search_trains_quietly_and_ends_with_a_front(tmp_path):
    tiny = write_spots(tmp_path / "spots")
    (home := tmp_path / "home").mkdir()
    data_before = sorted(tiny.rglob("*"))
    training = ["--data", tiny, "--recipe", "smoke", "--set", "epochs=10", "--device", "cpu"]
    Path("mine.yaml").write_text("base: yolo11n\nstages: {p2: [plain, star]}\npublished_rows: no")
    command = ["search", "--space", "mine.yaml", "--confirm", "1", *training]
    (spy := tmp_path / "spy").mkdir()
    (spy / "sitecustomize.py").write_text(SPY)
    search = start(*command, "--format", "json", HOME=home, PYTHONPATH=spy)
    wait_for(search, "epoch 1/10")
    processes = psutil.Process(search.pid).children(recursive=True)
    sockets = [each for process in processes for each in process.net_connections()]
    ends = [end for s in sockets for end in (s.laddr, s.raddr) if end]
    assert {end.ip.removeprefix("::ffff:") for end in ends} <= LOOPBACK
    assert not [p for p in processes if "dashboard.py" in " ".join(p.cmdline())]
    assert "running" in {run["status"] for run in fmsd_json("runs")["rows"]}
    assert "Validation mAP50" in fmsd("pareto").stdout
    assert "Another fmsd command" in fmsd("clean", status=2).stderr
    stdout, _ = search.communicate()

    assert set((spy / "hosts").read_text().split()) <= LOOPBACK | {socket.gethostname()}
    assert search.returncode == 0
    assert (list(home.iterdir()), sorted(tiny.rglob("*"))) == ([], data_before)
    rows, runs = json.loads(stdout)["rows"], fmsd_json("runs")["rows"]
    papers = [run["paper"] for run in runs if run["seed"] == 0]
    assert papers == ["FMSD-YOLO12", "SCD-YOLO", "YOLOv12n", "YOLOv11n", None]
    assert {(run["status"], run["epochs"]) for run in runs} == {("done", 10)}
    assert json.loads(stdout)["pick"]["id"] in [run["id"] for run in runs[5:]]
    assert all(row["fps"] > 0 for row in rows)
    assert any(row["on_front"] for row in rows)
    assert fmsd_json("pareto")["rows"] == rows

    assert (
        start(*command, "--format", "json", program=("-c", WITHOUT_RAY)).communicate()[0] == stdout
    )

    (alone,) = fmsd_json("train", "scd-yolo", *training, "--workspace", "alone")["rows"]
    weights = [Path(root, "runs", alone["id"], "weights.pt") for root in ("alone", "fmsd-runs")]
    assert weights[0].read_bytes() == weights[1].read_bytes()


@pytest.mark.usefixtures("one_worker")
def test_a_run_stopped_by_the_clock_ends_as_an_unbroken_one(tiny):
    experiment = prepare_experiment(
        Workspace(Path("fmsd-runs")),
        data=str(tiny),
        recipe="smoke",
        changes=["epochs=4"],
        device="cpu",
    )
    with recording(experiment, Callback()) as recorder:
        train_all(
            iter([(Candidate(base="yolo11n"), 0)]),
            recorder,
            experiment.devices,
            time_is_up=lambda: any(run.epochs for run in recorder.runs.values()),
        )
    (late,) = experiment.runs()
    assert (late.status, late.cause, 0 < late.epochs < 4) == ("stopped", "out of time", True)
    command = ["train", "yolo11n", *on(tiny), "--set", "epochs=4"]
    fmsd(*command)
    assert_as_unbroken(command)


def test_auto_needs_no_choice_ends_with_what_export_writes_and_repeats(tmp_path):
    data = write_spots(tmp_path / "spots")
    command = [
        "search",
        *on(data),
        "--set",
        "epochs=14",
        "--trials",
        3,
        "--no-papers",
        "--confirm",
        1,
    ]
    found = fmsd_json(*command)
    assert "ONNX Runtime" in found["bench"]["runtime"]
    assert (len(found["rows"]), all(row["fps"] for row in found["rows"])) == (3, True)
    pick, exported = found["pick"], fmsd_json("export", "best")
    assert (exported["id"], exported["test_map50"]) == (pick["id"], pick["run_test_map50"])
    assert pick["test_map50_low"] <= pick["test_map50"] <= pick["test_map50_high"]
    runs = len(api.read_runs())
    assert (fmsd_json(*command)["pick"], len(api.read_runs())) == (pick, runs)
    fmsd("report")


def test_a_space_on_a_model_file_is_searched_and_its_pick_exported(spots):
    shutil.copytree(Path(__file__).parents[2] / "examples" / "paper", "paper")
    space = "base: mine.yaml\nwidth: 0.5\nstages: {each: [plain, star]}\nbox_loss: [ciou, nwd]"
    Path("paper/space.yaml").write_text(space)
    plugin, few = ["--plugin", "paper/modules.py"], ["--trials", 2, "--confirm", 1, "--no-papers"]
    found = fmsd_json(
        "search", "--space", "paper/space.yaml", *few, *plugin, *on(spots), *SPOTS_RECIPE
    )
    assert all(row["architecture"].startswith("paper/mine.yaml") for row in found["rows"])
    Path("paper/mine.yaml").unlink()
    fmsd("export", found["pick"]["id"], *plugin, "--output", "model.onnx")
    assert Path("model.onnx").exists()
