"""Searches on real Ray, as a user runs them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import torch
from helpers import fmsd, fmsd_json, on

from fmsd.nas.devices import Devices
from fmsd.nas.experiment import Experiment
from fmsd.nas.recorder import Watcher, recording
from fmsd.nas.tuning.local_ray import local_ray, ray
from fmsd.nas.tuning.trials import train_all
from fmsd.results.workspace import Workspace
from fmsd.search_spaces.architecture import Architecture
from fmsd.search_spaces.recipe import Metric

SEARCH = [
    "search",
    "--space",
    "head",
    "--no-papers",
    "--trials",
    "3",
    "--confirm",
    "0",
    "--device",
    "cpu",
]


def start(*arguments, home=None, program=("-m", "fmsd.cli")):
    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | ({"HOME": str(home)} if home else {}),
    )


def wait_for(process, words):
    assert any(words in line for line in process.stderr), f"it ended without saying '{words}'"


def test_a_search_trains_quietly_and_ends_with_a_front(tiny, tmp_path):
    (home := tmp_path / "home").mkdir()
    data_before = sorted(tiny.rglob("*"))
    training = ["--data", tiny, "--set", "epochs=2", "--device", "cpu"]
    Path("mine.yaml").write_text("base: yolo11n\nstages: {p2: [plain, star]}\npublished_rows: no")
    command = ["search", "--space", "mine.yaml", "--confirm", "1", *training]
    search = start(*command, "--format", "json", home=home)
    wait_for(search, "epoch 1/2")
    processes = psutil.Process(search.pid).children(recursive=True)
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {s.laddr.ip.removeprefix("::ffff:") for s in sockets} <= {"127.0.0.1", "::1"}
    assert not [p for p in processes if "dashboard.py" in " ".join(p.cmdline())]
    stdout, _ = search.communicate()

    assert search.returncode == 0
    assert (list(home.iterdir()), sorted(tiny.rglob("*"))) == ([], data_before)
    rows, runs = json.loads(stdout)["rows"], fmsd_json("runs")["rows"]
    papers = [run["paper"] for run in runs if run["seed"] == 0]
    assert papers == ["FMSD-YOLO12", "SCD-YOLO", "YOLOv12n", "YOLOv11n", None]
    assert {(run["status"], run["epochs"]) for run in runs} == {("done", 2)}
    assert json.loads(stdout)["pick"]["architecture"] in [r["architecture"] for r in runs[5:]]
    assert all(row["fps"] > 0 for row in rows)
    assert any(row["on_front"] for row in rows)
    assert fmsd_json("pareto")["rows"] == rows

    without_ray = ("-c", "import sys; sys.modules['ray'] = None; import fmsd.cli.__main__")
    assert start(*command, "--format", "json", program=without_ray).communicate()[0] == stdout

    (alone,) = fmsd_json("train", "scd-yolo", *training, "--workspace", "alone")["rows"]
    weights = [Path(root, "runs", alone["id"], "weights.pt") for root in ("alone", "fmsd-runs")]
    assert weights[0].read_bytes() == weights[1].read_bytes()


def test_a_killed_worker_costs_one_run_and_ctrl_c_none(tiny):
    command = [*SEARCH, "--data", tiny, "--set", "epochs=12"]
    search = start(*command)
    wait_for(search, "epoch 1/12")
    processes = psutil.Process(search.pid).children(recursive=True)
    search.send_signal(signal.SIGINT)
    stdout, stderr = search.communicate()
    assert (search.returncode, stdout, "Traceback" in stderr) == (130, "", False)
    _, alive = psutil.wait_procs(processes, timeout=20)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
    assert {run["status"] for run in fmsd_json("runs")["rows"]} == {"stopped"}

    search = start(*command, "--format", "json")
    wait_for(search, "resumed after epoch")
    wait_for(search, ": done")
    wait_for(search, "epoch 1/12")
    for process in psutil.Process(search.pid).children(recursive=True):
        if process.name().startswith("ray::Implicit"):
            process.kill()
    stdout, stderr = search.communicate()
    statuses = [run["status"] for run in fmsd_json("runs")["rows"]]
    assert (search.returncode, set(statuses)) == (1, {"done", "failed"})
    assert "its worker died" in stderr
    assert len(json.loads(stdout)["rows"]) == statuses.count("done")


def test_a_run_stopped_by_the_scheduler_or_the_clock_ends_as_an_unbroken_one(tiny):
    experiment = Experiment.prepare(
        Workspace(Path("fmsd-runs")), data=str(tiny), changes=["epochs=9"], device="cpu"
    )
    wanted = [(Architecture(base="yolo11n"), seed) for seed in (0, 1, 2)]
    with recording(experiment, Watcher()) as recorder:
        train_all(
            iter(wanted),
            recorder,
            referee=lambda run, _: {Metric.MAP50: 1.0} if run.seed < 2 and run.epochs == 2 else {},
            time_is_up=lambda: any(r.seed == 2 and r.epochs for r in recorder.runs.values()),
        )
    runs = experiment.runs()
    assert (runs[2].status, runs[2].cause, runs[2].forecast) == ("stopped", "out of time", {})
    behind = next(run for run in runs if run.forecast)
    assert (behind.status, behind.epochs) == ("stopped", 2)

    command = ["train", "yolo11n", "--seed", behind.seed, *on(tiny), "--set", "epochs=9"]
    for root in ("fmsd-runs", "unbroken"):
        fmsd(*command, "--workspace", root)
    resumed, unbroken = (
        Path(r, "runs", behind.id, "weights.pt") for r in ("fmsd-runs", "unbroken")
    )
    weights = [torch.load(path, weights_only=True) for path in (resumed, unbroken)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_each_trial_gets_one_of_the_chosen_gpus(monkeypatch):
    @ray.remote(num_cpus=1, num_gpus=1)
    class Worker:
        def sees(self):
            return os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    with local_ray(Devices((0, 2))) as scratch:
        workers = [Worker.remote(), Worker.remote()]
        assert sorted(ray.get([worker.sees.remote() for worker in workers])) == ["4", "6"]
    assert not scratch.exists()
