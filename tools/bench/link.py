"""The mirror rule with hubs that are far away. The worker is near, and the benchmark writes straight to the hubs."""

import json
import math
import statistics
import time

from tools.lab import Agent, Json, Relay, wait_for_value
from tools.lab.programs import program

from . import content
from .command import Command
from .probes import slowest_health
from .report import Figure, Timings, number, print_figures, print_heading, progress
from .rules import Mirror
from .stage import PATIENCE, POLL_INTERVAL, Stage
from .timer import Timer, Times

_ROUND_TRIP = 0.08
_BITS_PER_SECOND = 2e6
_CHANGES_WHILE_LOST = 5
_IDLE_BYTES = 8192  # More than a poll and a few bookmarks.


class _MirrorOfText(Mirror):
    def copy(self, name: str, value: str) -> Json:
        return content.config_map(name, value, content.settings)


def run(size: int, rounds: int, samples: int, outage: float) -> None:
    progress(f"storing {size:,} ConfigMaps on each hub")
    with Stage.running(size, audited=False, rule=_MirrorOfText) as stage:
        print_heading(
            f"{size:,} ConfigMaps over a link of {_ROUND_TRIP * 1000:g} ms and {_BITS_PER_SECOND / 1e6:g} Mbit/s",
            "Each holds 1 KiB of settings. Each hub has a link of its own, which its connections share in turns. Bytes "
            "are those that a hub sends, with TLS.",
        )
        links = _Links(stage)
        agent, listed_bytes = links.cold_start(rounds)
        links.single_writes(samples)
        links.lose(agent, outage, listed_bytes)


class _Links:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._relays: dict[str, Relay] = {}
        for hub, config in zip(stage.scenario.hubs, stage.scenario.config["hubs"]):
            relay = self._relays[hub.name] = stage.scenario.new_relay(hub.cluster)
            config["addresses"] = [relay.address]
        self._set_speed(_ROUND_TRIP, _BITS_PER_SECOND)

    def cold_start(self, rounds: int) -> tuple[Agent, float]:
        """Returns the last round's agent, and the bytes of kubectl's list."""
        stage, timer = self._stage, Timer(self._stage)
        relay, kubectl = self._relays[stage.active.name], self._kubectl()
        kubectl_bytes, agent_bytes = [], []
        timer.warm_the_worker()
        kubectl.run(timed=False)  # It fills kubectl's cache of discovery.
        for round_number in range(1, rounds + 1):
            progress(f"kubectl, the floor and a cold start, {round_number} of {rounds}")
            before = relay.bytes_down
            if (listed := len(json.loads(kubectl.run(timed=True))["items"])) != len(stage.names):
                raise AssertionError(f"kubectl listed {listed} ConfigMaps")
            kubectl_bytes.append(relay.bytes_down - before)
            timer.time_floor()
            before = relay.bytes_down
            agent = timer.time_first_sync()
            agent_bytes.append(relay.bytes_down - before)
            if round_number < rounds:
                agent.stop()
                stage.delete_copies()

        times, listed_bytes, fetched = timer.times, statistics.median(kubectl_bytes), statistics.median(agent_bytes)
        together = kubectl.timings.median + times.floor_all.median
        print_figures(
            {
                "`kubectl get -o json`": Figure(kubectl.timings.median, "s"),
                "The floor": Figure(times.floor_all.median, "s"),
                "Cold start to all synced": Figure(times.first_sync.median, "s"),
                "Cold start, against those two together": Figure(times.first_sync.median / together, "×", 1.5),
                "kubectl fetched": Figure(listed_bytes / 1024, "KiB"),
                "The agent fetched from the Active": Figure(fetched / 1024, "KiB"),
                "The agent's bytes, against kubectl's": Figure(fetched / listed_bytes, "×", 1.5),
                "Slowest /healthz": slowest_health(times.health),
            }
        )
        return agent, listed_bytes

    def single_writes(self, samples: int) -> None:
        """The same agent and relays are timed with no delay too, which leaves what the link adds."""
        progress("changes and promotions")
        far = self._time_single_writes(samples, lag=2 * _ROUND_TRIP)
        self._set_speed(0, math.inf)
        near = self._time_single_writes(samples, lag=0)
        self._set_speed(_ROUND_TRIP, _BITS_PER_SECOND)

        def figures(name: str, far: Timings, near: Timings, at_most: float) -> dict[str, Figure]:
            return {
                name: Figure(1000 * far.median, "ms", at_most),
                f"{name}, with no delay": Figure(1000 * near.median, "ms"),
                f"{name}, in round trips": Figure((far.median - near.median) / _ROUND_TRIP),
            }

        change = figures("One change", far.change, near.change, 140)
        print_figures(change | figures("A promotion", far.promotion, near.promotion, 180))

    def lose(self, agent: Agent, seconds: float, listed_bytes: float) -> None:
        """Both links at once, as when the worker's uplink fails: bytes wait, and nothing is refused."""
        progress(f"losing the links for {seconds:g} s")
        stage = self._stage
        stage.wait_until_warm(agent)
        before = {name: relay.bytes_down for name, relay in self._relays.items()}
        for relay in self._relays.values():
            relay.hang()
        changed = dict(stage.next_change() for _ in range(_CHANGES_WHILE_LOST))
        for hub in stage.scenario.hubs:
            stage.store(hub, (stage.rule.source(*each) for each in changed.items()))
        time.sleep(seconds)

        start = time.perf_counter()
        for relay in self._relays.values():
            relay.resume()
        for name, value in changed.items():
            wait_for_value(f"{name} on the worker", lambda: stage.worker.value(name), value, PATIENCE)
        converged = time.perf_counter() - start
        stage.wait_until_warm(agent)
        self._wait_until_idle()

        lost = f"Lost for {number(seconds)} s"
        figures = {f"{lost}: from its return until {len(changed)} changes have arrived": Figure(converged, "s")}
        for role, hub in (("the Active", stage.active), ("the standby", stage.standby)):
            fetched = self._relays[hub.name].bytes_down - before[hub.name]
            figures[f"{lost}: fetched from {role}"] = Figure(fetched / 1024, "KiB")
            # Every object's metadata and the new handshakes fit in this; the objects do not.
            figures[f"{lost}: from {role}, against kubectl's list"] = Figure(fetched / listed_bytes, "×", 0.33)
        print_figures(figures)

    def _time_single_writes(self, samples: int, lag: float) -> Times:
        timer = Timer(self._stage, lag)
        timer.time_single_writes(min(samples, len(self._stage.names) - 1))
        timer.time_promotions(samples)
        return timer.times

    def _wait_until_idle(self) -> None:
        """A watch may wait for a poll interval before it lists again."""
        while True:
            before = [relay.bytes_down for relay in self._relays.values()]
            time.sleep(POLL_INTERVAL + 1)
            if all(relay.bytes_down - each < _IDLE_BYTES for relay, each in zip(self._relays.values(), before)):
                return

    def _set_speed(self, round_trip: float, bits_per_second: float) -> None:
        for relay in self._relays.values():
            relay.slow_down(round_trip, bits_per_second / 8, shared=True)

    def _kubectl(self) -> Command:
        hub, folder = self._stage.active, self._stage.scenario.folder
        endpoint = self._relays[hub.name].endpoint
        kubeconfig = hub.cluster.write_kubeconfig(folder / "far.kubeconfig", hub.identity.token, endpoint)
        what = "get", "configmaps", "-l", self._stage.rule.options()["labelSelector"], "-o", "json"
        return Command(folder, program("kubectl"), "--kubeconfig", kubeconfig, "-n", hub.namespace, *what)
