"""`diff`: what following a hub would do to this worker."""

import base64

from test_commands import CommandTest

from tools.lab.fault_proxy import Answer
from tools.lab.scenario import RECORD_NAME


class Diff(CommandTest):
    def changes(self, agent, hub, expect=1):
        listed = self.json_of(agent, "diff", hub, expect=expect)["changes"]
        return {each["object"].rpartition("/")[2]: (each["action"], each["fields"]) for each in listed}

    def test_it_lists_what_would_be_created_changed_and_pruned_and_writes_nothing(self):
        for hub in self.hubs:
            hub.put("same", "1")
        self.hub_a.put("old", "1")
        self.hub_b.put("new", "1")
        self.worker.config_maps.apply("foreign", data={"value": "1"})
        agent = self.follow_hub_a()
        agent.stop()

        trails = [site.audit() for site in (*self.hubs, self.worker)]
        expected = {"new": ("create", []), "origin": ("change", ["data.value"]), "old": ("prune", [])}
        self.assertEqual(self.changes(agent, "hub-b"), expected)
        table = self.run_command(agent, "diff", "hub-b", expect=1).stdout
        self.assertRegex(table, rf"(?m)^change +config +ConfigMap {self.worker.namespace}/origin +data.value$")
        self.assertEqual(self.changes(agent, "hub-a", expect=0), {})
        self.assertIn("nothing", self.run_command(agent, "diff", "hub-a").stdout)
        self.assertEqual([trail.writes() for trail in trails], [[], [], []])

    def test_it_works_before_the_first_run_and_with_the_active_hub_down(self):
        self.hub_b.put("new", "1")
        self.hub_a.relay.cut()
        self.assertEqual(self.changes(self.scenario.new_agent(), "hub-b"), {"new": ("create", [])})

    def test_an_object_that_could_not_be_taken_over_is_an_error(self):
        self.hub_b.put("taken", "theirs")
        self.worker.config_maps.apply("taken", data={"value": "ours"})
        report = self.json_of(self.scenario.new_agent(), "diff", "hub-b", expect=1)
        self.assertEqual(report["changes"], [])
        self.assertRegex("\n".join(report["errors"]), r"/taken: .*adopt")

    def test_a_hub_that_cannot_be_read_is_never_taken_for_empty_or_equal(self):
        proxy = self.intercept(self.hub_b)
        agent = self.follow_hub_a()
        proxy.intercept = lambda request: Answer.refusal(403, "Forbidden") if request.lists("configmaps") else None
        report = self.json_of(agent, "diff", "hub-b", expect=1)
        self.assertEqual(report["changes"], [])
        self.assertIn("403", report["errors"][0])

        proxy.heal()
        self.hub_b.records.delete(RECORD_NAME)
        self.assertIn("does not exist", self.run_command(agent, "diff", "hub-b", expect=1).stderr)

    def test_it_names_a_secrets_keys_and_never_shows_their_values(self):
        values = []

        def put(hub, name, **fields):
            values.append(plain := f"{name} password on {hub.name}")
            values.append(encoded := base64.b64encode(plain.encode()).decode())
            hub.secrets.apply(name, data={"password": encoded}, **fields)

        for hub in self.hubs:
            put(hub, "changed")
            put(hub, "immutable", immutable=True)
            put(hub, f"only-on-{hub.name}")
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        agent = self.follow_hub_a()

        changes = self.changes(agent, "hub-b")
        self.assertEqual(changes["changed"], ("change", ["data.password"]))
        self.assertLessEqual({"immutable", "only-on-hub-a", "only-on-hub-b"}, changes.keys())
        for format_name in ("table", "json"):
            result = self.run_command(agent, "diff", "hub-b", "-o", format_name, expect=1)
            self.assertEqual([value for value in values if value in result.stdout + result.stderr], [])
