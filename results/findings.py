"""All that a report tells, gathered from a workspace. It needs no model, and takes no lock."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..search_spaces.architecture import Architecture
from ..search_spaces.errors import InputError
from ..search_spaces.recipe import Metric
from .ablation import Ablation
from .observations import observe
from .published import FINAL_MODELS
from .records import Protocol, Run, Side, Status
from .standings import Measured, Standings, standings
from .trained import Trained, find_trained
from .verdict import Outcome, judge
from .workspace import Workspace

MOST_COMPARED = 4
MOST_RESAMPLED = 20  # architectures; each takes about half a second


@dataclass(frozen=True, kw_only=True)
class Findings:
    workspace: Workspace
    protocol: Protocol
    standings: Standings
    outcome: Outcome | None  # of the last search that was confirmed

    @classmethod
    def of(cls, workspace: Workspace, protocol: Protocol, metric: Metric) -> Self:
        contest = workspace.ledger.contest(protocol.key)
        return cls(
            workspace=workspace,
            protocol=protocol,
            standings=standings(workspace.ledger, protocol, metric),
            outcome=judge(workspace, protocol, contest) if contest else None,
        )

    @property
    def metric(self) -> Metric:
        return self.standings.metric

    @cached_property
    def runs(self) -> list[Run]:
        return self.workspace.ledger.current_runs(self.protocol)

    @cached_property
    def entries(self) -> dict[Architecture, Measured]:
        return {entry.architecture: entry for entry in self.standings.entries}

    @property
    def best(self) -> Architecture | None:
        return self.outcome.pick if self.outcome else next(iter(self.entries), None)

    @property
    def rivals(self) -> list[Architecture]:
        """The best one's baseline, and the papers' final models, where they have been trained."""
        if self.best is None:
            return []
        base = self.outcome.contest.baseline if self.outcome else Architecture(base=self.best.base)
        wanted = dict.fromkeys([base, *FINAL_MODELS])
        return [each for each in wanted if each in self.entries and each != self.best]

    def compared(self, names: Sequence[str] = ()) -> list[Trained]:
        """By default the best and its baseline, or another rival where it is the baseline."""
        if len(names) > MOST_COMPARED:
            raise InputError(f"--compare takes at most {MOST_COMPARED}, to stand side by side.")
        usual = list(dict.fromkeys(filter(None, [self.best, *self.rivals, *self.entries])))[:2]
        models = [self.trained(name) for name in names or map(self.name_of, usual)]
        for model in (model for model in models if model.protocol.key != self.protocol.key):
            raise InputError(f"Run {model.run.id} is of --protocol {model.protocol.key}, not this.")
        return list({model.run.id: model for model in models}.values())

    def name_of(self, architecture: Architecture) -> str:
        """The pick stands for the run that is exported, and any other for its best seed."""
        is_pick = self.outcome and architecture == self.outcome.pick
        return self.outcome.run.id if self.outcome and is_pick else str(architecture)

    def trained(self, name: str) -> Trained:
        return find_trained(self.workspace, name, self.protocol.key, self.metric)

    def ablations(self) -> list[Ablation]:
        return [
            Ablation.of(study, self.workspace, self.protocol, self.standings.speeds, self.metric)
            for study in self.workspace.ledger.studies(self.protocol.key)
        ]

    def intervals(self, entries: Sequence[Measured]) -> dict[Architecture, tuple[float, float]]:
        """At 95%: from the seeds' noise, or until that is known, from resampling the images."""
        if noise := self.standings.noise:
            margins = ((each, noise.margin(each.seeds)) for each in entries)
            return {
                e.architecture: (max(e.accuracy - m, 0), min(e.accuracy + m, 100))
                for e, m in margins
            }
        wanted = {entry.architecture for entry in entries[:MOST_RESAMPLED]}
        runs = [
            run for run in self.runs if run.architecture in wanted and run.status is Status.DONE
        ]
        if not runs:
            return {}
        observed = observe(self.workspace, runs, Side.VAL, self.metric)
        ends = np.percentile(observed.resampled, [2.5, 97.5], axis=0).T.tolist()
        return dict(zip(observed.cells, map(tuple, ends), strict=True))
