"""API servers, and the things in front of them, that answer wrongly."""

import itertools
import json
import threading

from tools.e2e import EndToEndTest, exclusive
from tools.lab import allow, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

MEBIBYTE = 1 << 20
EXPIRED = Answer.refusal(410, "Expired")


class FaultTest(EndToEndTest):
    """Every guard that could mask a wrong deletion is off."""

    def setUp(self):
        super().setUp()
        self.config["prune"] = {"hold": "100ms", "maxPercent": 100}
        self.names = self.hub_a.put_many(4) | {"origin"}
        self.proxy = self.intercept(self.hub_a)
        self.agent = self.follow_hub_a()
        wait_until("the watch", lambda: self.proxy.open_watches("configmaps"))

    def inject(self, intercept):
        self.proxy.intercept = intercept
        self.proxy.requests.clear()
        self.proxy.end_watches("configmaps")

    def lists(self):
        return [request for request in self.proxy.requests if request.lists("configmaps")]

    def assert_nothing_is_lost(self):
        keeps_value("the worker's objects", self.worker.config_maps.names, self.names)

    def assert_recovers(self):
        self.proxy.heal()
        self.hub_a.put("origin", "recovered")
        self.worker.wait_for("origin", "recovered")
        self.assertEqual(self.worker.config_maps.names(), self.names)


class FailingLists(FaultTest):
    def assert_survives(self, answer_to_list):
        def intercept(request):
            if request.lists("configmaps"):
                return answer_to_list(request) if callable(answer_to_list) else answer_to_list
            return EXPIRED if request.watches("configmaps") else None

        self.inject(intercept)
        error = wait_until("the rule's error", lambda: self.agent.rule("config").get("error"))
        self.assert_nothing_is_lost()
        self.assert_recovers()
        wait_until("the error to clear", lambda: not self.agent.rule("config").get("error"))
        return error

    def test_403(self):
        self.assertIn("injected Forbidden", self.assert_survives(Answer.refusal(403, "Forbidden")))

    def test_404(self):
        self.assert_survives(Answer.refusal(404, "NotFound"))

    def test_503(self):
        self.assert_survives(Answer.refusal(503, "ServiceUnavailable"))

    def test_html_with_status_200(self):
        self.assert_survives(Answer.html(200))

    def test_json_that_is_no_list(self):
        self.assert_survives(Answer(200, b'{"message": "please sign in"}'))

    def test_a_list_that_breaks_off(self):
        self.assert_survives(Answer(200, b'{"kind":"ConfigMapList","metadata":{"resourceVersion":"9"},"items":['))

    def test_page_two(self):
        def fail_after_the_first_page(request):
            request.query["limit"] = "2"
            return Answer.refusal(500, "InternalError") if "continue" in request.query else None

        self.assert_survives(fail_after_the_first_page)

    def test_an_answer_past_the_size_limit(self):
        padded = {"kind": "ConfigMapList", "metadata": {"resourceVersion": "9"}, "items": [], "x": "x" * 17 * MEBIBYTE}
        self.assert_survives(Answer(200, json.dumps(padded).encode()))

    def test_an_answer_past_the_depth_limit(self):
        nested = b"[" * 100_000 + b"]" * 100_000
        self.assert_survives(Answer(200, b'{"metadata":{"resourceVersion":"9"},"items":[],"x":%b}' % nested))


class FailingRecord(FaultTest):
    def assert_verdict(self, answer, verdict):
        self.inject(lambda _request: answer)
        self.agent.wait_for_verdict("hub-a", verdict)
        self.agent.wait_for_phase("Searching")
        self.assert_nothing_is_lost()
        self.assert_recovers()

    def test_403(self):
        self.assert_verdict(Answer.refusal(403, "Forbidden"), "Unauthorized")

    def test_a_proxys_404_is_not_a_missing_record(self):
        self.assert_verdict(Answer.html(404), "Unreachable")

    def test_a_captive_portal(self):
        self.assert_verdict(Answer.html(200), "Unreachable")

    def test_json_that_is_no_record(self):
        self.assert_verdict(Answer(200, b"{}"), "Unreachable")


class FailingWatches(FaultTest):
    def assert_lists_again_after(self, answer):
        """Like a server that has compacted its history: only a version from a new list can be watched."""
        self.inject(lambda request: answer if request.watches("configmaps") and not self.lists() else None)
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        wait_until("a new watch", lambda: self.lists() and self.proxy.open_watches("configmaps"))
        self.assertEqual(len(self.lists()), 1)

    def assert_survives(self, answer):
        self.inject(lambda request: answer if request.watches("configmaps") else None)
        self.assert_nothing_is_lost()
        attempts = sum(request.watches("configmaps") for request in self.proxy.requests)
        self.assertIn(attempts, range(1, 15), "the agent must try again, and back off")
        self.assert_recovers()

    def test_one_that_ends_is_resumed_without_a_list(self):
        self.inject(lambda _request: None)
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        watch = wait_until("a new watch", lambda: [each for each in self.proxy.requests if each.watches("configmaps")])
        self.assertLessEqual({"resourceVersion", "timeoutSeconds", "allowWatchBookmarks"}, watch[0].query.keys())
        self.assertEqual(self.lists(), [])

    def test_410_as_a_status(self):
        self.assert_lists_again_after(EXPIRED)

    def test_410_as_an_event(self):
        self.assert_lists_again_after(Answer.watch_error(410, "Expired"))

    def test_410_for_ever(self):
        self.assert_survives(EXPIRED)

    def test_one_that_always_ends_at_once(self):
        self.assert_survives(Answer(200, b""))

    def test_html(self):
        self.assert_survives(Answer.html(200))

    def test_a_line_past_the_size_limit(self):
        self.assert_survives(Answer(200, b'{"type":"ADDED","object":{"x":"' + b"x" * 17 * MEBIBYTE))

    def test_a_line_past_the_depth_limit(self):
        self.assert_survives(Answer(200, b'{"type":"ADDED","object":%b}\n' % (b"[" * 100_000 + b"]" * 100_000)))


class SilentWatches(EndToEndTest):
    def test_they_are_replaced_when_a_poll_shows_what_they_missed(self):
        """As after an etcd restore: requests are answered, but the open watches never speak again."""
        test_ended = threading.Event()
        self.addCleanup(test_ended.set)
        silenced = set()

        def silence_the_first_watch_of_each_kind(request):
            if "watch" in request.query and request.path not in silenced:
                silenced.add(request.path)
                test_ended.wait()

        self.config["election"]["timeout"] = "1s"
        self.intercept(self.hub_a, silence_the_first_watch_of_each_kind)
        self.follow_hub_a()
        wait_for_value("the silenced watches", lambda: len(silenced), 2)
        self.hub_a.put("origin", "changed")
        self.hub_a.annotate_record("touched", "1")
        self.worker.wait_for("origin", "changed")


class Overload(EndToEndTest):
    THROTTLED = Answer.refusal(429, "TooManyRequests", {"Retry-After": "2"})

    def assert_retry_after_is_honoured(self, site, is_throttled):
        proxy = self.intercept(site)
        budget = iter([self.THROTTLED] * 2)
        proxy.intercept = lambda request: next(budget, None) if is_throttled(request) else None
        self.follow_hub_a()
        arrivals = [request.arrival for request in proxy.requests if is_throttled(request)][:3]
        self.assertEqual(len(arrivals), 3)
        for earlier, later in itertools.pairwise(arrivals):
            self.assertGreaterEqual(later - earlier, 2)

    def test_429_from_a_hub(self):
        self.assert_retry_after_is_honoured(self.hub_a, lambda request: request.lists("configmaps"))

    def test_429_from_the_worker(self):
        target = f"/namespaces/{self.worker.namespace}/"
        self.assert_retry_after_is_honoured(self.worker, lambda each: each.method != "GET" and target in each.path)

    def test_a_kind_that_is_refused_holds_back_no_other(self):
        """Each refusal asks for a pause of 10 s. The failover must be over before any refused kind is asked for again."""
        refusal = Answer.refusal(429, "TooManyRequests", {"Retry-After": "10"})
        refused = {"hub": [], "write": [], "watch": []}

        def refusing(**chosen):
            def intercept(request):
                for name, is_chosen in chosen.items():
                    if is_chosen(request):
                        refused[name].append(request.arrival)
                        return refusal
                return None

            return intercept

        self.config["worker"]["concurrency"] = 2
        self.config["sync"] += [
            self.scenario.mirror_rule(kind.lower(), "v1", kind) for kind in ("Secret", "LimitRange", "PodTemplate")
        ]
        for hub in self.hubs:
            hub.grant(allow("get list watch", "limitranges podtemplates"))
            hub.put_many(5, hub.name)
        secrets = f"/namespaces/{self.worker.namespace}/secrets"
        hub_b, worker = self.intercept(self.hub_b), self.intercept(self.worker)
        agent = self.follow_hub_a()
        hub_b.intercept = refusing(hub=lambda request: request.watches("podtemplates"))
        worker.intercept = refusing(
            write=lambda request: f"{secrets}/" in request.path, watch=lambda request: request.watches("limitranges")
        )
        for index in range(6):
            for hub in (self.hub_b, self.hub_a):
                hub.secrets.apply(f"secret-{index}")
        hub_b.end_watches("podtemplates")
        worker.end_watches("limitranges")
        wait_until("the refusals", lambda: all(refused.values()))

        self.hub_b.promote(at=60)
        for index in range(5):
            self.worker.wait_for(f"item-{index}", "hub-b")
        self.hub_b.put("origin", "later")
        self.worker.wait_for("origin", "later")
        self.assertEqual((len(refused["hub"]), len(refused["watch"])), (1, 1))
        self.assertLessEqual(len(refused["write"]), 2)
        self.assertEqual(agent.rule("secret")["pending"] + agent.rule("secret")["failed"], 6)

    def test_retries_are_spread_so_that_a_fleet_does_not_return_at_once(self):
        """Eight rules stand in for eight agents: all fail at the same moment, and must not keep in step."""
        selectors = [f"shard={index}" for index in range(8)]
        self.config["sync"] = [
            self.scenario.mirror_rule(f"shard-{index}", "v1", "ConfigMap", labelSelector=selector)
            for index, selector in enumerate(selectors)
        ]
        self.scenario.make_hub_a_active()
        proxy = self.intercept(self.hub_a, lambda request: Answer.html(503) if request.lists("configmaps") else None)
        self.start_agent()

        def fifth_attempts():
            lists = [each for each in proxy.requests if each.lists("configmaps")]
            attempts = [[each.arrival for each in lists if each.query["labelSelector"] == one] for one in selectors]
            return all(len(times) >= 5 for times in attempts) and [times[4] - times[0] for times in attempts]

        delays = wait_until("five attempts of each rule", fifth_attempts, timeout=40)
        self.assertGreater(max(delays) - min(delays), max(delays) / 10, delays)


class Discovery(EndToEndTest):
    @exclusive
    def test_a_dead_aggregated_api_stops_nothing(self):
        for cluster in (self.fleet.hub_a, self.fleet.worker):
            services = cluster.objects("apiregistration.k8s.io/v1", "APIService")
            spec = {"group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
            services.apply("v1.dead.example.com", spec=spec | {"service": {"namespace": "default", "name": "none"}})
            self.addCleanup(services.delete, "v1.dead.example.com")
        self.config["sync"].append(self.scenario.mirror_rule("dead", "dead.example.com/v1", "Ghost"))
        self.scenario.make_hub_a_active()
        self.hub_a.put("origin", "hub-a")
        agent = self.start_agent()
        self.worker.wait_for("origin", "hub-a")
        wait_until("the dead rule's error", lambda: agent.rule("dead").get("error"))
        self.assertFalse(agent.rule("config").get("error"))
