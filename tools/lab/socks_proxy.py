"""A SOCKS5 proxy, as `ssh -D` opens one."""

import socket

from .tcp import TcpServer, splice

_NO_LOGIN, _PASSWORD = 0, 2
_IPV4, _NAME = 1, 3


class SocksProxy:
    """Takes every host for loopback, so it reaches names that the agent itself cannot resolve."""

    def __init__(self, credentials: str | None = None) -> None:
        """With `credentials`, as "user:password", it demands that login."""
        self.targets: set[str] = set()  # Each host:port that a tunnel was opened to.
        self._login = credentials.encode().split(b":", 1) if credentials else None
        self._server = TcpServer(self._serve)
        self.address = self._server.address
        self.url = f"socks5://{self.address}"

    def close(self) -> None:
        self._server.close()

    def _serve(self, client: socket.socket) -> None:
        if not self._admit(client):
            return
        kind = _read(client, 4)[3]
        if kind == _NAME:
            host = _read_counted(client).decode()
        elif kind == _IPV4:
            host = socket.inet_ntop(socket.AF_INET, _read(client, 4))
        else:
            host = f"[{socket.inet_ntop(socket.AF_INET6, _read(client, 16))}]"
        port = int.from_bytes(_read(client, 2))
        self.targets.add(f"{host}:{port}")
        client.sendall(bytes([5, 0, 0, _IPV4]) + bytes(6))
        splice(client, port)

    def _admit(self, client: socket.socket) -> bool:
        method = _PASSWORD if self._login else _NO_LOGIN
        offered = _read(client, 1) == b"\5" and method in _read_counted(client)
        client.sendall(bytes([5, method if offered else 0xFF]))
        if not offered or not self._login:
            return offered
        _read(client, 1)
        accepted = [_read_counted(client), _read_counted(client)] == self._login
        client.sendall(bytes([1, 0 if accepted else 1]))
        return accepted


def _read(client: socket.socket, count: int) -> bytes:
    data = client.recv(count, socket.MSG_WAITALL)
    if len(data) < count:
        raise ConnectionResetError
    return data


def _read_counted(client: socket.socket) -> bytes:
    return _read(client, _read(client, 1)[0])
