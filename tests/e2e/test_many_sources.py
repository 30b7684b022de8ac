"""What a change costs must not grow with the number of sources, nor the connections with the number of watches."""

import threading

from bundles import BundleTest, config_map
from hive import CLUSTER, GROUP, READ, HiveTest, patch_of
from kubeslice import KubeSliceTest

from tools.e2e import exclusive
from tools.lab import allow, keeps_value, repeatedly, wait_for_value, wait_until

SOURCES = 20
MAX_CONNECTIONS = 32


def renderings(agent):
    return agent.metric("hubtether_renderings_total")


def renderings_at_rest(agent):
    def count_if_it_stays():
        count = renderings(agent)
        try:
            keeps_value("the renderings", lambda: renderings(agent), count, 1.5)
        except AssertionError:
            return None
        return count

    agent.wait_until_settled()
    return wait_until("the renderings to end", count_if_it_stays, timeout=60)


class Bundles(BundleTest):
    def test_a_change_renders_one_bundle(self):
        for index in range(SOURCES):
            self.put_bundle(config_map(f"item-{index}"), name=f"item-{index}")
        self.ship()
        before = renderings_at_rest(self.agent)
        self.hub_a.annotate_record("unread", "1")
        self.put_bundle(config_map("item-0", "2"), name="item-0")
        self.worker.wait_for("item-0", "2")
        self.assertEqual(renderings_at_rest(self.agent) - before, 1)

    def test_an_edit_during_an_outage_does_not_hold_later_deletions(self):
        self.config["prune"] = {"hold": "10m"}
        self.ship(config_map("x"))
        self.hub_a.relay.cut()
        self.agent.wait_for_verdict("hub-a", "Unreachable")
        self.put_bundle(config_map("x", "2"), config_map("revision"))
        self.hub_a.relay.resume()
        self.worker.wait_for("x", "2")
        self.ship()
        self.worker.wait_for("x", None)

    def test_the_standby_learns_the_scope_of_a_kind_too(self):
        self.ship(self.gauge_definition() | {"spec": {**self.gauge_definition()["spec"], "scope": "Cluster"}})
        for hub in self.hubs:
            self.put_bundle(self.gauge(), config_map("nameless"), name="both", hub=hub)
        self.put_bundle(self.hub_a.config_maps["shop"]["data"]["all.yaml"], hub=self.hub_b)
        self.worker.wait_for("nameless", "1")
        self.settle()
        wait_for_value("what a switch would change", lambda: self.agent.hub("hub-b")["wouldChange"], 0)


class Sets(HiveTest):
    def test_only_what_reads_a_change_is_rendered(self):
        self.hive.allow_selector_sets("get")  # Or those of other tests would be rendered too.
        for index in range(SOURCES):
            self.hive.put(f"item-{index}", self.config_map(f"item-{index}"))
        self.hive.put("templated", self.config_map("zone", '{{ fromCDLabel "zone" }}'), enableResourceTemplates=True)
        agent = self.start_agent()
        wait_for_value("the reported sets", lambda: len(self.hive.results()), SOURCES + 1)
        before = renderings_at_rest(agent)
        self.hive.records.merge(CLUSTER, metadata={"labels": {"unread": "1"}, "annotations": {"unread": "1"}})
        self.hive.records.merge(CLUSTER, metadata={"labels": {"zone": "a"}})
        self.worker.wait_for("zone", "a")
        self.hive.put("item-0", self.config_map("item-0", "2"))
        self.worker.wait_for("item-0", "2")
        self.assertLess(renderings_at_rest(agent) - before, SOURCES / 2)

    def test_a_patch_reaches_the_set_that_lists_its_target_and_leaves_with_its_own(self):
        self.hive.put("base", self.config_map('{{ fromCDLabel "region" }}'), enableResourceTemplates=True)
        self.start_agent()
        self.worker.wait_for("north", "1")
        self.hive.put("tweak", patches=[patch_of(self.config_map("north"), "merge", {"data": {"value": "2"}})])
        self.worker.wait_for("north", "2")
        self.hive.wait_for_results(base="Success", tweak="Success")
        self.hive.sets.delete("tweak")
        self.worker.wait_for("north", "1")

    def test_the_cluster_sync_covers_many_changes_in_one_write(self):
        self.hive.put("base", self.config_map("x"))
        self.start_agent()
        self.hive.wait_for_results(base="Success")
        trail = self.hub_a.audit()
        for index in range(SOURCES):
            self.hive.put(f"item-{index}", self.config_map(f"item-{index}"))
        wait_for_value("the reported sets", lambda: len(self.hive.results()), SOURCES + 1)
        self.assertLess(len(trail.writes()), SOURCES / 2)

    def test_a_mode_that_changed_while_the_other_kind_was_being_listed_is_not_lost(self):
        self.hive.put("base", self.config_map("x"))
        proxy = self.intercept(self.hub_a)
        agent = self.start_agent()
        self.worker.wait_for("x", "1")
        listed = threading.Event()
        self.addCleanup(listed.set)
        proxy.intercept = lambda request: listed.wait() and None if request.lists("selectorsyncsets") else None
        agent.stop()
        proxy.requests.clear()
        agent.start()
        wait_until("the watch", lambda: any(each.watches("syncsets") for each in proxy.requests))
        self.hive.put("base", self.config_map("x"), resourceApplyMode="Upsert")
        self.hive.sets.delete("base")
        self.worker.keeps("x", "1", 1)
        listed.set()
        agent.wait_until_settled()
        self.worker.keeps("x", "1", 3)


class NamedObjects(HiveTest):
    def map_secrets(self, count):
        names = [f"s{index}" for index in range(count)]
        for name in names:
            self.hub_a.secrets.apply(name, data={"k": "b25l"})
        self.hive.put("mapped", secretMappings=[self.secret_mapping(name, name) for name in names])
        return names

    def assert_rotates(self, name, value):
        self.hub_a.secrets.apply(name, data={"k": value})
        wait_for_value("the copy", lambda: (self.worker.secrets.get(name) or {}).get("data"), {"k": value})

    def test_they_share_connections_under_a_role_that_names_them(self):
        names = self.map_secrets(110)  # More than one HTTP/2 connection carries.
        identity = self.hub_a.cluster.service_account(self.hub_a.namespace, "narrow")
        rules = [
            allow(READ, "clusterdeployments syncsets selectorsyncsets", GROUP),
            {**allow(READ, "secrets"), "resourceNames": names},
        ]
        self.hub_a.cluster.grant(f"{self.scenario.name}-narrow", identity.user, rules)
        self.hub_a.token_file.write_text(identity.token)
        seen = []
        with repeatedly(lambda _count: seen.append(self.hub_a.relay.open_connections), 0.05):
            self.start_agent()
            wait_for_value("the copies", self.worker.secrets.names, set(names), timeout=60)
            self.assert_rotates(names[-1], "dHdv")
        self.assertLessEqual(max(seen), MAX_CONNECTIONS)

        self.hub_a.relay.forget_connections()
        self.assert_rotates(names[-1], "dGhyZWU=")

    def test_they_are_watched_through_a_proxy_that_has_no_http2(self):
        names = self.map_secrets(12)
        proxy = self.intercept(self.hub_a)
        self.start_agent()
        wait_for_value("the watches", lambda: proxy.open_watches("secrets"), len(names))
        self.assert_rotates(names[-1], "dHdv")


class Slices(KubeSliceTest):
    @exclusive  # The rule reports every namespace, and so is busy while other tests make theirs.
    def test_neither_a_busy_slice_nor_an_unread_field_renders_its_exports_again(self):
        self.project.put_everything()
        agent = self.start_synced()
        self.put_export()
        for index in range(SOURCES):
            self.exports.apply(f"item-{index}", spec=self.exports["web"]["spec"])
        wait_until("the exports", lambda: len(self.project.exports.names()) > SOURCES)
        before = renderings_at_rest(agent)
        self.hub_a.annotate_record("unread", "1")
        self.slices.merge_status(self.slice, appPods=[{"podName": "web-0"}])
        source = self.project.slice_config
        wait_until("the report", lambda: self.project.slices[source].get("status", {}).get("connectedAppPods"))
        self.assertLess(renderings_at_rest(agent) - before, SOURCES)
