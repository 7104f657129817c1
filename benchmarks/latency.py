"""How well the latency model predicts: its error on draws from `full`, against whole timings.

Run it on an idle machine, as `python benchmarks/latency.py --imgsz 96 --runtime onnx`.
"""

import argparse
import random

import numpy as np

from fmsd.nas.devices import Devices, hardware_name
from fmsd.nas.model.cost import graph_of
from fmsd.nas.model.timing import ONNX, TORCH, Stopwatch
from fmsd.nas.speed import time_parts
from fmsd.results.records import Bench
from fmsd.results.speeds import Speeds
from fmsd.search_spaces.space import Space

DRAWS = 40


def report(imgsz: int, runtime: str, draws: int) -> None:
    space, device, rng = Space.load("full"), Devices.parse("auto").first, random.Random(0)
    bench = Bench(hardware=hardware_name(device), runtime=runtime, imgsz=imgsz, batch=1, classes=6)
    stopwatch = Stopwatch(bench=bench, device=device)
    model = Speeds.on(bench, time_parts(space, Speeds(bench, {}), stopwatch))
    graphs = [graph_of(space.draw(lambda _, options: rng.choice(options))) for _ in range(draws)]
    first, second = (
        Speeds.on(bench, stopwatch.time(stopwatch.graphs(map(str, graphs)))) for _ in range(2)
    )

    def ratios(speeds: Speeds) -> np.ndarray:
        return np.array([speeds.timings[str(graph)].relative_latency for graph in graphs])

    # As ratios to the reference graph, which leaves out how fast the machine was at the time.
    reference = model.timings[space.bases[0]].reference_seconds
    predicted = np.array([model.predicted_latency(graph) / reference for graph in graphs])
    errors, changes = abs(predicted / ratios(first) - 1), abs(ratios(second) / ratios(first) - 1)
    print(f"{bench.hardware}, {runtime}, {imgsz} px, {draws} draws")
    print(f"Predictions within 10%: {np.mean(errors <= 0.1):.0%}; median {np.median(errors):.1%}")
    print(f"Timings that repeat within 5%: {np.mean(changes <= 0.05):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--runtime", choices=["torch", "onnx"], default="torch")
    parser.add_argument("--draws", type=int, default=DRAWS)
    given = parser.parse_args()
    report(given.imgsz, ONNX if given.runtime == "onnx" else TORCH, given.draws)
