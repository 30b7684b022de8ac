"""What is sampled from a running agent while a block of code runs."""

import threading
import time
from contextlib import AbstractContextManager

from tools.lab import Agent
from tools.running import in_background

from .report import Figure, Timings

_INTERVAL = 0.02


def probing_health(agent: Agent, timings: Timings) -> AbstractContextManager[None]:
    """Asks for /healthz, on a new connection each time as the kubelet does."""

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
