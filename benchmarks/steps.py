"""Where the time of a `quick` training step goes, on one CPU core.

Run it on an idle machine, as `python benchmarks/steps.py NEU-DET`. The models take turns, so their
times can be compared.
"""

import argparse
import re
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import torch

from fmsd.nas.data.cache import blank_cache
from fmsd.nas.devices import threads
from fmsd.nas.experiment import Experiment
from fmsd.nas.preparation import prepare_experiment
from fmsd.nas.training.events import Job
from fmsd.nas.training.memory import prepare_memory
from fmsd.nas.training.trainer import Trainer
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.candidate import Candidate

MODELS = ["mobilenetv4s+levels:p3-p4", "yolo11n", "fmsd-yolo12", "scd-yolo"]
STEPS, TURNS = 8, 7
CPU = torch.device("cpu")
# An operator counts as the kind of whatever called it, or else as the first kind that matches it.
KINDS = {
    "optimiser, clipping and moving average": r"^Optimizer|_foreach_",
    "convolutions, backward": r"convolution_backward",
    "convolutions, forward": r"convolution",
    "normalisation": r"batch_norm|group_norm",
    "SiLU": r"silu",
    "attention's products, pooling and resampling": r"bmm|pool|upsample|grid_sampler",
    "copies and concatenation": r"aten::(cat|clone|copy_)$",
}
REST = "the loss, augmentation, sums and Python"


def kind_of(event) -> str:
    own = (kind for kind, pattern in KINDS.items() if re.search(pattern, event.name))
    outer = kind_of(event.cpu_parent) if event.cpu_parent else REST
    return next(own, REST) if outer == REST else outer


def shares(trainer: Trainer) -> dict[str, float]:
    with torch.profiler.profile() as profile:
        whole = step_seconds(trainer) * STEPS
    seconds = Counter()
    for event in profile.events():
        seconds[kind_of(event)] += event.self_cpu_time_total / 1e6
    seconds[REST] += whole - seconds.total()
    return {kind: seconds[kind] / whole for kind in (*KINDS, REST)}


def step_seconds(trainer: Trainer) -> float:
    started = time.perf_counter()
    trainer.fit(0)
    return (time.perf_counter() - started) / STEPS


def profile_steps(experiment: Experiment, models: list[str]) -> None:
    protocol = experiment.protocol
    cache = blank_cache(experiment.dataset, experiment.split, protocol.settings.frame)
    jobs = (Job(candidate=Candidate.parse(m), seed=0, protocol=protocol) for m in models)
    trainers = [Trainer(job, cache, CPU) for job in jobs]
    times = zip(*([step_seconds(each) for each in trainers] for _ in range(TURNS)), strict=True)
    rows = {"a step": [f"{median(each) * 1e3:.0f} ms" for each in times]}
    found = [shares(trainer) for trainer in trainers]
    rows |= {kind: [f"{each[kind]:.0%}" for each in found] for kind in found[0]}
    print(f"| | {' | '.join(models)} |\n|---" + "|---:" * len(models) + "|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--models", nargs="+", default=MODELS, metavar="ARCHITECTURE")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fmsd-") as scratch, threads(1):
        prepare_memory(CPU)
        workspace = Workspace(Path(scratch))
        changes = [f"steps_per_epoch={STEPS}"]
        experiment = prepare_experiment(workspace, data=given.data, changes=changes, device="cpu")
        profile_steps(experiment, given.models)
