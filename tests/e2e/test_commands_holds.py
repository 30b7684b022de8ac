"""`holds`, `approve` and `disown`, and reaching the agent with a bad config or from another machine."""

import json
import re
import threading

from lagging import LaggingTest, held, holds_of, wait_for_holds

from tools.e2e.case import exclusive
from tools.lab import custom_resource_definition, run_hubtether, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer


def kinds(holds):
    return {re.match(r"\w+", each["object"])[0] for each in holds}


class HoldsTest(LaggingTest):
    def event(self, reason):
        return wait_until(f"an Event {reason}", lambda: self.worker.events(reason))[0]["message"]

    def is_marked(self, name):
        metadata = self.worker.config_maps[name]["metadata"]
        return any(key.startswith("hubtether.io/") for key in [*metadata["labels"], *metadata.get("annotations", {})])


class Listing(HoldsTest):
    def test_each_hold_has_its_reason_and_the_time_left(self):
        self.config["rollback"] = {"hold": "1h"}
        agent = self.fail_over_behind()
        wait_until("the timers to run", lambda: all(each["counting"] for each in holds_of(agent)))
        holds = {each["action"]: each for each in holds_of(agent)}
        self.assertEqual([holds[each]["reason"] for each in self.HOLDS.values()], ["rollback", "rollback", "missing"])
        self.assertEqual(holds["change"]["object"], f"ConfigMap {self.worker.namespace}/image")
        self.assertIn(holds["change"]["secondsLeft"], range(3500, 3601))
        self.assertIn(holds["prune"]["secondsLeft"], range(3500, 3601))
        self.assertRegex(self.run_command(agent, "holds").stdout, r"\nconfig +ConfigMap \S+/image +change +rollback +\d")

    def test_beside_another_instance_and_after_a_restart_with_the_hubs_down(self):
        agent = self.fail_over_behind()
        other = self.start_agent()
        self.assertEqual(held(other), self.HOLDS)
        self.hub_b.relay.cut()
        agent.stop()
        wait_until("the other instance to lead", lambda: other.status()["leader"])
        self.run_command(other, "pause")  # It stores the state again.
        self.assertEqual(held(other), self.HOLDS)
        self.assertFalse(any(each["counting"] for each in holds_of(other)))
        self.assertIn("needs a hub", self.run_command(other, "approve", "--all", expect=1).stderr)

    @exclusive
    def test_a_thousand_are_listed_and_approved(self):
        for hub in self.hubs:
            hub.put_many(1000, "old")
        agent = self.follow_hub_a()
        self.hub_a.put_many(1000, "new")
        self.worker.wait_for("item-999", "new")
        agent.wait_until_settled()
        self.fail_over()
        self.assertEqual(len(holds_of(agent)), 1000)
        self.assertEqual(len(self.json_of(agent, "approve", "--rule", "config")["done"]), 1000)
        self.assertEqual({each["data"]["value"] for each in self.worker.config_maps.items()}, {"old", "hub-b"})


class Deciding(HoldsTest):
    def test_objects_are_approved_by_name_in_any_spelling(self):
        agent = self.fail_over_behind()
        apps = self.worker.namespace
        dry = self.run_command(agent, "approve", "--all", "--dry-run").stdout
        self.assertEqual([line.split("/")[1] for line in dry.splitlines()], ["gone would be created", "image would be changed", "recent would be pruned"])
        self.assertIn("origin is not held", self.run_command(agent, "approve", "cm/image", "cm/origin", expect=1).stderr)
        self.assertIn("not held in other", self.run_command(agent, "approve", "cm/image", "-n", "other", expect=1).stderr)
        self.assertIn("no such hold", self.run_command(agent, "approve", "--rule", "other", expect=1).stderr)
        for mistake in ([], ["image"], ["cm/image", "--all"]):
            self.run_command(agent, "approve", *mistake, expect=2)
        self.assert_as_before()

        self.run_command(agent, "approve", "ConfigMap/gone", "configmaps/recent", "-n", apps)
        self.assertEqual(self.values(), {"image": "v3", "gone": "1", "recent": None})
        self.assertEqual(held(agent), {"image": "change"})
        self.assertRegex(self.event("Approved"), "2 held objects: .*gone, .*recent")

    def test_a_disowned_object_stays_without_marks(self):
        agent = self.fail_over_behind()
        result = self.run_command(agent, "disown", "--all", expect=1)
        self.assertRegex(result.stderr, "gone stays as it is: it does not exist here")
        self.assertEqual([self.is_marked(name) for name in ("image", "recent", "origin")], [False, False, True])
        agent.restart()
        agent.wait_for_count("failed", 1)
        self.assert_as_before()
        self.assertEqual(held(agent), {"gone": "create"})
        self.event("Disowned")

    def test_an_object_that_its_rule_would_adopt_again_is_not_disowned(self):
        self.config["sync"][0]["mirror"]["adopt"] = True
        agent = self.fail_over_behind()
        self.assertIn("adopt it again", self.run_command(agent, "disown", "cm/image", expect=1).stderr)
        self.assertEqual(held(agent), self.HOLDS)

    def test_an_approval_that_must_wait_says_so(self):
        agent = self.fail_over_behind()
        self.run_command(agent, "pause")
        self.assertRegex(self.run_command(agent, "approve", "cm/image", expect=1).stderr, "not carried out yet: .*Following")
        self.assertRegex(self.run_command(agent, "approve", "cm/recent", expect=1).stderr, "not carried out yet")
        self.assert_as_before()
        self.run_command(agent, "resume")
        wait_for_value("the worker's objects", self.values, {"image": "v0", "gone": None, "recent": None})

    def test_an_approval_that_the_worker_refuses_says_why(self):
        proxy = self.intercept(self.worker)
        agent = self.fail_over_behind()
        proxy.intercept = lambda request: Answer.refusal(403, "Forbidden") if request.method == "DELETE" else None
        self.assertRegex(self.run_command(agent, "approve", "cm/recent", expect=1).stderr, "recent is approved, but .*403")

    def test_an_approval_reports_what_became_of_each_object(self):
        self.hub_a.put("stuck", "1")
        agent = self.let_hub_b_fall_behind()
        self.worker.config_maps.merge("stuck", metadata={"finalizers": ["example.test/never"]})
        self.fail_over()
        wait_for_holds(agent, **self.HOLDS, stuck="prune")
        self.assertIn("until its finalizers are removed", self.run_command(agent, "approve", "cm/stuck").stdout)
        self.hub_b.relay.hang()
        self.hub_b.put("recent", "1")
        threading.Timer(1, self.hub_b.relay.resume).start()
        self.assertIn("recent is kept", self.run_command(agent, "approve", "cm/recent", expect=1).stderr)

    def test_a_disowning_that_waits_outlasts_a_change_of_the_source(self):
        agent = self.fail_over_behind()
        self.run_command(agent, "pause")
        self.assertIn("is disowned, but", self.run_command(agent, "disown", "cm/image", expect=1).stderr)
        self.hub_b.put("image", "v9")
        agent.restart()
        self.run_command(agent, "resume")
        wait_until("the marks to go", lambda: not self.is_marked("image"))
        self.assert_as_before()

    def test_a_namespace_is_approved_with_what_is_held_inside_it(self):
        shop = f"{self.scenario.name}-shop"
        self.config["sync"].append({"name": "apps", "bundle": {"toNamespace": shop}})
        files = {kind: f"{{apiVersion: v1, kind: {kind}, metadata: {{name: {shop}}}}}" for kind in ("Namespace", "Secret")}
        self.hub_a.config_maps.apply("shop", metadata={"labels": {"hubtether.io/bundle": ""}}, data=files)
        agent = self.follow_hub_a()
        agent.wait_for_count("synced", 3)
        self.hub_a.config_maps.delete("shop")
        wait_for_value("the holds", lambda: len(holds_of(agent)), 2)
        result = self.run_command(agent, "approve", f"ns/{shop}", "--dry-run")
        self.assertEqual([line.split()[0] for line in result.stdout.splitlines()], ["Namespace", "Secret"])
        self.assertIn("deletes all that it has", result.stderr)

    def test_a_namespace_a_crd_or_a_volume_is_taken_only_by_name_or_with_cascading(self):
        shop, apps = f"{self.scenario.name}-shop", self.worker.namespace
        definition = custom_resource_definition(f"{self.scenario.name}.example.com", "Widget")
        volume = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        shipped = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": shop}},
            {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "inside", "namespace": shop}},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": volume},
            definition,
        ]
        self.config["sync"].append({"name": "apps", "bundle": {"toNamespace": apps}})
        files = {each["kind"]: json.dumps(each) for each in shipped}
        self.hub_a.config_maps.apply("shop", metadata={"labels": {"hubtether.io/bundle": ""}}, data=files)
        self.hub_a.put("plain", "1")
        agent = self.follow_hub_a()
        agent.wait_for_count("synced", 6)
        self.hub_b.promote(at=60)
        wait_until("the holds", lambda: set(files) | {"ConfigMap"} <= kinds(holds_of(agent)))

        result = self.json_of(agent, "approve", "--all", expect=1)
        self.assertEqual((kinds(result["done"]), kinds(result["undone"])), ({"ConfigMap"}, set(files)))
        result = self.run_command(agent, "approve", "--rule", "apps", expect=1)
        self.assertEqual((result.stdout, result.stderr.count("give --cascading")), ("", 4))
        self.assertEqual({each["reason"] for each in holds_of(agent)} & {"approved"}, set())
        self.assertEqual(kinds(holds_of(agent)), set(files))

        self.assertEqual(kinds(self.json_of(agent, "approve", "pvc/data")["done"]), {"PersistentVolumeClaim"})
        result = self.json_of(agent, "approve", "--rule", "apps", "--cascading")
        self.assertEqual(kinds(result["done"]), {"Namespace", "Secret", "CustomResourceDefinition"})
        self.assertIn("deletionTimestamp", self.fleet.worker.objects("v1", "Namespace")[shop]["metadata"])

    def test_a_prune_is_approved_while_another_rule_cannot_list(self):
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        self.hub_a.secrets.apply("password")
        agent = self.fail_over_behind_with_a_secret()
        agent.config["sync"][1] = self.scenario.mirror_rule("accounts", "v1", "ServiceAccount")  # Not readable.
        agent.reload()
        wait_for_value("the leftovers", lambda: agent.status()["leftovers"], 1)
        agent.wait_for_count("held", len(self.HOLDS))
        self.run_command(agent, "approve", "cm/recent")
        self.assertEqual(self.values(), {"image": "v3", "gone": None, "recent": None})
        self.run_command(agent, "approve", "cm/image")
        self.assertNotEqual(self.values()["image"], "v3")
        self.assertEqual(self.worker.secrets.names(), {"password"})

    def fail_over_behind_with_a_secret(self):
        agent = self.let_hub_b_fall_behind()
        self.fail_over()
        wait_for_holds(agent, **self.HOLDS, password="prune")
        return agent


class Leftovers(HoldsTest):
    def leftovers(self, agent):
        return {(each["rule"], each["object"]) for each in holds_of(agent) if each["reason"] == "leftover"}

    def test_a_changed_namespace_leaves_objects_that_only_an_approval_deletes(self):
        self.config["prune"] = {"hold": "0s"}
        self.put_on_both("kept", "1")
        agent = self.follow_hub_a()
        old, new = self.worker.namespace, f"{self.worker.namespace}-new"
        self.worker.cluster.create_namespace(new)
        agent.config["sync"][0]["mirror"]["toNamespace"] = new
        agent.reload()
        expected = {("config", f"ConfigMap {old}/{name}") for name in ("origin", "kept")}
        wait_for_value("the leftovers", lambda: self.leftovers(agent), expected)
        agent.restart()
        wait_for_value("the metric", lambda: agent.metric("hubtether_leftover_objects"), 2)
        self.assertEqual(agent.count("held"), 0)
        self.run_command(agent, "approve", "cm/origin", "-n", old)
        self.run_command(agent, "disown", "--rule", "config")
        self.assertEqual((self.worker.config_maps.names(), self.is_marked("kept")), ({"kept"}, False))
        self.assertEqual(self.worker.cluster.objects("v1", "ConfigMap", new).names(), {"origin", "kept"})
        self.assertEqual([each["namespace"] for each in self.worker.stored_state()["places"]], [new])

    def test_a_removed_bundle_rule_leaves_its_objects_and_a_renamed_rule_none(self):
        self.config["sync"].append({"name": "apps", "bundle": {"toNamespace": self.worker.namespace}})
        manifest = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}"
        self.hub_a.config_maps.apply("shop", metadata={"labels": {"hubtether.io/bundle": ""}}, data={"a": manifest})
        agent = self.follow_hub_a()
        agent.config["sync"] = [{**agent.config["sync"][0], "name": "renamed"}]
        agent.reload()
        wait_for_value("the leftovers", lambda: self.leftovers(agent), {("apps", f"ServiceAccount {self.worker.namespace}/web")})
        self.event("ObjectsLeftOver")

    def test_a_place_that_cannot_be_listed_any_more_is_named(self):
        proxy = self.intercept(self.worker)
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        agent = self.follow_hub_a()
        proxy.intercept = lambda request: Answer.refusal(403, "Forbidden") if "/secrets" in request.path else None
        del agent.config["sync"][1]
        agent.reload()
        wait_until("the warning", lambda: f"kubectl get secret -n {self.worker.namespace}" in agent.command("holds").stderr)
        self.change("origin", "changed")
        agent.wait_until_settled()

    def test_so_is_one_that_is_left_while_the_hubs_are_down(self):
        agent = self.follow_hub_a()
        agent.stop()
        for hub in self.hubs:
            hub.relay.cut()
        agent.config["sync"] = []
        agent.save_config()
        agent.start()
        wait_until("the warning", lambda: "kubectl get configmap" in agent.command("holds").stderr)


class Reaching(HoldsTest):
    def test_with_a_bad_config_on_disk(self):
        agent = self.fail_over_behind()
        good = agent.config_file.read_text()
        for damage in ("electon: {}\n", "hubs: [\n", "\tsync:\n  - {{\n"):
            for text in (damage + good, "\ufeff" + (good + damage).replace("\n", "\r\n")):
                with self.subTest(text=text[:12], damage=damage):
                    agent.config_file.write_text(text)
                    self.assertEqual(self.json_of(agent, "status")["active"], "hub-b")
                    self.assertEqual(held(agent), self.HOLDS)
                    self.assertIn(agent.config_file.name, self.run_command(agent, "unpin").stderr)
        self.assertIn("hub-c", self.run_command(agent, "pin", "hub-c", expect=1).stderr)
        self.run_command(agent, "approve", "cm/image")
        self.assertEqual(self.worker.value("image"), "v0")

    def test_from_another_machine_with_no_config(self):
        def remote(*arguments, expect=0, home=self.worker.home):
            login = ["--kubeconfig", self.worker.cluster.admin_kubeconfig, "--agent-namespace", home]
            result = run_hubtether(*arguments, *login, "--config", self.scenario.folder / "absent.yaml")
            self.assertEqual(result.returncode, expect, result)
            return result

        agent = self.fail_over_behind()
        remote("pause")
        wait_for_value("the phase", lambda: json.loads(remote("status", "-o", "json").stdout)["phase"], "Frozen")
        self.assertRegex(remote("status").stdout, r"Paused: +until ")
        self.assertEqual(len(json.loads(remote("holds", "-o", "json").stdout)["holds"]), 3)
        for command in ("status", "holds"):
            self.assertIn("--agent-namespace", remote(command, expect=1, home="default").stderr)
        agent.stop()
        self.assertIn("no agent holds the Lease", remote("status", expect=1).stderr)
        self.worker.leases.merge("hubtether", spec={"holderIdentity": "dead", "renewTime": "2024-01-01T00:00:00.000000Z"})
        self.assertIn("no agent is running", remote("status", expect=1).stderr)
