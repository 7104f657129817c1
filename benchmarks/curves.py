"""A workspace's finished runs as CSV, with each epoch's validation mAP50.

Run it as `python benchmarks/curves.py fmsd-runs > docs/neu-det.csv`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fmsd.results.records import Side, Status
from fmsd.results.standings import last_speeds
from fmsd.results.workspace import Workspace
from fmsd.search_spaces.recipe import Metric

SIDES = (Side.VAL, Side.TEST)


def rows(workspace: Workspace) -> Iterator[dict[str, object]]:
    ledger = workspace.ledger
    for protocol in ledger.protocols():
        runs = [run for run in ledger.current_runs(protocol) if run.status is Status.DONE]
        speeds = last_speeds(ledger, protocol, {run.cost.graph for run in runs})
        for run in runs:
            yield {
                "recipe": protocol.recipe_name,
                "architecture": str(run.architecture),
                "seed": run.seed,
                "params": run.cost.params,
                "gflops": run.cost.gflops,
                "fps": speeds and speeds.fps(run.cost.graph),
                **{side.prefix + m: run.scores_on(side).of(m) for side in SIDES for m in Metric},
                **{f"epoch_{each.number}": each.val.map50 for each in ledger.curve(run.id)},
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    table = pd.DataFrame(rows(Workspace(parser.parse_args().workspace)))
    ordered = table.sort_values(["recipe", "architecture", "seed"])
    print(ordered.to_csv(index=False, float_format="%.2f"), end="")
