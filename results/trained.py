"""Which finished run a user means by an architecture, a run id, or `best`."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from ..search_spaces.architecture import Architecture
from ..search_spaces.errors import InputError
from ..search_spaces.recipe import Metric
from .confirmation import pick
from .evaluation import Evaluation
from .inspection import Threshold
from .records import Protocol, Run, Side, Status
from .standings import standings
from .workspace import FIRST_STEP, Workspace

BEST = "best"


@dataclass(frozen=True, kw_only=True)
class Trained:
    workspace: Workspace
    protocol: Protocol
    run: Run
    why: str  # it was chosen

    def evaluation(self, side: Side) -> Evaluation:
        return Evaluation.load(self.workspace.evaluation(self.run.id, side))

    def threshold(self, min_recall: float | None = None) -> Threshold:
        return Threshold.set_on(self.evaluation(Side.VAL), self.protocol.settings.conf, min_recall)


def find_trained(
    workspace: Workspace, model: str, key: str | None = None, metric: Metric = Metric.MAP50
) -> Trained:
    """Under the protocol with this key, or the one used last. A run id needs neither."""
    if run := workspace.ledger.run(model):
        protocol = workspace.protocol(run.protocol)
        assert protocol is not None
        if run.status is not Status.DONE:
            raise _not_trained(workspace, protocol, run.architecture, run.seed)
        return Trained(workspace=workspace, protocol=protocol, run=run, why="as named")
    if re.fullmatch(r"[0-9a-f]{6,}", model):
        raise InputError(f"There is no run {model} in {workspace.root}. See 'fmsd runs'.")
    protocol, why = workspace.protocol(key), ""
    if model.lower() == BEST:
        if not (protocol and (found := best_architecture(workspace, protocol, metric))):
            raise InputError(f"No run has finished in {workspace.root}. {FIRST_STEP}")
        architecture, why = found[0], f"{found[1]}, and "
    else:
        architecture = Architecture.parse(model)
    runs = workspace.ledger.current_runs(protocol) if protocol else []
    seeds = [run for run in runs if run.architecture == architecture and run.status is Status.DONE]
    if not (protocol and seeds):
        raise _not_trained(workspace, protocol, architecture, 0)
    why += f"the best of its {len(seeds)} seeds on validation" if seeds[1:] else "its only seed"
    return Trained(workspace=workspace, protocol=protocol, run=best_seed(seeds, metric), why=why)


def best_architecture(
    workspace: Workspace, protocol: Protocol, metric: Metric
) -> tuple[Architecture, str] | None:
    """With what makes it the best."""
    ledger = workspace.ledger
    contest = ledger.contest(protocol.key)
    if contest and (winner := pick(contest, ledger.current_runs(protocol))):
        return winner, "the last search's pick"
    entries = standings(ledger, protocol, metric).entries
    why = f"the highest validation {metric.label}, whatever its cost"
    return (entries[0].architecture, why) if entries else None


def best_seed(runs: Sequence[Run], metric: Metric) -> Run:
    return max(runs, key=lambda run: (run.scores_on(Side.VAL).of(metric), -run.seed))


def _not_trained(
    workspace: Workspace, protocol: Protocol | None, architecture: Architecture, seed: int
) -> InputError:
    command = ["fmsd", "train", str(architecture), *(["--seed", str(seed)] if seed else [])]
    command += [*(protocol.options if protocol else ()), "--workspace", str(workspace.root)]
    others = " Or choose another --protocol." if workspace.ledger.protocols()[1:] else ""
    return InputError(
        f"{architecture} has no finished run here.{others} Train it with:\n  {shlex.join(command)}"
    )
