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
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.recorder import recording
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.events import Job
from fmsd.nas.training.trainer import TRAINER_VERSION, train
from fmsd.results.costs.limits import CostEstimate
from fmsd.results.metrics.average_precision import score
from fmsd.results.metrics.matching import Evaluation
from fmsd.results.store.files import write
from fmsd.results.store.records import (
    Cost,
    Protocol,
    Run,
    Scores,
    Status,
    Timing,
    TimingSetup,
    Workload,
)
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.bases import BASES, COMPARATORS
from fmsd.search_spaces.candidate import Candidate
from fmsd.search_spaces.levels import ALL_LEVELS, STOCK_LEVELS
from fmsd.search_spaces.rules import DataProfile
from fmsd.search_spaces.settings import Settings
from fmsd.search_spaces.shape import Shape
from fmsd.search_spaces.space import Space

SMOKE = ("--recipe", "smoke")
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


def stop_after_an_epoch(data, name, plugins=()):
    """Of two, in the default workspace."""
    experiment = prepare_experiment(
        Workspace(Path("fmsd-runs")),
        data=str(data),
        recipe="smoke",
        plugins=plugins,
        changes=["epochs=2"],
        device="cpu",
    )
    with recording(experiment, Callback()) as recorder:
        job = recorder.start(recorder.prepare(Candidate.parse(name), 0))
        recorder.record(
            job.run_id, next(train(job, recorder.cache(job.settings.frame), torch.device("cpu")))
        )


def assert_as_unbroken(train_command):
    """The default workspace holds, to the bit, what this command gives in a fresh one."""
    (row,) = fmsd_json(*train_command, "--workspace", "unbroken")["rows"]
    workspaces = [Workspace(Path(root)) for root in ("fmsd-runs", "unbroken")]
    weights = [torch.load(each.weights(row["id"]), weights_only=True) for each in workspaces]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    ours, theirs = ([(e.loss, e.val) for e in each.ledger.curve(row["id"])] for each in workspaces)
    assert ours == theirs
    assert len({each.ledger.run(row["id"]).test for each in workspaces}) == 1


ALONE = """
import runpy, sys
allowed = {"numpy", "cv2", "onnxruntime", *sys.stdlib_module_names}
class Guard:
    def find_spec(name, *_):
        if name.split(".")[0] not in allowed and not name.startswith("_"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Guard)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def assert_script_agrees(exported, images, status=0):
    """With `predict`, where only NumPy, OpenCV and ONNX Runtime can be imported."""
    command = [sys.executable, "-c", ALONE, exported["script"], exported["path"], *images]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == status, ran.stderr
    theirs = list(map(json.loads, ran.stdout.splitlines()))
    ours = fmsd_json("predict", exported["path"], *images, status=status)["rows"]
    for row, other in zip(ours, theirs, strict=True):
        assert row["verdict"] == other["verdict"]
        assert row["boxes"] == [pytest.approx(box, abs=0.06) for box in other.get("boxes", [])]
    return [row["verdict"] for row in ours]


def damage(path, at=0.5, count=1):
    content = bytearray(Path(path).read_bytes())
    start = int(at * (len(content) - count))
    content[start : start + count] = bytes(255 - each for each in content[start : start + count])
    Path(path).write_bytes(content)


def advised(result):
    """The arguments of the command that an error ends with."""
    return shlex.split(result.stderr.splitlines()[-1])[1:]


def on(data):
    """With a recipe whose epoch is one pass, so that tiny data trains in a moment."""
    return "--data", data, "--device", "cpu", *SMOKE


@st.composite
def candidates(draw, space="full"):
    space = Space.load(space) if isinstance(space, str) else space
    return space.draw(lambda _, options: draw(st.sampled_from(options)))


def a_space_of_everything(bases=tuple(name for name in BASES if name not in COMPARATORS)):
    return Space.of(
        {
            "base": list(bases),
            "width": [1, 0.25, 0.5, 0.7, 1.3],
            "depth": [1, 0.5, 2],
            "levels": list(map(str, ALL_LEVELS)),
            "stages": {
                "each": ["plain", "sr", "sr:learn", "star", "star-caa"],
                "after-each": ["none", "none", "star"],
            },
            **dict.fromkeys(["cfc", "sfc"], (False, True)),
            "head": ["stock", "lscd", "lsdecd"],
            "imgsz": [64, 96],
            "optimizer": ["sgd", "adamw"],
            "lr0": [0.01, 1e-5],
            "cos_lr": [False, True],
        }
    )


def a_protocol(**values):
    """The values are fields of the protocol, or else settings."""
    fields = {
        "data": "content",
        "split": "split",
        "precision": "fp32",
        "trainer_version": TRAINER_VERSION,
        "weights": (),
        "data_name": "steel",
        "data_source": "synthetic",
        "classes": ("pit",),
        "recipe_name": "quick",
    }
    fields |= {name: values.pop(name) for name in fields.keys() & values.keys()}
    return Protocol.create(settings=Settings(**{"imgsz": 64, "epochs": 2} | values), **fields)


def a_job(name="yolo11n", seed=0, **settings):
    return Job(candidate=Candidate.parse(name), seed=seed, protocol=a_protocol(**settings))


def a_profile(**values):
    sizes = {"small_defect": 0.1, "median_defect": 0.5, "usual_defect": 0.7, "large_defect": 0.9}
    return DataProfile(
        **{"training_images": 1000, "training_boxes": 2000, "long_side": 640, "aspect": 1}
        | sizes
        | values
    )


def made_up_cost(candidate):
    """No two of the costs rank networks alike."""
    slots = (*STOCK_LEVELS.stages, "cfc", "sfc", "head")
    parts = [zlib.crc32(f"{candidate.base}{s}{candidate.graph.option(s)}".encode()) for s in slots]
    params, gflops, latency = (sum(1 + each % prime for each in parts) for prime in (7, 11, 13))
    return CostEstimate(params=1000 * params, gflops=gflops, latency=latency / 1000)


def a_run(protocol, name, accuracy, *, seed=0, graph=None, params=2_500_000, status=Status.DONE):
    """Its mAP75 ranks the other way round, and its test scores are far from its validation ones."""

    def scores(value):
        overall = dict.fromkeys(("precision", "recall", "f1", "map50", "map50_95"), value)
        return Scores(**overall, map75=100 - value, ap50=(value,), ap50_95=(value,))

    candidate, done = Candidate.parse(name), status is Status.DONE
    return Run(
        id=protocol.run_id(candidate, seed),
        protocol=protocol.key,
        candidate=candidate,
        seed=seed,
        cost=Cost(graph=graph or str(candidate.network), params=params, gflops=params / 4e5),
        input=protocol.workload(candidate).input,
        backbone=protocol.backbones.get(candidate.base),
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


def pretend_run(experiment, candidate, seed, shares_found, rng, **fields):
    """A finished run with its evaluations, which find about these shares of the boxes."""
    workspace = experiment.workspace
    run = a_run(experiment.protocol, str(candidate), 0, seed=seed, **fields)
    for subset, share in shares_found.items():
        evaluation = an_evaluation(share, rng)
        write(workspace.evaluation(run.id, subset), evaluation.to_bytes())
        run = replace(run, **{subset: score(evaluation, 3)})
    write(workspace.weights(run.id), evaluation.to_bytes())  # Any whole archive will do.
    workspace.ledger.use(experiment.protocol, experiment.split)
    workspace.ledger.save(run)


def pretend_timed(experiment, frame_rates):
    experiment.workspace.ledger.save_timings(
        replace(a_timing(subject, fps), setup=experiment.timing_setup)
        for subject, fps in frame_rates.items()
    )


def a_timing(graph, fps, hardware="a CPU", imgsz=64):
    # No real timing of the reference is quick enough to correct this one.
    return Timing(
        workload=Workload(graph, Shape(imgsz, imgsz)),
        setup=TimingSetup(hardware=hardware, runtime="torch fp32", batch=1, classes=1),
        relative_latency=2**20 / fps,
        reference_seconds=2**-20,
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
