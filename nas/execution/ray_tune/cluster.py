"""A Ray cluster that someone else has started, on one of whose nodes this command runs."""

import os
import socket
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....search_spaces.errors import InputError
from ...devices import Cluster
from ...gpus import health
from ...gpus.health import Gpu
from . import LOOPBACK_ONLY
from .connection import connected

ANY_LOCAL_CLUSTER = "auto"
CONNECT_SECONDS = 5


@contextmanager
def joined(address: str) -> Iterator[Path]:
    """Yields a scratch folder on this node, which no other needs to see."""
    _check_reachable(address)
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, dict.fromkeys(LOOPBACK_ONLY, "1")))
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", True))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="fmsd-"))
        try:
            stack.enter_context(connected(address=address))
        except (ConnectionError, RuntimeError, RayError) as error:
            raise _cannot_join(address, str(error).splitlines()[0]) from None
        yield Path(scratch)


@contextmanager
def joined_where_it_works(cluster: Cluster) -> Iterator[Path]:
    with joined(cluster.address) as scratch:
        has_bad_gpus = any(each.fault for each in cluster.examined)
        with bad_gpus_held() if has_bad_gpus else nullcontext():
            yield scratch


@contextmanager
def bad_gpus_held(examine: Callable[[int], Gpu] = health.examine) -> Iterator[list[Gpu]]:
    """Examines the free GPUs. Ray cannot be told to avoid one, so an actor keeps each bad one."""

    class Examiner:
        def place(self) -> tuple[str, str]:
            return ray.util.get_node_ip_address(), str(ray.get_gpu_ids()[0])

        def examine(self) -> Gpu:
            return examine(0)

    remote: Any = ray.remote(num_cpus=0, num_gpus=1)(Examiner)
    actors = [remote.remote() for _ in range(int(ray.available_resources().get("GPU", 0)))]
    started = {actor: (actor.place.remote(), actor.examine.remote()) for actor in actors}
    gpus = []
    for actor, (place, examination) in started.items():
        try:
            node, number = ray.get(place, timeout=health.PATIENCE_SECONDS)
        except RayError:  # Someone else has taken it meanwhile.
            ray.kill(actor)
            continue
        try:
            gpu = ray.get(examination, timeout=health.PATIENCE_SECONDS)
        except RayError:
            gpu = Gpu(0, fault=health.UNRESPONSIVE)
        gpus.append(gpu._replace(node=node, number=int(number) if number.isdigit() else 0))
        if not gpu.fault:
            ray.kill(actor)
    yield gpus


def survey(address: str) -> Cluster:
    """What its nodes offer. Each that can train must have this version of fmsd."""

    @ray.remote(num_cpus=0)
    def installed() -> str | None:
        return next((each.version for each in metadata.distributions(name="fmsd")), None)

    with joined(address):
        nodes = [node for node in ray.nodes() if node["Alive"]]
        for node in (node for node in nodes if node["Resources"].get("CPU")):
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            found = ray.get(installed.options(scheduling_strategy=there).remote())
            if found != (needed := metadata.version("fmsd")):
                raise InputError(
                    f"Node {node['NodeManagerHostname']} has fmsd {found or 'missing'}. "
                    f"Install fmsd {needed} where its Ray runs."
                )
        with bad_gpus_held() as examined:
            bad = Counter(each.node for each in examined if each.fault)
    offers = ((node["Resources"], bad[node["NodeManagerAddress"]]) for node in nodes)
    sizes = tuple(
        (int(own.get("CPU", 0)), max(int(own.get("GPU", 0)) - lost, 0)) for own, lost in offers
    )
    return Cluster(address=address, nodes=sizes, examined=tuple(examined))


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    if address == ANY_LOCAL_CLUSTER:
        return
    try:
        place = urlsplit(f"//{address}")
        if place.path or not (place.hostname and place.port):
            raise ValueError(f"write HOST:PORT or {ANY_LOCAL_CLUSTER}")
        socket.create_connection((place.hostname, place.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise _cannot_join(address, str(error)) from None


def _cannot_join(address: str, cause: str) -> InputError:
    return InputError(
        f"Cannot join a Ray cluster at {address}: {cause.rstrip('.')}. Run fmsd on one of its "
        "nodes, with the RAY_AUTH_MODE and the token that 'ray start' had."
    )
