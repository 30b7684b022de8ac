"""A real drill: enrolled workers follow `fleet promote` there and back. And what their reports cost a hub."""

import statistics
import subprocess
import sys
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from tools.lab import Hub, Json, Objects

from . import hub_load, process
from .enrolled import OBJECTS, EnrolledFleet
from .hub_load import Load
from .report import TIMING_HEADINGS, Timings, duration, number, print_heading, print_table, progress
from .stage import POLL_INTERVAL, changes

_AFTERMATH = 3.0  # Seconds after the switch, for the last reports: an agent writes at most one a second.
_LONGEST_SILENCE = 60.0


def run(count: int, drills: int, busy: int, rests: int, seconds: float) -> None:
    progress(f"enrolling {count} workers")
    with EnrolledFleet.running(count) as fleet:
        drill = _Drill(fleet)
        hub_a, hub_b = fleet.hubs
        fleet.start()
        fleet.promote(hub_a)  # So that the records have claims, and hub-b is a standby.
        fleet.wait_until_all_follow(hub_a)
        with _busy_processes(busy):
            for turn in range(1, drills + 1):
                progress(f"drill {turn} of {drills}: starting {count} agents at once")
                drill.start()
                drill.promote(hub_b, hub_a)
                drill.promote(hub_a, hub_b)
        if drills:
            drill.print_promotions(busy)
        for reporting in (False, True) * rests:
            progress(f"resting for {seconds:g} s with reports {'on' if reporting else 'off'}")
            drill.rest(seconds, reporting=reporting)
    if rests:
        drill.print_rests(seconds)


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    with ExitStack() as running:
        for _ in range(count):
            running.callback(running.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        yield


class _Drill:
    def __init__(self, fleet: EnrolledFleet) -> None:
        self._fleet = fleet
        self._reported, self._synced, self._command = Timings(), Timings(), Timings()
        self._started = Timings()
        self._on_promoted: list[Load] = []
        self._on_demoted: list[Load] = []
        self._at_rest: dict[bool, list[Load]] = {False: [], True: []}  # By whether reports are on; both hubs'.
        self._connections: dict[bool, float] = {}

    def start(self) -> None:
        self._fleet.stop()
        start = time.perf_counter()
        self._fleet.start()
        self._started.append(time.perf_counter() - start)
        progress(f"all report well after {duration(self._started[-1])}")

    def promote(self, hub: Hub, demoted: Hub) -> None:
        fleet = self._fleet
        config_maps = fleet.operator.scenario.worker.cluster.objects("v1", "ConfigMap")
        waiting = {(fleet.operator.apps_of(worker), name) for worker in fleet.workers for name in OBJECTS}
        version = config_maps.client.request("GET", f"{config_maps.path}?limit=1")["metadata"]["resourceVersion"]

        def command() -> None:
            self._reported.append(fleet.promote(hub))
            self._command.append(time.perf_counter() - start)

        with (
            hub_load.measuring([hub.cluster, demoted.cluster], [self._on_promoted, self._on_demoted], per_second=False),
            closing(_events(config_maps, version)) as events,
            ThreadPoolExecutor(1) as pool,
        ):
            start = time.perf_counter()
            running = pool.submit(command)
            try:
                for namespace, name, value in changes(events):
                    if value == hub.name:
                        waiting.discard((namespace, name))
                    if not waiting or (running.done() and running.exception()):
                        break
                self._synced.append(time.perf_counter() - start)
            finally:
                running.result()  # If it failed, that says more than the watch's timeout.
            time.sleep(_AFTERMATH)
        progress(f"{hub.name}: followed in {duration(self._reported[-1])}, synced in {duration(self._synced[-1])}")
        fleet.wait_until_all_follow(hub)
        for worker in fleet.workers:
            if (values := {fleet.operator.value(worker, name) for name in OBJECTS}) != {hub.name}:
                raise AssertionError(f"{worker} followed {hub.name}, and now has objects from {values}")

    def rest(self, seconds: float, *, reporting: bool) -> None:
        """The agents start afresh, so that every rest sees the same stretch of their lives."""
        self._fleet.start(reporting=reporting)
        time.sleep(POLL_INTERVAL)
        hubs = [hub.cluster for hub in self._fleet.hubs]
        with hub_load.measuring(hubs, [self._at_rest[reporting]] * len(hubs), per_second=True):
            time.sleep(seconds)
        if not reporting and any(load[hub_load.REPORTS] for load in self._at_rest[False]):
            raise AssertionError("reports were written while they were off")
        self._connections[reporting] = statistics.mean(
            process.connections(agent.pid, hub.port) for agent in self._fleet.agents for hub in hubs
        )

    def print_promotions(self, busy: int) -> None:
        print_heading(
            f"A drill with {len(self._fleet.workers)} enrolled workers, beside {busy} busy processes",
            f"Each has its own credentials and {len(OBJECTS)} objects that differ between the hubs. Unlike real "
            "workers, all share one API server. Times run from starting the command, but for the one that it reports, "
            "which runs from its first claim.",
        )
        timings = {
            "`fleet enroll`, one worker": self._fleet.enrollments,
            "From starting all agents until all report well": self._started,
            "`fleet promote`: all have followed, as it reports": self._reported,
            "`fleet promote`: until it exits": self._command,
            "Until every object has the new hub's content": self._synced,
        }
        print_table(["Time", *TIMING_HEADINGS], [[name, *each.cells()] for name, each in timings.items()])

        print(
            f"Loads are medians, with their range. A promotion's lasts until {_AFTERMATH:g} s after the switch, and "
            "includes the command's requests. Traffic is all that the API server reads and writes, with clients and "
            "etcd.\n"
        )
        names = list(self._on_promoted[0])
        print_table(
            ["In one promotion", "The promoted hub", "The other"],
            [[name, _spread(self._on_promoted, name), _spread(self._on_demoted, name)] for name in names],
        )

    def print_rests(self, seconds: float) -> None:
        print_heading(
            f"What the reports of {len(self._fleet.workers)} workers cost a hub",
            f"Medians, with their range. Each rest lasts {seconds:g} s, and gives a sample for each hub.",
        )
        off, on = self._at_rest[False], self._at_rest[True]
        rows = [[name, _spread(off, name), _spread(on, name), _difference(off, on, name)] for name in on[0]]
        without, with_reports = self._connections[False], self._connections[True]
        rows.append(["(Connections of one agent)", *map(number, (without, with_reports, with_reports - without))])
        print_table(["At rest, each hub, in a second", "Reports off", "Reports on", "Added"], rows)


def _events(objects: Objects, version: str) -> Generator[Json, None, None]:
    """Every change since `version`. An API server ends a watch that it cannot serve fast enough, so this resumes."""
    while True:
        with objects.client.stream(f"{objects.path}?watch=true&resourceVersion={version}", _LONGEST_SILENCE) as events:
            for event in events:
                yield event
                version = event["object"]["metadata"]["resourceVersion"]


def _spread(loads: list[Load], name: str) -> str:
    values = [load[name] for load in loads]
    return f"{number(statistics.median(values))} ({number(min(values))} to {number(max(values))})"


def _difference(off: list[Load], on: list[Load], name: str) -> str:
    """Only if every sample with reports is above every sample without."""
    without, with_reports = ([load[name] for load in loads] for loads in (off, on))
    if min(with_reports) <= max(without):
        return "within the noise"
    return number(statistics.median(with_reports) - statistics.median(without))
