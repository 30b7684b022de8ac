"""What the soak holds the agent to, judged by looking at the worker and not by asking the agent."""

import http.client
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from tools.lab import ApiError, Json, Worker
from tools.running import in_background

from .workload import Content, Workload

PATIENCE = 60.0

ORIGIN = "origin"  # On each hub, its value is that hub's name.
CANARY = "canary"  # Never changes on a hub.
REVERTED = "reverted"  # Each promoted hub changes it, and having so caught up on it sets it back to FIRST_VALUE.
FIRST_VALUE = "first"
_MARKERS = (ORIGIN, CANARY, REVERTED)


@dataclass
class Missed:
    """What the promoted hubs had missed of the worker's objects, summed over all failovers."""

    changes: int = 0
    deletions: int = 0
    creations: int = 0
    most_versions: int = 0  # Of one object.


class Witness:
    """Watches the worker, so that it also sees a rollback that lasts only a moment.

    A revision is older once the followed hub has replaced or deleted it, and that change has reached the worker before
    the next promotion. What only a switch replaced is not older: the hubs merely differed.
    """

    def __init__(self, worker: Worker, workload: Workload) -> None:
        self.rollbacks: list[str] = []
        self.missed = Missed()
        self.step = "the start"  # Names the moment of a rollback.
        self._objects = worker.config_maps
        self._workload = workload
        self._changed = threading.Condition()  # Guards all below. The watch never takes the workload's lock.
        self._values: dict[str, str] = {}
        self._uids: dict[str, str] = {}
        self._older: defaultdict[str, set[int]] = defaultdict(set)
        self._lost: list[str] = []
        self._holds_are_approved = False

    def watching(self) -> AbstractContextManager[None]:
        return in_background(self._watch)

    def wait_for(self, name: str, value: str | None) -> None:
        self._wait(lambda: self._values.get(name) == value, lambda: f"{name} is {self._values.get(name)}, not {value}")

    def gets(self, name: str, value: str, within: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._values.get(name) == value, within)

    def wait_for_changes_since_the_promotion(self) -> None:
        """No hold may stop them, whatever the hub had before."""
        with self._workload.lock:
            written = dict(self._workload.written_since_promotion)

        def late() -> dict[str, int]:
            return {
                name: revision
                for name, revision in written.items()
                if max(int(self._values.get(name, -1)), self._workload.deleted.get(name, -1)) < revision
            }

        self._wait(lambda: not late(), lambda: f"changes made after the promotion have not arrived: {late()}")

    def note_what_the_standby_missed(self) -> None:
        with self._workload.lock, self._changed:
            stored = self._workload.stored[self._workload.standby]
            self.missed.creations += sum(name not in self._workload.deleted for name in self._items().keys() - stored)
            for name, revision in stored.items():
                if revision in self._older[name]:
                    self.missed.changes += name in self._values
                    self.missed.deletions += name not in self._values
                    versions = sum(older >= revision for older in self._older[name])
                    self.missed.most_versions = max(self.missed.most_versions, versions)

    def revisions(self) -> dict[str, int]:
        with self._changed:
            return self._items()

    def differences(self) -> set[str]:
        """The names under which the worker differs from the Active hub, which must be at rest."""
        with self._changed:
            self._require_nothing_lost()
            return {name for name, _ in self._items().items() ^ self._workload.stored[self._workload.active].items()}

    @contextmanager
    def holds_approved(self) -> Iterator[None]:
        """The Active hub has the last word while the block runs, and what it then has is no longer older."""
        with self._changed:
            self._holds_are_approved = True
        yield
        with self._changed:
            self._holds_are_approved = False
            self._older.clear()

    @contextmanager
    def nothing_later_lands(self) -> Iterator[None]:
        """Enter it once a freeze is stored, and leave it before the thaw: no change made in between may land."""
        frozen_at = self._workload.revision
        present = self._read_items()
        yield
        revisions = self._read_items()
        written = {name for name, revision in revisions.items() if revision > frozen_at}
        gone = present.keys() - revisions.keys()
        deleted = {name for name in gone if self._workload.deleted.get(name, 0) > frozen_at}
        if written or deleted:
            raise AssertionError(f"during a freeze, {sorted(written)} were written and {sorted(deleted)} deleted")

    def _items(self) -> dict[str, int]:
        return {name: int(value) for name, value in self._values.items() if name not in _MARKERS}

    def _read_items(self) -> dict[str, int]:
        """From the API server, which the watch may be behind."""
        values = {item["metadata"]["name"]: item["data"]["value"] for item in self._objects.items()}
        return {name: int(value) for name, value in values.items() if name not in _MARKERS}

    def _wait(self, condition: Callable[[], bool], complaint: Callable[[], str]) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._lost or condition(), PATIENCE):
                raise AssertionError(f"after {PATIENCE:g} s, on the worker {complaint()}")
            self._require_nothing_lost()

    def _require_nothing_lost(self) -> None:
        if self._lost:
            raise AssertionError(f"the worker lost {', '.join(self._lost)}, which no hub had deleted")

    def _watch(self, finished: threading.Event) -> None:
        version = None
        while not finished.is_set():
            try:
                version = self._watch_for_a_second(version or self._list())
            except (OSError, http.client.HTTPException, ApiError):  # The worker's API server was killed.
                version = None
                finished.wait(0.05)

    def _list(self) -> str:
        listing = self._objects.client.request("GET", self._objects.path)
        items = {item["metadata"]["name"]: item for item in listing["items"]}
        for name in items.keys() | self._values.keys():
            if name in self._uids and (name not in items or items[name]["metadata"]["uid"] != self._uids[name]):
                self._see(name, None)
            if name in items:
                self._see(name, items[name])
        return str(listing["metadata"]["resourceVersion"])

    def _watch_for_a_second(self, version: str) -> str | None:
        """Returns the version to go on from, or None if the server no longer has it."""
        path = f"{self._objects.path}?watch=true&timeoutSeconds=1&resourceVersion={version}"
        with self._objects.client.stream(path, PATIENCE) as events:
            for event in events:
                if event["type"] == "ERROR":
                    return None
                metadata = event["object"]["metadata"]
                self._see(metadata["name"], None if event["type"] == "DELETED" else event["object"])
                version = metadata["resourceVersion"]
        return version

    def _see(self, name: str, item: Json | None) -> None:
        with self._changed:
            before = self._values.pop(name, None)
            self._uids.pop(name, None)
            if item:
                self._values[name], self._uids[name] = item["data"]["value"], item["metadata"]["uid"]
            now = self._values.get(name)
            if name in _MARKERS:
                if now is None:
                    self._lost.append(name)
            elif now != before and not self._holds_are_approved:
                self._judge(name, _content(before), _content(now))
            self._changed.notify_all()

    def _judge(self, name: str, before: Content, now: Content) -> None:
        if now in self._older[name]:
            was = "deleted" if before is None else before
            self.rollbacks.append(f"{name} went from {was} back to {now} at {self.step}")
            self._older[name].discard(now)
        if now is None and before is not None and self._workload.deleted.get(name, -1) < before:
            self._lost.append(name)
        history = self._workload.history.get(name, [])
        if now in history:
            self._older[name].update(each for each in history[: history.index(now)] if each is not None)


def _content(value: str | None) -> Content:
    return None if value is None else int(value)


def require_flat(what: str, samples: Sequence[float], allowance: float) -> None:
    """Pools and the allocator come and go, so the least of the last three is held against the most of the first."""
    early, late = max(samples[:3]), min(samples[-3:])
    if late > early + allowance:
        raise AssertionError(f"{what} grew from {early:.4g} to {late:.4g}")
