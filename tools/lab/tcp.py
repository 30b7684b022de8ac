"""The threaded loopback server under the lab's relays and proxies."""

import math
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from .ports import free_port

_TURN = 4096  # The bytes that one connection may send on a shared link before the others get to.


class TcpServer:
    """Calls `serve` on a thread of its own for each connection, and closes the connection afterwards."""

    def __init__(self, serve: Callable[[socket.socket], None], host: str = "127.0.0.1") -> None:
        self.port = free_port()
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self.accepted = 0
        self._serve = serve
        self._host = host
        self._open: set[socket.socket] = set()
        self._listening: tuple[socket.socket, threading.Thread] | None = None
        self.listen()

    def listen(self) -> None:
        if self._listening is None:
            family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
            listener = socket.create_server((self._host, self.port), family=family)
            acceptor = threading.Thread(target=self._accept, args=(listener,), daemon=True)
            self._listening = listener, acceptor
            acceptor.start()

    def connections(self) -> list[socket.socket]:
        return list(self._open)

    def drop_connections(self) -> None:
        for connection in self.connections():
            shut_down(connection)

    def close(self) -> None:
        """Drops every connection and refuses new ones, until listen()."""
        self.stop_listening()
        self.drop_connections()

    def stop_listening(self) -> None:
        if self._listening:
            listener, acceptor = self._listening
            self._listening = None
            shut_down(listener)
            acceptor.join()
            listener.close()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                self.accepted += 1
                self._open.add(connection)
                threading.Thread(target=self._run, args=(connection,), daemon=True).start()

    def _run(self, connection: socket.socket) -> None:
        with connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._serve(connection)
        self._open.discard(connection)


def shut_down(connection: socket.socket) -> None:
    """Unlike close(), this wakes a thread that is blocked on the socket."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Lane:
    """One direction of a link, for all of its connections."""

    def __init__(self) -> None:
        self.carried = 0
        self._free_at = 0.0
        self._lock = threading.Lock()

    def count(self, size: int) -> None:
        with self._lock:
            self.carried += size

    def reserve(self, seconds: float) -> float:
        """Takes the lane for that long, as soon as it is free. Returns when that ends."""
        with self._lock:
            self._free_at = max(self._free_at, time.monotonic()) + seconds
            return self._free_at


@dataclass
class Link:
    """How slow a path is. A change applies to open connections too."""

    round_trip: float = 0.0
    bytes_per_second: float = math.inf  # For each direction, and unless `shared` for each connection.
    shared: bool = False  # Connections take turns, so a small answer does not queue behind a large one.
    up: Lane = field(default_factory=Lane)
    down: Lane = field(default_factory=Lane)


def splice(
    client: socket.socket, port: int, may_pass: Callable[[], bool] = lambda: True, link: Link | None = None
) -> None:
    """Carries bytes between `client` and a loopback port until either ends. `may_pass` can block or drop them."""
    path = link or Link()
    # The kernel has answered the TCP handshake at once, so the first bytes wait for its round trip.
    connected = time.monotonic() + path.round_trip

    def pump(source: socket.socket, sink: socket.socket, lane: Lane) -> None:
        with suppress(OSError):
            for data in _arrivals(source, path, lane, connected):
                if may_pass():
                    sink.sendall(data)
        shut_down(sink)

    with socket.create_connection(("127.0.0.1", port)) as server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        answers = threading.Thread(target=pump, args=(server, client, path.down), daemon=True)
        answers.start()
        pump(client, server, path.up)
        answers.join()


def _arrivals(source: socket.socket, link: Link, lane: Lane, sent: float) -> Iterator[bytes]:
    """Yields what `source` sends, each piece when it would reach the far end of the link. None leaves before `sent`."""
    in_flight: deque[tuple[float, bytes]] = deque()
    poller = select.poll()
    poller.register(source, select.POLLIN)
    while True:
        milliseconds = (in_flight[0][0] - time.monotonic()) * 1000 if in_flight else None
        if milliseconds is not None and milliseconds <= 0:
            if not (data := in_flight.popleft()[1]):
                return
            yield data
        elif link.shared and (sending := sent - time.monotonic()) > 0:
            time.sleep(sending if milliseconds is None else min(sending, milliseconds / 1000))
        elif poller.poll(milliseconds):
            if not (data := source.recv(_TURN if link.shared else 65536)):
                poller.unregister(source)
            lane.count(len(data))
            seconds = len(data) / link.bytes_per_second
            sent = lane.reserve(seconds) if link.shared else max(sent, time.monotonic()) + seconds
            in_flight.append((sent + link.round_trip / 2, data))
