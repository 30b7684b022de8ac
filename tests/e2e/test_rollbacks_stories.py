"""A hub takes an object back only after it has caught up on it: for `mirror`, `bundle` and `syncSets` alike."""

from datetime import UTC, datetime, timedelta

from hive import CLUSTER, Hive, hive_definitions
from lagging import holds_of
from stories import CLAIM, RULES, SOURCE, StoryTest, for_each_rule

from tools.e2e.case import exclusive
from tools.lab import ControlPlane, Hub, custom_resource_definition, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.fleet import RECORD_GROUP


class Holds(StoryTest):
    def test_they_have_no_timer_and_end_when_the_hub_catches_up(self):
        self.config["prune"]["hold"] = "1s"
        self.fall_behind()
        self.switch_to(self.hub_b)
        trail = self.worker.audit()
        self.assert_all_is_held()
        self.assertEqual({each["secondsLeft"] for each in holds_of(self.agent)}, {None})
        self.assertEqual(self.agent.metric("hubtether_timed_holds"), 0)

        self.put(self.hub_b, image="v2")
        self.assert_all_is_held()
        self.put(self.hub_b, image="v3", gone=None, recent="1")
        self.wait_for_holds()
        self.assertEqual(self.written(trail) - {"origin"}, set())
        self.ship(self.hub_b, image="v1", gone="1", recent=None)

    def test_a_timer_that_was_asked_for_ends_them_with_a_warning(self):
        self.config["rollback"] = {"hold": "2s"}
        self.fall_behind()
        self.switch_to(self.hub_b)
        self.wait_for(image="v1", gone="1", recent=None)
        event = wait_until("the Event", lambda: self.worker.events("HoldLapsed"))[0]
        self.assertEqual(event["type"], "Warning")
        self.assertRegex(event["message"], "-(image|gone|recent)")
        self.assertRegex(self.agent.log(), "(?i)warn.*rollback\\.hold.*-(image|gone|recent)")

    def test_a_note_or_an_edit_to_another_manifest_ends_none(self):
        self.fall_behind()
        self.switch_to(self.hub_b)
        self.assert_all_is_held()
        for objects in (self.hub_b.config_maps, self.other_hive.sets):
            objects.annotate(SOURCE, "note", "on the source")
        self.metadata[self.hub_b] = {"annotations": {"note": "on the manifest"}}
        self.put(self.hub_b, image="v1", gone="1")
        self.ship(self.hub_b, other="new")
        self.assert_all_is_held()

        self.ship(self.hub_b, image="v4")
        self.wait_for_holds(gone="create", recent="prune")

    def test_a_label_that_differs_by_hub_hides_no_rollback_and_holds_nothing_else(self):
        for hub in self.hubs:
            self.metadata[hub] = {"labels": {"hub": hub.name}}
        self.start(image="v1", gone="1", same="1")
        self.ship(self.hub_a, image="v2")
        self.ship(self.hub_a, image="v3", gone=None, recent="1")
        self.switch_to(self.hub_b)
        self.assert_all_is_held()
        self.assertEqual(len(self.worker.config_maps.names(labelSelector="hub=hub-b")), 2 * len(RULES))
        self.put(self.hub_b, image="v3", gone=None, recent="1")
        self.wait_for_holds()

    def test_a_promoter_whose_clock_is_behind_ends_none(self):
        self.fall_behind()
        self.agent.stop()
        self.put(self.hub_b, image="v2")
        before_that_write = f"{datetime.now(UTC) - timedelta(seconds=3):%Y-%m-%dT%H:%M:%SZ}"
        self.store_claim(self.hub_b, {**self.hub_b.claim(), "lastUpdated": before_that_write})
        self.agent.start()
        self.wait_for(origin="hub-b")
        self.assert_all_is_held()

    def test_they_outlast_a_restart_during_a_pin_and_the_end_of_the_pin_is_a_switch(self):
        self.fall_behind()
        self.assertEqual(self.agent.command("pin", "hub-b").returncode, 0)
        self.wait_for(origin="hub-b")
        self.put(self.hub_b, image="v2")
        self.agent.restart()
        self.agent.wait_until_settled()
        self.assert_all_is_held()

        self.ship(self.hub_b, image="v4")
        self.agent.restart()
        self.assertEqual(self.agent.command("unpin").returncode, 0)
        self.wait_for(origin="hub-a")
        self.wait_for_holds(image="change")
        self.keeps(image="v4")

    def test_they_outlast_the_loss_of_the_state(self):
        self.start(image="v1")
        self.ship(self.hub_a, image="v2", recent="1")
        self.switch_to(self.hub_b)
        self.agent.stop()
        self.worker.home_config_maps.delete("hubtether-state")
        self.agent.start()
        self.ship(self.hub_b, later="1")
        self.wait_for_holds(image="change", recent="prune")
        self.keeps(image="v2", recent="1")

    def test_a_disowning_that_waits_outlasts_a_switch(self):
        def owned():
            return self.worker.config_maps.names(labelSelector="hubtether.io/agent")

        self.start(image="v1")
        self.ship(self.hub_a, image="v2", recent="1")
        self.switch_to(self.hub_b)
        self.wait_for_holds(image="change", recent="prune")
        self.assertEqual(self.agent.command("pause").returncode, 0)
        self.assertIn("is disowned, but", self.agent.command("disown", "--all").stderr)
        self.put(self.hub_a, image="v3", recent=None)
        self.promote(self.hub_a)
        wait_for_value("the followed hub", lambda: self.agent.phase()[1], "hub-a")
        self.assertEqual(self.agent.command("resume").returncode, 0)
        wait_for_value("the agent's objects", owned, {"sets-image", *for_each_rule({"origin": None})})
        self.worker.wait_for("sets-image", "v3")  # A SyncSet would adopt it again, so it was not disowned.
        self.keeps(recent="1")
        self.assertEqual([self.worker.value(name) for name in ("mirror-image", "bundle-image")], ["v2", "v2"])


class OlderContent(StoryTest):
    def test_a_version_that_the_worker_slept_through(self):
        self.start(image="v1")
        self.agent.stop()
        for hub in self.hubs:
            self.put(hub, image="v2")
        self.put(self.hub_a, image="v3")
        self.agent.start()
        self.wait_for(image="v3")
        self.switch_to(self.hub_b)
        self.wait_for_holds(image="change")
        self.keeps(image="v3")

    def test_any_version_of_a_burst(self):
        """The link delivers them all at once, so the worker never gets most of them."""
        self.config["election"]["timeout"] = "20s"
        self.start(early="v0", middle="v0", late="v0")
        self.hub_a.relay.hang()
        for version in range(1, 21):
            self.put(self.hub_a, **dict.fromkeys(("early", "middle", "late"), f"v{version}"))
        self.hub_a.relay.resume()
        self.wait_for(early="v20", middle="v20", late="v20")
        self.put(self.hub_b, early="v2", middle="v10", late="v19")
        self.switch_to(self.hub_b)
        self.wait_for_holds(early="change", middle="change", late="change")
        self.keeps(early="v20", middle="v20", late="v20")

    def test_a_release_that_was_undone_and_that_the_standby_replays(self):
        self.start(image="v1")
        self.ship(self.hub_a, image="v2", feature="on")
        self.ship(self.hub_a, image="v1", feature=None)
        self.wait_until_level(self.hub_b)
        self.put(self.hub_b, image="v2", feature="on")
        self.switch_to(self.hub_b)
        self.wait_for_holds(image="change", feature="create")
        self.keeps(image="v1", feature=None)

    def test_what_a_hub_replaced_right_after_its_promotion(self):
        """The agent has not yet made sure that its copy of hub-b is current. Still, hub-b had v1 and replaced it."""
        self.config["election"]["timeout"] = "20s"
        proxy = self.intercept(self.hub_b)
        self.start(image="v1")
        self.wait_until_level(self.hub_b)
        with proxy.late_answers(lambda request: request.lists("configmaps") or request.lists("syncsets")):
            self.switch_to(self.hub_b)
            self.ship(self.hub_b, image="v2")
        self.switch_to(self.hub_a)
        self.wait_for_holds(image="change")
        self.keeps(image="v2")

    def test_what_a_fix_replaced_while_it_was_held(self):
        self.start(image="v1")
        self.ship(self.hub_a, image="v2")
        self.switch_to(self.hub_b)
        self.wait_for_holds(image="change")
        self.ship(self.hub_b, image="v3")
        self.switch_to(self.hub_a)
        self.wait_for_holds(image="change")
        self.keeps(image="v3")


class CatchingUp(StoryTest):
    def test_a_revert_long_after_a_clean_failover_is_obeyed(self):
        self.start(image="v1", gone="1")
        self.ship(self.hub_a, self.hub_b, image="v2", gone=None, recent="1")
        self.switch_to(self.hub_b)
        self.ship(self.hub_b, later="1")
        self.agent.wait_until_settled()
        self.agent.stop()
        self.put(self.hub_b, image="v1", gone="1", recent=None)
        self.agent.start()
        self.wait_for(image="v1", gone="1", recent=None)

    def test_a_replay_behind_a_slow_link_writes_nothing_and_then_a_revert_is_obeyed(self):
        self.fall_behind()
        trail = self.worker.audit()
        self.hub_b.relay.slow_down(0.4, 50_000)
        self.put(self.hub_b, image="v2")
        self.promote(self.hub_b)
        self.put(self.hub_b, image="v3", gone=None, recent="1")
        self.ship(self.hub_b, later="1")
        self.wait_for_holds()
        self.keeps(image="v3", gone=None, recent="1")
        self.assertEqual(self.written(trail), {"origin", "later"})
        self.ship(self.hub_b, image="v1", gone="1", recent=None)

    @exclusive  # Starting a control plane takes the processor from the other tests.
    def test_each_of_three_hubs_does_so_for_itself(self):
        hub_c = self.add_hub("hub-c")
        self.start(image="v1")
        self.ship(self.hub_a, self.hub_b, image="v2", recent="1")
        self.wait_until_level(self.hub_b)
        self.switch_to(hub_c)
        self.wait_for_holds(image="change", recent="prune")
        self.keeps(image="v2", recent="1")

        self.switch_to(self.hub_b)
        self.wait_for_holds()
        self.ship(self.hub_b, image="v3")
        self.switch_to(self.hub_a)
        self.wait_for_holds(image="change")
        self.put(hub_c, image="v2", recent="1")
        self.switch_to(hub_c)
        self.wait_for_holds(image="change")
        self.keeps(image="v3", recent="1")
        self.put(hub_c, image="v3")
        self.wait_for_holds()

    def add_hub(self, name):
        cluster = ControlPlane(name, self.scenario.folder / name, audited=False)
        self.addCleanup(cluster.close)
        cluster.launch()
        cluster.wait_ready()
        cluster.install(custom_resource_definition(RECORD_GROUP, "Cluster", ["v1alpha1"]), *hive_definitions())
        hub = Hub(cluster, self.hub_a.namespace, None, self.scenario.folder)
        self.config["hubs"].append(hub.config())
        self.hives[hub] = Hive(hub)
        self.hives[hub].add_record()
        return hub


class Restores(StoryTest):
    def go_past_a_backup(self):
        self.start(image="v1", gone="1")
        self.hub_a.cluster.back_up()
        self.backed_up = dict(self.contents[self.hub_a])
        for version in range(20):  # So that the restored hub's own writes do not take it past these versions at once.
            self.put(self.hub_a, image=f"v2.{version}")
        self.ship(self.hub_a, self.hub_b, image="v3", gone=None, recent="1")

    def restore(self):
        self.hub_a.cluster.restore()
        self.contents[self.hub_a] = self.backed_up

    def assert_restore_is_held(self):
        self.assertEqual(wait_until("the Event", lambda: self.worker.events("HubRestored"), 60)[0]["type"], "Warning")
        self.ship(self.hub_a, later="1")
        self.assert_all_is_held()
        self.put(self.hub_a, image="v3", gone=None, recent="1")
        self.wait_for_holds()

    @exclusive
    def test_from_a_backup_while_the_agent_runs(self):
        self.go_past_a_backup()
        self.restore()
        self.assert_restore_is_held()

    @exclusive
    def test_from_a_backup_while_the_agent_is_off(self):
        self.go_past_a_backup()
        self.agent.stop()
        self.restore()
        self.agent.start()
        self.assert_restore_is_held()

    def restore_through_the_api(self):
        """As Velero does it: versions go on rising, and the record gets a new uid."""
        claim = self.hive.records[CLUSTER]["metadata"]["annotations"][CLAIM]
        self.hive.records.delete(CLUSTER)
        self.put(self.hub_a, image="v1", gone="1", recent=None)
        self.hive.add_record(**{CLAIM: claim})

    def test_through_the_api_while_the_agent_runs(self):
        self.fall_behind()
        self.restore_through_the_api()
        self.assert_restore_is_held()

    def test_through_the_api_while_the_agent_is_off(self):
        self.fall_behind()
        self.agent.stop()
        self.restore_through_the_api()
        self.agent.start()
        self.assert_restore_is_held()

    def test_a_restart_an_outage_or_a_relist_is_none(self):
        """So the hub stays caught up, and a revert that the agent did not see happen is obeyed."""
        proxy = self.intercept(self.hub_a)
        self.fall_behind()
        self.agent.stop()
        self.put(self.hub_a, image="v1", gone="1", recent=None)
        self.agent.start()
        self.wait_for(image="v1", gone="1", recent=None)

        proxy.intercept = lambda request: Answer.html(503)
        proxy.end_watches()
        self.agent.wait_for_verdict("hub-a", "Unreachable")
        self.put(self.hub_a, image="v2", gone=None)
        proxy.heal()
        self.wait_for(image="v2", gone=None)

        def expire_each_watch_once(request):
            watch = request.path, request.query.get("labelSelector")
            if "watch" not in request.query or watch in expired:
                return None
            expired.add(watch)
            return Answer.watch_error(410, "Expired")

        expired = set()
        for resource, count in (("configmaps", 2), ("syncsets", 1)):
            wait_for_value(f"the watches of {resource}", lambda: proxy.open_watches(resource), count)
            proxy.silence_watches(resource)
        self.put(self.hub_a, image="v3")
        proxy.intercept = expire_each_watch_once
        proxy.end_watches()
        self.wait_for(image="v3")
        self.assertEqual(self.worker.events("HubRestored"), [])

    @exclusive
    def test_nor_is_a_restart_of_the_hub(self):
        self.fall_behind()
        self.hub_a.cluster.close()
        self.hub_a.cluster.resume()
        self.ship(self.hub_a, image="v1", gone="1", recent=None)
        self.assertEqual(self.worker.events("HubRestored"), [])
