"""What the benchmark's objects hold. It is the same in every run, and no two objects hold the same."""

import hashlib
from collections.abc import Callable

from tools.lab import Json
from tools.lab.scenario import RECORD_NAME


def noise(name: str) -> str:
    """1 KiB of hexadecimal digits."""
    return hashlib.shake_128(name.encode()).hexdigest(512)


def config_map(name: str, value: str, payload: Callable[[str], str] = noise) -> Json:
    metadata = {"name": name, "labels": {"worker": RECORD_NAME}}
    data = {"value": value, "payload": payload(name)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def value_of(found: Json) -> str | None:
    value: str | None = found.get("data", {}).get("value")
    return value
