"""Ray's placement of runs on GPUs, which it is only told of."""

import os
import time
from dataclasses import replace
from pathlib import Path

import ray

from fmsd.nas.devices import Devices
from fmsd.nas.execution.callback import Callback
from fmsd.nas.execution.ray_tune import trials
from fmsd.nas.execution.ray_tune.cluster import bad_gpus_held
from fmsd.nas.execution.ray_tune.local import local_ray
from fmsd.nas.execution.recorder import recording
from fmsd.nas.gpus.health import Gpu, examine_apart
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.events import Failed
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate


def train_on(devices, data, runs, until=lambda: False):
    workspace = Workspace(Path("fmsd-runs"))
    experiment = prepare_experiment(workspace, data=str(data), recipe="smoke", device="cpu")
    wanted = ((Candidate(base="yolo11n"), seed) for seed in range(runs))
    with recording(replace(experiment, devices=devices), Callback()) as recorder:
        trials.train_all(wanted, recorder, devices, time_is_up=until)
    return list(recorder.runs.values())


def test_runs_are_packed_on_the_chosen_gpus(tiny, tmp_path, monkeypatch):
    """Each trial only says which it was given, and then holds it."""

    class Trial(trials._Trial):
        def step(self):
            (tmp_path / f"{self.config['run']}.gpu").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
            time.sleep(600)

    def given():
        return sorted(filter(None, (path.read_text() for path in tmp_path.glob("*.gpu"))))

    monkeypatch.setattr(trials, "_Trial", Trial)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    runs = train_on(Devices((0, 2), runs_per_gpu=2), tiny, 9, until=lambda: len(given()) == 4)
    assert (given(), len(runs)) == (["4", "4", "6", "6"], 4)


def test_runs_that_crowd_each_other_out_get_the_whole_gpu(tiny, monkeypatch):
    class Trial(trials._Trial):
        def step(self):
            if self.iteration:
                return {"done": True}
            share = self.trial_resources.required_resources["GPU"]
            event = Failed(cause=f"had {share}", log="", lacked_room=share < 1)
            return {"events": [ray.put(event)], "kind": "Failed"}

    monkeypatch.setattr(trials, "_Trial", Trial)
    assert [run.cause for run in train_on(Devices((0,), 2), tiny, 2)] == ["had 1.0"] * 2


def test_no_run_can_land_on_a_clusters_bad_gpu(monkeypatch):
    def examine(_):
        return Gpu(0, fault="broken" if os.environ["CUDA_VISIBLE_DEVICES"] == "0" else None)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with local_ray(Devices((0, 1))), bad_gpus_held(examine) as gpus:
        assert sorted((each.number, each.fault) for each in gpus) == [(0, "broken"), (1, None)]
        task = ray.remote(num_gpus=0.5)(lambda: os.environ["CUDA_VISIBLE_DEVICES"])
        assert ray.get([task.remote(), task.remote()]) == ["1", "1"]


def test_a_gpu_that_is_not_there_fails_its_examination_in_another_process():
    (gpu,) = examine_apart([99])
    assert (gpu.number, "nvidia-smi" in gpu.fault) == (99, True)
