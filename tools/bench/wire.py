"""A writer lean enough that the API server sets its pace: requests are encoded before the clock starts."""

import json
import socket
import ssl
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Self

from tools.lab import ApiError, ControlPlane, Identity, Json, Objects

CONNECTIONS = 8


class Connection:
    """HTTP/1.1 with no more parsing than it takes to find the end of an answer."""

    def __init__(self, cluster: ControlPlane) -> None:
        plain = socket.create_connection(("127.0.0.1", cluster.port))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tls = ssl.create_default_context(cafile=cluster.ca_file)
        self._socket = tls.wrap_socket(plain, server_hostname="127.0.0.1")
        self._answers = self._socket.makefile("rb")

    def send(self, request: bytes) -> None:
        self._socket.sendall(request)

    def receive(self) -> None:
        """Raises unless the answer is a success."""
        if not (first_line := self._answers.readline()):
            raise ConnectionError("the API server closed the connection")
        length = None
        while (header := self._answers.readline()).strip():
            if header.startswith(b"Content-Length:"):
                length = int(header.partition(b":")[2])
        body = self._chunked_body() if length is None else self._answers.read(length)
        if (status := int(first_line.split()[1])) >= 300:
            raise ApiError("a write", status, body)

    def close(self) -> None:
        self._answers.close()
        self._socket.close()

    def _chunked_body(self) -> bytes:
        body = b""
        while size := int(self._answers.readline(), 16):
            body += self._answers.read(size + 2)[:size]
        self._answers.readline()
        return body


class Writer:
    """Writes to one cluster as one user. Use it soon: the server closes connections that wait for half a minute."""

    def __init__(self, cluster: ControlPlane, identity: Identity) -> None:
        self._token = identity.token
        self._connections = [Connection(cluster) for _ in range(CONNECTIONS)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        for connection in self._connections:
            connection.close()

    def encode_apply(self, objects: Objects, manifest: Json, manager: str = "bench") -> bytes:
        target = f"{objects.path}/{manifest['metadata']['name']}?fieldManager={manager}&force=true"
        return self._encode("PATCH", target, "application/apply-patch+yaml", manifest)

    def encode_merge(self, objects: Objects, name: str, **fields: object) -> bytes:
        return self._encode("PATCH", f"{objects.path}/{name}", "application/merge-patch+json", fields)

    def encode_status(self, objects: Objects, name: str, **status: object) -> bytes:
        return self.encode_merge(objects, f"{name}/status", status=status)

    def encode_delete(self, objects: Objects, name: str) -> bytes:
        return self._encode("DELETE", f"{objects.path}/{name}", "application/json", {})

    @contextmanager
    def sending(self, request: bytes) -> Iterator[None]:
        """Reads the answer only after the block, so that the block can time the request's effect."""
        self._connections[0].send(request)
        yield
        self._connections[0].receive()

    @contextmanager
    def sending_all(self, requests: Sequence[bytes | list[bytes]]) -> Iterator[None]:
        """Works through the requests on every connection while the block runs. Those in one list go in order."""
        waiting = deque(requests)

        def drain(connection: Connection) -> None:
            while True:
                try:
                    taken = waiting.popleft()
                except IndexError:
                    return
                for request in taken if isinstance(taken, list) else [taken]:
                    connection.send(request)
                    connection.receive()

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            try:
                drained = pool.map(drain, self._connections)
                yield
                list(drained)
            finally:
                waiting.clear()

    def send_all(self, requests: Sequence[bytes | list[bytes]]) -> None:
        with self.sending_all(requests):
            pass

    def _encode(self, method: str, target: str, content_type: str, document: Json) -> bytes:
        body = json.dumps(document, separators=(",", ":"))
        head = f"{method} {target} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self._token}\r\n"
        return f"{head}Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
