"""What to train on."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Self

import torch
import ultralytics
from joblib import cpu_count
from ultralytics.utils.torch_utils import get_cpu_info

from ..search_spaces.errors import InputError

HALF, SINGLE = "fp16-mixed", "fp32"


@dataclass(frozen=True, kw_only=True)
class Cluster:
    address: str
    nodes: tuple[tuple[int, int], ...]  # each one's CPU cores and GPUs


@dataclass(frozen=True)
class Devices:
    """Some of this machine's GPUs, or else its CPU. With a cluster, those only time networks."""

    gpus: tuple[int, ...] = ()
    runs_per_gpu: int = 1
    cluster: Cluster | None = None

    @classmethod
    def choose(cls, text: str, runs_per_gpu: int = 1, cluster: Cluster | None = None) -> Self:
        if cluster and text.lower().strip() == "cpu":
            cluster = replace(cluster, nodes=tuple((cores, 0) for cores, _ in cluster.nodes))
        devices = replace(cls.parse(text), runs_per_gpu=runs_per_gpu, cluster=cluster)
        if runs_per_gpu > 1 and not devices.trains_on_gpus:
            raise InputError("--runs-per-gpu needs a GPU to train on. A CPU takes one run a core.")
        if cluster and not devices.slots:
            raise InputError(f"No node of the cluster at {cluster.address} offers a CPU core.")
        return devices

    @classmethod
    def parse(cls, text: str) -> Self:
        """`auto`, `cpu`, `cuda` for all GPUs, or their numbers as in `0,1` and `cuda:0`."""
        wanted = text.lower().replace(" ", "")
        if wanted == "cpu":
            return cls()
        present = tuple(range(torch.cuda.device_count() if torch.cuda.is_available() else 0))
        choices = ", ".join(["auto", "cpu", *map(str, present)])
        if wanted == "auto" or (wanted in ("cuda", "gpu") and present):
            return cls(present)
        if not re.fullmatch(r"cuda|gpu|(cuda:)?\d+(,(cuda:)?\d+)*", wanted):
            raise InputError(f"Unknown device '{text}'. Choose from: {choices}.")
        gpus = tuple(sorted({int(number) for number in re.findall(r"\d+", wanted)}))
        if not gpus or gpus[-1] not in present:
            found = f"only {len(present)}" if present else "none"
            raise InputError(
                f"--device {text} asks for a GPU that is not there: torch finds {found}. "
                f"Choose from: {choices}."
            )
        return cls(gpus)

    @property
    def trains_on_gpus(self) -> bool:
        return any(gpus for _, gpus in self.cluster.nodes) if self.cluster else bool(self.gpus)

    @property
    def slots(self) -> int:
        """How many runs train at once: so many on each GPU, or one on each core."""
        if not self.cluster:
            return len(self.gpus) * self.runs_per_gpu or int(cpu_count())
        if self.trains_on_gpus:
            return sum(min(cores, gpus * self.runs_per_gpu) for cores, gpus in self.cluster.nodes)
        return sum(cores for cores, _ in self.cluster.nodes)

    @property
    def first(self) -> torch.device:
        """Where a single run trains, and where speed is measured."""
        return torch.device("cuda", self.gpus[0]) if self.gpus else torch.device("cpu")


def physical_cores() -> int:
    return int(cpu_count(only_physical_cores=True))


def hardware_name(device: torch.device, cores: int = 1) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{get_cpu_info()}, {cores} {'core' if cores == 1 else 'cores'}"


def describe_environment(device: torch.device) -> dict[str, str]:
    return {
        "hardware": hardware_name(device),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "ultralytics": ultralytics.__version__,
        "fmsd": version("fmsd"),
    }


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
