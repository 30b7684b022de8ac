"""Times what the agent does on a stage, and the floor: the same writes made straight to the worker."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from tools.lab import Agent, Json

from . import process
from .probes import probing_health
from .report import Timings
from .stage import ORIGIN, PATIENCE, Stage, changes

# Pauses, in seconds, in which the work left over from one sample ends before the next begins.
_AFTER_WRITE = 0.02
_AFTER_SWITCH = 0.25  # For each thousand sources: the agent then lists them all, as its proof.
_AFTER_BULK = 0.5


@dataclass
class Times:
    floor_all: Timings = field(default_factory=Timings)
    first_sync: Timings = field(default_factory=Timings)
    floor_one: Timings = field(default_factory=Timings)
    change: Timings = field(default_factory=Timings)
    drift: Timings = field(default_factory=Timings)
    promotion: Timings = field(default_factory=Timings)
    health: Timings = field(default_factory=Timings)
    floor_cpu: Timings = field(default_factory=Timings)
    agent_cpu: Timings = field(default_factory=Timings)


class Timer:
    """Each method adds to `times`. `lag` lengthens the pauses between samples, for hubs that are far away."""

    def __init__(self, stage: Stage, lag: float = 0) -> None:
        self._stage = stage
        self._rule = stage.rule
        self._lag = lag
        self.times = Times()

    def warm_the_worker(self) -> None:
        """A server's first writes are slow, and whoever came first would pay for them."""
        copies, names = self._stage.copies, self._stage.names[:200]
        with self._stage.worker_writer() as writer:
            writer.send_all([self._rule.encode_creation(writer, copies, name, "warm") for name in names])
            writer.send_all([writer.encode_delete(copies, name) for name in names])

    def time_floor(self) -> None:
        """It deletes what it wrote, so that the agent finds the worker as the floor did."""
        stage = self._stage
        with stage.worker_writer() as writer, stage.copies.watch(PATIENCE) as events:
            values = stage.first_values(stage.active)
            requests = [self._rule.encode_creation(writer, stage.copies, *each) for each in values.items()]
            time.sleep(_AFTER_BULK)
            start, cpu_at_start = time.perf_counter(), time.process_time()
            with writer.sending_all(requests):
                self._see_all(events)
                self.times.floor_all.append(time.perf_counter() - start)
            self.times.floor_cpu.append(time.process_time() - cpu_at_start)
        stage.delete_copies()

    def time_first_sync(self) -> Agent:
        """Returns the agent, which is warm and still running."""
        agent = self._stage.new_agent()
        time.sleep(_AFTER_BULK)
        with self._stage.copies.watch(PATIENCE) as events:
            start = time.perf_counter()
            agent.launch()
            with probing_health(agent, self.times.health):
                self._see_all(events)
                self.times.first_sync.append(time.perf_counter() - start)
                self._stage.wait_until_warm(agent)
        self.times.agent_cpu.append(process.cpu_seconds(agent.pid))
        return agent

    def time_single_writes(self, samples: int) -> None:
        """The floor's, a change and drift take turns, so that noise hits them alike."""
        stage, rule, times = self._stage, self._rule, self.times
        scratch = stage.copies_in(stage.new_namespace())
        with (
            stage.worker_writer() as on_worker,
            stage.hub_writer(stage.active) as on_active,
            stage.hub_writer(stage.standby) as on_standby,
        ):
            on_worker.send_all([rule.encode_creation(on_worker, scratch, ORIGIN, "first")])
            with scratch.watch() as floor_events, stage.copies.watch() as events:
                for _ in range(samples):
                    name, value = stage.next_change()
                    source = rule.source(name, value)

                    write = on_worker.sending(rule.encode_change(on_worker, scratch, ORIGIN, value))
                    times.floor_one.append(self._time(write, floor_events, ORIGIN, value, _AFTER_WRITE))

                    write = on_active.sending(on_active.encode_apply(rule.sources(stage.active), source))
                    times.change.append(self._time(write, events, name, value, _AFTER_WRITE))

                    write = on_worker.sending(rule.encode_change(on_worker, stage.copies, name, "drift"))
                    times.drift.append(self._time(write, events, name, value, _AFTER_WRITE))

                    # The standby keeps up, as a mirror of the Active would.
                    with on_standby.sending(on_standby.encode_apply(rule.sources(stage.standby), source)):
                        time.sleep(_AFTER_WRITE + self._lag)
        scratch.delete(ORIGIN)

    def time_promotions(self, samples: int) -> None:
        stage = self._stage
        hub_a, hub_b = stage.scenario.hubs
        pause = _AFTER_SWITCH * max(len(stage.names) / 1000, 1)
        with stage.hub_writer(hub_a) as on_hub_a, stage.hub_writer(hub_b) as on_hub_b, stage.copies.watch() as events:
            for _ in range(samples):
                claim, hub = stage.next_claim(), stage.active
                writer = on_hub_a if hub is hub_a else on_hub_b
                write = writer.sending(self._rule.encode_claim(writer, hub, claim))
                self.times.promotion.append(self._time(write, events, ORIGIN, hub.name, pause))

    def _see_all(self, events: Iterator[Json]) -> None:
        missing = set(self._stage.names)
        for _, name, value in changes(events, self._rule.value_of):
            if value is not None:
                missing.discard(name)
            if not missing:
                return

    def _time(
        self, write: AbstractContextManager[None], events: Iterator[Json], name: str, value: str, pause: float
    ) -> float:
        """From sending the write until the watch shows that value. A change to any other object is an error."""
        start = time.perf_counter()
        with write:
            for _, seen, seen_value in changes(events, self._rule.value_of):
                if seen != name:
                    raise AssertionError(f"{seen} was written when only {name} should have been")
                if seen_value == value:
                    break
            elapsed = time.perf_counter() - start
        time.sleep(pause + self._lag)
        return elapsed
