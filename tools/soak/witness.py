"""What the soak holds the agent to, judged by looking at the worker and not by asking the agent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tools.lab import Worker

from .workload import Workload

ORIGIN = "origin"  # On each hub, its value is that hub's name.
CANARY = "canary"  # Never changes on a hub.


class Witness:
    def __init__(self, worker: Worker, workload: Workload) -> None:
        self._worker = worker
        self._workload = workload
        self._uids: dict[str, str] = {}

    def look(self) -> dict[str, str]:
        """The worker's objects and their values. Raises if one that was ever seen is gone, or has another uid."""
        items = {item["metadata"]["name"]: item for item in self._worker.config_maps.items()}
        uids = {name: item["metadata"]["uid"] for name, item in items.items()}
        for name, uid in self._uids.items():
            if uids.get(name) != uid and name not in self._workload.retired:
                raise AssertionError(f"{name} was {'recreated' if name in uids else 'lost'}")
        self._uids = uids
        return {name: item["data"]["value"] for name, item in items.items()}

    def revisions(self) -> dict[str, int]:
        return {name: int(value) for name, value in self.look().items() if name not in (ORIGIN, CANARY)}

    def differences(self) -> set[str]:
        """The names under which the worker differs from the workload, which must be at rest."""
        return {name for name, _ in self.revisions().items() ^ self._workload.wanted.items()}

    @contextmanager
    def nothing_later_lands(self) -> Iterator[None]:
        """Enter it once a freeze is stored, and leave it before the thaw: no change made in between may land."""
        frozen_at = self._workload.revision
        present = self.revisions()
        yield
        revisions = self.revisions()
        written = {name for name, revision in revisions.items() if revision > frozen_at}
        deleted = {name for name in present.keys() - revisions.keys() if self._workload.retired[name] > frozen_at}
        if written or deleted:
            raise AssertionError(f"during a freeze, {sorted(written)} were written and {sorted(deleted)} deleted")


def require_flat(what: str, samples: Sequence[float], allowance: float) -> None:
    """Pools and the allocator come and go, so the least of the last three is held against the most of the first."""
    early, late = max(samples[:3]), min(samples[-3:])
    if late > early + allowance:
        raise AssertionError(f"{what} grew from {early:.4g} to {late:.4g}")
