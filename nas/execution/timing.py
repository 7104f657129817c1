"""Timing what has finished. Nothing may train meanwhile."""

from collections.abc import Iterable
from dataclasses import replace

from ...results.costs.frame_rates import FpsMethod
from ...results.store.records import Run, Status, Subset, Timing, Workload
from ...search_spaces.registry import revisions
from ...search_spaces.shape import Shape
from ..costs.latency import REFERENCE
from ..experiment import Experiment
from ..models.weights import load_detector
from ..runtimes.pipeline import pipeline_of
from ..runtimes.torch import Call, for_detector
from ..standalone import Detector
from .deadline import NEVER, Deadline
from .recorder import Recorder

END_TO_END_IMAGES = 8


def untimed(experiment: Experiment) -> tuple[list[Workload], list[Run]]:
    """The graphs to time, and the runs to time end to end: each candidate's lowest seed."""
    timed = experiment.frame_rates().timings
    known = revisions()
    buildable = (
        run
        for run in experiment.runs()
        if run.plugins.items() <= known.items()
        and (not run.model_file or run.candidate.base in known)
    )
    done = sorted((r for r in buildable if r.status is Status.DONE), key=lambda run: -run.seed)
    graphs = sorted({run.workload for run in done} - timed.keys())
    if experiment.fps is not FpsMethod.END_TO_END:
        return graphs, []
    lowest = {r.candidate: r for r in done if experiment.workspace.weights(r.id).exists()}
    return graphs, [run for run in lowest.values() if Workload(run.id, run.input) not in timed]


def time_finished(recorder: Recorder, deadline: Deadline = NEVER) -> None:
    experiment = recorder.experiment
    graphs, runs = untimed(experiment)
    if graphs or runs:
        recorder.begin("Timing the finished networks")
    timings = experiment.meter(deadline).time_graphs(graphs) + _end_to_end(
        experiment, runs, deadline
    )
    others = {run.input for run in experiment.runs()} - {each.input for each in graphs}
    experiment.workspace.ledger.save_timings(
        timings + quieter_references(experiment, others, deadline)
    )


def quieter_references(
    experiment: Experiment, inputs: Iterable[Shape], deadline: Deadline = NEVER
) -> list[Timing]:
    """New timings of the reference, where they show that the machine was busy for the old ones."""
    known = experiment.frame_rates()
    timed = {workload.input for workload in known.timings}.intersection(inputs)
    timings = experiment.meter(deadline).time_graphs(Workload(REFERENCE, each) for each in timed)
    return list(filter(known.is_corrected_by, timings))


def _end_to_end(experiment: Experiment, runs: list[Run], deadline: Deadline) -> list[Timing]:
    """From decoded images to boxes on the host, one image at a time."""
    samples = experiment.on(Subset.VAL)[:END_TO_END_IMAGES] if runs else []
    images, protocol = [sample.picture.decode() for sample in samples], experiment.protocol
    by_workload = {Workload(run.id, run.input): run for run in runs}

    def prepare(workload: Workload) -> Call:
        run = by_workload[workload]
        model = load_detector(experiment.workspace, run, len(protocol.classes)).fused()
        pipeline = pipeline_of(protocol.settings_of(run), run.input, end2end=model.end2end)
        deployed = Detector(for_detector(model.to(experiment.devices.first)), pipeline)
        return lambda: [deployed(image) for image in images]

    timings = experiment.meter(deadline).time_calls(by_workload, prepare)
    return [replace(each, relative_latency=each.relative_latency / len(images)) for each in timings]
