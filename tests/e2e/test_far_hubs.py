"""Hubs behind links that are slow, or that are lost for a while."""

import base64
import random

from tools.e2e import EndToEndTest, exclusive
from tools.lab import allow, repeatedly, wait_for_value, wait_until

KIB = 1024


def noise(size):
    """Text that gzip cannot shrink much."""
    return base64.b64encode(random.Random(size).randbytes(size * 3 // 4)).decode()


class Lists(EndToEndTest):
    def fill(self, count, size):
        self.scenario.make_hub_a_active()
        return {self.hub_a.put(f"item-{index}", noise(size + index))["metadata"]["name"] for index in range(count)}

    def wait_for_all(self, names):
        wait_for_value("the worker's objects", self.worker.config_maps.names, names, timeout=90)

    def test_they_come_gzipped(self):
        self.scenario.make_hub_a_active()
        names = self.hub_a.put_many(10, "much the same\n" * 7000)
        self.start_agent()
        self.wait_for_all(names)
        self.assertLess(self.hub_a.relay.bytes_down, 300 * KIB)

    def test_pages_shrink_where_no_connection_lasts_for_a_whole_one(self):
        names = self.fill(30, 20 * KIB)
        self.hub_a.relay.slow_down(0, 100 * KIB)
        with repeatedly(lambda _count: self.hub_a.relay.drop_connections(), 2):
            agent = self.start_agent()
            self.wait_for_all(names)
        agent.wait_for_count("objects", len(names))

    def test_one_that_is_arriving_outlasts_the_polls_that_time_out(self):
        names = self.fill(20, 20 * KIB)
        self.config["election"]["timeout"] = "1s"
        self.hub_a.relay.slow_down(0, 60 * KIB)
        trail = self.hub_a.audit()
        agent = self.start_agent()
        wait_until("the list to be under way", lambda: self.hub_a.relay.bytes_down > 80 * KIB)
        self.hub_a.relay.slow_down(1.2, 60 * KIB)
        agent.wait_for_verdict("hub-a", "Unreachable")
        self.hub_a.relay.slow_down(0, 60 * KIB)
        self.wait_for_all(names)
        lists = [each for each in trail.requests() if (each.verb, each.resource) == ("list", "configmaps")]
        self.assertLess(self.hub_a.relay.bytes_down, 500 * KIB, lists)


class LostLink(EndToEndTest):
    def cut(self, agent):
        self.hub_a.relay.cut()
        agent.wait_for_verdict("hub-a", "Unreachable")

    def test_only_the_changes_are_fetched_and_a_deletion_is_held(self):
        for index in range(10):
            self.hub_a.put(f"item-{index}", noise(50 * KIB + index))
        agent = self.follow_hub_a()
        self.cut(agent)
        self.hub_a.put("origin", "changed")
        self.hub_a.put("new", "1")
        self.hub_a.put("fleeting", "1")
        self.hub_a.config_maps.delete("fleeting")
        self.hub_a.config_maps.delete("item-0")
        before = self.hub_a.relay.bytes_down
        self.hub_a.relay.resume()
        self.worker.wait_for("origin", "changed")
        self.worker.wait_for("new", "1")
        agent.wait_for_count("held", 1)
        self.assertLess(self.hub_a.relay.bytes_down - before, 200 * KIB)
        self.hub_a.config_maps.delete("item-1")
        self.worker.wait_for("item-1", None)
        self.assertIsNotNone(self.worker.value("item-0"))

    def test_what_was_written_to_the_hub_and_deleted_there_unseen_is_written_again(self):
        up = {"direction": "up", "namespace": self.worker.namespace, "toNamespace": self.hub_a.namespace}
        self.config["sync"].append(self.scenario.mirror_rule("up", "v1", "Secret", **up))
        for hub in self.hubs:
            hub.grant(allow("create patch delete", "secrets"))
        proxy, copies = self.intercept(self.hub_a), self.hub_a.secrets
        agent = self.follow_hub_a()
        wait_until("the watch", lambda: proxy.open_watches("secrets"))
        proxy.silence_watches("secrets")
        self.worker.secrets.apply("export", stringData={"value": "1"})
        wait_until("the copy", lambda: copies.get("export"))
        agent.wait_until_settled()
        copies.delete("export")
        proxy.drop_connections()
        wait_until("a new copy", lambda: copies.get("export"))

    @exclusive
    def test_a_hub_that_was_restored_is_noticed_though_its_versions_have_caught_up(self):
        """Its ConfigMaps have an older content, and its Secrets only lack one."""
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        self.hub_a.secrets.apply("old", data={"k": "b25l"})
        agent = self.follow_hub_a()
        self.hub_a.cluster.back_up()
        self.hub_a.secrets.apply("lost", data={"k": "b25l"})
        reached = self.hub_a.put("origin", "lost")["metadata"]["resourceVersion"]
        self.worker.wait_for("origin", "lost")
        agent.wait_for_count("objects", 3)
        self.cut(agent)

        self.hub_a.cluster.restore()
        filler = 0
        while int(self.hub_a.config_maps.apply(f"filler-{filler}")["metadata"]["resourceVersion"]) < int(reached) + 100:
            filler += 1
        self.hub_a.relay.resume()
        agent.wait_for_count("held", 2)
        self.worker.keeps("origin", "lost")
