"""Real processes, really killed."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import assert_as_unbroken, fmsd, fmsd_json, on, start, wait_for
from overhead import TRIAL_TITLES

ONE_NETWORK = ["--space", "mine.yaml", "--no-papers", "--confirm", 0]
PATIENCE = 60  # seconds, for a loaded machine to reap what has been killed


@pytest.fixture
def training(tiny):
    Path("mine.yaml").write_text("base: yolo11n")
    return [*on(tiny), "--set", "epochs=12"]


def end(process, ending, stragglers=()):
    """Its status and what it printed, once nothing that it started is left."""
    descendants = psutil.Process(process.pid).children(recursive=True)
    ending()
    stdout, stderr = process.communicate()
    for each in descendants:
        with suppress(psutil.NoSuchProcess):
            if each.name().endswith(stragglers):
                each.kill()

    def is_running(each):
        with suppress(psutil.NoSuchProcess):
            return each.status() != psutil.STATUS_ZOMBIE

    for _ in range(10 * PATIENCE):
        psutil.wait_procs(descendants := list(filter(is_running, descendants)), timeout=0.1)
    assert descendants == []
    return process.returncode, stdout + stderr


def the_run():
    (run,) = fmsd_json("runs")["rows"]
    return run


def wait_for_an_epoch(process, beyond):
    while the_run()["epochs"] == beyond:
        psutil.wait_procs([psutil.Process(process.pid)], timeout=0.05)


def workers_of(pid):
    descendants = psutil.Process(pid).children(recursive=True)
    return [each for each in descendants if each.name().startswith(TRIAL_TITLES)]


@pytest.mark.usefixtures("one_worker")
def test_no_kill_changes_the_result(training):
    search = start("search", *ONE_NETWORK, *training)
    wait_for(search, "epoch 1/12")
    status, said = end(search, lambda: os.killpg(search.pid, signal.SIGINT))
    assert (status, "Traceback" in said, the_run()["status"]) == (130, False, "stopped")

    # A pipe in the place of the next checkpoint holds the driver in the middle of writing it.
    saved = the_run()["epochs"]
    partial = Path("fmsd-runs/runs", the_run()["id"], "checkpoint.pt.partial")
    os.mkfifo(partial)
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # which nothing else could remove
        search = start("search", *ONE_NETWORK, *training, RAY_TMPDIR=scratch)
        wait_for(search, f"resumed after epoch {saved}")
        wait_for_an_epoch(search, saved)
        search.terminate()
        with partial.open("rb") as pipe:
            written = pipe.read(10**6)
            # Ray's two idle agents spend a minute trying to report the death.
            assert end(search, search.kill, stragglers="Agent")[0] == -signal.SIGKILL
    partial.unlink()
    partial.write_bytes(written)
    assert the_run()["status"] == "running"

    search = start("search", *ONE_NETWORK, *training)
    wait_for(search, f"resumed after epoch {saved}")
    wait_for_an_epoch(search, saved)
    for worker in workers_of(search.pid):
        worker.kill()
    wait_for(search, "It goes on from epoch")
    wait_for_an_epoch(search, the_run()["epochs"])
    status, said = end(search, search.terminate)
    assert (status, "Traceback" in said, the_run()["status"]) == (130, False, "stopped")

    fmsd("train", "yolo11n", *training)
    assert_as_unbroken(["train", "yolo11n", *training])
    assert sorted(path.name for path in partial.parent.iterdir()) == [
        "test.npz",
        "val.npz",
        "weights.pt",
    ]


# Two nodes with a core each, in one process that holds them for as long as its stdin is open.
CLUSTER = """
import sys
from unittest.mock import patch
import fmsd.nas.execution.ray_tune
from ray._private.node import Node
from ray._private.parameter import RayParams

def node(**options):
    options |= {"min_worker_port": 0, "max_worker_port": 0, "object_store_memory": 400 << 20}
    parameters = RayParams(num_cpus=1, num_gpus=0, **options)
    return Node(parameters, head="gcs_address" not in options)

with patch.object(Node, "start_api_server"):  # which would ask cloud metadata addresses
    head = node(temp_dir=sys.argv[1], include_dashboard=False)
    other = node(gcs_address=head.gcs_address, dashboard_agent_listen_port=0)
print(head.gcs_address, other.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "for this test")
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        command = [sys.executable, "-c", CLUSTER, scratch]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen(command, cwd=scratch, text=True, **pipes) as nodes:
            address, raylet = nodes.stdout.readline().split()
            yield address, psutil.Process(int(raylet))


def test_losing_a_node_loses_no_run(training, cluster):
    address, raylet = cluster
    # One node's run must outlast the other node's start, however busy the machine is.
    training = [*training, "--set", "steps_per_epoch=5"]
    Path("grid.yaml").write_text("rows: [yolo11n, yolo11n+lscd]")
    grid = start("ablate", "grid.yaml", "--seeds", 1, *training, "--address", address)
    wait_for(grid, "2 nodes")
    wait_for(grid, "epoch 1/12")
    wait_for(grid, "epoch 1/12")
    assert workers_of(raylet.pid)
    for process in (*raylet.children(recursive=True), raylet):
        process.kill()
    _, said = grid.communicate()
    assert (grid.returncode, "It goes on from epoch" in said) == (0, True), said
    moved = said.partition("The worker of ")[2].split()[0]
    assert f"{moved}: resumed after epoch" in said or f"{moved}: epoch" in said
    assert_as_unbroken(["train", moved, *training])


def test_an_address_with_no_cluster_is_refused_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{unused.getsockname()[1]}", "127.0.0.1"):
            refusal = fmsd("search", "--space", "den", "--address", address, status=2).stderr
            assert "Cannot join a Ray cluster" in refusal
