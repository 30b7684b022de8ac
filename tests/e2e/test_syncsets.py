"""The syncSets rule on one hub: what a set can say, and what is reported back."""

import yaml
from hive import CLUSTER, READ, HiveTest, patch_of

from tools.lab import RELOCATE, allow, custom_resource_definition, keeps_value, wait_for_value, wait_until

CONTAINERS = "/spec/template/spec/containers"


class Resources(HiveTest):
    def test_they_may_be_listed_before_their_namespace_and_their_crd(self):
        group, namespace = f"{self.scenario.name}.example.test", f"{self.scenario.name}-made"
        widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": namespace}}
        made = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
        self.hive.put("base", widget, custom_resource_definition(group, "Widget"), made)
        self.start_agent()
        self.hive.wait_for_results(base="Success")
        stored = self.worker.cluster.objects(f"{group}/v1", "Widget", namespace)["w"]
        self.assertEqual(stored["metadata"]["labels"]["hive.openshift.io/managed"], "true")

    def test_a_missing_or_stray_namespace_leaves_no_orphan(self):
        name = f"{self.scenario.name}-scoped"
        role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
        self.hive.put(
            "base",
            {**role, "metadata": {"name": name, "namespace": "stray"}},
            {**self.config_map(name), "metadata": {"name": name}},
        )
        agent = self.start_agent()
        self.hive.wait_for_results(base="Success")
        cluster = self.worker.cluster
        places = [cluster.objects(*role.values()), cluster.objects("v1", "ConfigMap", "default")]
        before = [objects[name] for objects in places]
        agent.restart()
        agent.wait_until_settled()
        keeps_value("the objects", lambda: [objects.get(name) for objects in places], before)

    def test_sync_prunes_and_upsert_does_not(self):
        self.hive.put("synced", self.config_map("dropped"), self.config_map("last"))
        self.hive.put("upserted", self.config_map("kept"), resourceApplyMode="Upsert")
        self.hive.put("turned", self.config_map("released"), self.config_map("listed"))
        self.start_agent()
        self.hive.wait_for_results(synced="Success", upserted="Success", turned="Success")

        self.hive.put("turned", self.config_map("listed"), resourceApplyMode="Upsert")
        self.hive.sets.delete("upserted")
        self.hive.put("synced", self.config_map("last"))
        self.worker.wait_for("dropped", None)
        self.hive.sets.delete("turned")
        self.hive.sets.delete("synced")
        self.worker.wait_for("last", None)
        self.hive.wait_for_results()
        keeps_value("the rest", self.worker.config_maps.names, {"kept", "released", "listed"})

    def test_an_object_that_moves_between_sets_keeps_its_uid(self):
        self.hive.put("old", self.config_map("x"))
        self.start_agent()
        self.hive.wait_for_results(old="Success")
        uid = self.worker.config_maps["x"]["metadata"]["uid"]
        self.hive.put("renamed", self.config_map("x", "2"))
        self.hive.wait_for_results(old="Failure", renamed="Success")
        self.hive.sets.delete("old")
        self.hive.wait_for_results(renamed="Success")
        self.worker.keeps("x", "2")
        self.assertEqual(self.worker.config_maps["x"]["metadata"]["uid"], uid)

    def test_existing_objects_are_adopted_and_repaired_unless_create_only(self):
        for name in ("Apply", "CreateOrUpdate", "CreateOnly"):
            self.worker.config_maps.apply(name.lower(), data={"value": "local", "theirs": "stays"})
            resources = [self.config_map(name.lower()), self.config_map(f"new-{name.lower()}")]
            self.hive.put(name.lower(), *resources, applyBehavior=name)
        self.start_agent()
        self.hive.wait_for_results(apply="Success", createorupdate="Success", createonly="Success")
        self.assertEqual(self.worker.value("new-createonly"), "1")

        for name in ("new-createonly", "apply", "createorupdate"):
            self.worker.config_maps.merge(name, data={"value": "edited"})
        for name in ("apply", "createorupdate"):
            self.worker.wait_for(name, "1")
            self.assertEqual(self.worker.config_maps[name]["data"]["theirs"], "stays")
        self.worker.keeps("new-createonly", "edited", 1)
        self.assertEqual(self.worker.value("createonly"), "local")

    def test_selectors_and_templates_follow_the_records_labels(self):
        self.hive.put_selector_set(self.config_map("northern"))
        self.hive.put("base", self.config_map("region", '{{ fromCDLabel "region" }}'), enableResourceTemplates=True)
        self.start_agent()
        self.worker.wait_for("region", "north")
        wait_for_value("the report", lambda: self.hive.results("selectorSyncSets"), {self.hub_a.namespace: "Success"})
        self.assertEqual(self.worker.value("northern"), "1")
        self.hive.records.merge(CLUSTER, metadata={"labels": {"region": "south"}})
        self.worker.wait_for("region", "south")
        self.worker.wait_for("northern", None)

    def test_a_relocate_annotation_freezes_one_set_and_releases_it_when_it_goes(self):
        self.hive.put("moving", self.config_map("x"))
        self.start_agent()
        self.hive.wait_for_results(moving="Success")
        self.hive.sets.annotate("moving", RELOCATE, "move/outgoing")
        self.hive.put("moving", self.config_map("x", "2"))
        self.hive.put("other", self.config_map("y"))
        self.worker.wait_for("y", "1")
        self.hive.sets.delete("moving")
        self.worker.keeps("x", "1")

    def test_an_operator_stays_while_its_resource_is_held_with_a_finalizer(self):
        group = f"{self.scenario.name}.test"
        gauge = {"apiVersion": f"{group}/v1", "kind": "Gauge", "metadata": self.config_map("g")["metadata"]}
        self.hive.put("operator", custom_resource_definition(group, "Gauge"), gauge, self.config_map("settings"))
        agent = self.start_agent()
        wait_for_value("the results", self.hive.results, {"operator": "Success"})
        self.worker.objects(f"{group}/v1", "Gauge").merge("g", metadata={"finalizers": ["example.test/release"]})
        self.hive.sets.delete("operator")
        agent.wait_for_count("held", 2)
        keeps_value("the ConfigMaps", self.worker.config_maps.names, {"settings"}, 3)


class Secrets(HiveTest):
    def test_a_copy_follows_its_source_and_outlives_it(self):
        def copied():
            return (self.worker.secrets.get("copy") or {}).get("data")

        self.hive.put("base", self.config_map("x"), secretMappings=[self.secret_mapping("pull", "copy")])
        self.start_agent()
        self.hive.wait_for_results(base="Failure")
        self.assertIn("pull is not on the hub", self.hive.failure("base"))
        self.worker.wait_for("x", "1")

        for value in ("b25l", "dHdv"):
            self.hub_a.secrets.apply("pull", data={"k": value})
            wait_for_value("the copy", copied, {"k": value})
        self.hive.wait_for_results(base="Success")
        self.hub_a.secrets.delete("pull")
        self.hive.wait_for_results(base="Failure")
        keeps_value("the copy", copied, {"k": "dHdv"})

        self.hive.put("base", self.config_map("x"))
        wait_for_value("the copy", copied, None)


class Patches(HiveTest):
    def patches_of(self, deployment):
        side = {"spec": {"template": {"spec": {"containers": [{"name": "side", "image": "side:2"}]}}}}
        return [
            patch_of(deployment, "strategic", side),
            patch_of(deployment, "merge", "spec:\n  replicas: 3\n"),
            patch_of(deployment, "json", [{"op": "add", "path": f"{CONTAINERS}/0/args/-", "value": "-b"}]),
        ]

    def assert_patched_once_and_for_all(self, agent):
        def summary():
            spec = deployments["web"]["spec"]
            main, side = spec["template"]["spec"]["containers"]
            return spec["replicas"], main["args"], side["image"]

        deployments = self.worker.objects("apps/v1", "Deployment")
        self.hive.wait_for_results(base="Success")
        self.assertEqual(summary(), (3, ["-a", "-b"], "side:2"))
        deployments.merge("web", spec={"replicas": 1})
        wait_for_value("the Deployment", summary, (3, ["-a", "-b"], "side:2"))

        agent.wait_until_settled()
        audits = [self.worker.audit(), self.hub_a.audit()]
        deployments.merge_status("web", replicas=1)
        agent.restart()
        agent.wait_until_settled()
        keeps_value("the writes", lambda: audits[0].writes(self.worker.namespace) + audits[1].writes(), [], 1)

    def test_all_three_types_hold_on_someone_elses_object_and_are_never_undone(self):
        web = self.deployment("web")
        self.worker.cluster.api.apply(web)
        self.hive.put("base", patches=self.patches_of(web))
        self.assert_patched_once_and_for_all(self.start_agent())

        deployments = self.worker.objects("apps/v1", "Deployment")
        before = deployments["web"]
        self.hive.sets.delete("base")
        keeps_value("the Deployment", lambda: deployments.get("web"), before)

    def test_they_do_not_fight_the_sets_own_resource(self):
        web = self.deployment("web")
        self.hive.put("base", web, patches=self.patches_of(web))
        self.assert_patched_once_and_for_all(self.start_agent())

    def test_they_hold_on_a_create_only_resource(self):
        web = self.deployment("web")
        self.hive.put("base", web, patches=self.patches_of(web), applyBehavior="CreateOnly")
        self.assert_patched_once_and_for_all(self.start_agent())

    def test_a_missing_target_fails_by_name_until_it_appears(self):
        self.hive.put("base", patches=[patch_of(self.config_map("late"), "merge", {"data": {"value": "patched"}})])
        self.start_agent()
        self.hive.wait_for_results(base="Failure")
        self.assertIn(f"ConfigMap {self.worker.namespace}/late", self.hive.failure("base"))
        self.worker.config_maps.apply("late", data={"value": "local"})
        self.worker.wait_for("late", "patched")
        self.hive.wait_for_results(base="Success")


class Faults(HiveTest):
    def test_an_unsupported_template_fails_its_set_and_prunes_nothing_even_after_a_restart(self):
        self.hive.put("base", self.config_map("x"), self.config_map("y"))
        agent = self.start_agent()
        self.hive.wait_for_results(base="Success")
        self.hive.put("base", self.config_map("x", "{{ .Name }}"), enableResourceTemplates=True)
        self.hive.put("other", self.config_map("z"))
        self.hive.wait_for_results(base="Failure", other="Success")
        self.assertIn("resources[0]: data.value", self.hive.failure("base"))
        self.assertEqual(self.hive.status()["conditions"][0]["status"], "True")
        self.worker.keeps("y", "1")
        agent.restart()
        agent.wait_for_count("failed", 1)
        keeps_value("the objects", lambda: (self.worker.value("x"), self.worker.value("y")), ("1", "1"))

    def test_a_refused_object_holds_up_no_other_and_its_retries_are_not_reported_again(self):
        theirs = self.config_map("theirs")
        self.worker.cluster.api.apply(theirs)
        refused = {**self.config_map("refused"), "data": {"not a key": "1"}}
        patches = [patch_of(theirs, "merge", {"data": {"value": "patched"}})]
        self.hive.put("base", refused, self.config_map("x"), patches=patches)
        self.start_agent()
        self.worker.wait_for("x", "1")
        self.worker.wait_for("theirs", "patched")
        self.hive.wait_for_results(base="Failure")
        self.assertIn("not a key", self.hive.failure("base"))
        keeps_value("the writes to the hub", self.hub_a.audit().writes, [])

    def test_forbidden_selector_sets_stop_only_pruning(self):
        self.hive.put_selector_set(self.config_map("fleet"))
        self.hive.put("base", self.config_map("x"), self.config_map("dropped"))
        agent = self.start_agent()
        self.worker.wait_for("fleet", "1")
        self.hive.wait_for_results(base="Success")

        self.hive.allow_selector_sets("get")
        self.hub_a.relay.cut()  # An open watch outlives the right to it.
        agent.wait_for_verdict("hub-a", "Unreachable")
        self.hub_a.relay.resume()
        wait_until("the report", lambda: "cannot be listed" in self.hive.status()["conditions"][0]["message"])
        self.hive.put("base", self.config_map("x", "2"))
        self.worker.wait_for("x", "2")
        self.worker.keeps("dropped", "1")  # For all that the agent knows, it has moved to a SelectorSyncSet.
        self.assertIn("cannot list its sources", str(agent.problems()))
        agent.restart()
        agent.wait_for_count("failed", 1)
        self.worker.keeps("fleet", "1")

        self.hive.allow_selector_sets(READ)
        agent.wait_for_count("failed", 0)


class Commands(HiveTest):
    def test_the_printed_hub_role_is_enough(self):
        account = self.hub_a.cluster.service_account(self.hub_a.namespace, "least")
        self.hub_a.token_file.write_text(account.token)
        del self.config["hubs"][1]
        agent = self.scenario.new_agent()
        self.assertEqual(agent.command("check").returncode, 1)
        self.hub_a.secrets.apply("pull", data={"k": "b25l"})
        self.hive.put("base", secretMappings=[self.secret_mapping("pull", "copy")])

        def apply_the_role():
            printed = agent.command("manifests", "--hub", "--user", account.user)
            for manifest in yaml.safe_load_all(printed.stdout):
                self.hub_a.cluster.api.apply(manifest)
            return printed.stderr

        self.assertIn("are not granted", apply_the_role())  # It takes that role to read the sets.
        wait_until("check to name the Secret", lambda: "secrets pull" in agent.command("check").stdout)
        self.assertNotIn("are not granted", apply_the_role())
        wait_for_value("the exit status of check", lambda: agent.command("check").returncode, 0)
        agent.start()
        self.hive.wait_for_results(base="Success")
        agent.wait_for_count("failed", 0)

        self.hub_a.cluster.grant("wide", account.user, [allow(READ, "secrets")], self.hub_a.namespace)
        self.assertRegex(agent.command("check").stdout, r"hub-a +secrets +warning")

    def test_diff_shows_what_the_other_hub_lacks(self):
        self.hive.put_selector_set(self.config_map("fleet"))
        for hive in (self.hive, self.other_hive):
            hive.put("base", self.config_map("same"))
        agent = self.start_agent()
        self.hive.wait_for_results(base="Success")
        self.worker.wait_for("fleet", "1")
        self.other_hive.add_record(**{RELOCATE: "move/incoming"})

        result = agent.command("diff", "hub-b")
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"ConfigMap {self.worker.namespace}/fleet", result.stdout)
        self.assertNotIn("/same", result.stdout)
        self.other_hive.put_selector_set(self.config_map("fleet"))
        self.assertEqual(agent.command("diff", "hub-b").returncode, 0)
