"""What every section starts from: fresh servers, the same ConfigMaps on both hubs, and default settings."""

import copy
import hashlib
import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from tools.lab import Agent, Fleet, Hub, Json, Objects, Scenario, wait_for_value
from tools.lab.scenario import RECORD_NAME

from .wire import Writer

ORIGIN = "item-0"  # The one object that differs between the hubs: its value is the hub's name.
POLL_INTERVAL = 5.0  # The agent's default, in seconds.
PATIENCE = 300.0


def config_map(name: str, value: str) -> Json:
    """With 1 KiB of data that no other object has."""
    payload = hashlib.shake_128(name.encode()).hexdigest(512)
    metadata = {"name": name, "labels": {"worker": RECORD_NAME}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value, "payload": payload}}


def changes(events: Iterator[Json]) -> Iterator[tuple[str, str, str | None]]:
    """The namespace, name and value of each ConfigMap that a watch shows written."""
    for event in events:
        if event["type"] not in ("ADDED", "MODIFIED"):
            raise AssertionError(f"the watch showed what should not happen: {str(event)[:300]}")
        metadata = event["object"]["metadata"]
        yield metadata["namespace"], metadata["name"], event["object"].get("data", {}).get("value")
    raise ConnectionError("the API server ended the watch")


class Stage:
    def __init__(self, scenario: Scenario, size: int) -> None:
        self.scenario = scenario
        self.worker = scenario.worker
        self.active, self.standby = scenario.hubs
        self.names = [f"item-{index}" for index in range(size)]
        self._numbers = itertools.count(1)
        del scenario.config["election"]
        scenario.make_hub_a_active()
        for hub in scenario.hubs:
            with self.hub_writer(hub) as writer:
                writer.send_all([writer.encode_apply(hub.config_maps, each) for each in self.contents(hub)])

    @staticmethod
    @contextmanager
    def running(size: int, *, audited: bool) -> Iterator["Stage"]:
        """An audit log slows the servers, so a section that times single writes goes without."""
        with Fleet.running(audited=audited) as fleet, Scenario(fleet, relayed=False) as scenario:
            yield Stage(scenario, size)

    def contents(self, hub: Hub) -> Iterator[Json]:
        return (config_map(name, hub.name if name == ORIGIN else "first") for name in self.names)

    def hub_writer(self, hub: Hub) -> Writer:
        return Writer(hub.cluster, hub.cluster.admin)

    def worker_writer(self) -> Writer:
        """With the agent's credential, so that the server does the same work to admit either."""
        return Writer(self.worker.cluster, self.worker.identity)

    def new_namespace(self) -> str:
        name = f"bench-{next(self._numbers)}"
        self.worker.cluster.create_namespace(name)
        return name

    def config_maps_in(self, namespace: str | None) -> Objects:
        return self.worker.cluster.objects("v1", "ConfigMap", namespace)

    def new_agent(self, to_namespace: str, record: str = RECORD_NAME) -> Agent:
        """Not started, and new to the worker: it finds no Lease and no state."""
        config = copy.deepcopy(self.scenario.config)
        config["cluster"]["name"] = record
        config["worker"]["namespace"] = self.new_namespace()
        config["sync"][0]["mirror"]["toNamespace"] = to_namespace
        return self.scenario.new_agent(config)

    def next_claim(self) -> Json:
        """Swaps the hubs' roles, and returns the claim that the new Active is to be given."""
        self.active, self.standby = self.standby, self.active
        return self.active.claim(at=next(self._numbers))

    def wait_until_warm(self, agent: Agent) -> None:
        """Until the agent has synced everything, and knows that the standby differs in one object."""
        agent.wait_until_listening()
        agent.wait_until_settled(PATIENCE)
        wait_for_value("what a switch would change", lambda: agent.hub(self.standby.name)["wouldChange"], 1, PATIENCE)
