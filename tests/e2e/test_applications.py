"""Selectors, values and revisions in the agent, on bundles as kubectl or a GitOps tool would write them."""

from apps import AppsTest
from bundles import config_map, web

from tools.lab import keeps_value, wait_for_value

RENDERINGS = "hubtether_renderings_total"


class Choice(AppsTest):
    def test_a_change_renders_only_the_bundles_that_read_it(self):
        self.start_fleet("w1")
        agent, records = self.agents["w1"], self.operator.records(self.hub_a)
        self.put_bundle(self.hub_a, "site", config_map("site", "${hubtether.values.site}"))
        self.put_bundle(self.hub_a, "probe", config_map("probe"), workers="ring=canary")
        self.put_bundle(self.hub_a, "shop.1", config_map("image", "v1"), app="shop", revision=1)
        self.put_bundle(self.hub_a, "shop.2", "not a manifest", app="shop", revision=2, workers="zone=east")
        self.arrives("image", "v1")
        agent.wait_until_settled()
        before = agent.metric(RENDERINGS)

        self.put_bundle(self.hub_a, "shop.3", "nor this", app="shop", revision=3, workers="zone=east")
        self.put_bundle(self.hub_a, "other", "nor this", workers="zone=east")
        self.bundles(self.hub_a).delete("shop.2")
        records.merge("w1", metadata={"labels": {"unread": "1"}, "annotations": {"values.hubtether.io/unread": "1"}})
        records.annotate("w1", "values.hubtether.io/site", "moved")
        self.arrives("site", "moved")
        self.assertEqual((agent.metric(RENDERINGS) - before, agent.count("failed")), (1, 0))

        records.merge("w1", metadata={"labels": {"ring": "main"}})
        agent.wait_for_count("held", 1)
        records.annotate("w1", "values.hubtether.io/site", None)
        agent.wait_for_count("failed", 1)
        self.assertEqual(self.values("probe") + self.values("site"), ["1", "moved"])

    def test_a_revision_writes_what_differs_recreates_nothing_and_may_be_taken_back(self):
        self.start_fleet("w1")
        agent = self.agents["w1"]
        self.put_bundle(self.hub_a, "shop.1", config_map("same"), config_map("old"), web(), app="shop", revision=1)
        self.becomes_ready("w1", "web:1")
        wait_for_value("the states", self.states, [(1, "healthy")])
        same, workload = self.on_worker("w1")["same"], self.on_worker("w1", "apps/v1", "Deployment")["web"]

        self.put_bundle(self.hub_a, "shop.2", config_map("same"), config_map("new"), web(), app="shop", revision=2)
        self.arrives("old", None)
        self.put_bundle(self.hub_a, "shop.3", config_map("${hubtether.values.none}"), app="shop", revision=3)
        wait_for_value("the states", self.states, [(2, "failed")])
        self.assertIn("shop.3: all.yaml:1: the value none is not set", agent.command("status").stdout)
        immutable = config_map("same"), config_map("new"), web(app="x")
        self.put_bundle(self.hub_a, "shop.3", *immutable, app="shop", revision=3)
        wait_for_value("the states", self.states, [(3, "failed")])

        for name in ("shop.3", "shop.2"):
            self.bundles(self.hub_a).delete(name)
        self.arrives("old", "1")
        agent.wait_for_count("held", 1)
        self.assertEqual((self.values("new"), self.on_worker("w1")["same"]), (["1"], same))
        self.assertEqual(self.on_worker("w1", "apps/v1", "Deployment")["web"], workload)


class Failovers(AppsTest):
    def setUp(self):
        super().setUp()
        self.start_fleet("w1")
        self.agent = self.agents["w1"]
        for hub in self.hubs:
            hub.relay.slow_down(0.08, 250_000)

    def promote_hub_b(self):
        self.fleet_command("promote", "hub-b", "--yes", "--force")

    def contents(self):
        return {name: self.operator.value("w1", name) for name in self.on_worker("w1").names() - {"kube-root-ca.crt"}}

    def test_a_lower_revision_is_held_whole_through_a_restart_and_a_lost_state_until_it_is_approved(self):
        self.put_bundle(self.hub_a, "shop", config_map("image", "v5"), config_map("new"), revision=5)
        self.put_bundle(self.hub_b, "shop", config_map("image", "v3"), config_map("dropped"), revision=3)
        wait_for_value("the states", self.states, [(5, "healthy")])
        wait_for_value("the problems", lambda: "hub-b is behind" in str(self.problems()), True)
        self.promote_hub_b()
        self.put_bundle(self.hub_b, "shop", config_map("image", "v4"), config_map("dropped"), revision=4)
        for loses_state in (False, True):
            self.agent.stop()
            if loses_state:
                self.worker.cluster.objects("v1", "ConfigMap", self.operator.home_of("w1")).delete("hubtether-state")
            self.agent.start()
            self.agent.wait_for_count("held", 3)
            keeps_value("the objects", self.contents, {"image": "v5", "new": "1"}, 0.5)
        wait_for_value("the states", self.states, [(5, "held")])
        wait_for_value("the holds", lambda: self.agent.command("holds").stdout.count("apps"), 6)
        self.assertEqual(self.agent.command("approve", "--all").returncode, 0)
        wait_for_value("the states", self.states, [(4, "healthy")])
        self.assertEqual(self.contents(), {"image": "v4", "dropped": "1"})

    def test_a_higher_revision_is_never_held_but_a_value_that_the_standby_missed_is(self):
        site = config_map("site", "${hubtether.values.site}")
        for hub in self.hubs:
            self.put_bundle(hub, "other", site, revision=1)
        self.put_bundle(self.hub_a, "shop", config_map("image", "v1"), config_map("back"), revision=1)
        self.arrives("back", "1")
        self.put_bundle(self.hub_a, "shop", config_map("image", "v2"), config_map("extra"), revision=2)
        self.arrives("back", None)
        self.put_bundle(self.hub_b, "shop", config_map("image", "v1"), config_map("back"), revision=3)
        self.wait_until_well()
        self.operator.records(self.hub_a).annotate("w1", "values.hubtether.io/site", "moved")
        self.arrives("site", "moved")
        self.promote_hub_b()
        wait_for_value("the objects", self.contents, {"image": "v1", "back": "1", "site": "moved"})
        self.agent.wait_for_count("held", 1)

    def test_an_object_that_has_moved_away_is_not_deleted_on_its_old_applications_word(self):
        self.put_bundle(self.hub_a, "shop", config_map("image"), config_map("moves"), revision=1)
        self.arrives("moves", "1")
        self.put_bundle(self.hub_a, "zoo", config_map("moves"))
        self.put_bundle(self.hub_a, "shop", config_map("image"), revision=2)
        moved, mark = self.on_worker("w1"), "hubtether.io/source"
        wait_for_value("its source", lambda: moved["moves"]["metadata"]["annotations"][mark], "ConfigMap/zoo")
        self.agent.stop()
        self.put_bundle(self.hub_b, "shop", config_map("image", "3"), revision=3)
        self.agent.start()
        self.promote_hub_b()
        self.arrives("image", "3")
        keeps_value("what has moved", lambda: self.values("moves"), ["1"])
