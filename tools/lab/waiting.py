"""Assertions about a system that changes by itself."""

import itertools
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from tools.running import in_background

T = TypeVar("T")

# Generous, because it is only ever spent in full by a test that fails.
PATIENCE = 20.0
_INTERVAL = 0.05


def wait_until(what: str, probe: Callable[[], T | None], timeout: float = PATIENCE) -> T:
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s in vain for {what}")
        time.sleep(_INTERVAL)
    return result


def wait_for_value(what: str, read: Callable[[], object], expected: object, timeout: float = PATIENCE) -> None:
    deadline = time.monotonic() + timeout
    while (actual := read()) != expected:
        if time.monotonic() > deadline:
            raise AssertionError(f"{what} is still {actual!r} after {timeout:g} s, not {expected!r}")
        time.sleep(_INTERVAL)


def keeps_value(what: str, read: Callable[[], object], expected: object, duration: float = 2.0) -> None:
    """The default outlasts the second that the agent waits before it prunes."""
    start = time.monotonic()
    while (actual := read()) == expected:
        if time.monotonic() - start > duration:
            return
        time.sleep(2 * _INTERVAL)
    raise AssertionError(f"{what} was {actual!r} after {time.monotonic() - start:.1f} s, not {expected!r}")


def repeatedly(action: Callable[[int], object], interval: float) -> AbstractContextManager[None]:
    """Calls `action` with 1, 2, 3 and so on, at once and then every `interval` seconds, while the block runs."""

    def repeat(finished: threading.Event) -> None:
        for count in itertools.count(1):
            began = time.monotonic()
            action(count)
            if finished.wait(began + interval - time.monotonic()):
                return

    return in_background(repeat)
