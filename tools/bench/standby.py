"""`fleet sync --watch` over many workers' sources: the first fill, one change, its connections and its memory."""

import itertools
import time
from collections.abc import Iterator, Sequence

from tools.lab import Fleet, Hub, Json, Objects, Operator, Scenario, wait_for_value

from . import process
from .content import config_map
from .enrolled import worker_name
from .probes import counting_connections
from .report import TIMING_HEADINGS, Figure, Timings, print_figures, print_heading, print_table, progress
from .stage import PATIENCE, changes
from tools.lab.sync_service import SyncService
from .wire import CONNECTIONS, Writer

_ENROLLED_AT_ONCE = 50  # The lab gives a command 90 s.
_POLL = 0.1  # Seconds between looks at the service, which shares its cores with the hubs.
_AFTER_WRITE = 0.05  # Seconds in which the work left over from one sample ends.

_Source = tuple[str, str]  # A namespace and a name.


def run(workers: int, sources: int, samples: int) -> None:
    few = max(workers // 10, 1)
    with Fleet.running(audited=False) as fleet, Scenario(fleet, relayed=False) as scenario:
        hubs = _Hubs(scenario)
        hubs.enroll(range(few))
        with SyncService(hubs.operator) as service:
            hubs.store(sources * few // workers)
            hubs.fill(service)
        connections_for_few = hubs.connections
        hubs.delete_sources()

        hubs.enroll(range(few, workers))
        with SyncService(hubs.operator) as service:
            floor_all = hubs.store(sources)
            fill = hubs.fill(service)
            progress(f"timing {samples} changes")
            floor_one, change = hubs.time_single_writes(samples)
            wait_for_value("what the standby lacks", lambda: service.backlog(hubs.standby), {})
            resident, peak = process.resident_mib(service.pid), process.peak_mib(service.pid)
            service.stop()
        hubs.check_that_they_are_equal()

    print_heading(
        f"`fleet sync --watch`, with {sources:,} sources of {workers} workers",
        "Each source is a ConfigMap of 1 KiB, each worker has a namespace, and no agent runs. The floor for the fill "
        f"is to store the sources on the Active, on {CONNECTIONS} connections. A single write runs from sending it "
        "until a watch on the standby shows it. Connections are the most that were open in a fill, to both hubs.",
    )
    timings = {
        "Floor: all sources": Timings([floor_all]),
        "Process start to a full standby": Timings([fill]),
        "Floor: one write to the standby": floor_one,
        "One change on the Active to the standby": change,
    }
    print_table(["Time", *TIMING_HEADINGS], [[name, *each.cells()] for name, each in timings.items()])
    print_figures(
        {
            "The first fill, against the floor": Figure(fill / floor_all, "×"),
            "One change, against one floor write": Figure(change.median / floor_one.median, "×", 3),
            f"Connections, with {few} of the workers": Figure(connections_for_few),
            f"Connections, with all {workers}": Figure(hubs.connections, at_most=connections_for_few),
            "Resident memory": Figure(resident, "MiB", 64),
            "Peak memory": Figure(peak, "MiB", 64),
        }
    )


class _Hubs:
    def __init__(self, scenario: Scenario) -> None:
        self.operator = Operator(scenario)
        del self.operator.fleet_file["election"]
        self.active, self.standby = scenario.hubs
        self.connections = 0  # In the last fill.
        self._namespaces: list[str] = []
        self._sources: list[_Source] = []

    def enroll(self, indexes: range) -> None:
        progress(f"enrolling {len(indexes)} workers")
        workers = [worker_name(index) for index in indexes]
        for first in range(0, len(workers), _ENROLLED_AT_ONCE):
            batch = workers[first : first + _ENROLLED_AT_ONCE]
            result = self.operator.run("enroll", *batch, "--hubs-only", "--out", self.operator.folder / batch[0])
            if result.returncode != 0:
                raise AssertionError(f"enrolling failed:\n{result.stderr}")
        self._namespaces += map(self.operator.sources_of, workers)

    def store(self, count: int) -> float:
        """On the Active alone, evenly over the workers. Returns how long that took."""
        progress(f"storing {count:,} sources on the Active")
        self._sources = [(ns, f"item-{index}") for index, ns in zip(range(count), itertools.cycle(self._namespaces))]
        with _writer(self.active) as writer:
            requests = [writer.encode_apply(_in(self.active, ns), config_map(name, "0")) for ns, name in self._sources]
            start = time.perf_counter()
            writer.send_all(requests)
            return time.perf_counter() - start

    def delete_sources(self) -> None:
        for hub in (self.active, self.standby):
            with _writer(hub) as writer:
                writer.send_all([writer.encode_delete(_in(hub, ns), name) for ns, name in self._sources])

    def fill(self, service: SyncService) -> float:
        """Starts the service. Returns how long it took until it had every source and record in step."""
        progress("filling the standby")
        start = time.perf_counter()
        service.start()
        with counting_connections(service, [self.active.cluster, self.standby.cluster], _POLL) as most:
            while (status := service.hub(self.standby))["inStep"] < len(self._sources) + len(self._namespaces):
                if status["leftAlone"] or time.perf_counter() - start > PATIENCE:
                    raise AssertionError(f"the standby does not fill: {status}")
                time.sleep(_POLL)
            seconds = time.perf_counter() - start
            time.sleep(3 * _POLL)  # So that even a small fill is sampled.
        self.connections = sum(most.values())
        return seconds

    def time_single_writes(self, samples: int) -> tuple[Timings, Timings]:
        """The floor's and the changes. They take turns, so that noise hits them alike."""
        floor, change = Timings(), Timings()
        scratch = self.standby.namespace, "scratch"  # No rule reads it.
        self.standby.config_maps.apply(scratch[1], **config_map(scratch[1], "0"))
        with (
            _writer(self.active) as on_active,
            _writer(self.standby) as on_standby,
            _in(self.standby, None).watch() as events,
        ):
            for value, source in zip(map(str, range(1, samples + 1)), itertools.cycle(self._sources)):
                floor.append(_time(on_standby, self.standby, scratch, value, events))
                change.append(_time(on_active, self.active, source, value, events))
        return floor, change

    def check_that_they_are_equal(self) -> None:
        """On the hubs themselves, whatever the service says."""
        for namespace in self._namespaces:
            if _data(_in(self.active, namespace).items()) != _data(_in(self.standby, namespace).items()):
                raise AssertionError(f"the hubs differ in {namespace}")


def _time(writer: Writer, hub: Hub, source: _Source, value: str, events: Iterator[Json]) -> float:
    """From sending the write until the watch shows it."""
    namespace, name = source
    request = writer.encode_apply(_in(hub, namespace), config_map(name, value))
    start = time.perf_counter()
    with writer.sending(request):
        next(each for each in changes(events) if each == (namespace, name, value))
        seconds = time.perf_counter() - start
    time.sleep(_AFTER_WRITE)
    return seconds


def _writer(hub: Hub) -> Writer:
    return Writer(hub.cluster, hub.cluster.admin)


def _in(hub: Hub, namespace: str | None) -> Objects:
    return hub.cluster.objects("v1", "ConfigMap", namespace)


def _data(items: Sequence[Json]) -> dict[str, Json]:
    return {each["metadata"]["name"]: each["data"] for each in items}
