"""How long `fmsd pareto` takes over 10,000 made-up runs of different architectures from `full`.

Run it on an idle machine, as `python benchmarks/large_ledger.py`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from simulator import FRAME_RATES, PROTOCOL, SPACE, World, estimate_cost

from fmsd.results.store.records import Cost, Run, Scores, Split, Status, Timing
from fmsd.results.store.workspace import Workspace

RUNS = 10_000


def fill(workspace: Workspace) -> None:
    rng, world, ledger, timings = Random(0), World(0), workspace.ledger, []
    ledger.use(PROTOCOL, Split(subsets={}))
    for _ in range(RUNS):
        candidate = SPACE.draw(lambda _, options: rng.choice(options))
        estimate, graph = estimate_cost(candidate), str(candidate.graph)
        accuracy = max(world.curve(candidate))
        scores = Scores(
            **dict.fromkeys(("precision", "recall", "f1", "map50", "map75", "map50_95"), accuracy),
            **dict.fromkeys(("ap50", "ap50_95"), (accuracy,) * len(PROTOCOL.classes)),
        )
        ledger.save(
            Run(
                id=PROTOCOL.run_id(candidate, 0),
                protocol=PROTOCOL.key,
                candidate=candidate,
                seed=0,
                cost=Cost(graph=graph, params=int(estimate.params), gflops=estimate.gflops),
                input=PROTOCOL.settings.frame,
                status=Status.DONE,
                val=scores,
                test=scores,
            )
        )
        timings.append(
            Timing(
                workload=PROTOCOL.workload(candidate),
                setup=FRAME_RATES.setup,
                relative_latency=estimate.latency,
                reference_seconds=1,
            )
        )
    ledger.save_timings(timings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill(Workspace(Path(folder)))
        for output in ("table", "json"):
            command = [sys.executable, "-m", "fmsd.cli", "pareto", "--workspace", folder]
            started = time.perf_counter()
            subprocess.run([*command, "--format", output], check=True, capture_output=True)
            print(f"{output}: {time.perf_counter() - started:.1f} s")
