"""The rollback guard's evidence, and when a hub has caught up. test_rollbacks_stories.py has the rule for all rules."""

from concurrent.futures import ThreadPoolExecutor

from lagging import LaggingTest, held, holds_of, wait_for_holds

from tools.e2e.case import exclusive
from tools.lab import RELOCATE, keeps_value, wait_for_value, wait_until

LINEAGE = "hubtether.io/replaced"


class Evidence(LaggingTest):
    def test_outlasts_a_kill_before_and_after_the_switch(self):
        agent = self.let_hub_b_fall_behind()
        agent.kill()
        agent.start()
        self.fail_over()
        wait_for_holds(agent, **self.HOLDS)
        agent.kill()
        agent.start()
        agent.wait_for_phase("Following", "hub-b", timeout=60)
        agent.wait_for_count("held", 3)
        self.assert_as_before()

    def test_reaches_another_instance(self):
        first = self.let_hub_b_fall_behind()
        second = self.start_agent()
        first.stop()
        self.fail_over()
        wait_for_holds(second, **self.HOLDS)
        self.assert_as_before()
        self.assertEqual(second.metric("hubtether_rollback_holds"), 2)
        self.assertEqual(second.metric("hubtether_timed_holds"), 0)
        wait_until("the Event", lambda: self.worker.events("RollbackHeld"))

    def test_has_what_the_hub_did_while_no_agent_ran(self):
        self.config["prune"] = {"hold": "0s"}
        self.put_on_both("image", "v0")
        self.put_on_both("gone", "1")
        agent = self.follow_hub_a()
        agent.stop()
        self.hub_a.put("image", "v1")
        self.hub_a.config_maps.delete("gone")
        agent.start()
        self.worker.wait_for("image", "v1")
        self.worker.wait_for("gone", None)
        self.fail_over()
        wait_for_holds(agent, image="change", gone="create")

    @exclusive
    def test_reaches_thousands_of_changes_back_on_a_standby_that_was_out_of_sight(self):
        self.put_on_both("image", "v0")
        agent = self.follow_hub_a()
        self.hub_b.relay.cut()
        for version in range(1, 2001):
            self.hub_a.put("image", f"v{version}")
        self.worker.wait_for("image", "v2000")
        self.hub_b.put("image", "v700")
        agent.restart()
        self.hub_b.relay.resume()
        self.fail_over()
        wait_for_holds(agent, image="change")
        self.worker.keeps("image", "v2000", 1)

    def test_stays_short_while_the_standby_keeps_up_and_costs_its_objects_no_write(self):
        self.put_on_both("image", "v0")
        self.put_on_both("gone", "1")
        self.follow_hub_a()
        trail = self.worker.audit()
        for version in range(1, 61):
            self.change("image", f"v{version}")
            self.hub_b.put("image", f"v{version}")
        for hub in self.hubs:
            hub.config_maps.delete("gone")
        self.worker.wait_for("gone", None)
        writes = trail.writes(self.worker.namespace)
        self.assertEqual(writes, ["patch configmaps image"] * 60 + ["delete configmaps gone"])
        lineage = self.worker.config_maps["image"]["metadata"]["annotations"][LINEAGE]
        self.assertEqual(len(lineage), 32 * 2 * 8)  # Each content is there with its labels and without.

    def test_outlasts_the_repair_of_a_deleted_object(self):
        agent = self.let_hub_b_fall_behind()
        self.worker.config_maps.delete("image")
        self.worker.wait_for("image", "v3")
        self.fail_over()
        wait_for_holds(agent, **self.HOLDS)

    def test_has_a_deletion_that_waits_for_a_finalizer(self):
        self.put_on_both("gone", "1")
        agent = self.follow_hub_a()
        self.worker.config_maps.merge("gone", metadata={"finalizers": ["example.test/slow"]})
        self.hub_a.config_maps.delete("gone")
        wait_until("the prune", lambda: "deletionTimestamp" in self.worker.config_maps["gone"]["metadata"])
        wait_for_value("the rollbacks", lambda: agent.hub("hub-b")["wouldRollBack"], 1)
        self.fail_over()
        agent.restart()
        agent.wait_until_settled()
        self.worker.config_maps.merge("gone", metadata={"finalizers": None})
        wait_for_holds(agent, gone="create")
        self.worker.keeps("gone", None, 1)

    def test_outlasts_the_loss_of_a_held_objects_annotations(self):
        agent = self.fail_over_behind()
        self.worker.config_maps.merge("image", metadata={"annotations": None})
        self.assert_as_before()
        self.assertEqual(agent.count("held"), 3)

    def test_leaves_room_for_an_objects_own_annotations(self):
        self.follow_hub_a()
        for version in range(3):
            self.hub_a.put("large", f"v{version}", annotations={"text": "x" * (256 * 1024 - 160)})
            self.worker.wait_for("large", f"v{version}")


class LateWatch(LaggingTest):
    @exclusive
    def test_a_standby_that_is_current_behind_a_slow_link_causes_no_write(self):
        names = [f"item-{index}" for index in range(200)]

        def put_all(hub, value):
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda name: hub.put(name, value + "." * 1000), names))

        def versions():
            return {each["data"]["value"].strip(".") for each in self.worker.config_maps.items()}

        for hub in self.hubs:
            put_all(hub, "v0")
        agent = self.follow_hub_a()
        wait_for_value("the standby's changes", lambda: agent.hub("hub-b")["wouldChange"], 1)
        self.hub_b.relay.slow_down(0.08, 100_000)
        for value in ("v1", "v2"):
            put_all(self.hub_a, value)
        wait_for_value("the versions", versions, {"v2", "hub-a"})
        agent.wait_until_settled()
        trail = self.worker.audit()
        for value in ("v1", "v2"):
            put_all(self.hub_b, value)
        self.fail_over()
        self.assertGreater(agent.count("held"), 0, "the watch was not behind")
        wait_for_value("the holds", lambda: agent.count("held"), 0, timeout=60)
        self.assertEqual(trail.writes(self.worker.namespace), ["patch configmaps origin"])


class Reverts(LaggingTest):
    def assert_held_until_hub_b_catches_up(self, agent):
        """hub-b has gone on to v1, which may be a revert as well as a replay."""
        self.worker.wait_for("origin", "hub-b")
        wait_for_holds(agent, **self.HOLDS)
        self.assert_as_before()
        self.hub_b.put("image", "v3")
        wait_for_holds(agent, gone="create", recent="prune")
        self.hub_b.put("image", "v1")
        self.worker.wait_for("image", "v1")

    def test_new_content_ends_a_hold_and_then_a_revert_is_obeyed(self):
        agent = self.fail_over_behind()
        for image, gone in (("v4", "2"), ("v1", "1")):
            self.hub_b.put("image", image)
            self.hub_b.put("gone", gone)
            self.worker.wait_for("image", image)
            self.worker.wait_for("gone", gone)
        wait_for_holds(agent, recent="prune")

    def test_one_made_before_the_agent_knows_of_the_promotion_is_held(self):
        agent = self.let_hub_b_fall_behind()
        agent.stop()
        self.hub_b.promote(at=60)
        self.hub_b.put("image", "v1")
        agent.start()
        self.assert_held_until_hub_b_catches_up(agent)

    def test_one_made_during_a_pin_to_another_hub_is_held(self):
        agent = self.let_hub_b_fall_behind()
        self.run_command(agent, "pin", "hub-a")
        self.hub_b.promote(at=60)
        agent.wait_for_verdict("hub-b", "Superseded")
        self.hub_b.put("image", "v1")
        agent.restart()
        self.run_command(agent, "unpin")
        self.assert_held_until_hub_b_catches_up(agent)

    def test_one_made_right_after_a_relocation_is_held(self):
        agent = self.let_hub_b_fall_behind()
        self.hub_b.annotate_record(RELOCATE, "move/incoming")
        agent.restart()
        agent.wait_until_settled()
        self.hub_b.thaw()
        self.hub_b.put("image", "v1")
        wait_for_value("the standby's changes", lambda: agent.hub("hub-b")["wouldChange"], 4)
        self.hub_a.annotate_record(RELOCATE, "move/complete")
        self.assert_held_until_hub_b_catches_up(agent)

    def test_a_write_that_changes_no_content_is_none(self):
        agent = self.fail_over_behind()
        self.hub_b.config_maps.annotate("image", "ha.kubeslice.io/source-rv", "7")
        self.assert_as_before()
        agent.restart()
        agent.wait_for_count("held", 3)
        self.assert_as_before()

    def let_hub_b_catch_up_and_go_back(self):
        agent = self.let_hub_b_fall_behind()
        self.hub_b.put("image", "v3")
        self.hub_b.config_maps.delete("gone")
        wait_for_value("the rollbacks", lambda: agent.hub("hub-b")["wouldRollBack"], 0)
        self.hub_b.put("image", "v1")
        self.hub_b.put("gone", "1")
        wait_for_value("the changes", lambda: agent.hub("hub-b")["wouldChange"], 4)
        return agent

    def test_a_standby_that_had_caught_up_is_obeyed(self):
        """But the worker has been without "gone" before, so a standby that lacks it may be replaying."""
        agent = self.let_hub_b_catch_up_and_go_back()
        self.fail_over()
        self.worker.wait_for("image", "v1")
        wait_for_holds(agent, gone="create", recent="prune")

    def test_but_not_after_a_restart(self):
        agent = self.let_hub_b_catch_up_and_go_back()
        agent.restart()
        self.fail_over()
        self.assert_held_until_hub_b_catches_up(agent)

    def test_one_on_the_followed_hub_is_no_switch(self):
        self.let_hub_b_fall_behind()
        self.change("image", "v0")
        self.change("gone", "1")

    def test_content_that_a_switch_replaced_comes_back_with_its_hub(self):
        self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.hub_a.promote(at=120)
        self.worker.wait_for("origin", "hub-a")


class Holds(LaggingTest):
    def test_status_diff_and_the_metrics_tell_a_rollback_from_a_difference(self):
        agent = self.let_hub_b_fall_behind()
        counts = ("wouldChange", "wouldRollBack", "wouldPrune")
        wait_for_value("the forecast", lambda: [agent.hub("hub-b")[each] for each in counts], [4, 2, 1])
        self.assertEqual(agent.metric("hubtether_standby_rollbacks", hub="hub-b"), 2)
        self.assertRegex(self.run_command(agent, "status").stdout, r"\nhub-b +Standby +4 +2 ")
        changes = self.json_of(agent, "diff", "hub-b", expect=1)["changes"]
        self.assertEqual(
            {each["object"].split("/")[-1]: (each["action"], each["rollback"]) for each in changes},
            {"image": ("change", True), "gone": ("create", True), "recent": ("prune", False), "origin": ("change", False)},
        )

    def test_the_timer_stands_still_in_a_freeze_and_then_the_hub_has_the_last_word(self):
        self.config["rollback"] = {"hold": "3s"}
        agent = self.let_hub_b_fall_behind()
        self.hub_b.freeze()
        self.hub_b.promote(at=60)
        agent.wait_for_phase("Frozen", "hub-b")
        keeps_value("the worker's objects", self.values, self.BEFORE, 4)
        timers = {(each["secondsLeft"], each["counting"]) for each in holds_of(agent) if each["reason"] == "rollback"}
        self.assertEqual(timers, {(3, False)})
        self.hub_b.thaw()
        wait_for_value("the worker's objects", self.values, {"image": "v0", "gone": "1", "recent": None})

    def test_0s_turns_the_guard_off(self):
        self.config["rollback"] = {"hold": "0s"}
        agent = self.let_hub_b_fall_behind()
        self.assertNotIn(LINEAGE, self.worker.config_maps["image"]["metadata"]["annotations"])
        self.fail_over()
        wait_for_value("the worker's objects", self.values, {"image": "v0", "gone": "1", "recent": "1"})
        self.assertEqual(held(agent), {"recent": "prune"})
