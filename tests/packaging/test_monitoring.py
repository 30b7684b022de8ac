"""The alert rules, the dashboard and their pages, held against the metrics of a running agent and sync service."""

import itertools
import json
import re
import subprocess
import unittest
from contextlib import closing
from http.client import HTTPConnection

import yaml

from artifacts import PACKAGING, attempt, run, scratch
from chart import PLAIN_CONFIG, only, render
from sync_fleet import SyncFleet
from tools import REPOSITORY
from tools.e2e import EndToEndTest
from tools.lab import RELOCATE, free_port, wait_until
from tools.lab.programs import hubtether

MONITORING = PACKAGING / "monitoring"
GROUPS = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
ALERTS = [rule for group in GROUPS for rule in group["rules"]]
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel.get("targets", [])]


def page(name):
    return (REPOSITORY / "docs" / name).read_text()


def metric_names(text):
    return set(re.findall(r"\bhubtether_[a-z][a-z_]+", text))


class Rules(unittest.TestCase):
    def test_promtool_accepts_the_rules_and_their_tests_pass(self):
        run("promtool", "check", "rules", "--lint-fatal", MONITORING / "alerts.yaml")
        run("promtool", "test", "rules", MONITORING / "alerts_test.yaml")

    def test_every_alert_is_shown_both_to_fire_and_to_stay_quiet(self):
        tests = yaml.safe_load((MONITORING / "alerts_test.yaml").read_text())["tests"]
        shown = {(case["alertname"], "exp_alerts" in case) for test in tests for case in test["alert_rule_test"]}
        self.assertEqual(shown, {(rule["alert"], fires) for rule in ALERTS for fires in (True, False)})

    def test_a_timed_hold_alerts_within_a_minute(self):
        """promtool ignores a group's interval, and knows nothing of the scrape's."""
        (group,) = (each for each in GROUPS if any(rule["alert"] == "HubtetherTimedHold" for rule in each["rules"]))
        monitor = only(render(config=PLAIN_CONFIG, monitoring={"podMonitor": True}), "PodMonitor")
        intervals = (monitor["spec"]["podMetricsEndpoints"][0]["interval"], group["interval"])
        self.assertLess(sum(int(interval.removesuffix("s")) for interval in intervals), 60)

    def test_every_alert_links_to_its_own_section_of_the_runbook(self):
        sections = re.findall(r"(?m)^#+ (Hubtether\w+)$", page("runbook.md"))
        self.assertEqual(
            {rule["alert"]: rule["annotations"]["runbook_url"] for rule in ALERTS},
            {name: f"docs/runbook.md#{name.lower()}" for name in sections},
        )

    def test_every_query_of_the_dashboard_is_promql(self):
        rules = [{"record": f"query{n}", "expr": q.replace("$__rate_interval", "1m")} for n, q in enumerate(QUERIES)]
        file = scratch(self) / "rules.json"
        file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
        self.assertIn(f"{len(QUERIES)} rules found", run("promtool", "check", "rules", file))


class FleetRow(unittest.TestCase):
    def test_it_counts_workers_and_not_instances(self):
        series = {
            # w1 is well, and has two instances.
            'build_info{cluster="w1", instance="a"}': "1x20",
            'build_info{cluster="w1", instance="b"}': "1x20",
            'phase{cluster="w1", instance="a", phase="Following"}': "1x20",
            'phase{cluster="w1", instance="b", phase="Following"}': "1x20",
            'hub_verdict{cluster="w1", hub="hub-a", verdict="Active"}': "1x20",
            'hub_verdict{cluster="w1", hub="hub-b", verdict="Active"}': "0x20",
            'hub_verdict{cluster="w1", hub="hub-b", verdict="Unreachable"}': "0x20",
            'hub_sources_readable{cluster="w1", hub="hub-b"}': "1x20",
            'report_failing{cluster="w1", hub="hub-a"}': "0x20",
            'worker_credential_expiry_timestamp_seconds{cluster="w1"}': "1300x20",
            'worker_credential_renews{cluster="w1"}': "1x20",
            'worker_credential_renewal_failing{cluster="w1"}': "0x20",
            # w2 follows, but cannot read its sources on hub-b, or renew either token.
            'build_info{cluster="w2"}': "1x20",
            'phase{cluster="w2", phase="Following"}': "1x20",
            'hub_verdict{cluster="w2", hub="hub-a", verdict="Active"}': "1x20",
            'hub_sources_readable{cluster="w2", hub="hub-b"}': "0x20",
            'credential_expiry_timestamp_seconds{cluster="w2", hub="hub-b"}': "2200x20",
            'credential_renews{cluster="w2", hub="hub-b"}': "1x20",
            'credential_renewal_failing{cluster="w2", hub="hub-b"}': "1x20",
            'worker_credential_renewal_failing{cluster="w2"}': "1x20",
            # w3 reaches no hub, and w4 is no longer scraped.
            'build_info{cluster="w3"}': "1x20",
            'phase{cluster="w3", phase="Following"}': "0x20",
            'hub_verdict{cluster="w3", hub="hub-b", verdict="Unreachable"}': "1x20",
            'hub_sources_readable{cluster="w3", hub="hub-b"}': "0x20",
            'report_failing{cluster="w3", hub="hub-b"}': "1x20",
            'credential_expiry_timestamp_seconds{cluster="w3", hub="hub-b"}': "9000x20",
            'build_info{cluster="w4"}': "1x5 stale",
        }
        expected = {
            "Workers by followed hub": [{'{hub="hub-a"}': 2}],
            "Not following": [{"{}": 2}],
            "Could not follow": [{'{hub="hub-b"}': 2}],
            "Soonest credential expiry": [{"{}": 1000}, {"{}": 100}],
            "Failing reports": [{'{hub="hub-a"}': 0, '{hub="hub-b"}': 1}],
            "Failing renewals": [{"{}": 1}],
        }
        row = itertools.takewhile(lambda panel: panel["type"] != "row", PANELS[1:])
        cases = [
            {
                "expr": target["expr"],
                "eval_time": "20m",
                "exp_samples": [{"labels": labels, "value": value} for labels, value in samples.items()],
            }
            for panel in row
            for target, samples in zip(panel["targets"], expected.pop(panel["title"]), strict=True)
        ]
        self.assertEqual(expected, {})
        inputs = [{"series": f"hubtether_{name}", "values": values} for name, values in series.items()]
        file = scratch(self) / "test.json"
        file.write_text(json.dumps({"tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": cases}]}))
        self.assertIn("SUCCESS", run("promtool", "test", "rules", file))


class RunningAgent(EndToEndTest):
    def exercised_agent(self):
        """One that has been through everything that makes a series appear."""
        self.config["report"] = True
        agent = self.follow_hub_a()
        self.hub_b.relay.cut()
        agent.wait_for_verdict("hub-b", "Unreachable")
        self.hub_b.relay.resume()
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.hub_a.thaw()
        wait_until("an aborted relocation", lambda: agent.metric("hubtether_relocations_aborted_total"))
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.hub_a.annotate_record(RELOCATE, "move/complete")
        wait_until("a completed relocation", lambda: agent.metric("hubtether_relocations_completed_total"))
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.hub_a.thaw()
        wait_until("the standby's difference", lambda: agent.metric("hubtether_standby_changes", hub="hub-a"))
        return agent

    def metrics_of_the_sync_service(self):
        fleet, port = SyncFleet(self.scenario), free_port()
        files = ("--config", fleet.fleet_file, "--kubeconfig", fleet.kubeconfig)
        command = (hubtether(), "fleet", "sync", "--watch", f"--listen=127.0.0.1:{port}", *files)
        service = self.enterContext(subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.addCleanup(service.kill)
        fleet.check_copy("1")
        with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()

    def test_its_metrics_are_well_formed_and_are_those_that_rules_dashboard_and_docs_use(self):
        of_sync, of_agent = self.metrics_of_the_sync_service(), self.exercised_agent().http("/metrics")[1]
        for text in (of_sync, of_agent):
            result = attempt("promtool", "check", "metrics", input=text)
            self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))
        # With a metric in common, an alert about one would fire for the other.
        self.assertEqual(metric_names(of_sync) & metric_names(of_agent), set())

        series = "\n".join(re.findall(r"(?m)^hubtether_.*", of_sync + of_agent))
        exposed = metric_names(series)
        expressions = " ".join([*(rule["expr"] for rule in ALERTS), *QUERIES])
        self.assertEqual(metric_names(expressions) - exposed, set())
        self.assertEqual(metric_names(page("monitoring.md")), exposed)

        for name, matchers in re.findall(r"(hubtether_\w+)\{(.*?)\}", expressions):
            for label, values in re.findall(r'(\w+)!?=~?"([^$"]+)"', matchers):
                for value in values.split("|"):
                    self.assertRegex(series, rf'(?m)^{name}\{{(.*,)?{label}="{re.escape(value)}"')
