"""A scenario's objects as a file, to be put back on a later fleet as they were: uids and field managers included."""

import base64
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from .client import ApiError, Json
from .control_plane import ControlPlane
from .scenario import Scenario

Kinds = Sequence[tuple[str, str]]  # Each an apiVersion and a kind.


def take(scenario: Scenario, kinds: Kinds) -> list[Json]:
    """The objects of these kinds that have the scenario's name in their namespace or name, oldest write first."""
    found = [
        {"cluster": site.name, "object": {"apiVersion": api_version, "kind": kind, **each}}
        for site in (*scenario.hubs, scenario.worker)
        for api_version, kind in kinds
        for each in _items(site.cluster, api_version, kind)
        if scenario.name in f"{each['metadata'].get('namespace')}/{each['metadata']['name']}"
    ]
    return sorted(found, key=lambda each: (each["cluster"], int(each["object"]["metadata"]["resourceVersion"])))


def save(scenario: Scenario, entries: Sequence[Json], file: Path) -> None:
    text = "[\n" + ",\n".join(json.dumps(each, sort_keys=True) for each in entries) + "\n]\n"
    for real, placeholder in _placeholders(scenario):
        text = text.replace(real, placeholder)
    file.write_text(text)


def restore(scenario: Scenario, file: Path) -> None:
    """The scenario must have the name that it had then. Resource versions are new, but in the old order."""
    text = file.read_text()
    for real, placeholder in _placeholders(scenario):
        text = text.replace(placeholder, real)
    clusters = {site.name: site.cluster for site in (*scenario.hubs, scenario.worker)}
    for entry in json.loads(text):
        clusters[entry["cluster"]].put_in_storage(entry["object"])


def _items(cluster: ControlPlane, api_version: str, kind: str) -> list[Json]:
    try:
        return cluster.objects(api_version, kind).items()
    except ApiError as error:
        if error.status == 404:  # Hubs and workers have different CRDs.
            return []
        raise


def _placeholders(scenario: Scenario) -> Iterator[tuple[str, str]]:
    """What differs from one fleet to the next."""
    for hub in scenario.hubs:
        yield hub.endpoint, f"https://{hub.name}.invalid"
        yield base64.b64encode(hub.cluster.ca_file.read_bytes()).decode(), f"the CA of {hub.name}"
