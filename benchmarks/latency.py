"""How well the latency model predicts: its error on draws from `full`, against whole timings.

Run it on an idle machine, as `python benchmarks/latency.py --imgsz 96 --runtime onnx`.
"""

import argparse
import random

import numpy as np

from fmsd.nas.costs.cost_model import ROUGH_GRAPHS, THOROUGH_GRAPHS, calibration_graphs
from fmsd.nas.costs.latency import LatencyMeter
from fmsd.nas.devices import Devices, hardware_name
from fmsd.results.costs.frame_rates import Runtime
from fmsd.results.costs.latency_model import LatencyModel
from fmsd.results.store.records import TimingSetup, Workload
from fmsd.search_spaces.shape import Shape
from fmsd.search_spaces.space import Space

DRAWS = 40


def report(imgsz: int, runtime: Runtime, draws: int) -> None:
    space, device, rng = Space.load("full"), Devices.parse("auto").first, random.Random(0)
    setup = TimingSetup(hardware=hardware_name(device), runtime=runtime.label, batch=1, classes=6)
    meter, shape = LatencyMeter(setup=setup, device=device), Shape(imgsz, imgsz)

    def ratios(candidates) -> dict[Workload, float]:
        """To the reference graph, which leaves out how fast the machine was at the time."""
        timings = meter.time_graphs(Workload(str(each.graph), shape) for each in candidates)
        return {timing.workload: timing.relative_latency for timing in timings}

    drawn = [space.draw(lambda _, options: rng.choice(options)) for _ in range(draws)]
    first, second = ratios(drawn), ratios(drawn)
    print(f"{setup.hardware}, {setup.runtime}, {imgsz} px, {draws} draws")
    for count in (ROUGH_GRAPHS, THOROUGH_GRAPHS):
        model = LatencyModel(ratios(calibration_graphs(space, count)))
        errors = np.array([abs(model.predict(each) / ratio - 1) for each, ratio in first.items()])
        print(f"From {count} graphs, within 10%: {np.mean(errors <= 0.1):.0%}", end="; ")
        print(f"median error {np.median(errors):.1%}")
    changes = np.array([abs(second[each] / ratio - 1) for each, ratio in first.items()])
    print(f"Timings that repeat within 5%: {np.mean(changes <= 0.05):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--imgsz", type=int, default=640)
    parser.add_argument("--runtime", choices=["torch", "onnx"], default="torch")
    parser.add_argument("--draws", type=int, default=DRAWS)
    given = parser.parse_args()
    report(given.imgsz, Runtime(given.runtime), given.draws)
