"""When the agent deletes, and above all when it does not."""

from test_commands import approve_all

from tools.e2e import EndToEndTest
from tools.lab import RELOCATE, allow, custom_resource_definition, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.scenario import RECORD_NAME


class PruneTest(EndToEndTest):
    def wait_for_objects(self, names):
        wait_for_value("the worker's objects", self.worker.config_maps.names, {"origin", *names})

    def keeps_objects(self, names):
        keeps_value("the worker's objects", self.worker.config_maps.names, {"origin", *names})

    def delete_sources(self, names):
        for name in names:
            self.hub_a.config_maps.delete(name)

    def approve(self, agent, *options):
        result = approve_all(agent, *options)
        self.assertEqual(result.returncode, 0, result)


class SeenToGo(PruneTest):
    def test_deleted_terminating_and_deselected_sources_are_pruned(self):
        self.hub_a.put("deleted", "1")
        self.hub_a.put("terminating", "1", finalizers=["example.com/slow"])
        self.hub_a.put("deselected", "1")
        self.follow_hub_a()
        self.wait_for_objects({"deleted", "terminating", "deselected"})
        self.delete_sources(["deleted", "terminating"])
        self.hub_a.put("deselected", "1", labels={"worker": "worker-2"})
        self.wait_for_objects({})

    def test_the_delete_names_the_uid(self):
        proxy = self.intercept(self.worker)
        self.hub_a.put("doomed", "1")
        self.follow_hub_a()
        uid = self.worker.config_maps["doomed"]["metadata"]["uid"]
        self.delete_sources(["doomed"])
        self.wait_for_objects({})
        (delete,) = (request for request in proxy.requests if request.method == "DELETE")
        self.assertEqual(delete.json()["preconditions"]["uid"], uid)

    def test_a_deletion_seen_before_a_switch_does_not_count_after_it(self):
        self.hub_a.put("doomed", "1")
        agent = self.follow_hub_a()
        self.hub_a.freeze()
        self.delete_sources(["doomed"])
        self.keeps_objects({"doomed"})
        self.hub_b.promote(at=60)
        agent.wait_for_phase("Following", "hub-b")
        agent.wait_for_count("held", 1)
        self.keeps_objects({"doomed"})

    def test_a_source_deleted_while_it_relocates_is_released(self):
        self.config["prune"] = {"hold": "100ms"}
        self.hub_a.put("moving", "1")
        agent = self.follow_hub_a()
        self.hub_a.config_maps.annotate("moving", RELOCATE, "move/complete")
        self.delete_sources(["moving"])
        wait_until(
            "the agent's label to go",
            lambda: "hubtether.io/agent" not in self.worker.config_maps["moving"]["metadata"].get("labels", {}),
        )
        agent.restart()
        agent.wait_until_settled()
        self.worker.keeps("moving", "1")


class MerelyMissing(PruneTest):
    def test_after_a_switch_it_is_held_and_that_is_reported(self):
        self.hub_a.put("recent", "1")
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        agent.wait_for_count("held", 1)
        (problem,) = agent.problems()
        self.assertEqual(problem["state"], "held")
        self.assertIn("recent", problem["object"])
        self.assertEqual(agent.metric("hubtether_objects", rule="config", state="held"), 1)
        wait_until("an Event", lambda: self.worker.events("PruneHeld"))
        self.keeps_objects({"recent"})

        self.hub_b.put("recent", "1")
        agent.wait_for_count("held", 0)

    def test_after_a_restart_it_is_held_and_then_pruned(self):
        self.config["prune"] = {"hold": "4s"}
        self.hub_a.put("recent", "1")
        agent = self.follow_hub_a()
        agent.stop()
        self.delete_sources(["recent"])
        agent.start()
        self.keeps_objects({"recent"})
        self.wait_for_objects({})
        agent.wait_for_count("held", 0)

    def test_after_a_relist_it_is_held(self):
        self.hub_a.put("recent", "1")
        proxy = self.intercept(self.hub_a)
        agent = self.follow_hub_a()
        wait_until("the watch", lambda: proxy.open_watches("configmaps"))
        proxy.intercept = lambda request: Answer.refusal(410, "Expired") if request.watches("configmaps") else None
        proxy.end_watches("configmaps")
        wait_for_value("the open watches", lambda: proxy.open_watches("configmaps"), 0)
        self.delete_sources(["recent"])
        agent.wait_for_count("held", 1)
        proxy.heal()
        self.keeps_objects({"recent"})

    def test_the_hold_runs_only_while_following(self):
        self.config["prune"] = {"hold": "5s"}
        self.hub_a.put("recent", "1")
        agent = self.follow_hub_a()
        self.worker.wait_for("recent", "1")
        agent.stop()
        self.delete_sources(["recent"])
        agent.start()
        agent.wait_for_count("held", 1)
        self.hub_a.freeze()
        self.worker.keeps("recent", "1", 5.5)
        self.hub_a.thaw()
        self.worker.keeps("recent", "1", 1.5)
        self.wait_for_objects({})

    def test_all_of_a_rules_objects_wait_for_approval_however_few(self):
        self.config["prune"] = {"hold": "100ms"}
        agent = self.follow_hub_a()
        self.hub_b.config_maps.delete("origin")
        self.hub_b.promote(at=60)
        agent.wait_for_count("held", 1)
        self.keeps_objects({})
        self.approve(agent)
        self.worker.wait_for("origin", None)


class ManyAtOnce(PruneTest):
    def test_they_are_held_until_approved(self):
        self.config["prune"] = {"hold": "100ms"}
        names = self.hub_a.put_many(12)
        agent = self.follow_hub_a()
        self.hub_a.config_maps.delete_all()
        agent.wait_for_count("held", 13)
        wait_until("an Event", lambda: self.worker.events("PruneHeld"))
        self.keeps_objects(names)
        self.approve(agent)
        wait_for_value("the worker's objects", self.worker.config_maps.names, set())

    def test_they_are_held_until_the_sources_return(self):
        names = self.hub_a.put_many(12)
        agent = self.follow_hub_a()
        trail = self.worker.audit()
        self.delete_sources(names)
        agent.wait_for_count("held", 12)
        self.hub_a.put_many(12)
        agent.wait_for_count("held", 0)
        keeps_value("the writes", lambda: trail.writes(self.worker.namespace), [])

    def test_ten_are_not_many_but_more_within_a_minute_are(self):
        names = sorted(self.hub_a.put_many(14))
        agent = self.follow_hub_a()
        self.delete_sources(names[:10])
        self.wait_for_objects(names[10:])
        self.delete_sources(names[10:])
        agent.wait_for_count("held", 4)
        self.keeps_objects(names[10:])

    def test_a_small_share_is_not_many(self):
        names = sorted(self.hub_a.put_many(30))
        self.follow_hub_a()
        self.delete_sources(names[:12])
        self.wait_for_objects(names[12:])

    def test_max_percent_100_turns_the_guard_off(self):
        self.config["prune"] = {"maxPercent": 100}
        self.hub_a.put_many(12)
        self.follow_hub_a()
        self.hub_a.config_maps.delete_all()
        wait_for_value("the worker's objects", self.worker.config_maps.names, set())


class Precious(PruneTest):
    def test_a_volume_claim_and_a_namespace_wait_for_approval(self):
        name = f"{self.scenario.name}-precious"
        self.config["sync"] += [
            self.scenario.mirror_rule("claims", "v1", "PersistentVolumeClaim"),
            {"name": "namespaces", "mirror": {"apiVersion": "v1", "kind": "Namespace", "labelSelector": name}},
        ]
        self.hub_a.grant(allow("get list watch", "persistentvolumeclaims namespaces"), cluster_wide=True)
        sources = self.hub_a.objects("v1", "PersistentVolumeClaim"), self.fleet.hub_a.objects("v1", "Namespace")
        copies = self.worker.objects("v1", "PersistentVolumeClaim"), self.fleet.worker.objects("v1", "Namespace")
        sources[0].apply(name, spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
        sources[1].apply(name, metadata={"labels": {name: ""}})
        agent = self.follow_hub_a()

        def terminating():  # With no controllers, neither ever finishes going.
            return ["deletionTimestamp" in each[name]["metadata"] for each in copies]

        for each in sources:
            each.delete(name)
        agent.wait_for_count("held", 2)
        keeps_value("being deleted", terminating, [False, False])
        self.approve(agent, "--cascading")
        wait_for_value("being deleted", terminating, [True, True])

    def test_a_custom_resource_definition_waits_for_approval(self):
        kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
        definition = custom_resource_definition(f"{self.scenario.name}.example.com", "Widget")
        definition["metadata"]["labels"] = {self.scenario.name: ""}
        name = definition["metadata"]["name"]
        self.fleet.hub_a.install(definition)
        self.hub_a.grant(allow("get list watch", "*", "apiextensions.k8s.io"), cluster_wide=True)
        mirror = {"apiVersion": kind[0], "kind": kind[1], "labelSelector": self.scenario.name}
        self.config["sync"].append({"name": "definitions", "mirror": mirror})
        agent = self.follow_hub_a()

        def exists():
            return self.fleet.worker.objects(*kind).get(name) is not None

        self.fleet.hub_a.objects(*kind).delete(name)
        agent.wait_for_count("held", 1)
        keeps_value("whether it exists", exists, True)
        self.approve(agent, "--cascading")
        wait_for_value("whether it exists", exists, False)


class Never(PruneTest):
    def setUp(self):
        super().setUp()
        self.config["prune"] = {"hold": "100ms", "maxPercent": 100}
        self.hub_a.put("kept", "1")

    def test_not_when_the_record_is_gone(self):
        self.follow_hub_a()
        self.hub_a.records.delete(RECORD_NAME)
        self.hub_a.config_maps.delete_all()
        self.keeps_objects({"kept"})

    def test_not_when_the_rule_leaves_the_config_nor_when_the_agent_stops(self):
        agent = self.follow_hub_a()
        agent.config["sync"] = [self.scenario.mirror_rule("other", "v1", "ConfigMap", labelSelector="other")]
        agent.stop()
        agent.save_config()
        agent.start()
        agent.wait_until_settled()
        self.keeps_objects({"kept"})

    def test_not_when_an_object_moves_between_rules(self):
        self.config["sync"].append(self.scenario.mirror_rule("other", "v1", "ConfigMap", labelSelector="worker=all"))
        self.follow_hub_a()
        uid = self.worker.config_maps["kept"]["metadata"]["uid"]
        self.hub_a.put("kept", "2", labels={"worker": "all"})
        self.worker.wait_for("kept", "2")
        keeps_value("the uid", lambda: self.worker.config_maps["kept"]["metadata"]["uid"], uid)

    def test_not_when_an_object_moves_between_api_versions(self):
        group = f"{self.scenario.name}.example.com"
        for cluster in (self.fleet.hub_a, self.fleet.worker):
            cluster.install(custom_resource_definition(group, "Widget", ["v1", "v2"]))
        self.hub_a.grant(allow("get list watch", "widgets", group))
        self.hub_a.objects(f"{group}/v1", "Widget").apply("kept", spec={"size": 1})
        self.config["sync"].append(self.scenario.mirror_rule("widgets", f"{group}/v1", "Widget"))
        agent = self.follow_hub_a()
        widgets = self.worker.objects(f"{group}/v2", "Widget")
        uid = widgets["kept"]["metadata"]["uid"]

        agent.stop()
        agent.config["sync"][-1]["mirror"]["apiVersion"] = f"{group}/v2"
        agent.save_config()
        agent.start()
        self.hub_a.objects(f"{group}/v2", "Widget").merge("kept", spec={"size": 2})
        wait_for_value("the spec", lambda: widgets["kept"]["spec"], {"size": 2})
        keeps_value("the uid", lambda: widgets["kept"]["metadata"]["uid"], uid)
