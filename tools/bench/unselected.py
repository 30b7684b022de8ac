"""What a large bundle costs a worker that it does not select, against one that it does."""

import base64
import gzip
import itertools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from tools.lab import Json, wait_for_value

from . import charts, process, traffic
from .enrolled import CANARIES, EnrolledFleet, site_of
from .report import Figure, print_columns, print_heading, progress

_APP = "large"
_OTHERS = "ring=elsewhere"
_SAMPLES = 3
_PATIENCE = 90.0
_QUIET = 0.3  # Seconds in which the agent does next to nothing, when it has dealt with a bundle.

_SELECTED = "A new revision that selects it"
_NEW_REVISION = "A new revision for other workers"
_NEW_APP = "A new application for other workers"


class _Cost(NamedTuple):
    cpu_seconds: float
    renderings: float
    received: int


def run(chart: charts.LargeChart) -> None:
    progress("storing large bundles for one worker, and for others")
    with EnrolledFleet.running(1, with_bundles=True) as fleet:
        fleet.start()
        fleet.promote(fleet.hubs[0])
        bundles = _Bundles(fleet, chart)
        columns = {"Gzipped": bundles.measure(_gzipped), "Plain": bundles.measure(_plain)}
    print_heading(
        "A bundle that does not select the worker",
        f"It has {chart.manifests:,} manifests in 1 MiB, and both hubs get it. The worker has an earlier revision, "
        f"from which the one that selects it differs in one object. Medians of {_SAMPLES}. A bundle that is not "
        "selected is still downloaded, and its JSON is read.",
    )
    print_columns(columns)


def _plain(text: str) -> Json:
    return {"data": {"all.yaml": text}}


def _gzipped(text: str) -> Json:
    return {"binaryData": {"all.yaml.gz": base64.b64encode(gzip.compress(text.encode())).decode()}}


class _Bundles:
    def __init__(self, fleet: EnrolledFleet, chart: charts.LargeChart) -> None:
        self._fleet, self._chart = fleet, chart
        (self._agent,), (self._worker,) = fleet.agents, fleet.workers
        self._revisions = itertools.count(1)
        self._applied = 0
        self._store(_APP, CANARIES, _gzipped)

    def measure(self, pack: Callable[[str], Json]) -> dict[str, Figure]:
        costs: dict[str, list[_Cost]] = defaultdict(list)
        for _ in range(_SAMPLES):
            costs[_SELECTED].append(self._store(_APP, CANARIES, pack))
            costs[_NEW_REVISION].append(self._store(_APP, _OTHERS, pack))
            costs[_NEW_APP].append(self._store(f"other-{self._applied}", _OTHERS, pack))
        figures = {}
        for what, each in costs.items():
            cpu_seconds, renderings, received = (statistics.median(column) for column in zip(*each))
            figures[f"{what}: received"] = Figure(received / 1024, "KiB")
            figures[f"{what}: processor time"] = Figure(1000 * cpu_seconds, "ms")
            figures[f"{what}: renderings"] = Figure(renderings, at_most=None if what == _SELECTED else 0)
        return figures

    def _store(self, app: str, selector: str, pack: Callable[[str], Json]) -> _Cost:
        """Only the kernel is asked while the clock runs: an answer on /metrics is work for the agent."""
        fleet, agent, revision = self._fleet, self._agent, next(self._revisions)
        files = pack(self._chart.text(app, revision))
        marks = {"app": app, "revision": str(revision), "workers": selector}
        metadata = {
            "labels": {"hubtether.io/bundle": "true"},
            "annotations": {f"hubtether.io/{key}": value for key, value in marks.items()},
        }
        if selector == CANARIES:
            self._applied = revision
        renderings = self._renderings()
        with traffic.counting([agent], fleet.hubs) as counted:
            cpu_seconds = process.cpu_seconds(agent.pid)
            for hub in reversed(fleet.hubs):
                fleet.operator.bundles(hub).create(f"{app}.v{revision}", metadata=metadata, **files)
            wait_for_value("the worker's release", self._release, self._wanted(), _PATIENCE)
            cpu_seconds = self._cpu_seconds_when_quiet() - cpu_seconds
        renderings = self._renderings() - renderings

        size = sum(len(file) for section in files.values() for file in section.values())
        if any(each.down < size for each in counted.values()):
            raise AssertionError(f"the agent did not get the bundle's {size} bytes from each hub: {counted}")
        if self._release() != self._wanted() or (selector == CANARIES and renderings == 0):
            raise AssertionError(f"after {app}.v{revision} and {renderings} renderings, it has {self._release()}")
        agent.wait_until_settled(_PATIENCE)
        return _Cost(cpu_seconds, renderings, sum(each.down for each in counted.values()))

    def _release(self) -> str | None:
        return self._fleet.operator.value(self._worker, _APP)

    def _wanted(self) -> str:
        return charts.mark(self._applied, site_of(self._worker))

    def _renderings(self) -> float:
        return self._agent.metrics()["hubtether_renderings_total"]

    def _cpu_seconds_when_quiet(self) -> float:
        while True:
            before = process.cpu_seconds(self._agent.pid)
            time.sleep(_QUIET)
            if (after := process.cpu_seconds(self._agent.pid)) - before < _QUIET / 100:
                return after
