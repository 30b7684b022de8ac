"""Ports for servers that must be told their port, or that come back on the same one."""

import random
import socket
import threading

# Below Linux's ephemeral range, where an outgoing connection could take a port before its server binds it.
_RANGE = range(10000, 20000)
_candidates = iter(random.sample(_RANGE, len(_RANGE)))
_lock = threading.Lock()


def free_port() -> int:
    """A loopback port that is unused now. No port is returned twice."""
    with _lock:
        for port in _candidates:
            with socket.socket() as trial:
                try:
                    trial.bind(("127.0.0.1", port))
                except OSError:
                    continue
            return port
    raise RuntimeError(f"every port in {_RANGE} has been used")
