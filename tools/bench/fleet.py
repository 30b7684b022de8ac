"""Many agents on one pair of hubs: how soon all have switched, and what each costs a hub."""

import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import process
from .report import TIMING_HEADINGS, Timings, number, print_heading, print_table, progress
from .stage import ORIGIN, PATIENCE, POLL_INTERVAL, Stage, changes

_SWITCHES = 5
_AFTER_SWITCH = 1.0
_PROJECTED_WORKERS = 5000


def run(count: int, seconds: float) -> None:
    progress(f"starting {count} agents")
    with Stage.running(1, audited=True) as stage:
        fleet = _Fleet(stage, count)
        with fleet.counting("Requests to start"):
            fleet.start()
        time.sleep(POLL_INTERVAL)
        progress(f"idling for {seconds:g} s")
        with fleet.counting("Requests a minute, at rest", divided_by=seconds / 60):
            time.sleep(seconds)
        fleet.count_connections("Connections, at rest")
        progress(f"switching {_SWITCHES} times")
        for _ in range(_SWITCHES):
            fleet.switch()
    fleet.print_results()


class _Fleet:
    def __init__(self, stage: Stage, count: int) -> None:
        self._stage = stage
        self._records = [f"worker-{index}" for index in range(1, count + 1)]
        self._namespaces = [stage.new_namespace() for _ in self._records]
        self._agents = [
            stage.new_agent(record, toNamespace=namespace) for record, namespace in zip(self._records, self._namespaces)
        ]
        self._one_switched, self._all_switched = Timings(), Timings()
        self._costs: dict[str, list[tuple[float, float]]] = {}  # For one agent: on the Active, and on the standby.
        for hub in stage.scenario.hubs:
            for record in self._records:
                hub.records.apply(record, spec={})
                hub.store_claim(stage.active.claim(), record)

    def start(self) -> None:
        for agent in self._agents:
            agent.launch()
        for agent in self._agents:
            self._stage.wait_until_warm(agent)

    def switch(self) -> None:
        """Writes the new claim on every record, as a hub's controller does when it is promoted."""
        claim, hub = self._stage.next_claim(), self._stage.active
        waiting = set(self._namespaces)
        with (
            self._stage.hub_writer(hub) as writer,
            self._stage.copies_in(None).watch(PATIENCE) as events,
            self.counting("Requests in a switch"),
        ):
            requests = [writer.encode_status(hub.records, record, activeController=claim) for record in self._records]
            start = time.perf_counter()
            with writer.sending_all(requests):
                for namespace, name, value in changes(events):
                    if namespace in waiting and (name, value) == (ORIGIN, hub.name):
                        waiting.remove(namespace)
                        self._one_switched.append(time.perf_counter() - start)
                    if not waiting:
                        break
            self._all_switched.append(self._one_switched[-1])
            time.sleep(_AFTER_SWITCH)

    @contextmanager
    def counting(self, name: str, divided_by: float = 1) -> Iterator[None]:
        """Notes the requests that the hubs get while the block runs."""
        trails = self._stage.active.audit(), self._stage.standby.audit()
        yield
        active, standby = (len(trail.requests()) / len(self._agents) / divided_by for trail in trails)
        self._costs.setdefault(name, []).append((active, standby))

    def count_connections(self, name: str) -> None:
        active, standby = (
            statistics.mean(process.connections(agent.pid, hub.cluster.port) for agent in self._agents)
            for hub in (self._stage.active, self._stage.standby)
        )
        self._costs[name] = [(active, standby)]

    def print_results(self) -> None:
        print_heading(
            f"{len(self._agents)} agents on one pair of hubs",
            "Each has its own record and one rule. Unlike real workers, all share one credential and one worker API "
            "server. Times run from sending the first record's claim. A switch's requests include polls that fell due.",
        )
        timings = {"Until an agent has switched": self._one_switched, "Until all have switched": self._all_switched}
        print_table(["Time", *TIMING_HEADINGS], [[name, *each.cells()] for name, each in timings.items()])
        rows = []
        for name, samples in self._costs.items():
            active, standby = (statistics.median(each[role] for each in samples) for role in (0, 1))
            rows.append([name, number(active), number(standby), number(active * _PROJECTED_WORKERS)])
        print_table(["For each agent", "Active", "Standby", f"Active × {_PROJECTED_WORKERS:,}, not measured"], rows)
