"""Which run starts next, once some have died or failed."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from ...results.store.records import Epoch, Run, Status
from ...search_spaces.candidate import Candidate
from ...search_spaces.settings import Metric
from ..experiment import Wanted
from ..training.events import Failed, Job
from .recorder import Recorder

MAX_DEATHS = 3  # of one run's workers, with no epoch finished in between
# So many failures alike in a row are the set-up's fault: at the start, or once some run is done.
ALIKE_AT_FIRST, ALIKE_LATER = 3, 8

# Shown each run after each epoch. To stop it, it answers with where the run was heading.
Prune = Callable[[Run, Sequence[Epoch]], Mapping[Metric, float]]


class TrialQueue:
    def __init__(self, wanted: Iterator[Wanted], recorder: Recorder) -> None:
        self._wanted, self._recorder = wanted, recorder
        self._orphans: deque[Run] = deque()
        self._training: set[str] = set()
        self._deaths: Counter[tuple[str, int]] = Counter()
        self._latest_failures: list[str] = []
        earlier = recorder.experiment.runs()
        self._any_done = any(run.status is Status.DONE for run in earlier)
        # Trying these again says nothing new, and must not keep a search from its other runs.
        self._failed_before = {run.id for run in earlier if run.status is Status.FAILED}

    @property
    def is_busy(self) -> bool:
        return bool(self._training)

    def next_job(self) -> Job | None:
        """None while there is nothing to start. Once it is not busy either, that is for good."""
        if self._orphans:
            orphan = self._orphans.popleft()
            return self._start(orphan.candidate, orphan.seed)
        if self._all_fail_alike():
            self._recorder.gave_up = not self.is_busy and self._has_more()
            return None
        wanted = next(self._wanted, None)
        return self._start(*wanted) if wanted else None

    def ended(self, run_id: str, log: str = "") -> None:
        """Its trial is over. If the run is not, its worker has died."""
        self._training.discard(run_id)
        run = self._recorder.runs[run_id]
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

    def _start(self, candidate: Candidate, seed: int) -> Job:
        job = self._recorder.start(candidate, seed)
        self._training.add(job.run_id)
        return job

    def _all_fail_alike(self) -> bool:
        needed = ALIKE_LATER if self._any_done else ALIKE_AT_FIRST
        latest = self._latest_failures[-needed:]
        return len(latest) == needed and len(set(latest)) == 1

    def _has_more(self) -> bool:
        return next(self._wanted, None) is not None
