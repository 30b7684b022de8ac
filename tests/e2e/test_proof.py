"""A prune needs proof that no source wants the object. A watch that is closed, late or silent is no proof."""

import time

from hive import CLUSTER, HiveTest
from test_commands import approve_all

from tools.e2e import EndToEndTest, exclusive
from tools.lab import allow, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

HOLD = 5  # Seconds: long enough for a test to break a watch before the hold ends.
LATE = 3  # Seconds: well past the pause that the agent waits for before it prunes.
THROTTLED = Answer.refusal(429, "TooManyRequests", {"Retry-After": "2"})


def watches_of(resource, site=None, selector=None):
    def chosen(request):
        in_namespace = site is None or f"/{site.namespace}/" in request.path
        return request.watches(resource) and in_namespace and selector in (None, request.query.get("labelSelector"))

    return chosen


def keeps_uids(objects, before, duration=2.0):
    keeps_value("the uids", lambda: uids(objects), before, duration)


def uids(objects):
    return {item["metadata"]["name"]: item["metadata"]["uid"] for item in objects.items()}


class HeldTest(EndToEndTest):
    """The source of the ConfigMap "x" goes missing unseen. Agents reach the sources through `self.proxy`."""

    def setUp(self):
        super().setUp()
        self.config["prune"] = {"hold": f"{HOLD}s", "maxPercent": 100}
        self.origin, self.destination = self.hub_a, self.worker

    def put(self, value):
        self.origin.put("x", value)

    def hold_after_a_restart(self):
        self.put("1")
        self.scenario.make_hub_a_active()
        self.proxy = self.intercept(self.origin)
        self.agent = self.start_agent()
        self.destination.wait_for("x", "1")
        self.before = uids(self.destination.config_maps)
        self.agent.stop()
        self.proxy.end_watches()
        self.origin.config_maps.delete("x")
        self.proxy.requests.clear()
        self.agent.start()
        self.wait_for_the_hold()

    def wait_for_the_hold(self):
        self.agent.wait_for_count("held", 1)
        wait_until("the watch", lambda: any(map(watches_of("configmaps", self.origin), self.proxy.requests)))
        wait_until("it to be open", lambda: self.proxy.open_watches("configmaps"))

    def assert_kept(self, duration):
        keeps_uids(self.destination.config_maps, self.before, duration)

    def assert_taken_back(self):
        self.destination.wait_for("x", "2", timeout=40)
        self.agent.wait_for_count("held", 0)
        self.assert_kept(0)

    def assert_a_returned_source_survives_a_late_watch(self):
        with self.proxy.late_watches(watches_of("configmaps", self.origin)):
            self.put("2")
            self.assert_kept(HOLD + 2)
        self.assert_taken_back()

    def approve(self):
        result = approve_all(self.agent, "-o", "json")
        self.assertRegex(result.stdout, '"request": "approve-', result)  # The agent has taken it.


class ClosedWatch(HeldTest):
    def throttle_the_watch(self):
        self.proxy.intercept = lambda request: THROTTLED if request.watches("configmaps") else None
        self.proxy.end_watches("configmaps")
        wait_for_value("the open watches", lambda: self.proxy.open_watches("configmaps"), 0)

    def test_a_returned_source_is_kept_and_the_rule_shows_an_error(self):
        self.hold_after_a_restart()
        self.throttle_the_watch()
        self.put("2")
        self.assert_kept(HOLD + 2)
        wait_until("the rule's error", lambda: self.agent.rule("config")["error"])
        self.proxy.heal()
        self.assert_taken_back()
        wait_until("the error to clear", lambda: not self.agent.rule("config")["error"])

    def test_the_hold_timer_stands_still(self):
        self.hold_after_a_restart()
        self.throttle_the_watch()
        self.assert_kept(HOLD + 1)
        self.proxy.heal()
        wait_until("the watch", lambda: self.proxy.open_watches("configmaps"))
        self.assert_kept(1)
        self.worker.wait_for("x", None)


class ReturnedSource(HeldTest):
    def test_it_survives_a_late_watch_after_a_restart(self):
        self.hold_after_a_restart()
        self.assert_a_returned_source_survives_a_late_watch()

    def test_it_survives_a_late_watch_after_a_switch(self):
        self.put("1")
        self.origin = self.hub_b
        self.proxy = self.intercept(self.hub_b)
        self.agent = self.follow_hub_a()
        self.before = uids(self.worker.config_maps)
        self.hub_b.promote(at=60)
        self.wait_for_the_hold()
        self.assert_a_returned_source_survives_a_late_watch()

    def test_one_that_came_and_went_behind_a_late_watch_ends_no_hold_after_a_switch(self):
        self.put("1")
        self.origin = self.hub_b
        self.proxy = self.intercept(self.hub_b)
        self.agent = self.follow_hub_a()
        self.before = uids(self.worker.config_maps)
        wait_until("the watch", lambda: self.proxy.open_watches("configmaps"))
        with self.proxy.late_watches(watches_of("configmaps", self.hub_b)):
            self.put("2")
            self.hub_b.config_maps.delete("x")
            self.hub_b.promote(at=60)
            self.wait_for_the_hold()
            self.assert_kept(1)
        self.assert_kept(LATE)
        self.worker.keeps("x", "1", 0.1)

    def test_it_survives_an_approval_behind_a_late_watch(self):
        self.config["prune"]["hold"] = "1h"
        self.hold_after_a_restart()
        with self.proxy.late_watches(watches_of("configmaps")):
            self.put("2")
            self.approve()
            self.assert_kept(LATE)
        self.assert_taken_back()

    def test_it_is_found_behind_a_watch_that_stays_open_and_silent(self):
        self.hold_after_a_restart()
        self.proxy.silence_watches("configmaps")
        self.put("2")
        self.assert_kept(HOLD + 2)
        self.assert_taken_back()


class Upward(HeldTest):
    def setUp(self):
        super().setUp()
        self.origin, self.destination = self.worker, self.hub_a
        up = {"direction": "up", "namespace": self.worker.namespace, "toNamespace": self.hub_a.namespace}
        self.config["sync"] = [
            self.scenario.mirror_rule(name, "v1", "ConfigMap", labelSelector=f"rule={name}", **up)
            for name in ("first", "second")
        ]
        self.hub_a.grant(allow("create patch delete", "configmaps"))

    def put(self, value, rule="first"):
        self.worker.config_maps.apply("x", metadata={"labels": {"rule": rule}}, data={"value": value})

    def test_a_returned_source_survives_a_late_watch(self):
        self.hold_after_a_restart()
        self.assert_a_returned_source_survives_a_late_watch()

    def test_a_move_between_rules_survives_a_late_watch(self):
        self.put("1")
        self.scenario.make_hub_a_active()
        proxy = self.intercept(self.worker)
        self.agent = self.start_agent()
        self.hub_a.wait_for("x", "1")
        self.agent.wait_until_settled()
        self.before = uids(self.hub_a.config_maps)
        with proxy.late_watches(watches_of("configmaps", selector="rule=second")):
            self.put("2", rule="second")
            self.assert_kept(LATE)
        self.assert_taken_back()


class RemovedMarks(HeldTest):
    def test_an_object_that_an_operator_took_over_is_kept_although_the_workers_watch_is_late(self):
        self.config["prune"]["hold"] = "1h"
        worker_proxy = self.intercept(self.worker)
        self.hold_after_a_restart()
        metadata = self.worker.config_maps["x"]["metadata"]
        unmarked = {
            part: {key: None for key in metadata[part] if key.startswith("hubtether.io/")}
            for part in ("labels", "annotations")
        }
        with worker_proxy.late_watches(watches_of("configmaps", self.worker)):
            self.worker.config_maps.merge("x", metadata=unmarked)
            self.approve()
            self.assert_kept(LATE)
        self.agent.wait_for_count("held", 0)
        self.assert_kept(2)


class Mirror(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.proxy = self.intercept(self.hub_a)

    def test_a_move_between_rules_survives_a_late_watch(self):
        self.config["sync"].append(self.scenario.mirror_rule("other", "v1", "ConfigMap", labelSelector="worker=all"))
        self.hub_a.put("x", "1")
        self.follow_hub_a()
        before = uids(self.worker.config_maps)
        with self.proxy.late_watches(watches_of("configmaps", selector="worker=all")):
            self.hub_a.put("x", "2", labels={"worker": "all"})
            keeps_uids(self.worker.config_maps, before, LATE)
        self.worker.wait_for("x", "2")
        keeps_uids(self.worker.config_maps, before)

    def test_a_deletion_waits_until_the_sources_can_be_listed(self):
        self.hub_a.put("x", "1")
        self.follow_hub_a()
        self.proxy.intercept = lambda request: Answer.html(503) if request.lists("configmaps") else None
        self.hub_a.config_maps.delete("x")
        self.worker.keeps("x", "1", LATE)
        self.proxy.heal()
        self.worker.wait_for("x", None)

    def test_a_wipe_is_held_whole_although_the_watch_stalls_after_its_first_deletions(self):
        names = sorted(self.hub_a.put_many(14))
        agent = self.follow_hub_a()
        before = uids(self.worker.config_maps)
        self.hub_a.freeze()  # So that a slow test is not the pause.
        for name in names[:4]:
            self.hub_a.config_maps.delete(name)
        agent.wait_for_phase("Frozen", "hub-a")
        time.sleep(0.5)
        with self.proxy.late_watches(watches_of("configmaps")):
            for name in names[4:]:
                self.hub_a.config_maps.delete(name)
            self.hub_a.thaw()
            keeps_uids(self.worker.config_maps, before, LATE)
        agent.wait_for_count("held", len(names))
        keeps_uids(self.worker.config_maps, before)

    @exclusive  # The deletions must follow each other within a second.
    def test_a_wipe_that_goes_on_in_another_rule_has_not_paused(self):
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        names, secrets = sorted(self.hub_a.put_many(14)), [f"secret-{index}" for index in range(20)]
        for name in secrets:
            self.hub_a.secrets.apply(name)
        agent = self.follow_hub_a()
        before = uids(self.worker.config_maps)
        for name in names[:4]:
            self.hub_a.config_maps.delete(name)
        for name in secrets:
            self.hub_a.secrets.delete(name)
            time.sleep(0.1)
        for name in names[4:]:
            self.hub_a.config_maps.delete(name)
        keeps_uids(self.worker.config_maps, before)
        agent.wait_for_count("held", len(names) + len(secrets))


class SyncSets(HiveTest):
    def settle(self, count=1):
        agent = self.start_agent()
        wait_for_value("the number of objects", lambda: len(self.worker.config_maps.names()), count, timeout=60)
        agent.wait_until_settled(timeout=60)
        self.before = uids(self.worker.config_maps)
        return agent

    def assert_kept(self, duration=2):
        keeps_uids(self.worker.config_maps, self.before, duration)

    def test_a_move_to_a_selector_set_and_back_survives_late_watches(self):
        proxy = self.intercept(self.hub_a)
        self.hive.put("base", self.config_map("x", "1"))
        self.settle()
        with proxy.late_watches(watches_of("selectorsyncsets")):
            self.hive.put_selector_set(self.config_map("x", "2"))
            self.hive.sets.delete("base")
            self.assert_kept(LATE)
        self.worker.wait_for("x", "2")
        with proxy.late_watches(watches_of("syncsets")):
            self.hive.put("base", self.config_map("x", "3"))
            self.hive.put_selector_set()
            self.assert_kept(LATE)
        self.worker.wait_for("x", "3")
        self.assert_kept(0)

    def test_a_move_to_a_mirror_rule_survives_a_late_watch(self):
        self.config["sync"].append(self.scenario.mirror_rule("config", "v1", "ConfigMap"))
        proxy = self.intercept(self.hub_a)
        self.hive.put("base", self.config_map("x", "1"))
        self.settle()
        with proxy.late_watches(watches_of("configmaps")):
            self.hub_a.put("x", "2")
            self.hive.sets.delete("base")
            self.assert_kept(LATE)
        self.worker.wait_for("x", "2")
        self.assert_kept(0)

    def test_a_move_into_a_large_set_survives_a_slow_link(self):
        self.hive.put_selector_set(self.config_map("x", "1"))
        self.settle()
        self.hub_a.relay.slow_down(round_trip=0.1, bytes_per_second=100_000)
        self.hive.put("large", self.config_map("x", "2"), self.config_map("padding", "p" * 400_000))
        self.hive.put_selector_set()
        self.worker.wait_for("x", "2", timeout=40)
        self.assertEqual(self.worker.config_maps["x"]["metadata"]["uid"], self.before["x"])

    @exclusive  # The deletions must follow each other within a second.
    def test_a_wipe_one_set_at_a_time_is_held_whole_although_rendering_is_slow(self):
        del self.config["prune"]
        bulky = {**self.config_map("bulky"), "data": {f"{index:x}": "" for index in range(15_000)}}
        spec = {"clusterDeploymentRefs": [{"name": f"not-{CLUSTER}"}], "resources": [bulky]}
        for index in range(3):  # Enough to make a rendering slow in the sanitized build, which CI tests.
            self.hive.sets.create(f"other-{index}", spec=spec)
            self.addCleanup(self.hive.sets.delete, f"other-{index}")
        names = [f"set-{index}" for index in range(30)]
        for name in names:
            self.hive.put(name, self.config_map(f"{name}-a"), self.config_map(f"{name}-b"))
        agent = self.settle(2 * len(names))
        time.sleep(2)
        for name in names:
            self.hive.sets.delete(name)
            time.sleep(0.1)
        self.assert_kept()
        agent.wait_for_count("held", 2 * len(names))
        self.assert_kept(0)
