"""The report that an agent keeps on every hub."""

import itertools
import json
import threading
from datetime import datetime, timedelta

from fleets import REPORT

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, repeatedly, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

LEASE = "hubtether-worker-1"


def is_report(request):
    return request.path.endswith(f"/leases/{LEASE}")


class ReportTest(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.config["report"] = True

    def allow_reports(self, *hubs):
        for hub in hubs or self.hubs:
            hub.grant({**allow("create patch", "leases", "coordination.k8s.io"), "resourceNames": [LEASE]})

    def leases(self, hub):
        return hub.objects("coordination.k8s.io/v1", "Lease")

    def report_on(self, hub):
        lease = self.leases(hub).get(LEASE)
        return json.loads(lease["metadata"]["annotations"][REPORT]) if lease else {}

    def wait_for_report(self, hub, **wanted):
        wait_for_value(
            f"the report on {hub.name}", lambda: {key: self.report_on(hub).get(key) for key in wanted}, wanted
        )


class Content(ReportTest):
    def test_every_hub_gets_it_in_every_phase(self):
        self.allow_reports()
        self.follow_hub_a()
        for hub in self.hubs:
            self.wait_for_report(hub, phase="Following", active="hub-a", objects=1)
        self.hub_a.freeze()
        for hub in self.hubs:
            self.wait_for_report(hub, phase="Frozen", active="hub-a")
        self.hub_a.relay.cut()
        self.wait_for_report(self.hub_b, phase="Searching", active=None)
        self.assertEqual([hub["verdict"] for hub in self.report_on(self.hub_b)["hubs"]], ["Unreachable", "Standby"])
        self.hub_b.promote(at=60)
        self.hub_a.relay.resume()
        self.wait_for_report(self.hub_a, phase="Following", active="hub-b", splitBrain=True)

    def test_an_agent_that_cannot_read_its_state_says_so(self):
        self.allow_reports()
        self.worker.home_config_maps.apply("hubtether-state", data={"state.json": "{"})
        self.start_agent()
        wait_until("the reason", lambda: "hubtether-state" in self.report_on(self.hub_b).get("reason", ""))

    def test_it_comes_back_when_it_is_deleted_or_spoilt(self):
        self.allow_reports()
        self.follow_hub_a()
        for hub in self.hubs:
            self.wait_for_report(hub, objects=1)
        self.leases(self.hub_a).delete(LEASE)
        self.leases(self.hub_b).annotate(LEASE, REPORT, "{}")
        self.hub_a.put("more", "1")
        for hub in self.hubs:
            self.wait_for_report(hub, objects=2)

    def test_only_the_holder_reports_and_its_successor_takes_over(self):
        self.allow_reports()
        holder = self.follow_hub_a()
        self.wait_for_report(self.hub_b, phase="Following", stopped=False)
        proxy = self.intercept(self.hub_b)
        second = self.start_agent()
        second.wait_for_phase("Following", "hub-a")
        keeps_value("the other instance's requests", lambda: proxy.requests, [])
        holder.stop()
        wait_until("its report", lambda: any(map(is_report, proxy.requests)))
        self.wait_for_report(self.hub_b, phase="Following", stopped=False)
        second.stop()
        self.assertTrue(self.report_on(self.hub_b)["stopped"])


class Pace(ReportTest):
    def test_none_unless_configured_and_a_reload_turns_it_on(self):
        del self.config["report"]
        self.allow_reports()
        trail = self.hub_b.audit()
        agent = self.follow_hub_a()
        keeps_value("the writes", trail.writes, [])
        self.assertIsNone(agent.metric("hubtether_report_failing"))
        agent.config["report"] = True
        agent.reload()
        self.wait_for_report(self.hub_b, phase="Following")

    def test_at_most_once_a_second_and_once_a_minute_while_nothing_changes(self):
        self.allow_reports()
        proxy = self.intercept(self.hub_b)
        self.follow_hub_a()

        def sent():
            return [request.json()["spec"]["renewTime"] for request in proxy.requests if is_report(request)]

        with repeatedly(
            lambda count: (self.hub_a.freeze if count % 2 else self.hub_a.thaw)() or self.hub_a.put(f"c{count}", "1"),
            0.07,
        ):
            wait_until("five reports", lambda: len(sent()) >= 5)
        self.hub_a.thaw()
        self.wait_for_report(self.hub_b, phase="Following", pending=0, objects=len(self.hub_a.config_maps.names()))
        times = [datetime.fromisoformat(each) for each in sent()]
        self.assertGreater(
            min(later - earlier for earlier, later in itertools.pairwise(times)), timedelta(seconds=0.98)
        )
        self.hub_a.relay.hang()  # Each poll fails anew.
        self.wait_for_report(self.hub_b, phase="Searching")

        def latest_gap():
            earlier, later = map(datetime.fromisoformat, sent()[-2:])
            return later - earlier

        wait_until("a report after a quiet minute", lambda: latest_gap() > timedelta(seconds=50), timeout=100)


class Failures(ReportTest):
    def test_without_the_right_it_says_what_to_grant_and_the_rest_goes_on(self):
        self.allow_reports(self.hub_a)
        agent = self.follow_hub_a()
        wait_for_value("the metric", lambda: agent.metric("hubtether_report_failing", hub="hub-b"), 1)
        self.assertEqual(agent.metric("hubtether_report_failing", hub="hub-a"), 0)
        self.assertIn("manifests --hub", agent.command("status").stdout)
        self.assertIn(f"cannot create, patch leases.coordination.k8s.io {LEASE}", agent.command("check").stdout)
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.assertEqual(agent.http("/readyz")[0], 200)
        self.allow_reports(self.hub_b)
        wait_for_value("the metric", lambda: agent.metric("hubtether_report_failing"), 0, timeout=40)

    def test_a_failover_does_not_wait_for_reports_that_hang(self):
        self.allow_reports()
        self.config["election"]["timeout"] = "1m"
        released, hanging = threading.Event(), []
        self.addCleanup(released.set)

        def hang_reports(request):
            if is_report(request):
                hanging.append(request)
                released.wait()

        for hub in self.hubs:
            self.intercept(hub, hang_reports)
        agent = self.follow_hub_a()
        wait_until("both reports to hang", lambda: len(hanging) == 2)
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        agent.stop()
        self.assertEqual(len(hanging), 2)

    def test_a_throttled_report_holds_back_no_other_request(self):
        throttled = Answer.refusal(429, "TooManyRequests", {"Retry-After": "10"})
        proxy = self.intercept(self.hub_a, lambda request: throttled if is_report(request) else None)
        self.follow_hub_a()
        wait_until("a report", lambda: any(map(is_report, proxy.requests)))
        wait_until("the watch", lambda: proxy.open_watches("configmaps"))
        proxy.end_watches("configmaps")
        self.hub_a.put("origin", "later")
        self.worker.wait_for("origin", "later")
        self.assertEqual(sum(map(is_report, proxy.requests)), 1)
