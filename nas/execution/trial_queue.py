"""Which run starts next, once some have died or failed."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, wait
from dataclasses import replace

from ...results.store.records import Run, Status
from ..devices import Devices
from ..experiment import Wanted
from ..training.events import Event, Failed, Job
from .recorder import Prepared, Recorder

MAX_DEATHS = 3  # of one run's workers, with no epoch finished in between
# So many failures alike in a row are the set-up's fault: at the start, or once some run is done.
ALIKE_AT_FIRST, ALIKE_LATER = 3, 8


class TrialQueue:
    """Proposing and preparing a run take time, so `preparer` does that beside the caller's loop."""

    def __init__(
        self, wanted: Iterator[Wanted], recorder: Recorder, devices: Devices, preparer: Executor
    ) -> None:
        self._wanted, self._recorder = wanted, recorder
        self._planned = self._devices = devices
        self._preparer = preparer
        self._next: Future[Prepared | None] | None = None
        self._orphans: deque[Run] = deque()
        self._training: dict[str, int] = {}  # by run, how many were to share its GPU
        self._crowded_out: set[str] = set()
        self._deaths: Counter[tuple[str, int]] = Counter()
        self._latest_failures: list[str] = []
        earlier = recorder.experiment.runs()
        self._any_done = any(run.status is Status.DONE for run in earlier)
        # Trying these again says nothing new, and must not keep a search from its other runs.
        self._failed_before = {run.id for run in earlier if run.status is Status.FAILED}

    @property
    def is_busy(self) -> bool:
        return bool(self._training or self._next or self._orphans)

    def next_job(self, seconds: float | None = None) -> Job | None:
        """None while there is nothing to start. Once it is not busy either, that is for good.

        While runs are training, it waits only so many seconds for the preparer.
        """
        if len(self._training) >= self._devices.slots:
            return None
        if self._next is None:
            if self._orphans:
                orphan = self._orphans.popleft()
                wanted: Iterator[Wanted] = iter([(orphan.candidate, orphan.seed)])
            elif self._all_fail_alike():
                self._recorder.gave_up = not self._training and self._has_more()
                return None
            else:
                wanted = self._wanted
            self._next = self._preparer.submit(self._prepare, wanted)
        if not wait([self._next], seconds if self._training else None).done:
            return None
        ready, self._next = self._next, None
        if (prepared := ready.result()) is None:
            return None
        job = self._recorder.start(prepared, self._devices.sharing)
        self._training[job.run_id] = job.runs_per_gpu
        return job

    def record(self, run_id: str, event: Event) -> None:
        """A lack of room on a GPU is no failure while the run has neighbours to lose."""
        if isinstance(event, Failed) and event.lacked_room:
            if self._training[run_id] > 1:
                self._make_room(run_id)
                return
            self._devices = self._planned  # The neighbours were not to blame.
        self._recorder.record(run_id, event)

    def ended(self, run_id: str, log: str = "") -> None:
        """Its trial is over. If the run is not, it was crowded out or its worker has died."""
        del self._training[run_id]
        run = self._recorder.save_checkpoint(self._recorder.runs[run_id])
        if run_id in self._crowded_out:
            self._crowded_out.remove(run_id)
            self._orphans.append(run)
            return
        if run.status is Status.RUNNING:
            self._deaths[run.id, run.epochs] += 1
            if self._deaths[run.id, run.epochs] < MAX_DEATHS:
                news = f"The worker of {run.candidate} died. It goes on from epoch {run.epochs}."
                self._recorder.callback.tell(news)
                self._orphans.append(run)
                return
            cause = f"its worker died {MAX_DEATHS} times, perhaps for want of memory"
            run = self._recorder.record(run.id, Failed(cause=cause, log=log))
        if run.status is not Status.FAILED:
            self._any_done, self._latest_failures = True, []
        elif run.id not in self._failed_before:
            self._latest_failures.append(re.sub(r"\d+", "", run.cause or ""))

    def _make_room(self, run_id: str) -> None:
        fewer = min(self._training[run_id] // 2, self._devices.sharing)
        self._devices = replace(self._devices, runs_per_gpu=fewer)
        self._crowded_out.add(run_id)
        run = self._recorder.runs[run_id]
        news = f"{run.candidate} had no room on its GPU. It goes on with {fewer} at once on each."
        self._recorder.callback.tell(news)

    def _prepare(self, wanted: Iterator[Wanted]) -> Prepared | None:
        first = next(wanted, None)
        return self._recorder.prepare(*first) if first else None

    def _all_fail_alike(self) -> bool:
        needed = ALIKE_LATER if self._any_done else ALIKE_AT_FIRST
        latest = self._latest_failures[-needed:]
        return len(latest) == needed and len(set(latest)) == 1

    def _has_more(self) -> bool:
        return next(self._wanted, None) is not None
