"""An HTTPS proxy in front of a real API server, which answers chosen requests wrongly."""

import http.client
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from io import BufferedIOBase
from urllib.parse import parse_qsl, urlencode

from .client import Json
from .control_plane import ControlPlane
from .tcp import TcpServer, shut_down


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes
    arrival: float = field(default_factory=time.monotonic)

    def json(self) -> Json:
        return dict(json.loads(self.body))

    def watches(self, resource: str) -> bool:
        return self._reads(resource) and "watch" in self.query

    def lists(self, resource: str) -> bool:
        return self._reads(resource) and "watch" not in self.query

    def _reads(self, resource: str) -> bool:
        return self.method == "GET" and self.path.endswith(f"/{resource}")


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def refusal(status: int, reason: str, headers: Mapping[str, str] | None = None) -> "Answer":
        """As an API server words it."""
        return Answer(status, json.dumps(_failure(status, reason)).encode(), headers=headers or {})

    @staticmethod
    def watch_error(status: int, reason: str) -> "Answer":
        """A failure that arrives as an event, inside a stream that began with 200."""
        return Answer(200, json.dumps({"type": "ERROR", "object": _failure(status, reason)}).encode() + b"\n")

    @staticmethod
    def html(status: int) -> "Answer":
        """As a load balancer or a captive portal words it."""
        return Answer(status, f"<html><body><h1>{status}</h1></body></html>\n".encode(), "text/html")


Interceptor = Callable[[Request], Answer | None]


def pass_everything(_request: Request) -> None:
    return None


class FaultProxy:
    """Presents the cluster's own certificate, and passes on whatever `intercept` returns None for.

    `intercept` may also edit the request, or block to delay it.
    """

    def __init__(self, cluster: ControlPlane, intercept: Interceptor = pass_everything) -> None:
        self.intercept = intercept
        self.requests: list[Request] = []
        self.resumed: list[bool] = []  # For each TLS handshake.
        self._port = cluster.port
        self._client_tls = ssl.create_default_context(cafile=cluster.ca_file)
        self._server_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._server_tls.load_cert_chain(cluster.serving.certificate, cluster.serving.key)
        self._watches: dict[socket.socket, Request] = {}
        self._silenced: set[socket.socket] = set()
        self._late: list[tuple[Callable[[Request], bool], threading.Event]] = []
        self._server = TcpServer(self._serve)
        self.address = self._server.address

    def heal(self) -> None:
        self.intercept = pass_everything

    def open_watches(self, resource: str) -> int:
        return sum(request.watches(resource) for request in list(self._watches.values()))

    def end_watches(self, resource: str | None = None) -> None:
        """Ends them in good order, as their timeoutSeconds would."""
        for upstream, request in list(self._watches.items()):
            if resource is None or request.watches(resource):
                shut_down(upstream)

    @contextmanager
    def late_watches(self, chosen: Callable[[Request], bool]) -> Iterator[None]:
        """The chosen watches, new ones too, stay open. Their events arrive only when the block ends."""
        with self.late_answers(lambda request: "watch" in request.query and chosen(request)):
            yield

    @contextmanager
    def late_answers(self, chosen: Callable[[Request], bool]) -> Iterator[None]:
        """The chosen requests are carried out at once. Their answers arrive only when the block ends."""
        over = threading.Event()
        self._late.append((chosen, over))
        try:
            yield
        finally:
            over.set()

    def silence_watches(self, resource: str) -> None:
        """The watches that are open now stay open, and never send another event. New ones work."""
        self._silenced.update(each for each, request in list(self._watches.items()) if request.watches(resource))

    def refuse_new_connections(self) -> None:
        self._server.stop_listening()

    def drop_connections(self) -> None:
        self._server.drop_connections()
        self.end_watches()

    def close(self) -> None:
        self._server.close()
        self.end_watches()

    def _serve(self, connection: socket.socket) -> None:
        # TLS takes over the socket that it is given, and the TcpServer still needs its own.
        client = self._server_tls.wrap_socket(connection.dup(), server_side=True)
        self.resumed.append(bool(client.session_reused))
        with client, client.makefile("rb") as stream:
            while request := _read_request(stream):
                self.requests.append(request)
                if answer := self.intercept(request):
                    _send(client, answer)
                else:
                    self._forward(request, client)

    def _forward(self, request: Request, client: socket.socket) -> None:
        with closing(http.client.HTTPSConnection("127.0.0.1", self._port, context=self._client_tls)) as upstream:
            target = f"{request.path}?{urlencode(request.query)}"
            upstream.request(request.method, target, request.body or None, dict(request.headers.items()))
            response = upstream.getresponse()
            if "watch" not in request.query or response.status != 200:
                encoding = {name: value for name, value in response.getheaders() if name == "Content-Encoding"}
                self._wait_while_late(request)
                _send(client, Answer(response.status, response.read(), response.headers.get_content_type(), encoding))
                return
            client.sendall(_head(200, {"Content-Type": "application/json", "Transfer-Encoding": "chunked"}))
            with socket.fromfd(upstream.sock.fileno(), socket.AF_INET, socket.SOCK_STREAM) as handle:
                self._watches[handle] = request
                with suppress(OSError, http.client.HTTPException):
                    for line in response:
                        self._wait_while_late(request)
                        if handle not in self._silenced:
                            client.sendall(b"%x\r\n%b\r\n" % (len(line), line))
                del self._watches[handle]
            client.sendall(b"0\r\n\r\n")

    def _wait_while_late(self, request: Request) -> None:
        for chosen, over in self._late:
            if chosen(request):
                over.wait()


def _failure(status: int, reason: str) -> Json:
    head = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
    return {**head, "code": status, "reason": reason, "message": f"injected {reason}"}


def _read_request(stream: BufferedIOBase) -> Request | None:
    if not (line := stream.readline()):
        return None
    method, target, _version = line.decode().split()
    path, _, query = target.partition("?")
    headers = http.client.parse_headers(stream)
    return Request(method, path, dict(parse_qsl(query)), headers, stream.read(int(headers.get("Content-Length", 0))))


def _head(status: int, headers: Mapping[str, object]) -> bytes:
    lines = [f"HTTP/1.1 {status} {http.client.responses[status]}", *(f"{k}: {v}" for k, v in headers.items())]
    return "".join(f"{line}\r\n" for line in (*lines, "")).encode()


def _send(client: socket.socket, answer: Answer) -> None:
    headers = {"Content-Type": answer.content_type, "Content-Length": len(answer.body), **answer.headers}
    client.sendall(_head(answer.status, headers) + answer.body)
