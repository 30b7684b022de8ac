"""What every section starts from: one rule, the same sources on both hubs, and default settings."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from tools.lab import Agent, Fleet, Hub, Json, Objects, Scenario, wait_for_value
from tools.lab.scenario import RECORD_NAME

from . import content
from .rules import Mirror, Rule
from .wire import Writer

ORIGIN = "item-0"  # The one object that differs between the hubs: its value is the hub's name.
POLL_INTERVAL = 5.0  # The agent's default, in seconds.
PATIENCE = 600.0


def changes(
    events: Iterator[Json], value_of: Callable[[Json], str | None] = content.value_of
) -> Iterator[tuple[str, str, str | None]]:
    """The namespace, name and value of each object that a watch shows written."""
    for event in events:
        if event["type"] not in ("ADDED", "MODIFIED"):
            raise AssertionError(f"the watch showed what should not happen: {str(event)[:300]}")
        metadata = event["object"]["metadata"]
        yield metadata["namespace"], metadata["name"], value_of(event["object"])
    raise ConnectionError("the API server ended the watch")


class Stage:
    def __init__(self, rule: Rule, size: int) -> None:
        self.rule = rule
        self.scenario = rule.scenario
        self.worker = self.scenario.worker
        self.active, self.standby = self.scenario.hubs
        self.names = [f"item-{index}" for index in range(size)]
        self.copies = self.worker.objects(*rule.copy_kind)
        self._numbers = itertools.count(1)
        self._changing = itertools.cycle(self.names[1:])
        del self.scenario.config["election"]
        for hub in self.scenario.hubs:
            with self.hub_writer(hub) as writer:
                writer.send_all([rule.encode_claim(writer, hub, self.active.claim())])
            self.store(hub, (rule.source(name, value) for name, value in self.first_values(hub).items()))

    @staticmethod
    @contextmanager
    def running(size: int, *, audited: bool, rule: type[Rule] = Mirror) -> Iterator["Stage"]:
        """On fresh servers. An audit log slows them, so a section that times single writes goes without."""
        with Fleet.running(audited=audited) as fleet, Scenario(fleet, relayed=False) as scenario:
            yield Stage(rule(scenario), size)

    def first_values(self, hub: Hub) -> dict[str, str]:
        return {name: hub.name if name == ORIGIN else "first" for name in self.names}

    def next_change(self) -> tuple[str, str]:
        """A name and a new value. The names take turns: repeated drift of one object is a fight."""
        return next(self._changing), f"change-{next(self._numbers)}"

    def store(self, hub: Hub, sources: Iterable[Json]) -> None:
        with self.hub_writer(hub) as writer:
            requests = [writer.encode_apply(self.rule.sources(hub), each) for each in sources]
        with self.hub_writer(hub) as writer:  # Encoding many can outlast the first one's connections.
            writer.send_all(requests)

    def delete_copies(self) -> None:
        """One by one, because deleting a large collection outlasts the server's timeout."""
        with self.worker_writer() as writer:
            writer.send_all([writer.encode_delete(self.copies, name) for name in self.names])

    def hub_writer(self, hub: Hub) -> Writer:
        return Writer(hub.cluster, hub.cluster.admin)

    def worker_writer(self) -> Writer:
        """With the agent's credential, so that the server does the same work to admit either."""
        return Writer(self.worker.cluster, self.worker.identity)

    def new_namespace(self) -> str:
        name = f"{self.scenario.name}-bench-{next(self._numbers)}"
        self.worker.cluster.create_namespace(name)
        return name

    def copies_in(self, namespace: str | None) -> Objects:
        return self.worker.cluster.objects(*self.rule.copy_kind, namespace)

    def new_agent(self, record: str = RECORD_NAME, **options: object) -> Agent:
        """Not started, and new to the worker: it finds no Lease and no state. `options` are the rule's."""
        config = copy.deepcopy(self.scenario.config)
        config["cluster"]["name"] = record
        config["worker"]["namespace"] = self.new_namespace()
        config["sync"] = [{"name": "bench", self.rule.name: {**self.rule.options(), **options}}]
        return self.scenario.new_agent(config)

    def start_agent(self) -> Agent:
        agent = self.new_agent()
        agent.launch()
        self.wait_until_warm(agent)
        return agent

    def next_claim(self) -> Json:
        """Swaps the hubs' roles, and returns the claim that the new Active is to be given."""
        self.active, self.standby = self.standby, self.active
        return self.active.claim(at=next(self._numbers))

    def wait_until_warm(self, agent: Agent) -> None:
        """Until the agent has synced everything, and knows that the standby differs in one object."""
        agent.wait_until_listening()
        agent.wait_until_settled(PATIENCE)
        wait_for_value("the agent's problems", agent.problems, [])
        wait_for_value("what a switch would change", lambda: agent.hub(self.standby.name)["wouldChange"], 1, PATIENCE)
