"""Mirror sources and bundles, shared and private, that keep changing on the Active hub; and what each has been."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from tools.lab import Hub, Json, Objects, Operator

_PARTS = "abcd"  # A bundle has two or more of these objects.
_FEWEST, _MOST = 2, 5  # Sources on one shelf. A rule that lost its last would hold that prune.
_CREATE_CHANCE = _DELETE_CHANCE = 0.15


@dataclass(frozen=True)
class Shelf:
    """A namespace of the hubs, which one rule reads."""

    namespace: str
    prefix: str
    workers: tuple[str, ...]
    has_bundles: bool

    def on(self, hub: Hub) -> Objects:
        return hub.cluster.objects("v1", "ConfigMap", self.namespace)


@dataclass(frozen=True)
class Source:
    shelf: Shelf
    name: str  # Never used again after its deletion.

    def __str__(self) -> str:
        return f"ConfigMap {self.shelf.namespace}/{self.name}"


@dataclass(frozen=True)
class Version:
    revision: int  # They only go up. It is the value of each of its objects.
    objects: tuple[str, ...]  # A deletion has none, and no data.
    data: Json | None


def add_rules(operator: Operator, workers: Sequence[str]) -> list[Shelf]:
    """Gives the fleet file a shared and a private rule of each type, and returns what they read."""
    operator.add_bundle_rule()
    own, common, private = operator.apps_of("${worker}"), f"{operator.namespace}-common", f"{operator.namespace}-own-"
    mirror = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": common, "toNamespace": own}
    bundle = {"namespace": private + "${worker}", "namespaces": [own], "toNamespace": own}
    operator.fleet_file["sync"] += [{"name": "common", "mirror": mirror}, {"name": "own", "bundle": bundle}]
    return [
        Shelf(common, "common", tuple(workers), has_bundles=False),
        Shelf(operator.shared_namespace, "app", tuple(workers), has_bundles=True),
        *(Shelf(operator.sources_of(each), "config", (each,), has_bundles=False) for each in workers),
        *(Shelf(private + each, "own", (each,), has_bundles=True) for each in workers),
    ]


class Sources:
    def __init__(self, shelves: Sequence[Shelf], random: Random) -> None:
        self.history: dict[Source, list[Version]] = {}  # Since the last settle(), oldest first.
        self.changes = 0
        self._shelves = shelves
        self._random = random
        self._revisions = itertools.count(1)

    def fill(self, hub: Hub) -> None:
        for shelf in self._shelves:
            for _ in range(_FEWEST + 1):
                self._create(hub, shelf)

    def change(self, hub: Hub) -> None:
        """A shared shelf gets as many changes as the private ones of its type together."""
        (shelf,) = self._random.choices(self._shelves, [len(each.workers) for each in self._shelves])
        present = [source for source, versions in self.history.items() if source.shelf == shelf and versions[-1].data]
        chance = self._random.random()
        self.changes += 1
        if len(present) < _FEWEST or (chance < _CREATE_CHANCE and len(present) < _MOST):
            self._create(hub, shelf)
        elif chance > 1 - _DELETE_CHANCE and len(present) > _FEWEST:
            source = self._random.choice(present)
            shelf.on(hub).delete(source.name)
            self.history[source].append(Version(next(self._revisions), (), None))
        else:
            self._write(hub, self._random.choice(present))

    def contents_on(self, hub: Hub) -> dict[Source, tuple[Json, Json]]:
        """The labels and the data of each."""
        return {
            Source(shelf, item["metadata"]["name"]): (item["metadata"].get("labels", {}), item.get("data", {}))
            for shelf in self._shelves
            for item in shelf.on(hub).items()
        }

    def versions_on(self, hub: Hub) -> dict[Source, Version]:
        """Raises if the hub has any content that is not in the history, byte for byte."""
        found = {}
        for source, content in self.contents_on(hub).items():
            versions = [each for each in self.history.get(source, []) if (_labels(source.shelf), each.data) == content]
            if not versions:
                raise AssertionError(f"{hub.name} has a {source} that no Active had in this round: {content}")
            found[source] = versions[0]
        return found

    def story_of(self, source: Source) -> str:
        """Its revisions, each with the last letters of a bundle's objects."""

        def told(version: Version) -> str:
            parts = "".join(name[-1] for name in version.objects if source.shelf.has_bundles)
            return f"{version.revision}{parts}" if version.data else f"{version.revision} (deleted)"

        return f"{source} went {', '.join(map(told, self.history[source]))}"

    def was_dropped(self, name: str, revision: int) -> bool:
        """Whether a later version of its source lacked that object."""
        for versions in self.history.values():
            if any(name in each.objects for each in versions):
                return any(each.revision > revision and name not in each.objects for each in versions)
        return False

    def settle(self, hub: Hub) -> None:
        """Goes on from what this hub has, and forgets the rest."""
        self.history = {source: [version] for source, version in self.versions_on(hub).items()}

    def _create(self, hub: Hub, shelf: Shelf) -> None:
        self._write(hub, Source(shelf, f"{shelf.prefix}-{next(self._revisions)}"))

    def _write(self, hub: Hub, source: Source) -> None:
        revision = next(self._revisions)
        data, objects = {"value": str(revision)}, [source.name]
        if source.shelf.has_bundles:
            parts = self._random.sample(_PARTS, self._random.randint(2, len(_PARTS)))
            objects = [f"{source.name}-{part}" for part in sorted(parts)]
            manifest = {"apiVersion": "v1", "kind": "ConfigMap", "data": data}
            data = {f"{name}.yaml": json.dumps({**manifest, "metadata": {"name": name}}) for name in objects}
        versions, shelf = self.history.setdefault(source, []), source.shelf
        if versions:  # An apply would leave the files that the sync or a rescue has written.
            dropped = dict.fromkeys(versions[-1].data or {})
            shelf.on(hub).merge(source.name, data={**dropped, **data})
        else:
            shelf.on(hub).create(source.name, metadata={"labels": _labels(shelf)}, data=data)
        versions.append(Version(revision, tuple(objects), data))


def _labels(shelf: Shelf) -> dict[str, str]:
    return {"hubtether.io/bundle": "true"} if shelf.has_bundles else {}
