"""What a client really asked of an API server, by the server's own audit log."""

import json
from dataclasses import dataclass
from pathlib import Path

from .client import Json

_WRITE_VERBS = {"create", "update", "patch", "delete", "deletecollection"}

POLICY: Json = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "userGroups": ["system:masters"]}, {"level": "Metadata"}],
}


@dataclass(frozen=True)
class Request:
    verb: str
    resource: str  # With its subresource, as in "clusters/status". Empty for discovery.
    namespace: str
    name: str
    uri: str
    status: int

    @property
    def is_write(self) -> bool:
        return self.verb in _WRITE_VERBS and "dryRun=" not in self.uri

    def __str__(self) -> str:
        return f"{self.verb} {self.resource} {self.name}".rstrip()


class AuditTrail:
    """One user's requests, refused ones included, from the moment that the trail is made."""

    def __init__(self, log: Path, user: str) -> None:
        self._log = log
        self._user = json.dumps(user).encode()
        self._offset = log.stat().st_size
        self._seen: list[Request] = []

    def requests(self) -> list[Request]:
        with self._log.open("rb") as log:
            log.seek(self._offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                if line.startswith(b'{"kind":"Event"') and b'"username":' + self._user in line:
                    event = json.loads(line)
                    # A watch is logged when it starts and again when it ends; only the start is a request.
                    if event["verb"] != "watch" or event["stage"] == "ResponseStarted":
                        self._seen.append(_parse(event))
        return list(self._seen)

    def writes(self, namespace: str | None = None) -> list[str]:
        """Each as "patch configmaps NAME"."""
        return [str(each) for each in self.requests() if each.is_write and namespace in (None, each.namespace)]


def _parse(event: Json) -> Request:
    target = event.get("objectRef", {})
    return Request(
        verb=event["verb"],
        resource="/".join(filter(None, (target.get("resource"), target.get("subresource")))),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        uri=event["requestURI"],
        status=event.get("responseStatus", {}).get("code", 0),
    )
