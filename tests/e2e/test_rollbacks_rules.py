"""The rollback guard, for the rules that render many objects from one source."""

from bundles import BundleTest, config_map, container_of, web
from hive import HiveTest, patch_of
from kubeslice import KubeSliceTest, encoded, field, wait_for_field
from lagging import held, wait_for_holds

from tools.lab import RELOCATE, keeps_value, wait_for_value, wait_until


class Bundles(BundleTest):
    def workload(self):
        deployment = self.deployments["web"]
        return deployment["spec"]["replicas"], container_of(deployment)["image"], self.worker.value("policy")

    def test_each_object_of_a_bundle_is_held_by_itself(self):
        old = web(replicas=1), config_map("policy")
        self.put_bundle(*old, config_map("origin", "hub-b"), hub=self.hub_b)
        self.ship(*old, config_map("origin", "hub-a"))
        self.ship(web(container={"image": "web:2"}, replicas=8), config_map("origin", "hub-a"))
        self.worker.wait_for("policy", None)
        self.agent.restart()
        self.hub_a.relay.cut()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        wait_for_holds(self.agent, web="change", policy="create", revision="prune")
        self.assert_at_rest()
        self.assertEqual(self.workload(), (8, "web:2", None))
        # hub-b's bundle also has an edit of its own, which a rescue would undo.
        refusal = r"cannot rebuild .*web.*ConfigMap \S+/shop has changed on the hub"
        self.assertRegex(self.agent.command("rescue", "hub-b").stderr, refusal)

        self.assertEqual(self.agent.command("approve", "deployment/web").returncode, 0)
        wait_for_holds(self.agent, policy="create", revision="prune")
        self.assertEqual(self.workload(), (1, "web:1", None))


class SyncSets(HiveTest):
    def setUp(self):
        super().setUp()
        self.worker.config_maps.apply("foreign", data={"value": "own"})

    def put(self, hive, version):
        patch = patch_of(self.config_map("foreign"), "merge", {"data": {"value": version}})
        hive.hub.secrets.apply("password", data=encoded(version))
        hive.put("base", self.config_map("image", version), patches=[patch])
        hive.put("secrets", secretMappings=[self.secret_mapping("password", "password")])

    def versions(self):
        password = field(self.worker.secrets, "password", "data")
        return self.worker.value("image"), self.worker.value("foreign"), password

    def test_resources_patches_and_mapped_secrets_are_held_after_a_kill(self):
        for hive in (self.hive, self.other_hive):
            self.put(hive, "v0")
        agent = self.start_agent()
        wait_for_value("the versions", self.versions, ("v0", "v0", encoded("v0")))
        self.put(self.hive, "v1")
        wait_for_value("the versions", self.versions, ("v1", "v1", encoded("v1")))
        agent.kill()
        self.other_hive.add_record()
        self.hive.records.annotate("edge-1", RELOCATE, "move/complete")
        agent.start()
        agent.wait_for_phase("Following", "hub-b", timeout=60)
        wait_for_holds(agent, image="change", foreign="change", password="change")
        keeps_value("the versions", self.versions, ("v1", "v1", encoded("v1")), 1)
        self.assertNotEqual(self.other_hive.results().get("base"), "Success")

        self.hub_b.secrets.apply("password", data=encoded("v2"))
        self.assertEqual(agent.command("approve", "configmap/foreign").returncode, 0)
        wait_for_value("the versions", self.versions, ("v1", "v0", encoded("v2")))

    def test_a_patch_is_part_of_its_objects_content(self):
        def put(hive, version):
            hive.put("tuning", patches=[patch_of(self.config_map("image"), "merge", {"data": {"value": version}})])

        for hive in (self.hive, self.other_hive):
            hive.put("base", self.config_map("image", "base"))
        put(self.other_hive, "v0")
        agent = self.start_agent()
        self.worker.wait_for("image", "base")
        for version in ("v0", "v1"):
            put(self.hive, version)
            self.worker.wait_for("image", version)
        self.other_hive.add_record()
        self.hive.records.annotate("edge-1", RELOCATE, "move/complete")
        wait_for_holds(agent, image="change")
        self.other_hive.sets.delete("tuning")  # The object has been without the patch before.
        self.worker.keeps("image", "v1", 1)
        put(self.other_hive, "v1")
        wait_for_holds(agent)
        self.other_hive.sets.delete("tuning")
        self.worker.wait_for("image", "base")


class KubeSlice(KubeSliceTest):
    def setUp(self):
        super().setUp()
        for project in (self.project, self.standby):
            project.put_everything()
        self.agent = self.start_synced()

    def fail_over(self):
        self.hub_a.relay.cut()
        self.hub_b.promote(at=60)
        self.agent.wait_for_phase("Following", "hub-b", timeout=60)
        self.agent.wait_until_settled()

    def statuses(self):
        return self.ceiling(), self.remote_ports(), self.imported()

    def test_status_fields_are_held_after_a_kill(self):
        self.project.put_slice(ceiling=2000)
        self.project.put_gateway(port=30002)
        self.project.put_import(address="10.1.2.4")
        self.wait_for_sync(2000, 30002, "10.1.2.4")
        self.agent.kill()
        self.agent.start()
        self.fail_over()
        wait_for_holds(self.agent, **{self.slice: "change", self.gateway: "change", "db": "change"})
        keeps_value("the statuses", self.statuses, (2000, [30002], ["10.1.2.4"]), 1)

        self.standby.slices.merge(self.standby.slice_config, metadata={"finalizers": ["example.test/new-active"]})
        self.standby.put_import(address="10.1.2.5")
        self.wait_for_sync(2000, 30002, "10.1.2.5")
        self.assertEqual(self.agent.command("approve", "--rule", self.config["sync"][0]["name"]).returncode, 0)
        self.wait_for_sync(1000, 30001, "10.1.2.5")

    def test_a_status_is_held_though_the_agents_watch_shows_it_only_after_the_switch(self):
        self.agent.stop()
        proxy = self.intercept(self.worker)
        self.agent = self.start_synced()
        wait_for_value("what a switch would change", lambda: self.agent.hub("hub-b")["wouldChange"], 0)
        with proxy.late_watches(lambda request: request.watches("serviceimports")):
            self.project.put_import(address="10.1.2.4")
            wait_for_value("the import", self.imported, ["10.1.2.4"])
            self.fail_over()
        wait_for_holds(self.agent, db="change")
        self.assertEqual(self.imported(), ["10.1.2.4"])

    def test_an_old_key_is_held_without_its_gateway(self):
        self.project.issue_key(2, "two")
        wait_for_field(self.keys, f"{self.gateway}-2", "data", value=encoded("two"))
        self.agent.wait_until_settled()
        trail = self.hub_b.audit()
        self.keys.delete(f"{self.gateway}-1")  # As the stock worker does, once it has rolled the pods over.
        wait_until("the agent to miss the key", lambda: any(each.resource == "secrets" for each in trail.requests()))
        wait_for_value("the standby's rollbacks", lambda: self.agent.hub("hub-b")["wouldRollBack"], 1)
        self.standby.put_gateway(port=30009)
        self.fail_over()
        self.wait_for_sync(port=30009)
        wait_for_value("the held key", lambda: held(self.agent).get(f"{self.gateway}-1"), "create")
        keeps_value("the old key", lambda: self.keys.get(f"{self.gateway}-1"), None, 1)

        self.hub_b.secrets.apply(self.gateway, data=encoded("two"))  # A new key comes before its count.
        keeps_value("the old key", lambda: self.keys.get(f"{self.gateway}-1"), None, 1)
        self.standby.issue_key(2, "two")
        wait_for_holds(self.agent)
        self.assertIsNone(self.keys.get(f"{self.gateway}-1"))

    def test_a_gateway_is_held_without_its_new_key(self):
        self.project.put_gateway(port=30002)
        self.wait_for_sync(port=30002)
        wait_for_value("the standby's rollbacks", lambda: self.agent.hub("hub-b")["wouldRollBack"], 1)
        self.standby.issue_key(7, "never seen")
        self.fail_over()
        wait_for_field(self.keys, f"{self.gateway}-7", "data", value=encoded("never seen"))
        wait_for_value("the gateway's hold", lambda: held(self.agent).get(self.gateway), "change")
        self.assertEqual(self.remote_ports(), [30002])
        self.assertEqual(self.agent.command("approve", f"slicegateway/{self.gateway}").returncode, 0)
        self.wait_for_sync(port=30001)
