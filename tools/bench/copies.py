"""A fleet of thousands, as the hubs see it."""

import json
import time
from datetime import UTC, datetime

from tools.lab import Hub, Json, Objects

from .enrolled import EnrolledFleet, worker_name
from .wire import Writer

_MODEL = worker_name(0)
_REFRESH_AFTER = 90.0  # Seconds. A report counts as silent after 120.


class Copies:
    """The one real worker's record and report, stored under other names on both hubs."""

    def __init__(self, fleet: EnrolledFleet, count: int) -> None:
        self._fleet = fleet
        self._workers = [worker_name(index) for index in range(1, count)]
        self._fresh_since = 0.0
        for hub in fleet.hubs:
            records = fleet.operator.records(hub)
            self._store(hub, records, records[_MODEL])
        self._store_reports()
        reports = fleet.operator.reports(fleet.hubs[0])
        self.report_bytes, copy_bytes = (_size(reports[f"hubtether-{name}"]) for name in (_MODEL, self._workers[0]))
        if abs(copy_bytes - self.report_bytes) > 10:  # A resourceVersion may have more digits.
            raise AssertionError(f"a copy has {copy_bytes} bytes, and the real report {self.report_bytes}")

    def keep_fresh(self) -> None:
        if time.monotonic() - self._fresh_since > _REFRESH_AFTER:
            self._store_reports()

    def _store_reports(self) -> None:
        for hub in self._fleet.hubs:
            self._fresh_since = time.monotonic()  # A worker's newest report counts, which is on the last hub.
            reports = self._fleet.operator.reports(hub)
            model = reports[f"hubtether-{_MODEL}"]
            model["spec"]["renewTime"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
            self._store(hub, reports, model)

    def _store(self, hub: Hub, objects: Objects, model: Json) -> None:
        metadata = {key: value for key, value in model["metadata"].items() if key in ("name", "labels", "annotations")}
        text = json.dumps({**model, "metadata": metadata})
        manifests = (json.loads(text.replace(_MODEL, worker)) for worker in self._workers)
        with Writer(hub.cluster, hub.cluster.admin) as writer:
            writer.send_all([writer.encode_apply(objects, each, manager="hubtether") for each in manifests])


def _size(stored: Json) -> int:
    return len(json.dumps(stored, separators=(",", ":")))
