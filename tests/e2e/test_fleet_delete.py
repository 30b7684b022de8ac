"""`fleet delete`: what it approves, and for whom."""

from apps import BUNDLE, AppsTest
from bundles import config_map, manifest

from tools.lab import keeps_value, wait_for_value


class Delete(AppsTest):
    def test_one_for_some_workers_reaches_no_other_later_and_each_rolls_back_to_its_own(self):
        self.start_fleet("w1", "w2")
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v1")))
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v2")), "--selector", "ring=canary")
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v3")))
        self.fleet_command("rollback", "shop", "--yes", "--soak", "0s")
        self.assertEqual(self.values("image"), ["v2", "v1"])
        self.fleet_command("delete", "shop", "--selector", "ring=canary", "--cascading", "--yes")
        self.fleet_command("set", "w2", "--label", "ring=canary")
        keeps_value("the images", lambda: self.values("image"), [None, "v1"])

    def test_an_old_one_that_stands_again_approves_nothing(self):
        self.start_fleet("w1")
        marks = {"hubtether.io/app": "shop", "hubtether.io/revision": "2", "hubtether.io/deleted": "cascading"}
        self.bundles(self.hub_a).apply("shop.v2", metadata={"labels": {BUNDLE: "true"}, "annotations": marks})
        self.put_bundle(self.hub_a, "shop.v3", config_map("data"), app="shop", revision=3, workers="ring=canary")
        self.arrives("data", "1")
        self.fleet_command("set", "w1", "--label", "ring=main")
        self.agents["w1"].wait_for_count("held", 1)
        keeps_value("its object", lambda: self.values("data"), ["1"])

    def test_it_approves_all_but_volumes_reaches_a_silent_worker_and_can_be_applied_again(self):
        self.start_fleet("w1", "w2")
        size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = manifest("v1", "PersistentVolumeClaim", "data", spec=size)
        kept = config_map("kept", annotations={"hubtether.io/keep": "true"})
        release = self.release(claim, kept, *(config_map(f"c{index}") for index in range(12)))
        self.put_bundle(self.hub_a, "other", config_map("other"))
        self.fleet_command("apply", "shop", *release, "--timeout", "0s", expect=1)  # Nothing binds the claim.
        wait_for_value("the states", self.states, [(1, "unhealthy")] * 2)
        claims = [self.on_worker(worker, kind="PersistentVolumeClaim") for worker in self.workers]
        self.agents["w2"].stop()

        self.assertIn("--cascading deletes them too", self.fleet_command("delete", "shop", "--yes").stderr)
        self.assertEqual(self.on_worker("w1").names() - {"kube-root-ca.crt"}, {"kept", "other"})
        self.assertEqual(self.stored(), [{"shop.v2"}] * 2)
        self.agents["w2"].start()
        wait_for_value("the states", self.states, [(2, "held")] * 2)
        self.assertEqual((self.values("c0"), [each.names() for each in claims]), ([None] * 2, [{"data"}] * 2))

        result = self.fleet_command("delete", "shop", "--cascading", "--yes")
        self.assertIn("such as PersistentVolumeClaim", result.stdout)
        self.assertEqual(["deletionTimestamp" in each["data"]["metadata"] for each in claims], [True] * 2)
        self.assertEqual(self.stored(), [set()] * 2)
        self.assertEqual([each["name"] for each in self.fleet_json("apps")["apps"]], ["other"])
        self.fleet_command("delete", "shop", "--yes")
        self.fleet_command("promote", "hub-b", "--yes", "--force")
        self.assertEqual(self.fleet_json("apply", "shop", *self.release(config_map("c0")))["revision"], 4)
        self.assertEqual(self.values("c0"), ["1"] * 2)
