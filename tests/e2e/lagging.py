"""A standby that is behind, for the tests of rollbacks and of the commands that decide on holds."""

import json

from test_commands import CommandTest

from tools.lab import keeps_value, wait_for_value


def holds_of(agent, *options):
    result = agent.command("holds", "-o", "json", *options)
    assert result.returncode == 0, result
    return json.loads(result.stdout)["holds"]


def held(agent):
    """By the name of the object: what is held back."""
    return {hold["object"].split("/")[-1]: hold["action"] for hold in holds_of(agent)}


def wait_for_holds(agent, **expected):
    wait_for_value("the holds", lambda: held(agent), expected)


class LaggingTest(CommandTest):
    BEFORE = {"image": "v3", "gone": None, "recent": "1"}
    HOLDS = {"image": "change", "gone": "create", "recent": "prune"}

    def put_on_both(self, name, value):
        for hub in self.hubs:
            hub.put(name, value)

    def change(self, name, *values):
        for value in values:
            self.hub_a.put(name, value)
            self.worker.wait_for(name, value)

    def let_hub_b_fall_behind(self):
        """It misses three changes to "image", the deletion of "gone" and the creation of "recent"."""
        self.put_on_both("image", "v0")
        self.put_on_both("gone", "1")
        agent = self.follow_hub_a()
        self.change("image", "v1", "v2", "v3")
        self.change("recent", "1")
        self.hub_a.config_maps.delete("gone")
        self.worker.wait_for("gone", None)
        return agent

    def fail_over(self):
        self.hub_a.relay.cut()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b", timeout=60)

    def fail_over_behind(self):
        agent = self.let_hub_b_fall_behind()
        self.fail_over()
        wait_for_holds(agent, **self.HOLDS)
        return agent

    def values(self):
        return {name: self.worker.value(name) for name in self.BEFORE}

    def assert_as_before(self):
        keeps_value("the worker's objects", self.values, self.BEFORE, 1)
