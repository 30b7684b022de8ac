"""`fleet sync --watch`, which keeps every standby in step."""

import json
import threading

from bundles import config_map
from fleets import VALUE
from kubeslice import CONTROLLER
from standbys import COPIED, StandbyTest

from tools.e2e.case import exclusive
from tools.lab import RELOCATE, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

MIRRORED = {"ha.kubeslice.io/synced-from": "hub-a"}


def everything(_request):
    return True


class WatchTest(StandbyTest):
    def assert_quiet(self, *services):
        """Once the copies are marked, nothing is written."""
        standby = self.sources(self.hub_b), self.bundles(self.hub_b), self.operator.records(self.hub_b)
        wait_until("the marks", lambda: all(COPIED in str(each) for objects in standby for each in objects.items()))
        for service in services:
            service.wait_for_standing(self.hub_b)
        trails = [self.audit(hub) for hub in self.hubs]
        keeps_value("the writes that succeeded", lambda: [self.written(trail) for trail in trails], [[], []])
        self.assertLessEqual(len(trails[1].writes()), 4, "more than a few writes that had lost a race")

    def written(self, trail):
        return [str(each) for each in trail.requests() if each.is_write and each.status < 300]


class EveryDay(WatchTest):
    def test_changes_deletions_and_a_new_worker_reach_the_standby_also_after_a_restart(self):
        self.start_fleet("w1")
        self.put(self.hub_a, image="v1", old="1", later="1")
        self.put(self.hub_b, later="1")
        self.put(self.hub_a, "w2", second="1")
        on_active = self.audit(self.hub_a)
        service = self.start_service()
        self.in_step(service, image="v1", old="1", later="1")
        self.put(self.hub_a, image="v2", old=None, new="1")
        self.comes_to_have(self.hub_b, image="v2", new="1", later="1")
        self.put(self.hub_b, new=None)
        self.comes_to_have(self.hub_b, image="v2", new="1", later="1")

        self.enroll_on_hubs("w2")
        self.comes_to_have(self.hub_b, image="v2", new="1", later="1", second="1")
        self.fleet_command("set", "w2", "--label", "ring=late")
        self.operator.records(self.hub_a).annotate("w2", f"{VALUE}zone", "north")
        attributes = {"ring": "late"}, {"zone": "north"}
        wait_for_value("w2's record", lambda: self.attributes_on(self.hub_b, "w2"), attributes)
        self.assert_quiet(service)
        self.assertEqual(service.metric("hubtether_standby_sources", hub="hub-b", state="in_step"), 6)

        service.stop()
        self.put(self.hub_a, image="v3", new=None, later="2")
        self.put(self.hub_b, "w2", second="by hand")
        self.operator.records(self.hub_a).annotate("w2", f"{VALUE}zone", "south")
        self.start_again(service)
        self.comes_to_have(self.hub_b, image="v3", later="2", second="by hand")
        service.wait_until_left_alone(self.hub_b, "second")
        self.assertEqual(self.attributes_on(self.hub_b, "w2")[1], {"zone": "south"})
        self.assertEqual(service.metric("hubtether_standby_writes_total", hub="hub-b"), 4)
        self.assertEqual(on_active.writes(), [])

    def test_a_mass_deletion_is_left_alone_until_the_command_has_saved_it(self):
        self.enroll_on_hubs("w1")
        many = {f"item{index}": "1" for index in range(12)}
        self.put(self.hub_a, image="v1", **many)
        service = self.start_service()
        self.comes_to_have(self.hub_b, image="v1", **many)
        self.put(self.hub_a, **dict.fromkeys(many))
        service.wait_until_left_alone(self.hub_b, *many)
        self.put(self.hub_a, image="v2")
        self.comes_to_have(self.hub_b, image="v2", **many)
        service.restart()
        service.wait_until_left_alone(self.hub_b, *many)
        self.keeps(self.hub_b, image="v2", **many)
        self.assertEqual(service.metric("hubtether_standby_sources", hub="hub-b", state="left_alone"), 12)
        result = self.fleet_json("sync", "hub-b", "--yes")
        self.assertEqual([each["saved"] for each in result["sources"]], [True] * 12)
        self.assertEqual(self.content(self.hub_b), {"image": "v2"})
        service.wait_for_standing(self.hub_b)

    def test_a_rollout_in_stages_and_its_rollback_work_beside_it(self):
        self.start_fleet("w1", "w2")
        service = self.start_service()
        for image in ("v1", "v2"):
            release = self.release(config_map("image", image))
            self.fleet_command("apply", "shop", *release, "--stage", "ring=canary")
            self.assertEqual(self.values("image"), [image] * 2)
        self.fleet_command("rollback", "shop", "--yes", "--soak", "0s", "--stage", "ring=canary")
        self.assertEqual(self.values("image"), ["v1"] * 2)
        # Its copy may still have the mark from the stage before.
        version = self.bundles(self.hub_a)["shop.v3"]["metadata"]["resourceVersion"]
        wait_until("the last stage's mark", lambda: f".{version}." in str(self.bundles(self.hub_b)["shop.v3"]))
        self.assert_quiet(service)
        for selector in ("hubtether.io/revision-of", "hubtether.io/bundle"):
            self.assertEqual(*self.stored(selector))
        self.fleet_command("delete", "shop", "--yes")
        wait_for_value("the revisions", self.stored, [set(), set()])
        self.assert_quiet(service)
        self.assertEqual((self.stored(), self.values("image")), ([set(), set()], [None, None]))

    def test_a_standby_that_changes_what_it_stores_causes_no_loop(self):
        def add_a_label(request):
            if request.method in ("POST", "PUT"):
                body = request.json()
                body["metadata"]["labels"]["site"] = "b"
                request.body = json.dumps(body).encode()
                request.headers.replace_header("Content-Length", str(len(request.body)))

        self.enroll_on_hubs("w1")
        admission = self.proxy_to(self.hub_b)
        admission.intercept = add_a_label
        service = self.start_service(to_b=admission)
        self.put(self.hub_a, image="v1", old="1")
        self.comes_to_have(self.hub_b, image="v1", old="1")
        self.assertEqual(self.sources(self.hub_b).names(labelSelector="site=b"), {"image", "old"})
        self.assert_quiet(service)
        service.restart()
        self.put(self.hub_a, image="v2", old=None)
        self.comes_to_have(self.hub_b, image="v2")
        self.assert_quiet(service)

    def test_what_kubeslice_mirrors_is_left_to_it(self):
        self.operator.namespace = self.hub_a.namespace
        record = {"apiVersion": f"{CONTROLLER}/v1alpha1", "kind": "Cluster", "namespace": self.hub_a.namespace}
        self.operator.fleet_file["cluster"] = record
        self.add_mirror("Secret", namespace=self.hub_a.namespace)
        self.scenario.make_hub_a_active()
        self.enroll_on_hubs("worker-1")
        self.hub_b.records.merge("worker-1", metadata={"labels": MIRRORED})
        self.hub_a.records.merge("worker-1", metadata={"labels": {"ring": "canary"}})
        self.hub_a.secrets.apply("gateway", metadata={"labels": {"worker": "all"}})
        self.put(self.hub_a, mirrored="2", ours="1")
        self.put(self.hub_b, mirrored="1", gone="1")
        for name in ("mirrored", "gone"):
            self.sources(self.hub_b).merge(name, metadata={"labels": MIRRORED})
        trail = self.audit(self.hub_b)
        service = self.start_service()
        self.comes_to_have(self.hub_b, mirrored="1", gone="1", ours="1")
        self.keeps(self.hub_b, mirrored="1", gone="1", ours="1")
        self.assertEqual((trail.writes(), service.standing(self.hub_b)), (["create configmaps ours"], {}))


class Directions(WatchTest):
    def test_it_turns_round_with_a_promotion_and_copies_nothing_from_a_hub_that_was_demoted_unseen(self):
        self.start_fleet("w1")
        to_a, to_b = (self.proxy_to(hub) for hub in self.hubs)
        service = self.start_service(to_a, to_b)
        self.put(self.hub_a, image="v1", kept="1", other="1")
        self.in_step(service, image="v1", kept="1", other="1")

        def of_the_fleet(request):
            return f"/{self.operator.namespace}/" in request.path

        with to_a.late_watches(of_the_fleet), to_b.late_watches(everything):
            self.fleet_command("promote", "hub-b", "--yes")
            self.put(self.hub_a, image="stale", kept=None, stray="1")
            self.keeps(self.hub_b, image="v1", kept="1", other="1")
        self.put(self.hub_b, other="2")
        self.comes_to_have(self.hub_a, image="stale", kept="1", other="2", stray="1")
        service.wait_until_left_alone(self.hub_a, "image", "stray")
        self.assertEqual(self.content(self.hub_b), {"image": "v1", "kept": "1", "other": "2"})
        self.assertEqual((service.hub("hub-b")["inStep"], service.standing(self.hub_b)), (0, {}))

    def test_writes_that_were_on_their_way_at_a_promotion_do_not_undo_the_new_actives_changes(self):
        self.start_fleet("w1")
        to_b = self.proxy_to(self.hub_b)
        service = self.start_service(to_b=to_b)
        self.put(self.hub_a, changed="1", deleted="1")
        self.in_step(service, changed="1", deleted="1")
        self.assert_quiet(service)
        waiting, released = set(), threading.Event()
        self.addCleanup(released.set)

        def hold_writes(request):
            if request.method != "GET":
                waiting.add(request.method)
                released.wait()

        to_b.intercept = hold_writes
        self.put(self.hub_a, changed="on a", deleted=None, created="on a")
        wait_for_value("the writes that wait", lambda: waiting, {"PUT", "DELETE", "POST"})
        self.fleet_command("promote", "hub-b", "--yes", "--force")
        on_b = dict.fromkeys(("changed", "deleted", "created"), "on b")
        self.put(self.hub_b, **on_b)
        released.set()
        service.wait_until_left_alone(self.hub_a, "changed", "created")
        self.keeps(self.hub_b, **on_b)
        self.assertEqual(self.content(self.hub_a), {"changed": "on a", "deleted": "on b", "created": "on a"})

    def test_what_only_the_old_active_has_is_left_alone_when_it_returns(self):
        self.start_fleet("w1")
        to_b = self.scenario.new_relay(self.hub_b.cluster)
        service = self.start_service(to_b=to_b)
        self.put(self.hub_a, image="v1", other="1")
        self.in_step(service, image="v1", other="1")
        to_b.cut()
        self.put(self.hub_a, image="v2", recent="1")
        self.arrives("recent", "1")
        service.wait_for_standing(self.hub_a)
        wait_for_value("what is pending", lambda: service.hub("hub-b")["pending"], 2)
        self.hub_a.relay.cut()
        self.fleet_command("promote", "hub-b", "--yes", "--force")
        to_b.resume()
        wait_for_value("hub-b's error", lambda: service.hub("hub-b")["error"], None)
        self.put(self.hub_b, other="2")  # While a worker has holds, only a change that was watched is copied.

        self.hub_a.relay.resume()
        self.comes_to_have(self.hub_a, image="v2", recent="1", other="2")
        service.wait_until_left_alone(self.hub_a, "image", "recent")
        service.restart()
        service.wait_until_left_alone(self.hub_a, "image", "recent")
        self.keeps(self.hub_a, image="v2", recent="1", other="2")
        self.assertEqual(self.content(self.hub_b), {"image": "v1", "other": "2"})
        self.put(self.hub_b, image="v2", recent="1")
        service.wait_for_standing(self.hub_a)
        self.put(self.hub_b, image="v3")
        self.comes_to_have(self.hub_a, image="v3", recent="1", other="2")

    def test_each_workers_sources_follow_its_own_claim_and_stop_while_it_is_frozen(self):
        self.start_fleet("w1", "w2")
        service = self.start_service()
        self.put(self.hub_a, shared="1")
        self.put(self.hub_a, "w1", first="1")
        self.put(self.hub_a, "w2", second="1")
        self.in_step(service, shared="1", first="1", second="1")
        self.fleet_command("promote", "hub-b", "--yes", "--workers", "w2")
        self.put(self.hub_a, shared="2")
        self.put(self.hub_a, "w1", first="2")
        self.put(self.hub_b, "w2", second="2")
        self.comes_to_have(self.hub_a, shared="2", first="2", second="2")
        self.comes_to_have(self.hub_b, shared="1", first="2", second="2")
        for hub in self.hubs:
            service.wait_until_left_alone(hub, "shared")

        self.operator.records(self.hub_a).annotate("w1", RELOCATE, "move/outgoing")
        self.put(self.hub_a, "w1", first="3")
        self.put(self.hub_b, "w2", second="3")
        self.comes_to_have(self.hub_a, shared="2", first="3", second="3")
        service.wait_for_standing(self.hub_b, pending=1, leftAlone=1)
        self.keeps(self.hub_b, shared="1", first="2", second="3")
        self.operator.records(self.hub_a).annotate("w1", RELOCATE, None)
        self.comes_to_have(self.hub_b, shared="1", first="3", second="3")
        self.fleet_command("promote", "hub-a", "--yes", "--force")
        self.comes_to_have(self.hub_b, shared="2", first="3", second="3")


class Restores(WatchTest):
    def go_past_a_backup(self, back_up=lambda: None):
        self.start_fleet("w1")
        self.fleet_command("promote", "hub-a", "--yes")  # Without a claim, the worker goes where its record is.
        service = self.start_service()
        self.put(self.hub_a, image="v1", other="1")
        self.in_step(service, image="v1", other="1")
        back_up()
        for version in range(20):  # So that the restored hub's own writes do not take it past these versions at once.
            self.hub_a.put("noise", str(version))
        self.put(self.hub_a, image="v3", recent="1")
        self.in_step(service, image="v3", other="1", recent="1")
        self.arrives("recent", "1")
        return service

    def assert_standby_is_not_taken_back(self, service, other):
        self.put(self.hub_a, other=other)
        wait_for_value("a later change", lambda: self.content(self.hub_b)["other"], other, timeout=60)
        self.keeps(self.hub_b, image="v3", recent="1", other=other)
        service.wait_until_left_alone(self.hub_b, "image", "recent")

    @exclusive
    def test_from_a_backup_is_not_copied_by_a_service_that_ran_nor_by_one_that_starts_later(self):
        service = self.go_past_a_backup(self.hub_a.cluster.back_up)
        self.hub_a.cluster.restore()
        self.assert_standby_is_not_taken_back(service, "2")
        service.stop()
        for version in range(60):  # A busy hub soon passes the versions that it had.
            self.hub_a.put("noise", str(version))
        self.start_again(service)
        self.assert_standby_is_not_taken_back(service, "3")

    def restore_through_the_api(self):
        """As Velero does it: versions go on rising, and every object gets a new uid."""
        records = self.operator.records(self.hub_a)
        metadata = records["w1"]["metadata"]
        records.delete("w1")
        self.put(self.hub_a, image=None, other=None, recent=None)
        self.put(self.hub_a, image="v1", other="1")
        records.create("w1", metadata={key: metadata.get(key, {}) for key in ("labels", "annotations")})

    def test_through_the_api_while_it_runs(self):
        service = self.go_past_a_backup()
        self.restore_through_the_api()
        self.agents["w1"].wait_for_count("held", 2)
        self.assert_standby_is_not_taken_back(service, "2")

    def test_through_the_api_while_it_is_off_and_no_worker_shows_a_hold(self):
        service = self.go_past_a_backup()
        service.stop()
        self.agents["w1"].stop()
        self.restore_through_the_api()
        self.start_again(service)
        self.assert_standby_is_not_taken_back(service, "2")
        service.restart()
        self.assert_standby_is_not_taken_back(service, "3")


class TwoInstances(WatchTest):
    def test_they_end_with_the_last_change_are_quiet_and_either_carries_on_alone(self):
        self.enroll_on_hubs("w1")
        services = self.start_service(), self.start_service()
        for count in range(20):
            self.put(self.hub_a, image=f"v{count}", **{f"item{count % 4}": str(count)})
        self.put(self.hub_a, item0=None, item1=None)
        self.comes_to_have(self.hub_b, image="v19", item2="18", item3="19")
        self.assert_quiet(*services)
        services[0].kill()
        self.put(self.hub_a, image="last", item2=None)
        self.comes_to_have(self.hub_b, image="last", item3="19")

    def test_one_whose_watch_is_late_does_not_undo_the_others_work(self):
        self.enroll_on_hubs("w1")
        to_a = self.proxy_to(self.hub_a)
        late = self.start_service(to_a)
        self.put(self.hub_a, image="v1", old="1")
        self.comes_to_have(self.hub_b, image="v1", old="1")
        current = self.start_service()
        with to_a.late_watches(everything):
            trail = self.audit(self.hub_b)
            self.put(self.hub_a, image="v2", old=None, new="1")
            wait_until("the deletion", lambda: "delete configmaps old" in self.written(trail))
            self.keeps(self.hub_b, image="v2", new="1")
        self.assert_quiet(late, current)


class Outages(WatchTest):
    def test_the_lag_rises_while_the_standby_is_down_and_falls_when_it_is_back(self):
        def lag():
            return service.metric("hubtether_standby_lag_seconds", hub="hub-b")

        def readable():
            return [service.metric("hubtether_standby_hub_readable", hub=hub.name) for hub in self.hubs]

        self.enroll_on_hubs("w1")
        self.put(self.hub_a, image="v1", old="1")
        self.hub_b.relay.cut()
        service = self.start_service()
        self.assertEqual((readable(), service.http("/nothing")[0]), ([1, 0], 404))
        self.hub_b.relay.resume()
        self.comes_to_have(self.hub_b, image="v1", old="1")
        service.wait_for_standing(self.hub_b)
        self.assertEqual((readable(), lag()), ([1, 1], 0))

        self.hub_b.relay.hang()
        self.put(self.hub_a, image="v2", old=None)
        wait_for_value("which hubs are readable", readable, [1, 0])
        wait_until("the lag", lambda: lag() > 1)
        status = service.hub("hub-b")
        self.assertEqual((status["pending"] + status["failed"], status["lagSeconds"] > 1), (2, True))
        self.assertEqual([service.http(path)[0] for path in ("/healthz", "/readyz")], [200, 200])
        self.hub_b.relay.resume()
        self.comes_to_have(self.hub_b, image="v2")
        wait_for_value("the metrics", lambda: (readable(), lag()), ([1, 1], 0))

    def test_a_source_that_the_standby_refuses_is_named_and_delays_no_other(self):
        def refuse_and_quote(request):
            return Answer.refusal(400, request.body.decode()) if b"c2VzYW1l" in request.body else None

        self.add_mirror("Secret")
        self.enroll_on_hubs("w1")
        to_b = self.proxy_to(self.hub_b)
        to_b.intercept = refuse_and_quote
        service = self.start_service(to_b=to_b)
        self.sources(self.hub_a, "Secret").apply("login", metadata={"labels": {"worker": "w1"}}, data={"k": "c2VzYW1l"})
        service.wait_for_standing(self.hub_b, failed=1)
        self.put(self.hub_a, image="v1")
        self.comes_to_have(self.hub_b, image="v1")
        self.assertEqual(service.named(self.hub_b), {"login"})
        wait_until("the lag", lambda: service.hub("hub-b")["lagSeconds"] > 2)
        self.assertNotIn("c2VzYW1l", service.http("/status")[1] + service.log())
        to_b.heal()
        service.wait_for_standing(self.hub_b)
        self.assertEqual(self.sources(self.hub_b, "Secret").names(), {"login"})

    def test_a_slow_standby_gets_large_sources_and_the_last_of_many_changes(self):
        self.enroll_on_hubs("w1")
        large = {f"large{index}": str(index) * 100_000 for index in range(6)}
        self.put(self.hub_a, **large)
        self.hub_b.relay.slow_down(0.2, 250_000, shared=True)
        service = self.start_service()
        for count in range(30):
            self.put(self.hub_a, image=f"v{count}")
        wait_until("the copies", lambda: self.content(self.hub_b) == {"image": "v29", **large}, timeout=60)
        service.wait_for_standing(self.hub_b)

    def test_a_signal_ends_it_while_a_hub_hangs(self):
        self.enroll_on_hubs("w1")
        self.operator.fleet_file["election"] = {"pollInterval": "250ms", "timeout": "2m"}  # Longer than stop() waits.
        service = self.start_service()
        self.hub_b.relay.hang()
        self.put(self.hub_a, image="v1")
        wait_until("the change", lambda: service.hub("hub-b")["pending"])
        service.stop()
        service.start()
        self.assertEqual(service.http("/readyz")[0], 503)
        service.stop()
