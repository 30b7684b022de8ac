"""The Active is lost, its standby is behind, half the workers are off, and the operator reaches only the standby."""

from bundles import config_map
from losses import LossTest

from tools.lab import wait_for_value


class WorstDay(LossTest):
    runs_first = True

    def test_nothing_that_reached_a_worker_is_lost_and_no_object_is_written(self):
        self.start_fleet("w1", "w2", "w3", "w4")
        for hub in self.hubs:
            self.operator.put(hub, "w1", "gone", "1")
        self.arrives("gone", "1", None, None, None)
        self.let_hub_b_miss_a_release()
        self.sources(self.hub_a, "w1").delete("gone")
        for worker in ("w1", "w3"):
            self.operator.put(self.hub_a, worker, "recent", worker)
        self.arrives("recent", "w1", None, "w3", None)
        self.everywhere("gone", None)
        trails = {worker: self.audit_of(worker) for worker in self.workers}
        for worker in ("w3", "w4"):
            self.agents[worker].stop()
        self.hub_a.relay.cut()
        context = self.operator.contexts.pop("hub-a")

        self.assertIn("--force", self.fleet_command("promote", "hub-b", "--yes", expect=2).stderr)
        promotion = self.operator.run("promote", "hub-b", "--yes", "--force")
        self.assertRegex(promotion.stdout + promotion.stderr, "(?s)w3.*w4")
        wait_for_value("their hubs", lambda: list(map(self.reported_hub, self.workers)), ["hub-b"] * 2 + [None] * 2)
        self.wait_for_holds("w1 change image", "w2 change image", "w1 prune recent", "w1 create gone")
        self.assertIn("w3,w4", self.fleet_command("holds").stderr)

        shop = self.bundles(self.hub_b)["shop"]
        self.assertIn("shop", self.fleet_command("rescue", "hub-b", "--dry-run", expect=1).stdout)
        self.assertEqual(self.bundles(self.hub_b)["shop"], shop)
        result = self.rescue(expect=1)
        self.assertEqual(self.restored(result), {"shop": "change", "recent": "create", "gone": "delete"})
        self.assertEqual((result["answered"], self.refused(result)), (["w1", "w2"], {}))
        self.assertIn("w3,w4", str(result["errors"]))
        self.assertIn("gone", (self.operator.folder / result["savedIn"]).read_text())
        self.assertEqual(self.holds(), set())

        for worker in ("w3", "w4"):
            self.agents[worker].start()
        for worker in ("w3", "w4"):
            self.wait_until_following(worker, "hub-b")
        self.wait_for_holds("w3 prune recent")
        self.assertEqual(self.restored(self.rescue()), {"recent": "create"})
        self.assertEqual((self.holds(), self.rescue()["sources"]), (set(), []))
        self.assert_nothing_handed_in_stays(*self.workers)
        self.assert_same_bundles()
        for worker, trail in trails.items():
            self.assertTrue(trail.requests())
            self.assertEqual(trail.writes(self.operator.apps_of(worker)), [], worker)

        self.put_bundle(self.hub_b, "shop", config_map("image", "v3"))
        self.operator.put(self.hub_b, "w4", "later", "1")
        self.everywhere("image", "v3")
        self.hub_a.relay.resume()
        self.operator.contexts["hub-a"] = context
        self.fleet_command("sync", "hub-a", "--yes")
        self.assertEqual(self.bundles(self.hub_a)["shop"]["data"], self.bundles(self.hub_b)["shop"]["data"])
        self.assertEqual(self.sources(self.hub_a, "w4")["later"]["data"], {"value": "1"})
        self.fleet_command("promote", "hub-a", "--yes")
        self.wait_until_well()
        wait_for_value("what is kept", lambda: list(map(self.kept_on, self.workers)), [{}] * 4)
        self.assertEqual((self.holds(), self.values("image")), (set(), ["v3"] * 4))
