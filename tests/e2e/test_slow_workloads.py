"""Bundles and workloads with a distant hub, a distant worker, and a thousand objects."""

import contextlib
import itertools

from bundles import BundleTest, config_map, container_of, job, web, with_repeated_env
from hive import ARGS, HiveTest, append, patch_of
from test_slow_links import BUSY, ROUND_TRIP

from tools.e2e import exclusive
from tools.lab import ApiError, keeps_value, repeatedly, wait_for_value, wait_until


class DistantHub(BundleTest):
    def test_a_move_into_a_large_bundle_keeps_the_object(self):
        self.ship(config_map("moves"))
        uid = self.worker.config_maps["moves"]["metadata"]["uid"]
        self.hub_a.relay.slow_down(ROUND_TRIP, bytes_per_second=100_000)
        self.put_bundle(config_map("revision"))
        self.put_bundle(config_map("moves", "2"), "# padding\n" * 40_000, name="large")
        self.worker.wait_for("moves", "2", timeout=40)
        self.assertEqual(self.worker.config_maps["moves"]["metadata"]["uid"], uid)


class DistantWorker(BundleTest):
    def setUp(self):
        super().setUp()
        self.worker.relay.slow_down(ROUND_TRIP)

    def assert_an_update_keeps_the_replicas(self, annotations, busy):
        self.ship(web(annotations, replicas=1))
        self.edit_as("keda", self.deployments, "web" if annotations else "web/scale", {"spec": {"replicas": 2}})
        with self.deployments.watch() as events, repeatedly(busy, BUSY):
            self.put_bundle(web(annotations, {"image": "web:2"}, replicas=1), config_map("revision"))
            wait_for_value("the image", lambda: container_of(self.deployments["web"])["image"], "web:2")
            before = itertools.takewhile(lambda event: container_of(event["object"])["image"] == "web:1", events)
            seen = [event["object"]["spec"]["replicas"] for event in before]
        seen.append(self.deployments["web"]["spec"]["replicas"])
        self.assertEqual(seen, sorted(seen))
        self.assertNotIn(1, seen)

    def write_status(self, count):
        self.deployments.merge_status("web", collisionCount=count)

    def scale(self, count):
        self.edit_as("keda", self.deployments, "web/scale", {"spec": {"replicas": 2 + count}})

    def test_an_update_reaches_a_scaled_workload_whose_status_keeps_changing(self):
        self.assert_an_update_keeps_the_replicas(None, self.write_status)

    def test_an_update_reaches_a_workload_that_keeps_being_scaled(self):
        self.assert_an_update_keeps_the_replicas(None, self.scale)

    def test_an_update_reaches_a_busy_workload_with_an_ignored_field(self):
        self.assert_an_update_keeps_the_replicas({"hubtether.io/ignore": "/spec/replicas"}, self.write_status)

    def test_an_update_reaches_a_busy_workload_that_plain_apply_cannot_write(self):
        self.ship(with_repeated_env(nodeSelector={"disk": "ssd", "zone": "a"}))
        changed = with_repeated_env("web:2", nodeSelector={"disk": "ssd"})
        changed["spec"]["strategy"] = {"type": "Recreate"}
        with repeatedly(self.write_status, BUSY):
            self.ship(changed)
            self.assertEqual(self.deployments["web"]["spec"]["template"]["spec"]["nodeSelector"], {"disk": "ssd"})
            self.assert_at_rest()
        with repeatedly(self.scale, BUSY):
            self.put_bundle(with_repeated_env("web:3"), config_map("revision"))
            wait_for_value("the image", lambda: container_of(self.deployments["web"])["image"], "web:3")
        self.assertNotIn("nodeSelector", self.deployments["web"]["spec"]["template"]["spec"])

    def test_a_busy_workload_is_adopted(self):
        self.options["adopt"] = True
        self.deployments.create("web", spec=web()["spec"])
        with repeatedly(self.write_status, BUSY):
            self.ship(web(container={"image": "web:2"}))
            self.ship(web(container={"image": "web:3"}))
        self.assertEqual(container_of(self.deployments["web"])["image"], "web:3")

    def test_an_immutable_change_of_a_busy_workload_is_named_and_then_recreated(self):
        def write_status(count):
            with contextlib.suppress(ApiError):  # It is gone for a moment.
                self.write_status(count)

        self.ship(web())
        with repeatedly(write_status, BUSY):
            self.ship(web(app="shop"), failed=1)
            self.problem("the field is immutable")
            self.ship(web({"hubtether.io/recreate": "true"}, app="shop"))
        self.assertEqual(self.deployments["web"]["spec"]["selector"], {"matchLabels": {"app": "shop"}})

    def test_a_busy_workload_that_the_server_spells_differently_is_left_alone(self):
        self.ship(web(container={"resources": {"limits": {"cpu": 0.5}}}))
        self.deployments.annotate("web", "busy", "0")
        for busy in (self.write_status, lambda count: self.deployments.annotate("web", "busy", str(count))):
            with repeatedly(busy, BUSY):
                self.assert_at_rest(self.worker.audit())

    def test_a_map_of_a_busy_custom_resource_becomes_empty(self):
        free = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        self.fleet.worker.install(self.gauge_definition({"free": free}))
        self.ship(self.gauge(free={"inner": {"a": "1"}}))
        with repeatedly(lambda count: self.gauges().annotate("g", "busy", str(count)), BUSY):
            self.ship(self.gauge(free={"inner": {}}))
            wait_for_value("the spec", lambda: self.gauges()["g"]["spec"], {"free": {"inner": {}}})

    @exclusive
    def test_a_job_that_is_gone_before_its_creation_is_answered_runs_once(self):
        def runs():
            return sum(each.is_write and each.resource == "jobs" and each.status == 201 for each in trail.requests())

        names = ("job-controller", "ttl-after-finished-controller", "garbage-collector-controller")
        self.enterContext(self.fleet.worker.controllers(*names))
        trail = self.worker.audit()
        self.ship()
        self.worker.relay.slow_down(round_trip=0.6)
        self.ship(job("migrate:1", completions=0, ttlSecondsAfterFinished=0))
        wait_for_value("the Jobs", self.worker.objects("batch/v1", "Job").names, set())
        keeps_value("the runs", runs, 1, 3)
        self.worker.relay.slow_down(ROUND_TRIP)
        self.assert_at_rest()
        self.assertEqual(runs(), 1)


class BusyPatchTarget(HiveTest):
    def setUp(self):
        super().setUp()
        self.worker.relay.slow_down(ROUND_TRIP)
        self.deployments = self.worker.objects("apps/v1", "Deployment")
        self.theirs = self.deployment("theirs")
        container_of(self.theirs)["args"] = ["a && b"]
        self.deployments.create("theirs", metadata={"annotations": {"busy": "0"}}, spec=self.theirs["spec"])
        self.enterContext(repeatedly(lambda count: self.deployments.annotate("theirs", "busy", str(count)), BUSY))

    def assert_patch_gives(self, patch, args, patch_type="json"):
        def reads():
            return sum(each.verb == "get" and each.resource == "deployments" for each in trail.requests())

        self.hive.put("base", patches=[patch_of(self.theirs, patch_type, patch)])
        self.start_agent()
        self.hive.wait_for_results(base="Success")
        trail = self.worker.audit()
        wait_until("ten more checks", lambda: reads() >= 10)
        self.assertEqual(trail.writes(self.worker.namespace), [])
        self.assertEqual(container_of(self.deployments["theirs"])["args"], args)

    def test_a_strategic_patch_is_sent_once(self):
        pod = {"containers": [{"name": "main", "args": ["c"]}]}
        self.assert_patch_gives({"spec": {"template": {"spec": pod}}}, ["c"], "strategic")

    def test_an_item_is_added_once(self):
        test = {"op": "test", "path": f"{ARGS}/0", "value": "a && b"}
        self.assert_patch_gives([test, append("c")], ["a && b", "c"])

    def test_an_item_that_is_there_is_not_added(self):
        self.assert_patch_gives([append("a && b")], ["a && b"])

    def test_an_item_that_is_there_is_not_added_while_the_target_is_being_scaled(self):
        def dry_runs():
            return sum(each.verb == "patch" and each.resource == "deployments" for each in trail.requests())

        trail = self.worker.audit()
        steps = [append("a && b")]
        self.hive.put("base", patches=[patch_of(self.theirs, "json", steps)])
        with repeatedly(lambda count: self.deployments.merge("theirs", spec={"replicas": count}), BUSY):
            self.start_agent()
            wait_until("three tries", lambda: dry_runs() >= 3)
        self.hive.wait_for_results(base="Success")
        self.assertEqual(container_of(self.deployments["theirs"])["args"], ["a && b"])


class ThousandObjects(BundleTest):
    def test_they_arrive_once_over_a_slow_link_rest_through_a_switch_and_outlive_a_wipe(self):
        bundles = {f"app-{app}": [config_map(f"app-{app}-{index}") for index in range(100)] for app in range(10)}
        for hub in (self.hub_a, self.hub_b):
            hub.relay.slow_down(ROUND_TRIP, bytes_per_second=250_000)
            for name, objects in bundles.items():
                self.put_bundle(*objects, name=name, hub=hub)
        trail = self.worker.audit()
        self.agent = self.start_agent()
        wait_for_value("the synced objects", lambda: self.agent.count("synced"), 1000, timeout=90)
        self.hub_b.promote(at=60)
        self.agent.wait_for_phase("Following", "hub-b")
        self.assert_at_rest()
        self.assertEqual(len(self.writes(trail)), 1000)

        self.hub_b.freeze()  # So that a slow test is not a pause in the deletions.
        self.agent.wait_for_phase("Frozen", "hub-b")
        for name in bundles:
            self.hub_b.config_maps.delete(name)
        self.hub_b.thaw()
        self.agent.wait_for_count("held", 1000)
        self.agent.restart()
        self.agent.wait_for_count("held", 1000)
        self.assertEqual(len(self.worker.config_maps.names()), 1000)
