"""SyncSets that fail to render, or whose lists fail or lag, delete and rewrite nothing."""

import threading
import time

from hive import CLUSTER, HiveTest, patch_of

from tools.lab import RELOCATE, custom_resource_definition, keeps_value, wait_until
from tools.lab.fault_proxy import Answer


class SyncSetFaults(HiveTest):
    def break_set(self, name, *resources):
        self.hive.put(name, *resources, self.config_map("broken", "{{ nope }}"), enableResourceTemplates=True)

    def settle(self, *names):
        agent = self.start_agent()
        wait_until("the objects", lambda: self.worker.config_maps.names() >= set(names))
        agent.wait_until_settled()
        return agent

    def stalled_secret_lists(self):
        listing, may_list = threading.Event(), threading.Event()
        self.addCleanup(may_list.set)

        def hold_the_secret_back(request):
            if request.lists("secrets"):
                listing.set()
                may_list.wait()

        return hold_the_secret_back, listing, may_list

    def test_a_sets_last_state_counts_even_if_it_arrives_with_its_deletion(self):
        for name in ("relocated", "upserted", "plain"):
            self.hive.put(name, self.config_map(name))
        proxy = self.intercept(self.hub_a)
        self.settle("relocated", "upserted", "plain")
        hold_the_secret_back, listing, may_list = self.stalled_secret_lists()
        proxy.intercept = hold_the_secret_back
        self.hive.put("mapping", secretMappings=[self.secret_mapping("absent", "copy")])
        wait_until("the list that sets the renderings aside", listing.is_set)
        self.hive.sets.annotate("relocated", RELOCATE, "move/outgoing")
        self.hive.sets.merge("upserted", spec={"resourceApplyMode": "Upsert"})
        for name in ("relocated", "upserted", "plain"):
            self.hive.sets.delete(name)
        self.worker.keeps("plain", "1", 1)
        may_list.set()
        self.worker.wait_for("plain", None)
        keeps_value("the others", self.worker.config_maps.names, {"relocated", "upserted"}, 1)

    def test_a_state_that_keeps_an_object_counts_even_if_a_later_one_arrives_with_it(self):
        names = {"recreated", "upserted", "moved", "plain"}
        for name in names:
            self.hive.put(name, self.config_map(name))
        proxy = self.intercept(self.hub_a)
        agent = self.settle(*names)
        hold_the_secret_back, listing, may_list = self.stalled_secret_lists()
        proxy.intercept = hold_the_secret_back
        self.hive.put("mapping", secretMappings=[self.secret_mapping("absent", "copy")])
        wait_until("the list that sets the renderings aside", listing.is_set)
        self.assertEqual(agent.command("pause").returncode, 0)  # Or one of these modes might be written on the way.

        self.hive.sets.annotate("recreated", RELOCATE, "move/outgoing")
        self.hive.sets.delete("recreated")
        self.hive.put("recreated")
        for name in ("upserted", "plain"):
            self.hive.sets.merge(name, spec={"resourceApplyMode": "Upsert"})
        self.hive.sets.merge("upserted", spec={"resources": []})
        for name in ("upserted", "plain"):
            self.hive.sets.merge(name, spec={"resourceApplyMode": "Sync"})
        self.hive.sets.merge("plain", spec={"resources": []})
        self.hive.sets.merge("moved", spec={"resourceApplyMode": "Upsert", "clusterDeploymentRefs": []})

        self.worker.keeps("plain", "1", 1)
        may_list.set()
        agent.wait_for_count("failed", 1)  # The mapping, so the sets are being rendered again.
        self.worker.keeps("plain", "1", 1)
        self.assertEqual(agent.command("resume").returncode, 0)
        self.worker.wait_for("plain", None)
        keeps_value("the others", self.worker.config_maps.names, names - {"plain"}, 1)

    def test_an_object_is_held_if_its_set_changed_mode_too_often_to_follow(self):
        del self.config["prune"]
        for name in ("stays", "flapping"):
            self.hive.put(name, self.config_map(name))
        proxy = self.intercept(self.hub_a)
        agent = self.settle("stays", "flapping")
        hold_the_secret_back, listing, may_list = self.stalled_secret_lists()
        proxy.intercept = hold_the_secret_back
        self.hive.put("mapping", secretMappings=[self.secret_mapping("absent", "copy")])
        wait_until("the list that sets the renderings aside", listing.is_set)
        self.assertEqual(agent.command("pause").returncode, 0)  # Or one of these modes might be written on the way.
        for mode in ["Upsert", "Sync"] * 5:
            self.hive.sets.merge("flapping", spec={"resourceApplyMode": mode})
        self.hive.sets.delete("flapping")
        self.hive.sets.delete("mapping")
        self.worker.keeps("flapping", "1", 1)
        may_list.set()
        agent.wait_for_count("held", 1)
        self.assertEqual(agent.command("resume").returncode, 0)
        self.worker.keeps("flapping", "1", 2)

    def test_a_set_deleted_on_a_hub_before_it_is_followed_is_merely_missing(self):
        del self.config["prune"]
        for hive in (self.hive, self.other_hive):
            for name in ("stays", "goes"):
                hive.put(name, self.config_map(name))
        self.other_hive.add_record()
        hold_the_secret_back, listing, may_list = self.stalled_secret_lists()
        self.intercept(self.hub_b, hold_the_secret_back)
        agent = self.settle("stays", "goes")
        self.other_hive.put("mapping", secretMappings=[self.secret_mapping("source", "copy")])
        self.hub_b.secrets.apply("source", stringData={"a": "b"})
        wait_until("the list that sets the standby's renderings aside", listing.is_set)
        self.other_hive.sets.delete("goes")
        self.hive.records.delete(CLUSTER)
        agent.wait_for_phase("Following", "hub-b")
        may_list.set()
        agent.wait_for_count("held", 1)
        self.worker.keeps("goes", "1")

    def test_an_object_that_moves_into_a_failing_set_is_kept(self):
        self.hive.put("old", self.config_map("x"), self.config_map("dropped"))
        agent = self.settle("x", "dropped")
        self.break_set("new", self.config_map("x"))
        agent.wait_for_count("failed", 1)
        self.hive.put("old")
        self.worker.wait_for("dropped", None)
        self.worker.keeps("x", "1", 1)
        self.assertIn("failing source that names it", str(agent.problems()))

    def test_a_failing_set_repairs_nothing_and_is_still_released_by_a_relocation(self):
        self.hive.put("relocated", self.config_map("x"))
        self.hive.put("plain", self.config_map("y"))
        agent = self.settle("x", "y")
        for name in ("relocated", "plain"):
            self.break_set(name)
        agent.wait_for_count("failed", 2)
        self.worker.config_maps.merge("x", data={"value": "drift"})
        self.hive.sets.annotate("relocated", RELOCATE, "move/outgoing")
        for name in ("relocated", "plain"):
            self.hive.sets.delete(name)
        self.worker.wait_for("y", None)
        self.worker.keeps("x", "drift", 1)

    def test_a_create_only_object_is_made_once_the_one_that_was_there_has_gone(self):
        self.worker.config_maps.apply("x", data={"value": "theirs"})
        self.hive.put("a", self.config_map("x"), applyBehavior="CreateOnly")
        self.settle("x")
        self.hive.wait_for_results(a="Success")
        self.worker.config_maps.delete("x")
        self.worker.wait_for("x", "1")

    def test_a_failing_set_does_not_yield_its_object_to_an_earlier_one(self):
        self.hive.put("a", self.config_map("x", "a"))
        self.hive.put("b", self.config_map("x", "b"))
        self.settle("x")
        self.break_set("b", self.config_map("x", "b"))
        self.worker.keeps("x", "b")

    def test_a_failing_set_that_goes_during_an_outage_is_merely_missing(self):
        del self.config["prune"]
        self.hive.put("a", self.config_map("x"))
        self.hive.put("b", self.config_map("y"))
        agent = self.settle("x", "y")
        self.break_set("a")
        agent.wait_for_count("failed", 1)
        self.hub_a.relay.cut()
        agent.wait_for_phase("Searching")
        self.hive.sets.delete("a")
        self.hub_a.relay.resume()
        agent.wait_for_count("held", 1)

    def test_lists_that_recover_one_by_one_cause_no_write(self):
        base = self.config_map("x", "base")
        self.hive.put("base", base)
        self.hive.put_selector_set(patches=[patch_of(base, "merge", {"data": {"value": "patched"}})])
        proxy = self.intercept(self.hub_a)
        agent = self.settle("x")
        self.worker.wait_for("x", "patched")
        audit = self.worker.audit()
        proxy.intercept = lambda _: Answer.refusal(503, "ServiceUnavailable")
        agent.wait_for_phase("Searching")
        proxy.intercept = lambda request: Answer.html(503) if request.lists("selectorsyncsets") else None
        agent.wait_for_phase("Following", "hub-a")
        self.worker.keeps("x", "patched")
        proxy.heal()
        wait_until("the list to work", lambda: not agent.rule("hive")["error"])
        self.assertEqual(audit.writes(self.worker.namespace), [])

    def test_a_report_that_cannot_be_written_holds_no_prune_back(self):
        self.intercept(self.hub_a, lambda request: Answer.html(403) if "clustersyncs" in request.path else None)
        self.hive.put("a", self.config_map("x"), self.config_map("y"))
        agent = self.settle("x", "y")
        agent.stop()
        self.hive.put("a", self.config_map("y"))
        agent.start()
        self.worker.wait_for("x", None)

    def test_a_set_that_a_list_shows_terminating_is_held(self):
        self.config["prune"]["hold"] = "1h"
        self.hive.put("a", self.config_map("x"))
        self.hive.sets.merge("a", metadata={"finalizers": ["example.com/slow"]})
        agent = self.settle("x")
        agent.stop()
        self.hive.sets.delete("a")
        agent.start()
        self.worker.keeps("x", "1")
        agent.wait_for_count("held", 1)
        self.worker.keeps("x", "1")

    def test_one_kind_at_two_versions_that_are_not_served_comes_to_rest_until_they_are(self):
        def is_at_rest():
            audit = self.worker.audit()
            time.sleep(2)
            return not [each for each in audit.writes() if "leases" not in each]

        group, versions = f"{self.scenario.name}.example.test", ("v1", "v2")
        things = [{**self.config_map(each), "apiVersion": f"{group}/{each}", "kind": "Thing"} for each in versions]
        self.hive.put("a", *things, self.config_map("x"))
        self.start_agent()
        self.worker.wait_for("x", "1")
        self.hive.wait_for_results(a="Failure")
        wait_until("two seconds without a write", is_at_rest)
        self.worker.cluster.install(custom_resource_definition(group, "Thing", versions))
        self.hive.wait_for_results(a="Success")
        self.assertEqual(self.worker.objects(f"{group}/v1", "Thing").names(), set(versions))
