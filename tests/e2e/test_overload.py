"""A server that is short of breath gets less work from the agent, and never more."""

import itertools
import json
import threading
import time

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer, FaultProxy
from tools.lab.scenario import RECORD_NAME

NOTE = "hubtether.io/status"


def polls(agent, result):
    return agent.metric("hubtether_hub_probes_total", hub="hub-a", result=result) or 0


def is_poll(request):
    return request.path.endswith(f"/{RECORD_NAME}")


def is_renewal(request):
    return request.method == "PUT" and request.path.endswith("/leases/hubtether")


class Connections(EndToEndTest):
    def test_a_cluster_gets_two_however_much_is_watched_and_written(self):
        self.config["election"]["timeout"] = "20s"  # So that a busy machine causes no other.
        self.config["report"] = True
        self.config["sync"] += [self.scenario.mirror_rule(kind.lower(), "v1", kind) for kind in ("Secret", "Service")]
        for hub in self.hubs:
            hub.grant(allow("get list watch", "services"), allow("*", "leases", "coordination.k8s.io"))
            hub.put_many(30, hub.name)
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        agent.wait_until_settled()
        wait_until("the report", lambda: self.hub_b.objects("coordination.k8s.io/v1", "Lease").names())
        self.assertEqual([site.relay.accepted for site in (*self.hubs, self.worker)], [2, 2, 2])

    def test_a_handshake_may_take_longer_than_a_poll_waits(self):
        self.config["election"]["timeout"] = "1s"
        self.follow_hub_a()
        self.hub_a.relay.slow_down(round_trip=0.7)  # A connection takes two, and an answer one.
        self.hub_a.relay.drop_connections()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed", 40)

    def test_polls_that_time_out_close_none_and_start_no_list(self):
        self.config["election"] = {"pollInterval": "2s", "timeout": "500ms"}
        agent = self.follow_hub_a()
        relay, failed = self.hub_a.relay, polls(agent, "failure")
        relay.slow_down(round_trip=0.8)
        wait_until("a timeout", lambda: polls(agent, "failure") > failed)
        accepted, trail = relay.accepted, self.hub_a.audit()
        wait_until("three more", lambda: polls(agent, "failure") > failed + 3)
        self.assertEqual({each.verb for each in trail.requests()}, {"get"})
        relay.slow_down(round_trip=0)
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        self.assertEqual(relay.accepted, accepted)

    def test_polls_follow_the_watches_to_another_address(self):
        self.config["election"]["timeout"] = "20s"
        first, second = FaultProxy(self.fleet.hub_a), self.scenario.new_relay(self.fleet.hub_a)
        self.addCleanup(first.close)
        self.settings_of(self.hub_a)["addresses"] = [first.address, second.address]
        agent = self.follow_hub_a()
        wait_until("the watch", lambda: first.open_watches("configmaps"))
        first.refuse_new_connections()
        agent.config["sync"] += [
            self.scenario.mirror_rule(f"rule-{index}", "v1", "Secret", labelSelector=f"n={index}") for index in range(9)
        ]
        agent.reload()  # It needs more connections than it has.
        wait_until("a connection to the second address", lambda: second.accepted)
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        keeps_value("the phase", agent.phase, ("Following", "hub-a"))
        first.requests.clear()
        keeps_value("the connections there", lambda: second.accepted, second.accepted)
        self.assertEqual(first.requests, [])

    def test_each_after_the_first_resumes_a_tls_session_until_the_ca_changes(self):
        proxy = self.intercept(self.hub_a)
        agent = self.follow_hub_a()
        for value in ("cut", "cut again"):
            proxy.resumed.clear()
            proxy.drop_connections()
            self.hub_a.put("origin", value)
            self.worker.wait_for("origin", value)
            self.assertEqual(set(proxy.resumed), {True})
        agent.config["hubs"][0]["caFile"] = self.settings_of(self.hub_b)["caFile"]
        agent.reload()
        agent.wait_for_verdict("hub-a", "CertVerificationFailed")


class TooManyRequests(EndToEndTest):
    def test_only_the_polls_go_on_and_ever_more_slowly(self):
        proxy = self.intercept(self.hub_a)
        agent = self.follow_hub_a()
        proxy.intercept = lambda _: Answer.refusal(429, "TooManyRequests", {"Retry-After": "1"})
        agent.wait_for_verdict("hub-a", "Unreachable")
        proxy.end_watches()
        time.sleep(1)  # Each watch asks once to go on.
        proxy.requests.clear()
        handshakes = len(proxy.resumed)
        wait_until("two polls", lambda: len(proxy.requests) >= 2)
        first, second = proxy.requests[:2]
        self.assertTrue(is_poll(first) and is_poll(second), proxy.requests)
        self.assertGreaterEqual(second.arrival - first.arrival, 2)
        self.assertEqual(len(proxy.resumed), handshakes)
        proxy.heal()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")

    def test_polls_that_are_rare_at_rest_stay_as_rare(self):
        proxy = self.intercept(self.hub_a)
        self.config["election"]["pollInterval"] = "30s"  # Longer than any backoff.
        agent = self.follow_hub_a()
        proxy.intercept = lambda _: Answer.refusal(429, "TooManyRequests", {"Retry-After": "1"})
        proxy.drop_connections()
        agent.wait_for_verdict("hub-a", "Unreachable")
        time.sleep(1)  # The end of its watch may have asked for one more.
        proxy.requests.clear()
        keeps_value("the polls", lambda: list(filter(is_poll, proxy.requests)), [], 10)

    def test_a_tokens_renewal_waits_as_long_as_it_is_asked_to_on_a_kept_connection(self):
        def refused():
            return [request for request in proxy.requests if request.path.endswith("/token")]

        refusal = Answer.refusal(429, "TooManyRequests", {"Retry-After": "3"})
        proxy = self.intercept(self.hub_a, lambda request: refusal if request.path.endswith("/token") else None)
        self.config["election"]["timeout"] = "20s"
        self.settings_of(self.hub_a)["renew"] = True
        self.follow_hub_a()
        wait_until("two attempts", lambda: len(refused()) >= 2)
        handshakes = len(proxy.resumed)
        wait_until("a third", lambda: len(refused()) >= 3)
        self.assertEqual(len(proxy.resumed), handshakes)
        for earlier, later in itertools.pairwise(refused()):
            self.assertGreaterEqual(later.arrival - earlier.arrival, 3)


class SlowWorker(EndToEndTest):
    def assert_lease_is_kept(self, agent):
        keeps_value("leading", lambda: agent.status()["leader"], True, 17)  # Longer than the Lease lasts.

    def test_the_lease_is_kept_on_the_same_connections_when_answers_suddenly_take_long(self):
        agent = self.follow_hub_a()
        relay = self.worker.relay
        wait_until("a renewal", lambda: self.worker.leases["hubtether"]["metadata"]["annotations"][NOTE])
        accepted = relay.accepted
        relay.slow_down(round_trip=3.5)
        self.assert_lease_is_kept(agent)
        self.assertLessEqual(relay.accepted - accepted, 1)  # If a busy machine made one renewal overdue.
        relay.slow_down(round_trip=0)

    def test_an_overdue_renewal_still_counts(self):
        proxy = self.intercept(self.worker)
        agent = self.follow_hub_a()
        proxy.intercept = lambda request: time.sleep(5) if is_renewal(request) else None
        self.assert_lease_is_kept(agent)
        proxy.heal()

    def test_the_lease_outlasts_connections_that_die_in_silence(self):
        agent = self.follow_hub_a()
        self.worker.relay.forget_connections()
        self.hub_a.put("origin", "changed")
        self.assert_lease_is_kept(agent)
        self.worker.wait_for("origin", "changed")

    def test_a_state_that_was_stored_without_an_answer_is_not_taken_for_someone_elses(self):
        def store_and_fail(request):
            if request.method != "PUT" or not request.path.endswith("/hubtether-state"):
                return None
            proxy.heal()
            self.worker.cluster.api.request("PUT", request.path, json.loads(request.body))
            return Answer.refusal(504, "Timeout")

        proxy = self.intercept(self.worker)
        self.follow_hub_a()
        proxy.requests.clear()
        proxy.intercept = store_and_fail
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        wait_for_value("the stored hub", lambda: self.worker.stored_state()["election"]["followed"]["hub"], "hub-b")
        self.assertIsNot(proxy.intercept, store_and_fail)
        self.assertFalse(
            any(each.lists("configmaps") and self.worker.namespace in each.path for each in proxy.requests)
        )

    def hold_writes(self, proxy, prefix):
        """Those of the ConfigMaps with this prefix get no answer. Returns their paths, as they arrive."""

        def hold(request):
            if request.method == "PATCH" and f"/configmaps/{prefix}" in request.path:
                held.append(request.path)
                ended.wait()

        held, ended = [], threading.Event()
        self.addCleanup(ended.set)
        proxy.intercept = hold
        return held

    def test_large_objects_that_wait_for_each_other_leave_room_for_small_ones(self):
        self.config["worker"]["concurrency"] = 4
        proxy = self.intercept(self.worker)
        self.follow_hub_a()
        held = self.hold_writes(proxy, "large-")
        for index in range(5):
            self.hub_a.put(f"large-{index}", "x" * 1_000_000)
        wait_for_value("the large writes under way", lambda: len(held), 3)
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        self.assertEqual(len(held), 3)  # None had to time out first.

    def test_the_state_is_stored_while_writes_wait_for_their_turn(self):
        self.config["worker"]["concurrency"] = 64
        proxy = self.intercept(self.worker)
        agent = self.follow_hub_a()
        held = self.hold_writes(proxy, "item-")
        self.hub_a.put_many(30)
        wait_for_value("the writes under way", lambda: len(held), 24)
        self.hub_b.promote(at=60)
        agent.wait_for_phase("Following", "hub-b")
        wait_for_value("the stored hub", lambda: self.worker.stored_state()["election"]["followed"]["hub"], "hub-b")
        self.assertEqual(len(held), 24)

    def test_a_refusal_of_the_second_renewal_leaves_the_overdue_one_alone(self):
        def queue_one_and_refuse_the_rest(request):
            if not is_renewal(request):
                return None
            if not queued.acquire(blocking=False):
                return Answer.refusal(429, "TooManyRequests", {"Retry-After": "1"})
            time.sleep(5)
            proxy.heal()
            return None

        queued = threading.Lock()
        proxy = self.intercept(self.worker)
        agent = self.follow_hub_a()
        proxy.requests.clear()
        proxy.intercept = queue_one_and_refuse_the_rest
        self.assert_lease_is_kept(agent)
        self.assertEqual([each.path for each in proxy.requests if each.lists("leases")], [])

    def test_the_lease_outlasts_a_handshake_that_hangs(self):
        agent = self.follow_hub_a()
        relay = self.worker.relay
        wait_until("a renewal", lambda: self.worker.leases["hubtether"]["metadata"]["annotations"][NOTE])
        accepted = relay.accepted
        relay.hang()
        relay.drop_connections()
        wait_until("a dial for the watches, and one for the Lease", lambda: relay.accepted >= accepted + 2)
        relay.forget_connections()
        relay.resume()
        self.assert_lease_is_kept(agent)


class RefusedRecord(EndToEndTest):
    def test_the_watches_start_over_once_the_hub_answers_at_all(self):
        proxy = self.intercept(self.hub_a)
        agent = self.follow_hub_a()
        proxy.intercept = lambda _: Answer.refusal(503, "Unavailable")
        agent.wait_for_verdict("hub-a", "Unreachable")
        wait_for_value("the open watches", lambda: proxy.end_watches() or proxy.open_watches("configmaps"), 0)
        proxy.intercept = lambda request: Answer.refusal(403, "Forbidden") if is_poll(request) else None
        wait_until("a watch", lambda: proxy.open_watches("configmaps"))
