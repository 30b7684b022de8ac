"""A small synchronous Kubernetes client. It shares no code with the agent that it checks."""

import http.client
import json
import select
import socket
import ssl
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

Json = dict[str, Any]


class ApiError(Exception):
    def __init__(self, request: str, status: int, body: bytes) -> None:
        super().__init__(f"{request}: {status} {body[:500].decode(errors='replace')}")
        self.status = status


class Client:
    """Talks to one API server on loopback over kept-alive connections. Threads may share it."""

    def __init__(self, port: int, ca_file: Path, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._authorization = {"Authorization": f"Bearer {token}"}
        self._idle: deque[http.client.HTTPSConnection] = deque()
        self._plurals: dict[tuple[str, str], str] = {}

    def objects(self, api_version: str, kind: str, namespace: str | None = None) -> "Objects":
        """The objects of one kind: in `namespace`, or without it across the cluster."""
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._plurals:
            for resource in self.request("GET", root)["resources"]:
                if "/" not in resource["name"]:
                    self._plurals[api_version, resource["kind"]] = resource["name"]
        scope = f"/namespaces/{namespace}" if namespace else ""
        return Objects(self, api_version, kind, f"{root}{scope}/{self._plurals[api_version, kind]}")

    def apply(self, manifest: Json) -> Json:
        metadata = manifest["metadata"]
        objects = self.objects(manifest["apiVersion"], manifest["kind"], metadata.get("namespace"))
        return objects.apply(metadata["name"], **manifest)

    def request(self, method: str, path: str, body: object = None, content_type: str = "application/json") -> Json:
        """Raises ApiError unless the status is 2xx. An answer that is not JSON comes back empty."""
        connection = self._idle_connection() or self._connect()
        try:
            payload = None if body is None else json.dumps(body).encode()
            connection.request(method, path, payload, {**self._authorization, "Content-Type": content_type})
            response = connection.getresponse()
            answer = response.read()
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        if response.status >= 300:
            raise ApiError(f"{method} {path}", response.status, answer)
        return dict(json.loads(answer)) if response.headers.get_content_type() == "application/json" else {}

    @contextmanager
    def stream(self, path: str, timeout: float) -> Iterator[Iterator[Json]]:
        """The JSON lines of a streamed answer. Silence for `timeout` raises TimeoutError."""
        connection = self._connect(timeout)
        try:
            connection.request("GET", path, headers=self._authorization)
            response = connection.getresponse()
            if response.status != 200:
                raise ApiError(f"GET {path}", response.status, response.read())
            yield map(json.loads, response)
        finally:
            connection.close()

    def trust(self, ca_file: Path) -> None:
        """As well as the CAs so far."""
        self._tls.load_verify_locations(ca_file)

    def close(self) -> None:
        while connection := self._idle_connection():
            connection.close()

    def _connect(self, timeout: float = 60) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection("127.0.0.1", self._port, timeout=timeout, context=self._tls)
        connection.connect()
        return connection

    def _idle_connection(self) -> http.client.HTTPSConnection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if connection.sock and not _has_input(connection.sock):
                return connection
            connection.close()  # Input on an idle connection is the server's goodbye.


def _has_input(connection: socket.socket) -> bool:
    poller = select.poll()
    poller.register(connection, select.POLLIN)
    return bool(poller.poll(0))


@dataclass(frozen=True)
class Objects:
    """One collection, such as the ConfigMaps of a namespace."""

    client: Client
    api_version: str
    kind: str
    path: str

    def get(self, name: str) -> Json | None:
        try:
            return self[name]
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def __getitem__(self, name: str) -> Json:
        return self.client.request("GET", f"{self.path}/{name}")

    def items(self, **query: str) -> list[Json]:
        """`query` takes the API's own names, such as labelSelector."""
        return list(self.client.request("GET", f"{self.path}?{urlencode(query)}")["items"])

    def names(self, **query: str) -> set[str]:
        return {item["metadata"]["name"] for item in self.items(**query)}

    def create(self, name: str, /, **fields: Any) -> Json:
        return self.client.request("POST", self.path, self._manifest(name, fields))

    def apply(self, name: str, /, **fields: Any) -> Json:
        """Server-side apply of top-level `fields`, such as metadata, spec or data."""
        path = f"{self.path}/{name}?fieldManager=lab&force=true"
        return self.client.request("PATCH", path, self._manifest(name, fields), "application/apply-patch+yaml")

    def merge(self, name: str, /, **fields: Any) -> Json:
        """A JSON merge patch, in which None removes a field."""
        return self.client.request("PATCH", f"{self.path}/{name}", fields, "application/merge-patch+json")

    def merge_status(self, name: str, /, **fields: Any) -> Json:
        return self.merge(f"{name}/status", status=fields)

    def annotate(self, name: str, key: str, value: str | None) -> Json:
        return self.merge(name, metadata={"annotations": {key: value}})

    def delete(self, name: str) -> None:
        # By default a Job would wait for the garbage collector, which does not run here.
        self.client.request("DELETE", f"{self.path}/{name}?propagationPolicy=Background")

    def delete_all(self) -> None:
        self.client.request("DELETE", self.path)

    @contextmanager
    def watch(self, timeout: float = 60) -> Iterator[Iterator[Json]]:
        """Events ({"type", "object"}) for every change made after the `with` block is entered."""
        version = self.client.request("GET", f"{self.path}?limit=1")["metadata"]["resourceVersion"]
        with self.client.stream(f"{self.path}?watch=true&resourceVersion={version}", timeout) as events:
            yield events

    def _manifest(self, name: str, fields: Json) -> Json:
        metadata = {**fields.get("metadata", {}), "name": name}
        return {"apiVersion": self.api_version, "kind": self.kind, **fields, "metadata": metadata}
