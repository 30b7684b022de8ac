"""Continuous change on the Active hub, and a standby that mirrors it late."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from random import Random

from tools.lab import Hub
from tools.running import in_background

_PAUSE = 0.02  # Seconds between changes.
_BUSY_OBJECTS = 4  # These get half of all changes, so that the standby misses several versions of one object.
_REPLACE_CHANCE = 0.03
# Many more would trip the guard against mass deletion, which would then hide a wrong prune.
_MOST_REPLACED = 8

Content = int | None  # The revision that last changed an object, which is also its value. None if it is deleted.


class Workload:
    """The mirror copies each change in order, `lag` changes late. What it has not copied at a promotion is lost.

    Hold `lock` to keep the hubs and this class still.
    """

    def __init__(self, active: Hub, standby: Hub, size: int, random: Random) -> None:
        self.lock = threading.RLock()
        self.active, self.standby = active, standby
        self.down: set[Hub] = set()
        self.lag = 0
        self.revision = 0
        self.stored: dict[Hub, dict[str, int]] = {active: {}, standby: {}}
        self.deleted: dict[str, int] = {}  # With the revision that last deleted each on an Active hub.
        self.written_since_promotion: dict[str, int] = {}
        self.written_while_watched: set[str] = set()  # New content, so the Active hub has caught up on these.
        # Each object's contents on the Active hub, oldest first, for as long as the agent is known to be watching it.
        self.history: dict[str, list[Content]] = {}
        self._is_watched = False
        self._not_mirrored: deque[tuple[str, Content]] = deque()
        self._replaced = 0
        self._random = random
        for hub in self.stored:
            for index in range(size):
                self._store(hub, f"item-{index}", 0)

    def running(self) -> AbstractContextManager[None]:
        def change_until_finished(finished: threading.Event) -> None:
            while not finished.wait(_PAUSE):
                self.change()

        return in_background(change_until_finished)

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Nothing changes while the block runs. By its end the worker must equal the Active; the standby then does."""
        with self.lock:
            yield
            self._not_mirrored.clear()
            wanted, stored = self.stored[self.active], self.stored[self.standby]
            for name in {name for name, _ in wanted.items() ^ stored.items()}:
                self._store(self.standby, name, wanted.get(name))
            self.deleted.clear()
            self.written_since_promotion.clear()
            self._replaced = 0
            self.start_history()

    def start_history(self) -> None:
        """Call it once the agent follows the Active hub and has caught up with its watch."""
        with self.lock:
            self.history = {name: [revision] for name, revision in self.stored[self.active].items()}
            self._is_watched = True

    def end_history(self) -> None:
        with self.lock:
            self.history = {}
            self.written_while_watched = set()
            self._is_watched = False

    def swap_roles(self) -> None:
        with self.lock:
            self.end_history()
            self.active, self.standby = self.standby, self.active
            self._not_mirrored.clear()
            self.written_since_promotion = {}

    @contextmanager
    def missing_from_the_standby(self, count: int) -> Iterator[None]:
        """The standby loses some objects that the worker must keep, and gets them back when the block ends."""
        with self.lock:
            hub = self.standby
            self.down.add(hub)
            removed = self._random.sample(sorted(self.stored[hub].items()), count)
            for name, _ in removed:
                self._store(hub, name, None)
        yield
        with self.lock:
            for name, revision in removed:
                self._store(hub, name, revision)
            self.down.remove(hub)

    def common_object(self, on_the_worker: dict[str, int]) -> str:
        """One that the Active hub has caught up on, and that is the same on the standby if there is any such."""
        with self.lock:
            synced = self.stored[self.active].items() & on_the_worker.items()
            name, _ = self._random.choice(sorted(synced & self.stored[self.standby].items() or synced))
            return name

    def put_back(self, name: str, content: Content) -> None:
        """Gives the Active hub a change that it has missed."""
        with self.lock:
            self._store(self.active, name, content)

    def change(self) -> None:
        with self.lock:
            if self.active in self.down:
                return
            names = sorted(self.stored[self.active])
            if self._replaced < _MOST_REPLACED and self._random.random() < _REPLACE_CHANCE:
                self.replace(self._random.choice(names))
            else:
                self.write(self._random.choice(names[:_BUSY_OBJECTS] if self._random.random() < 0.5 else names))

    def write(self, name: str) -> None:
        with self.lock:
            self.revision += 1
            self.written_since_promotion[name] = self.revision
            if self._is_watched:
                self.written_while_watched.add(name)
            self._store_on_active(name, self.revision)

    def replace(self, name: str) -> None:
        """Deletes an object, and creates another."""
        with self.lock:
            self._replaced += 1
            self.revision += 1
            self.deleted[name] = self.revision
            self._store_on_active(name, None)
            self.write(f"new-{self.revision}")

    def _store_on_active(self, name: str, content: Content) -> None:
        if self._is_watched:
            self.history.setdefault(name, []).append(content)
        self._store(self.active, name, content)
        self._not_mirrored.append((name, content))
        while len(self._not_mirrored) > self.lag and self.standby not in self.down:
            self._store(self.standby, *self._not_mirrored.popleft())

    def _store(self, hub: Hub, name: str, content: Content) -> None:
        if content is not None:
            hub.put(name, str(content))
            self.stored[hub][name] = content
        elif self.stored[hub].pop(name, None) is not None:
            hub.config_maps.delete(name)
