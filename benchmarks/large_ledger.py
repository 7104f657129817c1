"""How long `fmsd pareto` takes over 10,000 made-up runs of different architectures from `full`.

Run it on an idle machine, as `python benchmarks/large_ledger.py`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from simulator import SPACE, SPEEDS, World, price_of

from fmsd.nas.model.cost import graph_of
from fmsd.results.records import Cost, Protocol, Run, Scores, Split, Status, Timing
from fmsd.results.workspace import Workspace
from fmsd.search_spaces.recipe import Settings

RUNS = 10_000
PROTOCOL = Protocol(
    data="",
    split="",
    settings=Settings(imgsz=96, epochs=12),
    precision="fp32",
    arithmetic=1,
    data_name="made-up runs",
    data_source="",
    classes=tuple("abcdef"),
    recipe_name="quick",
)


def fill(workspace: Workspace) -> None:
    rng, world, ledger, timings = Random(0), World(0), workspace.ledger, []
    ledger.use(PROTOCOL, Split(sides={}))
    for _ in range(RUNS):
        architecture = SPACE.draw(lambda _, options: rng.choice(options))
        price, graph = price_of(architecture), str(graph_of(architecture))
        accuracy = max(world.curve(architecture))
        scores = Scores(
            **dict.fromkeys(("precision", "recall", "f1", "map50", "map75", "map50_95"), accuracy),
            **dict.fromkeys(("ap50", "ap50_95"), (accuracy,) * len(PROTOCOL.classes)),
        )
        ledger.save(
            Run(
                id=PROTOCOL.run_id(architecture, 0),
                protocol=PROTOCOL.key,
                architecture=architecture,
                seed=0,
                cost=Cost(graph=graph, params=int(price.params), gflops=price.gflops),
                status=Status.DONE,
                val=scores,
                test=scores,
            )
        )
        timings.append(
            Timing(
                subject=graph,
                bench=SPEEDS.bench,
                relative_latency=price.latency,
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
