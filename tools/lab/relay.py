"""A network path that a test can break without disturbing the server's other clients."""

import math
import socket
import threading

from .tcp import Link, TcpServer, splice


class Relay:
    """Forwards TCP from a port of its own to `target_port` on loopback."""

    def __init__(self, target_port: int, host: str = "127.0.0.1") -> None:
        self._target_port = target_port
        self._flowing = threading.Event()
        self._flowing.set()
        self._forgotten: set[socket.socket] = set()
        self._link = Link()
        self._server = TcpServer(self._serve, host)
        self.port = self._server.port
        self.address = self._server.address
        self.endpoint = f"https://{self.address}"

    @property
    def accepted(self) -> int:
        return self._server.accepted

    @property
    def open_connections(self) -> int:
        return len(self._server.connections())

    @property
    def bytes_down(self) -> int:
        """All that the server has sent so far."""
        return self._link.down.carried

    def slow_down(self, round_trip: float, bytes_per_second: float = math.inf, *, shared: bool = False) -> None:
        """Like a distant server: bytes take half a round trip each way, and a new connection a whole one more.

        Each connection has `bytes_per_second` to itself, unless they are `shared`.
        """
        self._link.shared = shared
        self._link.round_trip = round_trip
        self._link.bytes_per_second = bytes_per_second

    def hang(self) -> None:
        """Like a stopped server: connections are accepted, and bytes wait until resume()."""
        self._flowing.clear()

    def cut(self) -> None:
        """Like a dead server: connections are closed, and new ones refused until resume()."""
        self._server.close()

    def drop_connections(self) -> None:
        """Like a load balancer that reloads: open connections are closed, and new ones work."""
        self._server.drop_connections()

    def forget_connections(self) -> None:
        """Like a NAT that lost its table: open connections swallow everything, and new ones work."""
        self._forgotten.update(self._server.connections())

    def resume(self) -> None:
        self._server.listen()
        self._flowing.set()

    def close(self) -> None:
        self.forget_connections()
        self._server.close()
        self._flowing.set()

    def _serve(self, client: socket.socket) -> None:
        splice(client, self._target_port, lambda: self._flowing.wait() and client not in self._forgotten, self._link)
