"""An HTTP CONNECT proxy, as found between a worker and the rest of a company's network."""

import base64
import http.client
import socket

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
