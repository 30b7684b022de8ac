"""What is sampled from a running agent."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from tools.lab import Agent, ControlPlane, wait_until
from tools.running import in_background

from . import process
from .report import Figure, Timings
from .stage import PATIENCE
from tools.lab.sync_service import SyncService

_INTERVAL = 0.02


def probing_health(agent: Agent, timings: Timings) -> AbstractContextManager[None]:
    """Asks for /healthz while the block runs, on a new connection each time as the kubelet does."""

    def probe(finished: threading.Event) -> None:
        agent.wait_until_listening()
        while True:
            start = time.perf_counter()
            if (status := agent.http("/healthz")[0]) != 200:
                raise AssertionError(f"/healthz answered {status}")
            timings.append(time.perf_counter() - start)
            if finished.wait(_INTERVAL):
                return

    return in_background(probe)


def slowest_health(timings: Timings, at_most: float = 100) -> Figure:
    return Figure(1000 * max(timings), "ms", at_most)


@contextmanager
def counting_connections(
    program: Agent | SyncService, clusters: Sequence[ControlPlane], interval: float = _INTERVAL
) -> Iterator[dict[str, int]]:
    """The most that were seen at once while the block ran, by the cluster's name."""
    most = {cluster.name: 0 for cluster in clusters}

    def count(finished: threading.Event) -> None:
        while not finished.wait(interval):
            for cluster in clusters:
                most[cluster.name] = max(most[cluster.name], process.connections(program.pid, cluster.port))

    with in_background(count):
        yield most


def wait_until_quiet(agent: Agent) -> None:
    """Until it has used less than 3% of a core for 2 s. To answer the probes alone takes about 1%."""

    def is_quiet() -> bool:
        before = process.cpu_seconds(agent.pid)
        time.sleep(2)
        return process.cpu_seconds(agent.pid) - before < 0.06

    wait_until("the agent to be quiet", is_quiet, PATIENCE)
