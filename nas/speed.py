"""What gets timed, and when: a space's parts before its trials, finished networks after them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from ..results.records import Run, Side, Status, Timing
from ..results.speeds import FpsMethod, Speeds
from ..search_spaces.architecture import Architecture
from ..search_spaces.parts import covering_graphs
from ..search_spaces.space import Space
from .blocks.registry import revisions
from .data.images import Pixels
from .deadline import NEVER, Deadline
from .deployment.runner import as_input
from .experiment import Experiment
from .model.cost import graph_of
from .model.detector import load_detector
from .model.runtimes import Call
from .model.timing import REFERENCE, Stopwatch
from .training.evaluate import predict

END_TO_END_IMAGES = 8
DEPLOYED_CONFIDENCE = 0.25  # Ultralytics' for prediction; scoring's 0.001 would swamp NMS


def untimed_parts(space: Space, speeds: Speeds) -> list[str]:
    """With the whole bases, which the parts are put into."""
    graphs = covering_graphs(space, graph_of)
    return list(dict.fromkeys(subject for graph in graphs for subject in speeds.lacks(graph)))


def time_parts(
    space: Space, known: Speeds, stopwatch: Stopwatch, whole: Iterable[Architecture] = ()
) -> list[Timing]:
    """All that the latency model lacks for this space, and some `whole` networks besides."""
    missing = untimed_parts(space, known)
    bases = [Architecture(base=base) for base in space.bases]
    graphs = [str(base) for base in bases if str(base) in missing]
    graphs += [str(graph_of(architecture)) for architecture in whole]
    parts = stopwatch.parts([*bases, *covering_graphs(space, graph_of)], missing)
    return stopwatch.time(chain(stopwatch.graphs(dict.fromkeys(graphs)), parts))


def correct_reference(experiment: Experiment, deadline: Deadline = NEVER) -> list[Timing]:
    """A new timing of the reference, if it shows that the machine was busy during the old one."""
    speeds, stopwatch = experiment.speeds(), experiment.stopwatch(deadline)
    timings = stopwatch.time(stopwatch.graphs([REFERENCE])) if speeds.timings else []
    return list(filter(speeds.is_corrected_by, timings))


def untimed(experiment: Experiment, runs: Iterable[Run]) -> tuple[list[str], list[Run]]:
    """The graphs to time, and the runs to time end to end: each architecture's lowest seed."""
    timed = experiment.speeds().timings
    buildable = (run for run in runs if run.plugins.items() <= revisions().items())
    done = sorted((r for r in buildable if r.status is Status.DONE), key=lambda run: -run.seed)
    graphs = sorted({run.cost.graph for run in done} - timed.keys())
    if experiment.fps is not FpsMethod.END_TO_END:
        return graphs, []
    lowest = {
        r.architecture: r for r in done if experiment.workspace.weights(r.id).exists()
    }.values()
    return graphs, [run for run in lowest if run.id not in timed]


def time_finished(
    experiment: Experiment, graphs: Sequence[str], runs: Sequence[Run], deadline: Deadline = NEVER
) -> list[Timing]:
    """Call this only while nothing trains."""
    stopwatch = experiment.stopwatch(deadline)
    timings = stopwatch.time(stopwatch.graphs(graphs)) if graphs else []
    if runs:
        samples = experiment.on(Side.VAL)[:END_TO_END_IMAGES]
        images = [sample.picture.decode() for sample in samples]
        timings += [
            replace(each, relative_latency=each.relative_latency / len(images))
            for each in stopwatch.time(_end_to_end(experiment, runs, images))
        ]
    return timings


def _end_to_end(
    experiment: Experiment, runs: Sequence[Run], images: Sequence[Pixels]
) -> Iterator[tuple[str, Call]]:
    """From decoded images to boxes on the host, one image at a time."""
    protocol, device = experiment.protocol, experiment.devices.first
    settings = protocol.settings.model_copy(update={"conf": DEPLOYED_CONFIDENCE})

    def prepared(run: Run) -> Call:
        model = load_detector(experiment.workspace, run, len(protocol.classes)).folded().to(device)

        def call() -> None:
            for image in images:
                predict(model, as_input(image, settings.imgsz, device), settings)

        return call

    return ((run.id, prepared(run)) for run in runs)
