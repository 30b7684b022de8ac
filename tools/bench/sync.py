"""Speed and memory at one size, beside the floor: the same writes made straight to the worker."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from tools.lab import Agent, Json, Objects
from tools.lab.scenario import RECORD_NAME
from tools.running import in_background

from . import process
from .report import TIMING_HEADINGS, Figure, Timings, print_figures, print_heading, print_table, progress
from .stage import ORIGIN, PATIENCE, Stage, changes, config_map
from .wire import CONNECTIONS

# Pauses, in seconds, in which the work left over from one sample ends before the next begins.
_AFTER_WRITE = 0.02
_AFTER_SWITCH = 0.25
_AFTER_BULK = 0.5
_HEALTH_INTERVAL = 0.02


@dataclass
class Results:
    size: int
    floor_all: Timings = field(default_factory=Timings)
    first_sync: Timings = field(default_factory=Timings)
    floor_one: Timings = field(default_factory=Timings)
    change: Timings = field(default_factory=Timings)
    drift: Timings = field(default_factory=Timings)
    promotion: Timings = field(default_factory=Timings)
    health: Timings = field(default_factory=Timings)
    floor_cpu: Timings = field(default_factory=Timings)
    agent_cpu: Timings = field(default_factory=Timings)
    resident_mib: float = 0
    peak_mib: float = 0


def measure(size: int, rounds: int, samples: int) -> Results:
    """`rounds` first syncs, then `samples` of each single write on the last round's agent."""
    progress(f"storing {size:,} objects on each hub")
    with Stage.running(size, audited=False) as stage:
        return _Run(stage).measure(rounds, min(samples, size - 1))


class _Run:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._results = Results(len(stage.names))

    def measure(self, rounds: int, samples: int) -> Results:
        self._warm_the_worker()
        for round_number in range(1, rounds + 1):
            progress(f"the floor and the first sync, {round_number} of {rounds}")
            written = self._time_floor()
            agent, synced = self._time_first_sync()
            if round_number < rounds:
                agent.stop()
        progress("single writes and promotions")
        self._time_single_writes(written, synced, samples)
        self._time_promotions(synced, max(samples // 4, 1))
        self._stage.wait_until_warm(agent)
        self._results.resident_mib = process.resident_mib(agent.pid)
        self._results.peak_mib = process.peak_mib(agent.pid)
        return self._results

    def _warm_the_worker(self) -> None:
        """A server's first writes are slow, and whoever came first would pay for them."""
        scratch = self._stage.worker.config_maps
        manifests = (config_map(name, "warm") for name in self._stage.names[:200])
        with self._stage.worker_writer() as writer:
            writer.send_all([writer.encode_apply(scratch, each) for each in manifests])

    def _time_floor(self) -> Objects:
        target = self._stage.config_maps_in(self._stage.new_namespace())
        with self._stage.worker_writer() as writer, target.watch(PATIENCE) as events:
            requests = [writer.encode_apply(target, each) for each in self._stage.contents(self._stage.active)]
            time.sleep(_AFTER_BULK)
            start, cpu_at_start = time.perf_counter(), time.process_time()
            with writer.sending_all(requests):
                self._see_all(events)
                self._results.floor_all.append(time.perf_counter() - start)
            self._results.floor_cpu.append(time.process_time() - cpu_at_start)
        return target

    def _time_first_sync(self) -> tuple[Agent, Objects]:
        namespace = self._stage.new_namespace()
        target, agent = self._stage.config_maps_in(namespace), self._stage.new_agent(namespace)
        time.sleep(_AFTER_BULK)
        with target.watch(PATIENCE) as events:
            start = time.perf_counter()
            agent.launch()
            with _probing_health(agent, self._results.health):
                self._see_all(events)
                self._results.first_sync.append(time.perf_counter() - start)
                self._stage.wait_until_warm(agent)
        self._results.agent_cpu.append(process.cpu_seconds(agent.pid))
        return agent, target

    def _see_all(self, events: Iterator[Json]) -> None:
        missing = set(self._stage.names)
        for _, name, _ in changes(events):
            missing.discard(name)
            if not missing:
                return

    def _time_single_writes(self, written: Objects, synced: Objects, samples: int) -> None:
        """The three take turns, so that noise hits them alike. Each object is used once: repeated drift is a fight."""
        stage, results = self._stage, self._results
        with (
            stage.worker_writer() as on_worker,
            stage.hub_writer(stage.active) as on_active,
            stage.hub_writer(stage.standby) as on_standby,
            written.watch() as floor_events,
            synced.watch() as events,
        ):
            for name in stage.names[1 : samples + 1]:
                changed, drifted = config_map(name, "second"), config_map(name, "drift")

                write = on_worker.sending(on_worker.encode_apply(written, changed))
                results.floor_one.append(_time(write, floor_events, name, "second", _AFTER_WRITE))

                write = on_active.sending(on_active.encode_apply(stage.active.config_maps, changed))
                results.change.append(_time(write, events, name, "second", _AFTER_WRITE))

                write = on_worker.sending(on_worker.encode_apply(synced, drifted))
                results.drift.append(_time(write, events, name, "second", _AFTER_WRITE))

                # The standby keeps up, as a mirror of the Active would.
                with on_standby.sending(on_standby.encode_apply(stage.standby.config_maps, changed)):
                    time.sleep(_AFTER_WRITE)

    def _time_promotions(self, synced: Objects, samples: int) -> None:
        stage = self._stage
        hub_a, hub_b = stage.scenario.hubs
        with stage.hub_writer(hub_a) as on_hub_a, stage.hub_writer(hub_b) as on_hub_b, synced.watch() as events:
            for _ in range(samples):
                claim, hub = stage.next_claim(), stage.active
                writer = on_hub_a if hub is hub_a else on_hub_b
                write = writer.sending(writer.encode_status(hub.records, RECORD_NAME, activeController=claim))
                self._results.promotion.append(_time(write, events, ORIGIN, hub.name, _AFTER_SWITCH))


def _time(write: AbstractContextManager[None], events: Iterator[Json], name: str, value: str, pause: float) -> float:
    """From sending the write until the watch shows that value. A change to any other object is an error."""
    start = time.perf_counter()
    with write:
        for _, seen, seen_value in changes(events):
            if seen != name:
                raise AssertionError(f"{seen} was written when only {name} should have been")
            if seen_value == value:
                break
        elapsed = time.perf_counter() - start
    time.sleep(pause)
    return elapsed


def _probing_health(agent: Agent, timings: Timings) -> AbstractContextManager[None]:
    """Asks for /healthz while the block runs, on a new connection each time as the kubelet does."""

    def probe(finished: threading.Event) -> None:
        agent.wait_until_listening()
        while True:
            start = time.perf_counter()
            if (status := agent.http("/healthz")[0]) != 200:
                raise AssertionError(f"/healthz answered {status}")
            timings.append(time.perf_counter() - start)
            if finished.wait(_HEALTH_INTERVAL):
                return

    return in_background(probe)


def print_results(results: Results, figures: dict[str, Figure]) -> None:
    print_heading(
        f"{results.size:,} ConfigMaps of 1 KiB",
        f"The floor is server-side apply straight to the worker, on {CONNECTIONS} connections. Every time runs from "
        "sending the write, or starting the process, until a watch on the worker shows the result.",
    )
    timings = {
        "Floor: all objects": results.floor_all,
        "Process start to all synced": results.first_sync,
        "Floor: one write": results.floor_one,
        "One hub change to the worker": results.change,
        "Promotion to the one differing object": results.promotion,
        "Drift, and its repair": results.drift,
        "/healthz during the first sync": results.health,
        "Processor time of the agent's first sync": results.agent_cpu,
    }
    print_table(["Time", *TIMING_HEADINGS], [[name, *each.cells()] for name, each in timings.items()])
    # Python cannot use more than one core, so well under 100% shows that the server was the limit.
    client_load = Figure(100 * sum(results.floor_cpu) / sum(results.floor_all), "% of a core")
    print_figures({**figures, "The floor's client was busy": client_load})


def base_figures(results: Results) -> dict[str, Figure]:
    all_writes, one_write = results.floor_all.median, results.floor_one.median
    return {
        "Start to all synced, against the floor": Figure(results.first_sync.median / all_writes, "×", 1.5),
        "One hub change, against one floor write": Figure(results.change.median / one_write, "×", 2.8),
        "Promotion, against one floor write": Figure(results.promotion.median / one_write, "×", 8),
        "Drift repair, against one floor write": Figure(results.drift.median / one_write, "×", 5),
        "Resident memory, both hubs warm": Figure(results.resident_mib, "MiB", 20),
        "Peak memory": Figure(results.peak_mib, "MiB"),
    }


def scaling_figures(results: Results, base: Results, *, with_targets: bool) -> dict[str, Figure]:
    def figure(value: float, unit: str, at_most: float) -> Figure:
        return Figure(value, unit, at_most if with_targets else None)

    against, linear = f"against {base.size:,} objects", results.size / base.size
    return {
        "Start to all synced, against the floor": Figure(results.first_sync.median / results.floor_all.median, "×"),
        f"Start to all synced, {against}": figure(results.first_sync.median / base.first_sync.median, "×", linear),
        f"The floor, {against}": Figure(results.floor_all.median / base.floor_all.median, "×"),
        f"Promotion, {against}": figure(results.promotion.median / base.promotion.median, "×", 2),
        "Slowest /healthz during the first sync": figure(1000 * max(results.health), "ms", 50),
        "Resident memory, both hubs warm": figure(results.resident_mib, "MiB", 64),
        "Peak memory": figure(results.peak_mib, "MiB", 96),
    }
