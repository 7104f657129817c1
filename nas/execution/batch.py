"""Train some runs, then time them. Every command that trains does so through this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from ..experiment import Wanted
from .deadline import NEVER, Deadline
from .recorder import Recorder
from .time_estimate import STARTING_SECONDS
from .timing import time_finished


def train_and_time(
    recorder: Recorder,
    activity: str,
    wanted: Sequence[Wanted],
    *,
    proposals: Iterable[Wanted] = (),
    proposal_count: int = 0,
    deadline: Deadline = NEVER,
    reserved_seconds: Callable[[], float] = lambda: 0,
    for_weights: bool = False,
) -> None:
    """Runs in the ledger are reused. Proposals are drawn after them, as workers come free.

    Training ends `reserved_seconds` before the deadline, and timing at the deadline.
    """
    experiment = recorder.experiment
    recorder.reuse(wanted)
    missing = experiment.to_train(wanted, for_weights=for_weights)
    if (count := len(missing) + proposal_count) and deadline.left > STARTING_SECONDS:
        devices = experiment.devices.for_runs(count)
        recorder.begin(activity, count, 1 if devices.in_process else devices.slots)
        runs = chain(missing, _untrained(recorder, proposals))
        if devices.in_process:
            for run in runs:
                recorder.train_here(*run)
        else:
            from .ray_tune.trials import train_all  # Ray takes seconds to import and to start.

            train_all(
                runs, recorder, devices, time_is_up=lambda: deadline.left <= reserved_seconds()
            )
    time_finished(recorder, deadline)


def _untrained(recorder: Recorder, proposals: Iterable[Wanted]) -> Iterator[Wanted]:
    for proposal in proposals:
        recorder.reuse([proposal])
        yield from recorder.experiment.to_train([proposal])
