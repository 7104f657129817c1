"""Running and finished runs, and the time left: live in a terminal, or else as plain lines."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from ...nas.recorder import Watcher
from ...results.published import paper_name
from ...results.records import Epoch, Run, Status
from ...search_spaces.recipe import Metric
from .console import stderr
from .table import MISSING, note, plain_table
from .tracking import track
from .words import Name, count, duration

QUIET_SECONDS = 30  # the least time between two plain lines about one run's epochs
_STYLES = {
    Status.RUNNING: "yellow",
    Status.STOPPED: "dim",
    Status.DONE: "green",
    Status.FAILED: "red",
}


@dataclass(kw_only=True)
class Progress(Watcher):
    at_once: int
    epochs: int
    metric: Metric
    _total: int = 0
    _runs: dict[str, Run] = field(default_factory=dict)
    _accuracies: dict[str, float] = field(default_factory=dict)
    _reported: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def shown(self) -> Iterator[None]:
        if stderr.is_interactive:
            with Live(self, console=stderr, transient=True, refresh_per_second=1):
                yield
        else:
            yield

    def begin(self, activity: str, runs: int = 0) -> None:
        self._total, self._runs = runs, {}
        stderr.print(f"{activity}: {count(runs, 'run')}…" if runs else f"{activity}…")

    def track(self, results: Iterable[Any], activity: str, total: int) -> Iterable[Any]:
        return track(results, activity, total)

    def tell(self, news: str) -> None:
        stderr.print(Text(news, "yellow"), soft_wrap=True)

    def update(self, run: Run, curve: Sequence[Epoch]) -> None:
        is_news = run.id not in self._runs or run.status is not Status.RUNNING
        # Replaced, not changed in place: Rich reads it from another thread.
        self._runs = self._runs | {run.id: run}
        if scores := run.val or (curve[-1].val if curve else None):
            self._accuracies[run.id] = scores.of(self.metric)
        is_due = time.monotonic() >= self._reported.get(run.id, 0) + QUIET_SECONDS
        if not stderr.is_interactive and (is_news or is_due or run.epochs == 1):
            self._reported[run.id] = time.monotonic()
            stderr.print(self._line(run), soft_wrap=True)

    def seconds_left(self) -> float | None:
        """At the mean pace so far, if every run uses all of its epochs."""
        runs = list(self._runs.values())
        if not (trained := sum(run.epochs for run in runs)):
            return None
        # Each waiting run goes to whichever core or GPU comes free first.
        lanes = [self.epochs - run.epochs for run in runs if run.status is Status.RUNNING]
        lanes += [0] * (self.at_once - len(lanes))
        for _ in range(self._total - len(runs)):
            lanes[lanes.index(min(lanes))] += self.epochs
        return max(lanes) * sum(run.seconds for run in runs) / trained

    def __rich__(self) -> RenderableType:
        runs = sorted(self._runs.values(), key=lambda run: run.status is Status.RUNNING)
        # A row can take two lines, and the latest runs matter most.
        hidden = max(len(runs) - max((stderr.height - 5) // 2, 1), 0)
        grid = plain_table()
        grid.add_column("status", no_wrap=True)
        grid.add_column("architecture", overflow="fold")
        grid.add_column("seed", justify="right", no_wrap=True)
        grid.add_column("epoch", justify="right", no_wrap=True)
        grid.add_column(f"val {self.metric.label}", justify="right", no_wrap=True)
        for run in runs[hidden:]:
            grid.add_row(
                Text(run.status, _STYLES[run.status]),
                Name(run.architecture, paper_name(run.architecture)),
                str(run.seed),
                f"{run.epochs}/{self.epochs}",
                self._accuracy(run),
            )
        summary = self._summary() + (f" ({hidden} not shown)" if hidden else "")
        return Group(grid, note(summary)) if runs else Text()

    def _line(self, run: Run) -> str:
        if run.status is Status.FAILED:
            state = "failed"
        elif run.id not in self._accuracies:
            state = f"resumed after epoch {run.epochs}" if run.epochs else "started"
        else:
            stage = "done" if run.status is Status.DONE else f"epoch {run.epochs}/{self.epochs}"
            stage = f"stopped early at {stage}" if run.forecast else stage
            state = f"{stage}, val {self.metric.label} {self._accuracy(run)}"
        seed = f", seed {run.seed}" if run.seed else ""
        return f"{run.architecture}{seed}: {state} [{self._summary()}]"

    def _accuracy(self, run: Run) -> str:
        return f"{self._accuracies[run.id]:.1f}" if run.id in self._accuracies else MISSING

    def _summary(self) -> str:
        ended = sum(run.status is not Status.RUNNING for run in self._runs.values())
        left = self.seconds_left()
        return f"{ended} of {self._total} finished" + (
            f", about {duration(left)} left" if left else ""
        )
