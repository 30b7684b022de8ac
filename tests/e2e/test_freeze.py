"""The freeze, and the fence that makes it exact."""

import threading

from tools.e2e import EndToEndTest
from tools.lab import RELOCATE, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer


class Freeze(EndToEndTest):
    def test_nothing_is_written_until_it_lifts_and_then_the_worker_catches_up(self):
        self.hub_a.put("changed", "old")
        self.hub_a.put("deleted", "1")
        agent = self.follow_hub_a()
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")

        trail = self.worker.audit()
        self.hub_a.put("created", "1")
        self.hub_a.put("changed", "new")
        self.hub_a.config_maps.delete("deleted")
        self.worker.config_maps.merge("origin", data={"value": "drift"})
        keeps_value("the writes", lambda: trail.writes(self.worker.namespace), [])
        self.assertEqual(agent.http("/readyz")[0], 200)
        self.assertGreater(agent.metric("hubtether_freeze_age_seconds"), 0)
        wait_until("an Event", lambda: self.worker.events("Frozen"))

        self.hub_a.thaw()
        for name, value in {"created": "1", "changed": "new", "deleted": None, "origin": "hub-a"}.items():
            self.worker.wait_for(name, value)

    def test_any_relocate_value_freezes(self):
        agent = self.follow_hub_a()
        for value in ("move/outgoing", "move/incoming", "", "nonsense", "a/b/c"):
            with self.subTest(value=value):
                self.hub_a.annotate_record(RELOCATE, value)
                agent.wait_for_phase("Frozen", "hub-a")
                self.hub_a.thaw()
                agent.wait_for_phase("Following", "hub-a")

    def test_a_pause_annotation_freezes_while_it_is_true(self):
        agent = self.follow_hub_a()
        for key in ("hive.openshift.io/syncset-pause", "hive.openshift.io/reconcile-pause"):
            for true, false in (("true", "false"), ("1", "0"), ("T", "yes")):
                with self.subTest(key=key, true=true, false=false):
                    self.hub_a.annotate_record(key, true)
                    agent.wait_for_phase("Frozen", "hub-a")
                    self.hub_a.annotate_record(key, false)
                    agent.wait_for_phase("Following", "hub-a")

    def test_the_election_goes_on(self):
        agent = self.follow_hub_a()
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")

    def test_a_restart_neither_recreates_nor_deletes(self):
        self.config["prune"] = {"hold": "100ms"}
        self.hub_a.put("deleted-on-the-hub", "1")
        self.hub_a.put("deleted-on-the-worker", "1")
        agent = self.follow_hub_a()
        self.hub_a.freeze()
        agent.stop()
        self.hub_a.config_maps.delete("deleted-on-the-hub")
        self.worker.config_maps.delete("deleted-on-the-worker")
        agent.start()
        agent.wait_for_phase("Frozen", "hub-a")
        keeps_value("the worker's objects", self.worker.config_maps.names, {"origin", "deleted-on-the-hub"})

    def test_one_object_can_be_frozen_alone(self):
        self.hub_a.put("moving", "old")
        self.follow_hub_a()
        self.hub_a.put("moving", "new", annotations={RELOCATE: "move/outgoing"})
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        self.assertEqual(self.worker.value("moving"), "old")
        self.worker.config_maps.merge("moving", data={"value": "drift"})
        self.worker.keeps("moving", "drift", 1)
        self.hub_a.put("moving", "new")
        self.worker.wait_for("moving", "new")


class Fence(EndToEndTest):
    def follow_hub_a_without_news_of_its_record(self):
        """The record's watch hangs and polls are rare, so only the fence's own read can reveal a change."""
        self.config["election"] = {"pollInterval": "2m", "timeout": "1m"}
        test_ended = threading.Event()
        self.addCleanup(test_ended.set)

        def hang_the_watch(request):
            if request.watches("clusters"):
                test_ended.wait()

        self.intercept(self.hub_a, hang_the_watch)
        return self.follow_hub_a()

    def test_a_change_right_behind_the_freeze_never_lands(self):
        agent = self.follow_hub_a()
        for attempt in map(str, range(8)):
            before = self.worker.value("origin")
            self.hub_a.freeze()
            self.hub_a.put("origin", attempt)
            agent.wait_for_phase("Frozen", "hub-a")
            self.worker.keeps("origin", before, 0.2)
            self.hub_a.thaw()
            self.worker.wait_for("origin", attempt)

    def test_it_holds_behind_a_long_queue(self):
        self.config["worker"]["concurrency"] = 1
        names = self.hub_a.put_many(30, "old")
        agent = self.follow_hub_a()
        self.worker.relay.hang()
        self.hub_a.put_many(30, "before the freeze")
        self.hub_a.freeze()
        self.hub_a.put_many(30, "after the freeze")
        self.worker.relay.resume()
        agent.wait_for_phase("Frozen", "hub-a")

        def latecomers():
            items = self.worker.config_maps.items()
            return {item["metadata"]["name"] for item in items if item["data"]["value"] == "after the freeze"}

        keeps_value("the objects changed after the freeze", latecomers, set())
        self.hub_a.thaw()
        wait_for_value("the objects changed after the freeze", latecomers, names)

    def test_it_finds_a_freeze_that_the_watch_has_not_delivered(self):
        agent = self.follow_hub_a_without_news_of_its_record()
        self.hub_a.freeze()
        self.hub_a.put("origin", "after the freeze")
        agent.wait_for_phase("Frozen", "hub-a")
        self.worker.keeps("origin", "hub-a", 1)

    def test_it_finds_a_concession_that_the_watch_has_not_delivered(self):
        agent = self.follow_hub_a_without_news_of_its_record()
        self.hub_a.store_claim(self.hub_b.claim(at=60))
        self.hub_a.put("origin", "after the concession")
        agent.wait_for_verdict("hub-a", "Standby")
        self.worker.keeps("origin", "hub-a", 1)

    def test_nothing_passes_while_the_record_cannot_be_read(self):
        proxy = self.intercept(self.hub_a)
        self.follow_hub_a()
        proxy.intercept = lambda request: Answer.refusal(503, "Unavailable") if "/clusters" in request.path else None
        self.hub_a.put("origin", "unfenced")
        self.worker.keeps("origin", "hub-a")
        proxy.heal()
        self.worker.wait_for("origin", "unfenced")

    def test_the_record_is_never_read_from_the_servers_cache(self):
        proxy = self.intercept(self.hub_a)
        self.follow_hub_a()
        reads = [request for request in proxy.requests if "/clusters/" in request.path]
        self.assertTrue(reads)
        self.assertEqual([read.query for read in reads if "resourceVersion" in read.query], [])
