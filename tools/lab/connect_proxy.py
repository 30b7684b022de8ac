"""An HTTP CONNECT proxy, as found between a worker and the rest of a company's network."""

import base64
import http.client
import select
import socket
import ssl

from .pki import KeyPair
from .tcp import TcpServer, splice


class ConnectProxy:
    """Takes every host name for loopback, so it reaches names that the agent itself cannot resolve."""

    def __init__(self, credentials: str | None = None) -> None:
        """With `credentials`, as "user:password", it demands Basic authentication."""
        self.targets: set[str] = set()  # Each host:port that a tunnel was opened to.
        self._authorization = credentials and f"Basic {base64.b64encode(credentials.encode()).decode()}"
        self._server = TcpServer(self._serve)
        self.address = self._server.address
        self.url = f"http://{self.address}"

    def close(self) -> None:
        self._server.close()

    def _serve(self, client: socket.socket) -> None:
        # Buffering is safe: TLS begins only after our answer.
        with client.makefile("rb") as stream:
            words = stream.readline().decode().split()
            headers = http.client.parse_headers(stream)
        if words[:1] != ["CONNECT"]:
            client.sendall(b"HTTP/1.1 405 Method Not Allowed\r\nContent-Length: 0\r\n\r\n")
        elif headers["Proxy-Authorization"] != self._authorization:
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        else:
            self.targets.add(words[1])
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            splice(client, int(words[1].rpartition(":")[2]))


class HttpsProxy(ConnectProxy):
    """The same behind TLS, so that a tunnel carries TLS inside TLS."""

    def __init__(self, serving: KeyPair, credentials: str | None = None) -> None:
        super().__init__(credentials)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(serving.certificate, serving.key)
        self._front = TcpServer(self._decrypt)
        self.address = self._front.address
        self.url = f"https://{self.address}"

    def drop_connections(self) -> None:
        self._front.drop_connections()

    def close(self) -> None:
        self._front.close()
        super().close()

    def _decrypt(self, client: socket.socket) -> None:
        """Both directions are on one thread, as two may not share a TLS session."""
        with (
            self._tls.wrap_socket(client.dup(), server_side=True) as secure,
            socket.create_connection(("127.0.0.1", self._server.port)) as plain,
        ):
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            ends: dict[int, tuple[socket.socket, socket.socket]]
            ends = {secure.fileno(): (secure, plain), plain.fileno(): (plain, secure)}
            poller = select.poll()
            for descriptor in ends:
                poller.register(descriptor, select.POLLIN)
            while True:
                for descriptor, _ in poller.poll():
                    source, sink = ends[descriptor]
                    if not (data := source.recv(65536)):
                        return
                    sink.sendall(data)
