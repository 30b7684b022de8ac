"""The bytes between agents and hubs, by the kernel's count for each connection. TLS is included, and TCP is not."""

import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tools.lab import Agent, Hub
from tools.running import in_background

from . import process

_INTERVAL = 1.0

# See sock_diag(7), and struct tcp_info in linux/tcp.h.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, _DONE = 4, 20, 0x301, 3
_ESTABLISHED, _INET_DIAG_INFO = 1, 2
_HEADER = struct.Struct("=IHHII")
_REQUEST = struct.Struct("=BBBxI48x")
_SOCKET = struct.Struct("=6x2s60xI")  # The remote port, and the inode.
_ATTRIBUTE = struct.Struct("=HH")
_COUNTS = struct.Struct("=120xQQ")  # tcpi_bytes_acked and tcpi_bytes_received.


@dataclass
class Traffic:
    up: int = 0
    down: int = 0


@contextmanager
def counting(agents: Sequence[Agent], hubs: Sequence[Hub]) -> Iterator[dict[str, Traffic]]:
    """By the hub's name, and filled in when the block ends. It misses the last second of a connection that closes."""
    before = _connections(agents)
    latest = dict(before)

    def follow(finished: threading.Event) -> None:
        while not finished.wait(_INTERVAL):
            latest.update(_connections(agents))

    totals = {hub.name: Traffic() for hub in hubs}
    with in_background(follow):
        yield totals
    by_port = {hub.cluster.port: totals[hub.name] for hub in hubs}
    for (port, inode), last in (latest | _connections(agents)).items():
        if port in by_port:
            first = before.get((port, inode), Traffic())
            by_port[port].up += last.up - first.up
            by_port[port].down += last.down - first.down


def _connections(agents: Sequence[Agent]) -> dict[tuple[int, int], Traffic]:
    """By remote port and inode."""
    own = {target for agent in agents for target in process.descriptors(agent.pid)}
    found = {}
    for message in _established():
        port, inode = _SOCKET.unpack_from(message)
        offset = _SOCKET.size
        while offset < len(message) and f"socket:[{inode}]" in own:
            length, kind = _ATTRIBUTE.unpack_from(message, offset)
            if kind == _INET_DIAG_INFO:
                found[int.from_bytes(port), inode] = Traffic(*_COUNTS.unpack_from(message, offset + _ATTRIBUTE.size))
            offset += (length + 3) & ~3
    return found


def _established() -> Iterator[bytes]:
    """The kernel's description of each IPv4 connection."""
    request = _REQUEST.pack(socket.AF_INET, socket.IPPROTO_TCP, 1 << (_INET_DIAG_INFO - 1), 1 << _ESTABLISHED)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST, 0, 0) + request)
        while True:
            answer = kernel.recv(1 << 16)
            while answer:
                length, kind, *_ = _HEADER.unpack_from(answer)
                if kind == _DONE:
                    return
                if kind != _SOCK_DIAG_BY_FAMILY:
                    raise OSError("the kernel does not describe its TCP connections")
                yield answer[_HEADER.size : length]
                answer = answer[length:]
