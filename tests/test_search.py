"""Searches on real Ray, as a user runs them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
from helpers import fmsd_json

from fmsd.nas.devices import Devices
from fmsd.nas.tuning.local_ray import local_ray, ray

SEARCH = ["search", "--space", "head", "--no-papers", "--trials", "3", "--device", "cpu"]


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
    command = ["search", "--space", "full", "--trials", "1", *training]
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
    assert [r["paper"] for r in runs] == ["FMSD-YOLO12", "SCD-YOLO", "YOLOv12n", "YOLOv11n", None]
    assert {(run["status"], run["epochs"], run["seed"]) for run in runs} == {("done", 2, 0)}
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
