"""Continuous change on the Active hub, and a standby that mirrors it late."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from random import Random

from tools.lab import Hub
from tools.running import in_background

_PAUSE = 0.02  # Seconds between changes.
_MIRROR_CHANCE = 0.2  # So the standby is about five changes behind.
_REPLACE_CHANCE = 0.05
# Many more would trip the guard against mass deletion, which would then hide a wrong prune.
_MOST_AWAITING_PRUNE = 5


class Workload:
    """Each object's value is the revision that last changed it. Hold `lock` to keep the hubs and this class still."""

    def __init__(self, active: Hub, standby: Hub, size: int, random: Random) -> None:
        self.lock = threading.RLock()
        self.active, self.standby = active, standby
        self.down: set[Hub] = set()
        self.revision = 0
        self.wanted = {f"item-{index}": 0 for index in range(size)}
        self.retired: dict[str, int] = {}  # With the revision that deleted each.
        self._stored: dict[Hub, dict[str, int]] = {active: {}, standby: {}}
        self._awaiting_prune = 0
        self._random = random
        self.catch_up(active)
        self.catch_up(standby)

    def running(self) -> AbstractContextManager[None]:
        def change_until_finished(finished: threading.Event) -> None:
            while not finished.wait(_PAUSE):
                with self.lock:
                    self._change()

        return in_background(change_until_finished)

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Both hubs hold `wanted` while the block runs. By its end, the retired objects must have been pruned."""
        with self.lock:
            self.catch_up(self.active)
            self.catch_up(self.standby)
            yield
            self._awaiting_prune = 0

    def swap_roles(self) -> None:
        with self.lock:
            self.active, self.standby = self.standby, self.active

    def remove_from(self, hub: Hub, count: int) -> None:
        """Deletes objects from one hub that the worker must keep. The mirror brings them back."""
        with self.lock:
            for name in self._random.sample(sorted(self._stored[hub]), count):
                hub.config_maps.delete(name)
                del self._stored[hub][name]

    def catch_up(self, hub: Hub) -> None:
        stored = self._stored[hub]
        for name in stored.keys() - self.wanted.keys():
            hub.config_maps.delete(name)
            del stored[name]
        for name, revision in self.wanted.items() - stored.items():
            hub.put(name, str(revision))
            stored[name] = revision

    def _change(self) -> None:
        if self.active in self.down:
            return
        self.revision += 1
        name = self._random.choice(list(self.wanted))
        if self._awaiting_prune < _MOST_AWAITING_PRUNE and self._random.random() < _REPLACE_CHANCE:
            self._awaiting_prune += 1
            self.retired[name] = self.revision
            del self.wanted[name]
            name = f"new-{self.revision}"
        self.wanted[name] = self.revision
        self.catch_up(self.active)
        if self.standby not in self.down and self._random.random() < _MIRROR_CHANCE:
            self.catch_up(self.standby)
