"""Workers that `fleet enroll` has made, each with a real agent, default settings and a few objects."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tools.lab import Agent, Fleet, Hub, Json, Operator, Scenario, wait_for_value

from .content import config_map
from .report import Timings
from .stage import PATIENCE

OBJECTS = ["item-0", "item-1", "item-2"]  # Of each worker. Every one has its hub's name as its value.
_STARTED_AT_ONCE = 5  # On a small machine, a hundred agents' handshakes would outlast their timeouts.


def worker_name(index: int) -> str:
    return f"worker-{index:05}"


class EnrolledFleet:
    def __init__(self, scenario: Scenario, count: int) -> None:
        self.operator = Operator(scenario)
        self.hubs = scenario.hubs
        self.workers = [worker_name(index) for index in range(count)]
        self.enrollments = Timings()
        self.agents: list[Agent] = []
        del self.operator.fleet_file["election"]
        for worker in self.workers:
            self._enroll(worker)

    @staticmethod
    @contextmanager
    def running(count: int) -> Iterator["EnrolledFleet"]:
        """The agents are not started yet."""
        with Fleet.running(audited=False) as fleet, Scenario(fleet, relayed=False) as scenario:
            yield EnrolledFleet(scenario, count)

    def start(self, *, reporting: bool = True) -> None:
        """Starts every agent afresh, and waits until each has synced and knows how the standby differs."""
        for agent in self.agents:
            agent.stop()
        for first in range(0, len(self.agents), _STARTED_AT_ONCE):
            batch = self.agents[first : first + _STARTED_AT_ONCE]
            for agent in batch:
                config: Json = agent.config
                config["report"] = reporting
                agent.save_config()
                agent.launch()
            for agent in batch:
                agent.wait_until_listening()
                agent.wait_until_settled(PATIENCE)
                wait_for_value("what a switch would change", lambda: _would_change(agent), len(OBJECTS), PATIENCE)
        if reporting:
            wait_for_value("the exit status of `fleet status`", lambda: self.operator.run("status").returncode, 0)

    def promote(self, hub: Hub) -> float:
        """Raises unless all have followed. Returns how long the command says that the slowest took."""
        result = self.operator.run("promote", hub.name, "--yes", "-o", "json")
        rows = json.loads(result.stdout or "{}").get("workers", [])
        if result.returncode != 0:
            problems = [f"{row['name']}: {row['problem']}" for row in rows if row["problem"]]
            raise AssertionError("\n".join([f"promoting {hub.name} failed:", result.stderr, *problems[:5]]))
        if behind := set(self.workers) - {row["name"] for row in rows if row["followed"]}:
            raise AssertionError(f"these did not follow {hub.name}: {sorted(behind)}")
        return float(max(row["seconds"] for row in rows))

    def wait_until_all_follow(self, hub: Hub) -> None:
        """By their reports: with nothing pending or held, no split brain, and the other hub a warm standby."""

        def follows(row: Json) -> bool:
            verdicts = {each["name"]: (each["verdict"], each["wouldChange"]) for each in row["hubs"]}
            return (
                (row["phase"], row["active"], row["objects"]) == ("Following", hub.name, len(OBJECTS))
                and not any(row[field] for field in ("splitBrain", "pending", "failed", "held", "problems"))
                and all(verdicts[other.name] == ("Standby", len(OBJECTS)) for other in self.hubs if other is not hub)
            )

        def stragglers() -> list[Json]:
            rows = self.operator.rows()
            return [rows[worker] for worker in self.workers if not follows(rows[worker])][:3]

        wait_for_value(f"the first workers that do not just follow {hub.name}", stragglers, [])

    def _enroll(self, worker: str) -> None:
        operator = self.operator
        start = time.perf_counter()
        operator.enroll(worker)
        self.enrollments.append(time.perf_counter() - start)
        for hub in self.hubs:
            sources = hub.cluster.objects("v1", "ConfigMap", operator.sources_of(worker))
            for name in OBJECTS:
                sources.apply(name, data=config_map(name, hub.name)["data"])
        self.agents.append(operator.new_agent(worker))


def _would_change(agent: Agent) -> int:
    return sum(hub["wouldChange"] or 0 for hub in agent.status()["hubs"])
