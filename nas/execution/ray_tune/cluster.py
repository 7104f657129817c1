"""A Ray cluster that someone else has started, on one of whose nodes this command runs."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import ray
from ray._private import ray_constants
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....search_spaces.errors import InputError
from ...devices import Cluster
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
    offers = (node["Resources"] for node in nodes)
    sizes = tuple((int(each.get("CPU", 0)), int(each.get("GPU", 0))) for each in offers)
    return Cluster(address=address, nodes=sizes)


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
