"""What to train on."""

import math
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Self

import torch
import ultralytics
from joblib import cpu_count
from ultralytics.utils.torch_utils import get_cpu_info

from ..search_spaces.errors import InputError
from .gpus import health
from .gpus.health import Gpu
from .gpus.setup import takes_half_precision

HALF, SINGLE = "fp16-mixed", "fp32"


@dataclass(frozen=True, kw_only=True)
class Cluster:
    address: str
    nodes: tuple[tuple[int, int], ...]  # each one's CPU cores and working GPUs
    examined: tuple[Gpu, ...] = ()


@dataclass(frozen=True)
class Devices:
    """Some of this machine's GPUs, or else its CPU. With a cluster, those only time networks."""

    gpus: tuple[int, ...] = ()
    runs_per_gpu: int | None = 1  # None until it is worked out from the candidates
    cluster: Cluster | None = None
    cuda_graphs: bool = False
    in_process: bool = False  # whether this process works on the device itself, and so on just one
    examined: tuple[Gpu, ...] = ()
    unseen_because: str | None = None  # why torch sees no GPU, though there is a driver

    @classmethod
    def choose(
        cls,
        text: str,
        runs_per_gpu: int | None = 1,
        cluster: Cluster | None = None,
        *,
        cuda_graphs: bool = False,
        in_process: bool = False,
    ) -> Self:
        """GPUs that do not work are left out."""
        if cluster and text.lower().strip() == "cpu":
            nodes = tuple((cores, 0) for cores, _ in cluster.nodes)
            cluster = replace(cluster, nodes=nodes, examined=())
        named = replace(cls.parse(text), cluster=cluster, in_process=in_process)
        devices = named._working()
        if named.gpus and not devices.gpus and text.lower().strip() != "auto":
            raise InputError(" ".join(devices.notes))
        if not devices.trains_on_gpus and runs_per_gpu not in (None, 1):
            raise InputError("--runs-per-gpu needs a GPU to train on. A CPU takes one run a core.")
        if cluster and not devices.slots:
            raise InputError(f"No node of the cluster at {cluster.address} offers a CPU core.")
        if not devices.trains_on_gpus:
            return devices
        return replace(devices, runs_per_gpu=runs_per_gpu, cuda_graphs=cuda_graphs)

    @classmethod
    def parse(cls, text: str) -> Self:
        """`auto`, `cpu`, `cuda` for all GPUs, or their numbers as in `0,1` and `cuda:0`."""
        wanted = text.lower().replace(" ", "")
        if wanted == "cpu":
            return cls()
        present = tuple(range(torch.cuda.device_count() if torch.cuda.is_available() else 0))
        choices = ", ".join(["auto", "cpu", *map(str, present)])
        unseen = None if present else health.why_torch_sees_none()
        if wanted == "auto" or (wanted in ("cuda", "gpu") and present):
            return cls(present, unseen_because=unseen)
        if not re.fullmatch(r"cuda|gpu|(cuda:)?\d+(,(cuda:)?\d+)*", wanted):
            raise InputError(f"Unknown device '{text}'. Choose from: {choices}.")
        gpus = tuple(sorted({int(number) for number in re.findall(r"\d+", wanted)}))
        if not gpus or gpus[-1] not in present:
            found = f"only {len(present)}" if present else f"none: {unseen}" if unseen else "none"
            raise InputError(
                f"--device {text} asks for a GPU that is not there: torch finds {found}. "
                f"Choose from: {choices}."
            )
        return cls(gpus)

    def _working(self) -> Self:
        if self.in_process:
            examined = []
            for gpu in map(health.examine, self.gpus):
                examined.append(gpu)
                if not gpu.fault:
                    break
        else:
            examined = health.examine_apart(self.gpus)
        working = tuple(each.number for each in examined if not each.fault)
        return replace(self, gpus=working, examined=tuple(examined))

    @property
    def working(self) -> list[Gpu]:
        """The GPUs that will train."""
        return [each for each in (self.cluster or self).examined if not each.fault]

    @property
    def takes_half_precision(self) -> bool:
        return self.trains_on_gpus and all(takes_half_precision(each.name) for each in self.working)

    @property
    def notes(self) -> list[str]:
        """Why fewer GPUs are used than the user may expect."""
        if self.unseen_because and not self.trains_on_gpus:
            return [f"There is an NVIDIA driver, but torch sees no GPU: {self.unseen_because}."]
        examined = (*self.examined, *(self.cluster.examined if self.cluster else ()))
        return [f"{each} is left out: {each.fault}." for each in examined if each.fault]

    @property
    def trains_on_gpus(self) -> bool:
        return self.gpu_count > 0

    @property
    def gpu_count(self) -> int:
        return sum(gpus for _, gpus in self.cluster.nodes) if self.cluster else len(self.gpus)

    @property
    def sharing(self) -> int:
        """How many runs share a GPU."""
        return self.runs_per_gpu or 1

    @property
    def slots(self) -> int:
        """How many runs train at once: so many on each GPU, or one on each core."""
        if not self.cluster:
            return len(self.gpus) * self.sharing or int(cpu_count())
        if self.trains_on_gpus:
            return sum(min(cores, gpus * self.sharing) for cores, gpus in self.cluster.nodes)
        return sum(cores for cores, _ in self.cluster.nodes)

    def for_runs(self, count: int) -> Self:
        """Ray fills one GPU before the next, so a few runs must each take a larger share."""
        needed = math.ceil(max(count, 1) / max(self.gpu_count, 1))
        return replace(self, runs_per_gpu=min(self.sharing, needed))

    @property
    def first(self) -> torch.device:
        """Where a single run trains, and where speed is measured."""
        return torch.device("cuda", self.gpus[0]) if self.gpus else torch.device("cpu")


def one_device(text: str, tell: Callable[[str], None]) -> torch.device:
    """For a command that works in its own process."""
    devices = Devices.choose(text, in_process=True)
    for note in devices.notes:
        tell(note)
    return devices.first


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
