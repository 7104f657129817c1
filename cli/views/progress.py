"""Running and finished runs, and the time left: live in a terminal, or else as plain lines."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Self

from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from ...nas.execution.callback import Callback, Phase, RunState
from ...nas.execution.plan import Plan
from ...results.published.tables import paper_name
from ...results.store.records import Run, Status
from ...search_spaces.settings import Metric
from ..render.console import stderr
from ..render.table import MISSING, note, plain_table
from ..render.tracking import track
from ..render.words import Name, count, duration
from .plan import print_plan

QUIET_SECONDS = 30  # the least time between two plain lines about one run's epochs
_STYLES = {
    Status.RUNNING: "yellow",
    Status.STOPPED: "dim",
    Status.DONE: "green",
    Status.FAILED: "red",
}


@dataclass
class Progress(Callback):
    metric: Metric
    allowed: float | None = None  # the time that the user gave
    _started: float = field(default_factory=time.monotonic)
    _phase: Phase = field(default_factory=lambda: Phase(activity=""))
    _reported: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def shown(self) -> Iterator[Self]:
        live = Live(self, console=stderr, transient=True, refresh_per_second=1)
        with live if stderr.is_interactive else nullcontext():
            yield self

    def plan(self, plan: Plan) -> None:
        print_plan(plan, self.allowed)

    def begin(self, phase: Phase) -> None:
        self._phase = phase
        stderr.print(
            f"{phase.activity}: {count(phase.total, 'run')}…"
            if phase.total
            else f"{phase.activity}…"
        )

    def track(self, results: Iterable[Any], activity: str, total: int) -> Iterable[Any]:
        return track(results, activity, total)

    def tell(self, news: str) -> None:
        stderr.print(Text(news, "yellow"), soft_wrap=True)

    def update(self, run: Run, phase: Phase) -> None:
        is_news = run.id not in self._phase.runs or run.status is not Status.RUNNING
        is_due = time.monotonic() >= self._reported.get(run.id, 0) + QUIET_SECONDS
        self._phase = phase
        if not stderr.is_interactive and (is_news or is_due or run.epochs == 1):
            self._reported[run.id] = time.monotonic()
            stderr.print(self._line(phase.runs[run.id], is_news), soft_wrap=True)

    def __rich__(self) -> RenderableType:
        states = sorted(self._phase.runs.values(), key=lambda s: s.run.status is Status.RUNNING)
        # A row can take two lines, and the latest runs matter most.
        hidden = max(len(states) - max((stderr.height - 5) // 2, 1), 0)
        grid = plain_table()
        grid.add_column("status", no_wrap=True)
        grid.add_column("architecture", overflow="fold")
        grid.add_column("seed", justify="right", no_wrap=True)
        grid.add_column("epoch", justify="right", no_wrap=True)
        grid.add_column(f"val {self.metric.label}", justify="right", no_wrap=True)
        for run, epochs, latest in states[hidden:]:
            grid.add_row(
                Text(run.status, _STYLES[run.status]),
                Name(run.candidate, paper_name(run.candidate)),
                str(run.seed),
                f"{run.epochs}/{epochs}",
                f"{latest.of(self.metric):.1f}" if latest else MISSING,
            )
        summary = self._summary() + (f" ({hidden} not shown)" if hidden else "")
        return Group(grid, note(summary)) if states else Text()

    def _line(self, own: RunState, is_news: bool) -> str:
        run, epochs, latest = own
        if run.status is Status.FAILED:
            state = "failed"
        elif is_news and run.status is Status.RUNNING:
            state = f"resumed after epoch {run.epochs}" if run.epochs else "started"
        else:
            state = "done" if run.status is Status.DONE else f"epoch {run.epochs}/{epochs}"
            if latest:
                state += f", val {self.metric.label} {latest.of(self.metric):.1f}"
        seed = f", seed {run.seed}" if run.seed else ""
        return f"{run.candidate}{seed}: {state} [{self._summary()}]"

    def _summary(self) -> str:
        seconds = self._phase.seconds_left
        if seconds and self.allowed:  # Runs that have not started can be quicker than it assumes.
            seconds = min(seconds, max(self._started + self.allowed - time.monotonic(), 0))
        left = f", about {duration(seconds)} left" if seconds else ""
        return f"{self._phase.ended} of {self._phase.total} finished{left}"
