"""`fleet status`: the whole fleet from either hub, whatever a worker writes."""

import json
import re
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import yaml
from bundles import manifest
from fleets import RBAC, REPORT, FleetTest

from tools.lab import wait_for_value, wait_until
from tools.lab.fault_proxy import Answer


class Rows(FleetTest):
    def test_a_well_fleet(self):
        self.start_workers("w1", "w2")
        self.operator.put(self.hub_b, "w2", "more", "1")
        wait_for_value("the forecast", lambda: self.operator.rows()["w2"]["hubs"][1]["wouldChange"], 2)
        row = self.fleet_json("status")["workers"][0]
        wanted = {"name": "w1", "phase": "Following", "active": "hub-a", "silent": False, "objects": 1}
        self.assertEqual({key: row[key] for key in wanted}, wanted)
        self.assertEqual(row["canFollow"], ["hub-a", "hub-b"])
        table = self.fleet_command("status").stdout
        cells = f"w1 +Following +hub-a +hub-b +1 +0 +0 +0 +89d +{row['version']} +{row['serial']}"
        self.assertRegex(table, rf"(?m)^{cells} +\d+s$")
        self.assertTrue(table.endswith("\n2 workers, 2 on hub-a\n"), table)

    def test_each_thing_that_would_keep_a_worker_from_following_is_a_finding_on_its_row(self):
        self.start_workers("well", "paused", "pinned", "no-record", "no-sources", "stopped")
        self.assertEqual(self.agents["paused"].command("pause").returncode, 0)
        self.assertEqual(self.agents["pinned"].command("pin", "hub-a").returncode, 0)
        self.operator.records(self.hub_b).delete("no-record")
        rbac = self.hub_b.cluster.objects(RBAC, "Role", self.operator.sources_of("no-sources"))
        rbac.delete("hubtether-no-sources")
        self.agents["no-sources"].restart()
        self.agents["stopped"].stop()
        self.operator.enroll("new")
        causes = {
            "paused": "paused until",
            "pinned": "cannot follow hub-b: it is pinned to hub-a",
            "no-record": "cannot follow hub-b: NoRecord",
            "no-sources": "cannot follow hub-b: rule config: ",
            "stopped": "its agent was stopped at",
            "new": "has not reported yet",
        }

        def found():
            return {
                name: [causes.get(name, "?") in each for each in problems] for name, problems in self.problems().items()
            }

        wait_for_value("the findings", found, dict.fromkeys(causes, [True]))
        self.assertIn("7 workers, 5 on hub-a; 6 with a problem", self.fleet_command("status", expect=1).stdout)

    def test_failed_held_and_unhealthy_objects_and_a_rejected_config_are_findings_by_name(self):
        sources, apps = self.operator.sources_of("${worker}"), self.operator.apps_of("${worker}")
        bundle = {"kind": "Secret", "namespace": sources, "toNamespace": apps, "namespaces": [apps]}
        self.operator.fleet_file["sync"].append({"name": "apps", "bundle": bundle})
        (agent,) = self.start_workers("w1")
        labels = {"app": "web"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}
        web = manifest("apps/v1", "Deployment", "web", spec={"selector": {"matchLabels": labels}, "template": template})
        refused = manifest("v1", "ConfigMap", "refused")
        refused["metadata"]["labels"] = {"password": "hunter2 is no label"}
        for hub in self.hubs:
            hub.cluster.objects("v1", "Secret", self.operator.sources_of("w1")).apply(
                "shop",
                metadata={"labels": {"hubtether.io/bundle": "true"}},
                stringData={"all.yaml": yaml.safe_dump_all([web, refused])},
            )
        agent.config["electon"] = {}
        agent.reload()
        wanted = r"rejected: .*electon.*1 failed: ConfigMap \S+/refused: .*1 unhealthy: Deployment.apps \S+/web: "
        wait_until("the findings", lambda: re.search(wanted, self.operator.run("status").stdout))
        self.assertNotIn("hunter2", json.dumps(self.operator.reports(self.hub_b).items()))
        in_full = self.fleet_command("status", "w1", expect=1).stdout
        self.assertRegex(in_full, r"(?m)^apps +Deployment.apps \S+ +unhealthy ")

        self.operator.put(self.hub_a, "w1", "recent", "1")
        wait_until("the lag", lambda: re.search(r"hub-b is behind: .*/recent", str(self.problems())))
        self.fleet_command("promote", "hub-b", "--yes", "--force")
        wait_until("the hold", lambda: re.search(r"1 held: ConfigMap \S+/recent: ", str(self.problems())))
        self.fleet_command("promote", "hub-a", "--yes")  # None of that is a reason to stay.

    def test_a_standby_is_not_behind_for_lacking_what_the_active_has_deleted_too(self):
        (agent,) = self.start_workers("w1")
        for hub in self.hubs:
            self.operator.put(hub, "w1", "gone", "1")
        wait_for_value("the object", lambda: self.operator.value("w1", "gone"), "1")
        agent.stop()
        for hub in self.hubs:
            hub.cluster.objects("v1", "ConfigMap", self.operator.sources_of("w1")).delete("gone")
        agent.start()

        def verdict():
            row = self.operator.rows()["w1"]
            return row["held"], row["hubs"][1]["wouldPrune"], row["canFollow"]

        wait_for_value("(held, would prune, can follow)", verdict, (1, 1, ["hub-a", "hub-b"]))

    def test_one_worker_or_some_by_name_or_by_label(self):
        self.start_workers("w1", "w2")
        self.agents["w2"].stop()
        self.operator.records(self.hub_a).merge("w1", metadata={"labels": {"ring": "canary"}})
        for choice in (["w1"], ["--workers", "w1"], ["--selector", "ring=canary"], ["-l", "ring in (canary)"]):
            self.assertEqual([row["name"] for row in self.fleet_json("status", *choice)["workers"]], ["w1"])
        self.assertRegex(self.fleet_command("status", "w2", expect=1).stdout, r"(?m)^Problem: +its agent was stopped")
        for choice in (["w3"], ["--selector", "ring=none"]):
            self.assertIn(choice[-1], self.fleet_command("status", *choice, expect=1).stderr)
        for choice in ([""], ["-l", " "], ["-l", "a b"], ["w1", "-l", "a"], ["--workers", "w1", "-l", "a"]):
            self.fleet_command("status", *choice, expect=2)
        moved = self.fleet_json("promote", "hub-b", "--selector", "ring=canary", "--yes")["workers"]
        self.assertEqual(([row["name"] for row in moved], self.claim_on(self.hub_b, "w2")), (["w1"], None))

    def test_a_refused_token_is_not_called_an_outage(self):
        self.operator.fleet_file["hubs"][0]["renew"] = False
        (agent,) = self.start_workers("w1")
        (self.operator.folder / "w1/hub-a/token").write_text("revoked")
        wait_for_value("whom it follows", self.follows, {"w1": None})
        outputs = [self.operator.run("status").stdout, agent.command("status").stdout, agent.command("check").stdout]
        for output in outputs:
            self.assertRegex(output, r"hub-a accepts no credential.*Unauthorized")
            self.assertNotIn("no answer", output)

    def test_the_standby_shows_the_fleet_while_the_active_hangs(self):
        self.start_workers("w1", "w2")
        self.hub_a.relay.hang()
        wait_for_value("whom they follow", self.follows, {"w1": None, "w2": None})
        report = self.fleet_json("status", expect=1)
        self.assertRegex(report["warnings"][0], "^hub-a is down")
        self.assertEqual(
            [(row["phase"], row["canFollow"]) for row in report["workers"]], [("Searching", ["hub-b"])] * 2
        )

    def test_a_worker_whose_reports_do_not_reach_the_standby(self):
        self.start_workers("w1")
        roles = self.hub_b.cluster.objects(RBAC, "Role", self.operator.namespace)
        roles.merge(
            "hubtether-w1", rules=[rule for rule in roles["hubtether-w1"]["rules"] if rule["resources"] != ["leases"]]
        )
        self.agents["w1"].restart()
        wait_until("the finding", lambda: "silent if only hub-b were left: 403" in str(self.problems()))

    def test_the_present_time_is_the_hubs_and_not_the_operators(self):
        self.start_workers("w1")
        self.agents["w1"].kill()
        an_hour_on = {"Date": format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)}
        answer = Answer(200, b'{"kind": "LeaseList"}', headers=an_hour_on)
        for hub in self.hubs:
            self.intercept_operator(hub, lambda request: answer if request.query.get("limit") == "1" else None)
        self.assertTrue(self.operator.rows()["w1"]["silent"])

    def test_no_hub_is_a_failure_and_no_worker_is_not(self):
        self.assertIn("no workers yet", self.fleet_command("status").stderr)
        for hub in self.hubs:
            hub.relay.cut()
        report = self.fleet_json("status", expect=1)
        self.assertEqual((report["workers"], report["errors"]), ([], ["no hub can be read"]))


class WhatWorkersWrite(FleetTest):
    def setUp(self):
        super().setUp()
        self.start_workers("w1")
        self.report = json.loads(self.operator.reports(self.hub_a)["hubtether-w1"]["metadata"]["annotations"][REPORT])

    def store(self, worker, text, age=timedelta(), manager="lab"):
        spec = {"renewTime": f"{datetime.now(UTC) - age:%Y-%m-%dT%H:%M:%S.%fZ}"}
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": spec}
        lease["metadata"] = {"name": f"hubtether-{worker}", "annotations": {REPORT: text}}
        path = f"{self.operator.reports(self.hub_b).path}/hubtether-{worker}?fieldManager={manager}"
        self.hub_b.cluster.api.request("PATCH", path, lease, "application/apply-patch+yaml")

    def test_a_malformed_or_oversized_report_spoils_only_its_own_row(self):
        texts = {
            "cut": json.dumps(self.report)[:-9],
            "list": "[]",
            "deep": "[" * 8000,
            "huge": json.dumps({**self.report, "reason": "x" * 200_000}),
            "many": json.dumps({**self.report, "hubs": [{}] * 3000}),
            "types": json.dumps({**self.report, "hubs": 7, "objects": -1e99, "active": [], "newestClaim": {}}),
        }
        for worker, text in texts.items():
            self.store(worker, text)
        self.assertEqual(set(self.problems()), set(texts))
        self.assertIn("past the limit", self.problems()["huge"][0])
        self.assertLess(len(self.fleet_command("status", expect=1).stdout), 3000)
        self.assertEqual(
            self.fleet_json("promote", "hub-b", "--workers", "w1", "--yes")["workers"][0]["followed"], True
        )

    def test_a_report_stays_text_and_speaks_only_for_its_own_lease(self):
        text = "\x1b]0;title\x07\r\nw9  Following\x9b31m"
        hubs = [{**hub, "verdict": text, "detail": text} for hub in self.report["hubs"]]
        forged = {**self.report, "name": "w1", "phase": text, "active": text, "version": text, "hubs": hubs}
        self.store("w2", json.dumps({**forged, "reason": text, "renewalError": text, "splitBrain": True}))
        for arguments in (["status"], ["status", "-o", "json"], ["promote", "hub-b", "--dry-run"]):
            result = self.fleet_command(*arguments, expect=1)
            self.assertIsNone(
                re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|^w9", result.stdout + result.stderr, re.M), arguments
            )
        self.assertEqual(self.follows(), {"w1": "hub-a", "w2": text})

    def test_silence_is_judged_by_the_hubs_clock_and_not_the_workers(self):
        self.store("slow-clock", json.dumps(self.report), age=timedelta(hours=5), manager="hubtether")
        self.store("silent", json.dumps(self.report), age=timedelta(minutes=3))
        self.assertEqual(
            {name: problems[0][:24] for name, problems in self.problems().items()},
            {"silent": "it has been silent since"},
        )

    def test_every_page_of_a_large_fleet_is_read(self):
        for index in range(600):
            self.store(f"copy-{index}", json.dumps(self.report))
        wait_until("601 rows", lambda: len(self.fleet_json("status")["workers"]) == 601)
