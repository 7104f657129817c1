"""Datasets, ledgers and commands for the tests to work with."""

import json
import os
import shlex
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import strategies as st
from typer.testing import CliRunner
from ultralytics.models.yolo.detect import DetectionValidator
from ultralytics.utils.ops import xyxy2xywh

from fmsd.cli.app import app
from fmsd.nas.speed import untimed_parts
from fmsd.results.evaluation import Evaluation
from fmsd.results.limits import Price
from fmsd.results.metrics import score
from fmsd.results.records import Bench, Cost, Protocol, Run, Scores, Status, Timing
from fmsd.results.speeds import Speeds
from fmsd.results.storage import write
from fmsd.results.workspace import Workspace
from fmsd.search_spaces.architecture import Architecture
from fmsd.search_spaces.parts import parts_of
from fmsd.search_spaces.recipe import Settings
from fmsd.search_spaces.space import Space

SPOTS_RECIPE = ("--set", "imgsz=64", "--set", "epochs=20")


def fmsd(*arguments, status=0):
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def fmsd_json(*arguments, status=0):
    return json.loads(fmsd(*arguments, "--format", "json", status=status).stdout)


def start(*arguments, program=("-m", "fmsd.cli"), **environment):
    """In a process group of its own, as a shell would."""
    return subprocess.Popen(
        [sys.executable, *program, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        env=os.environ | {name: str(value) for name, value in environment.items()},
    )


def wait_for(process, words):
    said = []
    found = any(words in line or said.append(line) for line in process.stderr)
    assert found, f"it ended without saying '{words}':\n{''.join(said)}"


def assert_as_unbroken(train_command):
    """The default workspace holds, to the bit, what this command gives in a fresh one."""
    (row,) = fmsd_json(*train_command, "--workspace", "unbroken")["rows"]
    workspaces = [Workspace(Path(root)) for root in ("fmsd-runs", "unbroken")]
    weights = [torch.load(each.weights(row["id"]), weights_only=True) for each in workspaces]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    ours, theirs = ([(e.loss, e.val) for e in each.ledger.curve(row["id"])] for each in workspaces)
    assert ours == theirs
    assert len({each.ledger.run(row["id"]).test for each in workspaces}) == 1


def damage(path, at=0.5, count=1):
    content = bytearray(Path(path).read_bytes())
    start = int(at * (len(content) - count))
    content[start : start + count] = bytes(255 - each for each in content[start : start + count])
    Path(path).write_bytes(content)


def advised(result):
    """The arguments of the command that an error ends with."""
    return shlex.split(result.stderr.splitlines()[-1])[1:]


def on(data):
    return "--data", data, "--device", "cpu"


@st.composite
def architectures(draw, space="full"):
    return Space.load(space).draw(lambda _, options: draw(st.sampled_from(options)))


def a_protocol(data_name="steel", precision="fp32", **settings):
    return Protocol(
        data="content",
        split="split",
        settings=Settings(**{"imgsz": 64, "epochs": 2} | settings),
        precision=precision,
        arithmetic=1,
        data_name=data_name,
        data_source="synthetic",
        classes=("pit",),
        recipe_name="quick",
    )


def made_up_price(architecture):
    """It adds up over parts, as real ones do, and no two costs rank networks alike."""
    parts = [zlib.crc32(str(part).encode()) for part in parts_of(architecture)]
    params, gflops, latency = (sum(1 + each % prime for each in parts) for prime in (7, 11, 13))
    return Price(params=1000 * params, gflops=gflops, latency=latency / 1000)


def a_run(protocol, name, accuracy, *, seed=0, graph=None, params=2_500_000, status=Status.DONE):
    """Its mAP75 ranks the other way round, and its test scores are far from its validation ones."""

    def scores(value):
        overall = dict.fromkeys(("precision", "recall", "f1", "map50", "map50_95"), value)
        return Scores(**overall, map75=100 - value, ap50=(value,), ap50_95=(value,))

    architecture, done = Architecture.parse(name), status is Status.DONE
    return Run(
        id=protocol.run_id(architecture, seed),
        protocol=protocol.key,
        architecture=architecture,
        seed=seed,
        cost=Cost(graph=graph or str(architecture), params=params, gflops=params / 4e5),
        status=status,
        epochs=2,
        val=scores(accuracy) if done else None,
        test=scores(accuracy / 10) if done else None,
    )


def an_evaluation(share_found, rng, images=120):
    """One box on each image, of which the detector finds about this share."""
    truths = [np.array([[index % 3, 0, 0, 9, 9]], float) for index in range(images)]
    found = [
        np.array([[0, 0, 9, 9, rng.random(), index % 3]])[: int(rng.random() < share_found)]
        for index in range(images)
    ]
    return Evaluation.match([str(index) for index in range(images)], truths, found)


def pretend_run(experiment, architecture, seed, shares_found, rng, **fields):
    """A finished run with its evaluations, which find about these shares of the boxes."""
    workspace = experiment.workspace
    run = a_run(experiment.protocol, str(architecture), 0, seed=seed, **fields)
    for side, share in shares_found.items():
        evaluation = an_evaluation(share, rng)
        write(workspace.evaluation(run.id, side), evaluation.to_bytes())
        run = replace(run, **{side: score(evaluation, 3)})
    write(workspace.weights(run.id), evaluation.to_bytes())  # Any whole archive will do.
    workspace.ledger.use(experiment.protocol, experiment.split)
    workspace.ledger.save(run)


def pretend_timed(experiment, frame_rates):
    experiment.workspace.ledger.save_timings(
        replace(a_timing(subject, fps), bench=experiment.bench)
        for subject, fps in frame_rates.items()
    )


def pretend_speeds(space):
    """Every base at 100 FPS, and each part a millisecond slower than the plain or stock one."""
    subjects = untimed_parts(space, Speeds(a_timing("", 1).bench, {}))
    rates = {
        s: 100 if s in space.bases else 1000 if s.endswith(("/plain", "/stock")) else 500
        for s in subjects
    }
    timings = [a_timing(subject, fps) for subject, fps in rates.items()]
    return Speeds.on(timings[0].bench, timings)


def a_timing(graph, fps, hardware="a CPU"):
    bench = Bench(hardware=hardware, runtime="torch fp32", imgsz=64, batch=1, classes=1)
    # No real timing of the reference is quick enough to correct this one.
    return Timing(
        subject=graph, bench=bench, relative_latency=2**20 / fps, reference_seconds=2**-20
    )


def assert_agrees_with_ultralytics(scores, truths, detections, size=64):
    """Feed the stock validator the same boxes, and compare every score within 0.1 point."""
    validator = DetectionValidator(save_dir=Path("validator"), args={"plots": False})
    validator.device, validator.data = torch.device("cpu"), {}
    validator.init_metrics(SimpleNamespace(names={n: str(n) for n in range(len(scores.ap50))}))
    for truth, found in zip(truths, detections, strict=True):
        truth, found = torch.tensor(truth).float(), torch.tensor(found).float()
        found = found[found[:, 4].argsort(descending=True)]
        batch = {
            "img": torch.zeros(1, 3, size, size),
            "batch_idx": torch.zeros(len(truth)),
            "cls": truth[:, :1],
            "bboxes": xyxy2xywh(truth[:, 1:]) / size,
            **{key: [""] for key in ("ori_shape", "ratio_pad", "im_file")},
        }
        predicted = {"bboxes": found[:, :4], "conf": found[:, 4], "cls": found[:, 5]}
        validator.update_metrics([predicted], batch)
    validator.get_stats()
    stock = validator.metrics.box
    ours = [scores.precision, scores.recall, scores.f1, scores.map50, scores.map75, scores.map50_95]
    ours += [ap for ap in (*scores.ap50, *scores.ap50_95) if ap is not None]
    theirs = [stock.mp, stock.mr, stock.f1.mean(), stock.map50, stock.map75, stock.map]
    theirs += [*stock.ap50, *stock.ap]
    assert ours == pytest.approx([100 * value for value in theirs], abs=0.1)
