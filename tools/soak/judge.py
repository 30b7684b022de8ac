"""What a rescue is held to, judged by looking at the workers and the hub and not by asking the agents."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from tools.lab import Hub, Json, Operator, wait_until
from tools.running import in_background

from .sources import Source, Sources, Version
from .witness import PATIENCE

_MARKER = "judge"  # A ConfigMap that no rule knows. The watch is up to date once it shows its last write.

Place = tuple[str, str]  # A worker, and the name of one of its objects.


class Found(NamedTuple):
    revision: int
    resource_version: str


class Judge:
    """Watches the workers, so that it also knows of what they had only for a moment."""

    def __init__(self, operator: Operator, workers: Sequence[str], sources: Sources) -> None:
        self._site = operator.scenario.worker
        self._workers = {operator.apps_of(worker): worker for worker in workers}
        self._sources = sources
        self._marks = itertools.count()
        self._lock = threading.Lock()  # Guards all below.
        self._present: dict[Place, Found] = {}
        self._highest: dict[Place, int] = {}  # Also of those that have gone in this round.
        self._rollbacks: list[str] = []
        self._marker = ""

    def watching(self) -> AbstractContextManager[None]:
        """Enter it before any agent starts."""
        version = self._write_marker()
        return in_background(lambda finished: self._watch(version, finished))

    def objects(self) -> dict[Place, Found]:
        version = self._write_marker()
        wait_until("the judge's watch", lambda: self._marker == version, PATIENCE)
        with self._lock:
            return dict(self._present)

    def differences(self, hub: Hub) -> list[Place]:
        found = {place: each.revision for place, each in self.objects().items()}
        return sorted({place for place, _ in found.items() ^ _wanted(self._sources.versions_on(hub)).items()})

    def begin_round(self) -> None:
        """The workers must equal the Active."""
        objects = self.objects()
        with self._lock:
            self._highest = {place: each.revision for place, each in objects.items()}

    def latest(self) -> dict[Source, dict[str, int]]:
        """By worker, the latest revision of each source that has left a trace there. A prune is a trace too."""
        present = self.objects()
        with self._lock:
            highest = dict(self._highest)
        latest: dict[Source, dict[str, int]] = {}
        for source, versions in self._sources.history.items():
            for worker in source.shelf.workers:
                for name in {name for each in versions for name in each.objects if (worker, name) in highest}:
                    revision = highest[worker, name]
                    if (worker, name) not in present:
                        drops = [each.revision for each in versions if name not in each.objects]
                        if max(drops, default=0) < revision:
                            raise AssertionError(f"{worker} lost {name} at revision {revision}, which no hub dropped")
                        revision = min(each for each in drops if each > revision)
                    by_worker = latest.setdefault(source, {})
                    by_worker[worker] = max(by_worker.get(worker, 0), revision)
        return latest

    def missing_from(self, hub: Hub, latest: dict[Source, dict[str, int]]) -> list[str]:
        """The changes in `latest` that the hub lacks."""
        on_hub, missing = self._sources.versions_on(hub), []
        for source, by_worker in latest.items():
            versions = self._sources.history[source]
            has = on_hub.get(source) or (None if versions[-1].data else versions[-1])
            if has is None or has.revision < max(by_worker.values()):
                story = self._sources.story_of(source)
                missing.append(f"{story}; workers had {by_worker}; the hub has {has and has.revision}")
        return missing

    def taken_back(self, hub: Hub, before: dict[Source, Version]) -> list[str]:
        """The sources that the hub now has at a lower revision, or has lost though no Active deleted them."""
        now = self._sources.versions_on(hub)
        return [
            f"{source} was {version.revision}, and is {now[source].revision if source in now else 'gone'}"
            for source, version in before.items()
            if (now[source].revision < version.revision if source in now else self._sources.history[source][-1].data)
        ]

    def needless_writes(self, hub: Hub, before: dict[Place, Found]) -> list[str]:
        """Since `before`. Only a worker that was behind what the hub has now had anything to get."""
        wanted, now = _wanted(self._sources.versions_on(hub)), self.objects()
        return [
            f"{'/'.join(place)} was {found}, and is {now.get(place)}"
            for place, found in before.items()
            if wanted.get(place) == found.revision and now.get(place) != found
        ]

    def rollbacks(self) -> list[str]:
        self.objects()
        with self._lock:
            return list(self._rollbacks)

    def _write_marker(self) -> str:
        written = self._site.config_maps.apply(_MARKER, data={"count": str(next(self._marks))})
        return str(written["metadata"]["resourceVersion"])

    def _watch(self, version: str, finished: threading.Event) -> None:
        while not finished.is_set():
            for event in self._events_for_a_second(version):
                if event["type"] == "ERROR":
                    raise AssertionError(f"the judge's watch failed: {event}")
                version = event["object"]["metadata"]["resourceVersion"]
                with self._lock:
                    self._see(event["object"], is_deleted=event["type"] == "DELETED")

    def _events_for_a_second(self, version: str) -> Iterator[Json]:
        path = f"/api/v1/configmaps?watch=true&timeoutSeconds=1&resourceVersion={version}"
        with self._site.cluster.api.stream(path, PATIENCE) as events:
            yield from events

    def _see(self, item: Json, *, is_deleted: bool) -> None:
        metadata = item["metadata"]
        if metadata["name"] == _MARKER:
            self._marker = metadata["resourceVersion"]
        if metadata["namespace"] not in self._workers:
            return
        place, revision = (self._workers[metadata["namespace"]], metadata["name"]), int(item["data"]["value"])
        was_present, highest = self._present.pop(place, None) is not None, self._highest.get(place, 0)
        if is_deleted:
            return
        if revision < highest or (revision == highest and not was_present):
            self._rollbacks.append(f"{'/'.join(place)} went from {highest if was_present else 'pruned'} to {revision}")
        self._present[place] = Found(revision, metadata["resourceVersion"])
        self._highest[place] = max(highest, revision)


def _wanted(versions: dict[Source, Version]) -> dict[Place, int]:
    return {
        (worker, name): version.revision
        for source, version in versions.items()
        for worker in source.shelf.workers
        for name in version.objects
    }
