"""A workspace's finished runs as CSV, with each epoch's validation mAP50.

Run it as `python benchmarks/curves.py fmsd-runs`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fmsd.results.analysis.leaderboard import last_frame_rates
from fmsd.results.store.records import Status, Subset
from fmsd.results.store.workspace import Workspace
from fmsd.search_spaces.settings import MAP_METRICS, Metric

SUBSETS = (Subset.VAL, Subset.TEST)


def rows(workspace: Workspace) -> Iterator[dict[str, object]]:
    ledger = workspace.ledger
    for protocol in ledger.protocols():
        runs = [run for run in ledger.current_runs(protocol) if run.status is Status.DONE]
        frame_rates = last_frame_rates(ledger, protocol, {run.workload for run in runs})
        for run in runs:
            yield {
                "recipe": protocol.recipe_name,
                "architecture": str(run.candidate),
                "seed": run.seed,
                "params": run.cost.params,
                "gflops": run.cost.gflops,
                "fps": frame_rates and frame_rates.fps(run.workload),
                **{
                    subset.prefix + m: run.scores_on(subset).of(m)
                    for subset in SUBSETS
                    for m in MAP_METRICS
                },
                **{
                    f"epoch_{each.number}": each.accuracy(Metric.MAP50)
                    for each in ledger.curve(run.id)
                },
            }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    table = pd.DataFrame(rows(Workspace(parser.parse_args().workspace)))
    ordered = table.sort_values(["recipe", "architecture", "seed"])
    print(ordered.to_csv(index=False, float_format="%.2f"), end="")
