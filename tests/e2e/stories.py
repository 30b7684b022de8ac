"""One agent with a `mirror`, a `bundle` and a `syncSets` rule, so that a story is told once and holds for all three."""

import json
from collections import defaultdict

import yaml
from hive import CLUSTER, HiveTest
from lagging import wait_for_holds

from tools.lab import keeps_value, wait_for_value, wait_until

CLAIM = "hubtether.io/active-controller"
RULES = ("mirror", "bundle", "sets")
SOURCE = "shop"  # The one bundle, and the one SyncSet.


def for_each_rule(values):
    return {f"{rule}-{name}": value for name, value in values.items() for rule in RULES}


class StoryTest(HiveTest):
    """A story's `image` stands for the ConfigMaps mirror-image, bundle-image and sets-image. None means deleted.

    On each hub `origin` has that hub's name, so it shows when a switch has been carried out. Only the guard keeps an
    object from being pruned.
    """

    def setUp(self):
        super().setUp()
        self.other_hive.add_record()
        self.hives = {hive.hub: hive for hive in (self.hive, self.other_hive)}
        self.contents = defaultdict(dict)
        self.metadata = defaultdict(dict)  # By hub: what each of its manifests has besides a name.
        self.claims = 0
        self.config["sync"] = [
            self.scenario.mirror_rule("mirror", "v1", "ConfigMap", labelSelector="worker=worker-1"),
            {"name": "bundle", "bundle": {"toNamespace": self.worker.namespace}},
            {"name": "sets", "syncSets": {}},
        ]

    def put(self, hub, **values):
        self.contents[hub].update(values)
        for name, value in values.items():
            if value is None:
                hub.config_maps.delete(f"mirror-{name}")
            else:
                hub.put(f"mirror-{name}", value, **self.metadata[hub])
        bundle = {"all.yaml": yaml.safe_dump_all(self.manifests(hub, "bundle"))}
        hub.config_maps.apply(SOURCE, metadata={"labels": {"hubtether.io/bundle": "true"}}, data=bundle)
        self.hives[hub].put(SOURCE, *self.manifests(hub, "sets"))

    def manifests(self, hub, rule):
        manifests = [self.config_map(f"{rule}-{name}", value) for name, value in self.contents[hub].items() if value]
        return [{**each, "metadata": {**each["metadata"], **self.metadata[hub]}} for each in manifests]

    def store_claim(self, hub, claim):
        self.hives[hub].records.annotate(CLUSTER, CLAIM, json.dumps(claim))

    def start(self, **values):
        """Every hub has these values, and the agent follows hub-a."""
        for hub in self.hives:
            self.store_claim(hub, self.hub_a.claim())
            self.put(hub, origin=hub.name, **values)
        self.agent = self.start_agent()
        self.wait_for(origin="hub-a", **values)
        self.agent.wait_until_settled()
        for hub in list(self.hives)[1:]:
            wait_until(f"{hub.name} to be compared", lambda: self.agent.hub(hub.name).get("wouldChange"))

    def ship(self, followed, *standbys, **values):
        self.put(followed, **values)
        self.wait_for(**values)
        for hub in standbys:
            self.put(hub, **values)

    def fall_behind(self):
        """hub-b misses two changes to `image`, the deletion of `gone` and the creation of `recent`."""
        self.start(image="v1", gone="1")
        self.ship(self.hub_a, image="v2")
        self.ship(self.hub_a, image="v3", gone=None, recent="1")

    def promote(self, hub):
        self.claims += 1
        self.store_claim(hub, hub.claim(at=60 * self.claims))

    def switch_to(self, hub):
        self.promote(hub)
        self.wait_for(origin=hub.name)

    def wait_until_level(self, standby):
        """The agent has seen that the standby differs from the worker only in `origin`."""
        wait_for_value("the standby's changes", lambda: self.agent.hub(standby.name).get("wouldChange"), len(RULES))

    def values(self, names):
        found = {each["metadata"]["name"]: each["data"]["value"] for each in self.worker.config_maps.items()}
        return {name: found.get(name) for name in for_each_rule(names)}

    def wait_for(self, **values):
        wait_for_value("the worker", lambda: self.values(values), for_each_rule(values))

    def keeps(self, duration=1.5, **values):
        """The default outlasts the second that the agent waits before it prunes."""
        keeps_value("the worker", lambda: self.values(values), for_each_rule(values), duration)

    def wait_for_holds(self, **actions):
        wait_for_holds(self.agent, **for_each_rule(actions))

    def assert_all_is_held(self):
        """After fall_behind()."""
        self.wait_for_holds(image="change", gone="create", recent="prune")
        self.keeps(image="v3", gone=None, recent="1")

    def written(self, trail):
        """The story's names for what the agent has written to."""
        return {each.split()[-1].partition("-")[2] for each in trail.writes(self.worker.namespace)}
