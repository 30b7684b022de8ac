"""The bundles that a worker keeps while its standby lacks them."""

import threading
import time
from itertools import takewhile

from bundles import config_map
from fleets import RBAC
from losses import LossTest

from tools.lab import keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import FaultProxy

KIB = 1024


class Kept(LossTest):
    def kept(self):
        """The count, and the Secrets that are in use."""
        return self.agents["w1"].status()["keptSources"], set(self.kept_on("w1"))

    def wait_for_no_room(self):
        wait_until("the finding", lambda: "restart would lose" in str(self.operator.rows()["w1"]["notes"]))
        self.assertEqual(self.agents["w1"].metric("hubtether_kept_sources_stored"), 0)

    def test_only_while_the_standby_lacks_them_and_only_what_was_applied(self):
        self.start_fleet("w1")
        for hub in reversed(self.hubs):
            self.put_bundle(hub, "shop", config_map("image", "v1"))
        self.arrives("image", "v1")
        wait_for_value("what is kept", self.kept, (0, set()))
        keeps_value("what is kept", self.kept, (0, set()), 1)
        for value, hub, kept in (("v2", self.hub_a, (1, {"hubtether-kept-1"})), ("v2", self.hub_b, (0, set()))):
            self.put_bundle(hub, "shop", config_map("image", value))
            wait_for_value("what is kept", self.kept, kept)

        self.put_bundle(self.hub_a, "shop", config_map("image", "v3"))
        self.arrives("image", "v3")
        applied = self.bundles(self.hub_a)["shop"]["data"]
        self.fleet_command("pause", "--yes")
        self.put_bundle(self.hub_a, "shop", config_map("image", "mistake"))
        self.put_bundle(self.hub_a, "unapplied", config_map("unapplied"))
        self.stays("image", "v3")
        self.agents["w1"].restart()
        self.agents["w1"].wait_for_phase("Frozen", "hub-a")
        self.stays("image", "v3")
        self.hub_a.relay.cut()
        self.operator.run("promote", "hub-b", "--yes", "--force", "--timeout", "5s")
        self.fleet_command("resume", "--yes")
        self.wait_for_holds("w1 change image")
        self.assertEqual(self.restored(self.rescue("--trust", "w1")), {"shop": "change"})
        self.assertEqual(self.bundles(self.hub_b)["shop"]["data"], applied)

    def test_past_the_bound_it_says_so_and_sync_and_rescue_go_on(self):
        self.start_fleet("w1")
        names = [f"heavy-{index}" for index in range(10)]
        for name in names:
            self.put_heavy_bundle(name, 900 * KIB)
            self.arrives(name, "1")
        self.wait_for_no_room()
        self.assertLessEqual(sum(self.kept_on("w1").values()), (8 * 1000 + 512) * KIB)
        self.put_bundle(self.hub_a, "shop", config_map("image"))
        self.arrives("image", "1")

        self.assertEqual(self.restored(self.rescue("--trust", "w1")), dict.fromkeys([*names, "shop"], "create"))
        wait_for_value("what is kept", self.kept, (0, set()))
        self.assertIsNone(self.agents["w1"].status()["keptError"])
        self.assert_same_bundles()

    def test_with_roles_that_lack_its_secrets_what_fits_beside_the_tokens_outlasts_a_restart(self):
        self.workers = ("w1",)
        self.operator.enroll("w1")
        roles = self.worker.cluster.objects(RBAC, "Role", self.operator.home_of("w1"))
        for role in roles.items():
            rules = [rule for rule in role["rules"] if "hubtether-kept-" not in str(rule)]
            roles.merge(role["metadata"]["name"], rules=rules)
        agent = self.launch("w1")
        self.wait_until_well()
        check = agent.command("check")
        self.assertEqual(check.returncode, 0, check.stdout)
        self.assertIn("hubtether-kept-", check.stdout)
        self.let_hub_b_miss_a_release()
        self.put_heavy_bundle("heavy", 600 * KIB)
        self.arrives("heavy", "1")
        self.wait_for_no_room()
        self.assertEqual(self.kept(), (2, {"hubtether-tokens"}))

        secrets = self.worker.cluster.objects("v1", "Secret", self.operator.home_of("w1"))
        with secrets.watch() as events:
            self.lose_hub_a()
            self.stays("image", "v2")
            secrets.apply("end")
            versions = takewhile(lambda each: each["metadata"]["name"] != "end", (each["object"] for each in events))
            gaps = [each["metadata"]["resourceVersion"] for each in versions if "_kept." not in str(list(each["data"]))]
        self.assertEqual(gaps, [], "a crash at these would have lost the bundle")
        self.restart("w1", killed=True)
        result = self.rescue("--trust", "w1", expect=1)
        self.assertEqual((self.restored(result), set(self.refused(result))), ({"shop": "change"}, {"heavy"}))
        self.wait_for_holds("w1 prune heavy")


class AtTheLastMoment(LossTest):
    def test_a_release_that_has_yet_to_prune_is_rescued_though_a_later_one_was_on_its_way(self):
        self.operator.fleet_file["election"] = {"pollInterval": "250ms", "timeout": "10s"}
        self.start_fleet("w1")
        for hub in self.hubs:
            self.put_bundle(hub, "shop", config_map("stays", "v0"), config_map("dropped", "v0"))
        self.arrives("dropped", "v0")
        wait_for_value("what is kept", lambda: self.agents["w1"].status()["keptSources"], 0)
        self.hub_a.relay.slow_down(0.3)
        for value in ("v1", "v2"):
            self.put_bundle(self.hub_a, "shop", config_map("stays", value), config_map("added", value))
            time.sleep(0.2)
        wait_until("the release", lambda: self.values("added") != [None])
        self.lose_hub_a()

        self.assertEqual(self.restored(self.rescue()), {"shop": "change"})
        self.assertIn("added", str(self.bundles(self.hub_b)["shop"]["data"]))

    def test_a_release_is_rescued_while_an_earlier_one_is_still_being_stored(self):
        def stores_sources(request):
            if request.method != "GET" and b"hubtether-kept-" in request.body + request.path.encode():
                is_storing.set()
                return True
            return False

        self.workers, is_storing = ("w1",), threading.Event()
        proxy = FaultProxy(self.worker.cluster)
        self.addCleanup(proxy.close)
        self.operator.contexts["w1"] = (self.worker.cluster, f"https://{proxy.address}")
        self.fleet_command("enroll", "w1", "--out", self.operator.folder / "w1")
        self.launch("w1")
        self.wait_until_well()
        with proxy.late_answers(stores_sources):
            self.put_bundle(self.hub_a, "early", config_map("early"))
            wait_until("the write of the kept source", is_storing.is_set)
            self.put_bundle(self.hub_a, "late", config_map("late"))
            self.arrives("late", "1")
            self.assertEqual(self.restored(self.rescue("--trust", "w1")), {"early": "create", "late": "create"})

    def test_a_source_that_both_hubs_had_deleted_comes_back_only_on_trust(self):
        self.start_fleet("w1")
        for hub in self.hubs:
            self.sources(hub, "w1").apply("gone", data={"value": "1"})
        self.arrives("gone", "1")
        self.fleet_command("pause", "--yes")
        for hub in self.hubs:
            self.sources(hub, "w1").delete("gone")
        self.stays("gone", "1")
        self.lose_hub_a()
        self.fleet_command("resume", "--yes")
        self.wait_for_holds("w1 prune gone")

        self.assertIn("--trust w1", self.refused(self.rescue(expect=1))["gone"])
        self.assertEqual(self.restored(self.rescue("--trust", "w1")), {"gone": "create"})
