"""A hub is replaced, and a CA rotated, from the hubs alone, while changes keep arriving and one worker is off."""

import json
from types import SimpleNamespace

from updates import UpdateTest

from tools.lab import Authority, ControlPlane, wait_for_value, wait_until


class Hubs(UpdateTest):
    runs_first = True

    def new_hub(self, name):
        cluster = ControlPlane(name, self.scenario.folder / name, audited=False)
        self.addCleanup(cluster.close)
        cluster.resume()
        relay = self.scenario.new_relay(cluster)
        self.operator.contexts[name] = (cluster, relay.endpoint)
        return SimpleNamespace(name=name, cluster=cluster, relay=relay, endpoint=relay.endpoint)

    def replace(self, old, new):
        hubs = self.operator.fleet_file["hubs"]
        hubs[[hub["name"] for hub in hubs].index(old.name)] = {"name": new.name, "endpoint": new.endpoint}
        del self.operator.contexts[old.name]

    def wait_for_report(self, worker, hub):
        wait_until(
            f"{worker} on {hub.name}",
            lambda: (row := self.operator.rows()[worker])["active"] == hub.name and not row["silent"],
        )

    def test_a_dead_hub_is_replaced(self):
        hub_c = self.new_hub("hub-c")
        _, off = self.start_workers("w1", "w2")
        self.fleet_command("set", "w1", "--label", "ring=canary", "--value", "site=north")
        off.stop()
        self.hub_a.relay.cut()
        self.replace(self.hub_a, hub_c)
        # hub-c is listed first, and no hub has a claim: without its Active, a worker must not take the empty one.
        self.assertEqual(self.update(expect=1), {"w1": "left-out", "w2": "left-out"})

        self.operator.run("promote", "hub-b", "--yes", "--force")
        self.wait_for_origin("w1", "hub-b")
        trail = self.audit_of("w1")
        filled = [self.hub_b]
        with self.changes_arriving("w1", "w2", hubs=filled):
            self.assertEqual(self.update("--selector", "ring=canary"), {"w1": "taken"})
            self.assertEqual(self.update(expect=1), {"w1": "taken", "w2": "sent"})
            self.assertEqual(self.attributes_on(hub_c, "w1"), ({"ring": "canary"}, {"site": "north"}))
            self.assertEqual([hub["name"] for hub in self.operator.rows()["w1"]["hubs"]], ["hub-c", "hub-b"])
            filled.insert(0, hub_c)
            self.operator.run("sync", "hub-c", "--yes")
            self.operator.run("promote", "hub-c", "--yes", "--force")
            self.wait_for_report("w1", hub_c)

            # It knows only a dead hub, and one that names a hub that it has never heard of.
            off.start()
            off.wait_for_phase("Following", "hub-c")
        self.fleet_command("sync", "hub-b", "--yes")
        self.assertEqual(self.operator.value("w2", "origin"), "hub-b")
        self.assertEqual([each for each in trail.writes(self.operator.apps_of("w1")) if " change-" not in each], [])
        self.wait_until_well()
        self.assertEqual(self.holds(), set())

    def rotation(self):
        result = self.operator.run("status", "-o", "json")
        return [each["step"] for each in json.loads(result.stdout)["caRotations"]]

    def test_a_ca_is_rotated_in_three_steps(self):
        hub_c = self.new_hub("hub-c")
        self.replace(self.hub_a, hub_c)
        self.hubs = (hub_c, self.hub_b)
        bundle = self.operator.folder / "hub-c.crt"
        old = hub_c.cluster.ca_file.read_text()
        bundle.write_text(old)
        self.operator.fleet_file["hubs"][0]["caFile"] = bundle.name
        on, off = self.start_workers("w1", "w2")
        self.assertEqual(self.rotation(), [])
        successor = Authority("successor", self.scenario.folder)
        new = successor.certificate.read_text()

        with self.changes_arriving("w1", "w2", hubs=self.hubs):
            bundle.write_text(new + old)
            self.assertIn("it lacks a CA of hub-c", self.fleet_command("status", expect=1).stdout)
            off.stop()
            self.update(expect=1)
            self.assertIn("it has not reached w2", self.operator.run("status", "--workers", "w1").stdout)
            self.assertEqual(self.rotation(), ["add"])
            off.start()
            wait_for_value("the step", self.rotation, ["switch"])

            bundle.write_text(new)
            self.assertIn("would not trust hub-c", self.fleet_command("update", "--yes", expect=2).stderr)
            bundle.write_text(new + old)
            off.stop()
            hub_c.cluster.switch_ca(successor)
            hub_c.relay.drop_connections()
            self.assertEqual(self.rotation(), ["drop"])

            bundle.write_text(new)
            self.assertEqual(self.update(expect=1), {"w1": "taken", "w2": "sent"})
            off.start()
            on.restart()

        def trusted():
            return [len(row["hubs"][0]["authorities"]) for row in self.operator.rows().values()]

        wait_for_value("how many CAs they trust", trusted, [1, 1])
        self.wait_until_well()
        self.assertEqual((self.rotation(), self.follows()), ([], {"w1": "hub-c", "w2": "hub-c"}))
        self.assertEqual([agent.metric("hubtether_switches_total") for agent in (on, off)], [0, 0])
