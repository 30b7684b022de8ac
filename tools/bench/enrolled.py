"""Workers that `fleet enroll` has made, each with a real agent and a few objects."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tools.lab import Agent, Fleet, Hub, Json, Operator, Scenario, wait_for_value, wait_until
from tools.lab.programs import hubtether

from .command import Command
from .content import config_map
from .report import Timings
from .stage import PATIENCE

OBJECTS = ["item-0", "item-1", "item-2"]  # Of each worker. Every one has its hub's name as its value.
CANARIES = "ring=canary"  # One worker in fifty, from the first.


def worker_name(index: int) -> str:
    return f"worker-{index:05}"


def site_of(worker: str) -> str:
    """Its value `site`."""
    return f"site-of-{worker}"


def wait_for_verdict(operator: Operator, hub: Hub, verdict: str, timeout: float) -> None:
    """Until every worker reports that of the hub."""

    def all_report_it() -> bool:
        hubs = (each for row in operator.rows().values() for each in row["hubs"])
        return all(each["verdict"] == verdict for each in hubs if each["name"] == hub.name)

    wait_until(f"every worker to report {hub.name} {verdict}", all_report_it, timeout)


class EnrolledFleet:
    def __init__(self, scenario: Scenario, count: int, *, with_bundles: bool) -> None:
        self.operator = Operator(scenario)
        self.hubs = scenario.hubs
        self.workers = [worker_name(index) for index in range(count)]
        self.enrollments = Timings()
        self.agents: list[Agent] = []
        del self.operator.fleet_file["election"]
        if with_bundles:
            self.operator.add_bundle_rule()
            self._enroll_together()
        else:
            self._enroll_one_by_one()
        for worker in self.workers:
            self._add_sources(worker)
            self.agents.append(self.operator.new_agent(worker))

    @staticmethod
    @contextmanager
    def running(count: int, *, with_bundles: bool = False) -> Iterator["EnrolledFleet"]:
        """The agents are not started yet. With bundles, there is a rule for them, and labels and values."""
        with Fleet.running(audited=False) as fleet, Scenario(fleet, relayed=False) as scenario:
            yield EnrolledFleet(scenario, count, with_bundles=with_bundles)

    def command(self, *words: str | Path) -> Command:
        """`hubtether fleet WORDS`, not run yet."""
        files = "--config", self.operator.config_path, "--kubeconfig", self.operator.kubeconfig
        return Command(self.operator.folder, hubtether(), "fleet", *words, *files)

    def stop(self) -> None:
        for agent in self.agents:
            agent.stop()

    def start(self, *, reporting: bool = True) -> None:
        """Starts every agent afresh, all at once, and waits until each has synced and knows how the standby differs."""
        self.stop()
        for agent in self.agents:
            config: Json = agent.config
            config["report"] = reporting
            agent.save_config()
        for agent in self.agents:
            agent.launch()
        for agent in self.agents:
            agent.wait_until_listening()
            agent.wait_until_settled(PATIENCE)
            wait_for_value("what a switch would change", lambda: _would_change(agent), len(OBJECTS), PATIENCE)
        if reporting:
            wait_for_value("the exit status of `fleet status`", lambda: self.operator.run("status").returncode, 0)

    def promote(self, hub: Hub, workers: Sequence[str] = ()) -> float:
        """Raises unless these workers, or all, have followed. Returns the slowest one's time, by the command."""
        choice = ["--workers", ",".join(workers)] if workers else []
        result = self.operator.run("promote", hub.name, *choice, "--yes", "-o", "json")
        rows = json.loads(result.stdout or "{}").get("workers", [])
        if result.returncode != 0:
            problems = [f"{row['name']}: {row['problem']}" for row in rows if row["problem"]]
            raise AssertionError("\n".join([f"promoting {hub.name} failed:", result.stderr, *problems[:5]]))
        if behind := set(workers or self.workers) - {row["name"] for row in rows if row["followed"]}:
            raise AssertionError(f"these did not follow {hub.name}: {sorted(behind)}")
        return float(max(row["seconds"] for row in rows))

    def wait_until_all_follow(self, hub: Hub, shipped: int = 0) -> None:
        """By their reports: with nothing pending or held, no split brain, and the other hub a warm standby.

        Each worker has `shipped` objects from bundles, which are the same on both hubs.
        """

        def follows(row: Json) -> bool:
            verdicts = {each["name"]: (each["verdict"], each["wouldChange"]) for each in row["hubs"]}
            return (
                (row["phase"], row["active"], row["objects"]) == ("Following", hub.name, len(OBJECTS) + shipped)
                and not any(row[field] for field in ("splitBrain", "pending", "failed", "held", "problems"))
                and all(verdicts[other.name] == ("Standby", len(OBJECTS)) for other in self.hubs if other is not hub)
            )

        def stragglers() -> list[Json]:
            rows = self.operator.rows()
            return [rows[worker] for worker in self.workers if not follows(rows[worker])][:3]

        wait_for_value(f"the first workers that do not just follow {hub.name}", stragglers, [])

    def _enroll_one_by_one(self) -> None:
        for worker in self.workers:
            start = time.perf_counter()
            self.operator.enroll(worker)
            self.enrollments.append(time.perf_counter() - start)

    def _enroll_together(self) -> None:
        operator = self.operator
        for worker in self.workers:
            operator.add_context(worker)
        operator.save()
        out = operator.folder if len(self.workers) > 1 else operator.folder / self.workers[0]
        self.command("enroll", *self.workers, "--out", out).run(timed=False)
        for index, worker in enumerate(self.workers):
            labels = {"ring": "main" if index % 50 else "canary"}
            annotations = {"values.hubtether.io/site": site_of(worker)}
            for hub in self.hubs:
                operator.records(hub).merge(worker, metadata={"labels": labels, "annotations": annotations})

    def _add_sources(self, worker: str) -> None:
        operator = self.operator
        for hub in self.hubs:
            sources = hub.cluster.objects("v1", "ConfigMap", operator.sources_of(worker))
            for name in OBJECTS:
                sources.apply(name, data=config_map(name, hub.name)["data"])


def _would_change(agent: Agent) -> int:
    return sum(hub["wouldChange"] or 0 for hub in agent.status()["hubs"])
