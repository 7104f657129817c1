"""How good a front each way of searching buys for the same epochs, in the worlds of simulator.py.

fmsd's contender is the product's own `Screening`, with --no-papers, --no-early-stop and a ledger in
memory. Run it with `python benchmarks/search.py`.
"""

import argparse
import random
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import optuna
from joblib import Parallel, delayed
from simulator import EPOCHS, PROTOCOL, SPACE, World, estimate_cost

from fmsd.nas.search.constraints import Constraints
from fmsd.nas.search.screening import Screening
from fmsd.results.costs.limits import Limits
from fmsd.results.store.records import Cost, Run, Scores, Status

BUDGETS = (25, 50, 100)  # in the epochs of so many full runs
REPEATS = 20
WORKERS = 2


class RandomSearch:
    def __init__(self, seed):
        self._random = random.Random(seed)

    def start(self):
        return SPACE.draw(lambda _, options: self._random.choice(options))

    def finish(self, candidate, curve):
        pass


class StockOptuna(RandomSearch):
    """Tune's OptunaSearch as it comes, with the same three objectives."""

    def __init__(self, seed):
        from ray.tune.search.optuna import OptunaSearch  # after fmsd has quietened Ray

        def space(trial):
            return {"architecture": SPACE.draw(trial.suggest_categorical)}

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._metrics, self._ids, self._running = ["accuracy", "params", "latency"], count(), []
        self._searcher = OptunaSearch(space, self._metrics, ["max", "min", "min"], seed=seed)

    def start(self):
        trial = str(next(self._ids))
        candidate = self._searcher.suggest(trial)["architecture"]
        self._running.append((trial, candidate))
        return candidate

    def finish(self, candidate, curve):
        trial = next(trial for trial, running in self._running if running == candidate)
        self._running.remove((trial, candidate))
        values = [max(curve), estimate_cost(candidate).params, estimate_cost(candidate).latency]
        self._searcher.on_trial_complete(trial, dict(zip(self._metrics, values, strict=True)))


class Fmsd:
    def __init__(self, _seed):
        self._runs = {}
        experiment = SimpleNamespace(runs=self._runs.values)
        self._search = Screening(
            experiment=experiment,
            constraints=Constraints(SPACE, estimate_cost, Limits()),
            trials=EPOCHS * max(BUDGETS),
            with_papers=False,
        )
        self._wanted = self._search.proposals(self._search.trials)

    def start(self):
        candidate, seed = next(self._wanted)
        cost = Cost(graph="", params=0, gflops=0)
        run = Run(
            id=str(candidate),
            protocol="",
            candidate=candidate,
            seed=seed,
            cost=cost,
            input=PROTOCOL.settings.frame,
        )
        self._runs[candidate] = run
        return candidate

    def finish(self, candidate, curve):
        run = self._runs[candidate]
        self._runs[candidate] = replace(run, status=Status.DONE, val=_as_scores(max(curve)))


CONTENDERS = {
    "fmsd": Fmsd,
    "Tune's OptunaSearch": StockOptuna,
    "random search": RandomSearch,
}


def race(contender, seed, budgets=BUDGETS):
    """The true hypervolume at each budget."""
    world, searcher = World(seed), CONTENDERS[contender](seed)
    running, scores, volumes = [None] * WORKERS, {}, []
    for spent in range(1, EPOCHS * max(budgets) + 1):
        worker = spent % WORKERS
        if running[worker] is None:
            candidate = searcher.start()
            running[worker] = (candidate, world.curve(candidate), 0)
        candidate, curve, epochs = running[worker]
        running[worker] = (candidate, curve, epochs + 1)
        if epochs + 1 == EPOCHS:
            searcher.finish(candidate, curve)
            scores[candidate], running[worker] = max(curve), None
        if spent / EPOCHS in budgets:
            volumes.append(world.true_hypervolume(scores))
    return volumes


def _as_scores(accuracy):
    overall = dict.fromkeys(("precision", "recall", "f1", "map50", "map75", "map50_95"), accuracy)
    return Scores(**overall, ap50=(), ap50_95=())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-world", type=int, default=0, help="Tune on others than 0 to 19.")
    worlds = range(first := parser.parse_args().first_world, first + REPEATS)
    print(f"| simulated | {' | '.join(f'{budget} runs' for budget in BUDGETS)} |")
    print("|---" + "|---:" * len(BUDGETS) + "|")
    with Parallel(-1, backend="multiprocessing") as parallel:
        ours = None
        for name in CONTENDERS:
            results = np.array(parallel(delayed(race)(name, world) for world in worlds))
            ours = results if ours is None else ours
            errors = (ours - results).std(axis=0, ddof=1) / np.sqrt(REPEATS)
            means = results.mean(axis=0)
            cells = [
                f"{m:.0f}" + (f" (± {e:.0f})" if e else "")
                for m, e in zip(means, errors, strict=True)
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\nIn brackets: the standard error of the difference from fmsd, world for world.")
