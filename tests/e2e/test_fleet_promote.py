"""`fleet promote`: the preflight, the claims, and the word on who followed."""

import json
import os
import subprocess
import threading
import time
from contextlib import suppress

from fleets import CLAIM, REPORT, FleetTest

from tools.e2e import exclusive
from tools.lab import wait_for_value, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.programs import hubtether


class PromoteTest(FleetTest):
    def promote(self, hub, *options, expect=0):
        return self.fleet_json("promote", hub, "--yes", *options, expect=expect)

    def followed(self, outcome):
        return {each["name"]: each["followed"] for each in outcome["workers"]}

    def claims(self, worker):
        return [(self.claim_on(hub, worker) or {}).get("activeIdentity") for hub in self.hubs]

    def reported_on(self, hub, worker):
        return json.loads(self.operator.reports(hub)[f"hubtether-{worker}"]["metadata"]["annotations"][REPORT])

    def command_line(self, *arguments):
        login = ["--config", self.operator.config_path, "--kubeconfig", self.operator.kubeconfig]
        return [hubtether(), "fleet", "promote", *arguments, *login]


class Drill(PromoteTest):
    def test_there_and_back_leaves_no_split_brain(self):
        agents = self.start_workers("w1", "w2")
        for hub in ("hub-b", "hub-a", "hub-b"):
            self.assertEqual(self.followed(self.promote(hub)), {"w1": True, "w2": True})
            self.assertEqual([row["notes"] for row in self.fleet_json("status")["workers"]], [[], []])
            self.assertEqual([agent.phase() for agent in agents], [("Following", hub)] * 2)
            self.assertEqual(self.claims("w2"), [hub, hub])
            self.wait_for_origin("w2", hub)
        for agent in agents:
            agent.wait_for_verdict("hub-a", "Standby")
            self.assertEqual((agent.status()["splitBrain"], len(agent.status()["switches"])), (False, 3))

    def test_nor_the_report_of_one_when_the_old_hub_is_slow_to_take_the_claim(self):
        self.start_workers("w1")
        self.promote("hub-a")

        def hold_back_the_claim(request):
            if request.method == "PATCH":
                wait_until("the report", lambda: self.reported_on(self.hub_b, "w1")["splitBrain"])

        self.intercept_operator(self.hub_a, hold_back_the_claim)
        self.promote("hub-b")
        self.assertEqual(self.fleet_json("status")["workers"][0]["notes"], [])

    def test_over_slow_links(self):
        self.start_workers("w1")
        for hub in self.hubs:
            hub.relay.slow_down(0.25, 250_000)
        self.assertRegex(self.fleet_command("promote", "hub-b", "-y").stdout, r"w1 +after \d+\.\d s")
        self.assertEqual(self.claims("w1"), ["hub-b", "hub-b"])

    def test_a_second_run_clears_the_claim_of_a_hub_that_was_dead_and_changes_nothing_else(self):
        (agent,) = self.start_workers("w1")
        ahead = {"endpoint": self.hub_a.endpoint, "activeIdentity": "hub-a", "lastUpdated": "2999-01-01T00:00:00Z"}
        self.operator.records(self.hub_a).annotate("w1", CLAIM, json.dumps(ahead))
        wait_for_value(
            "the claim that it knows", lambda: self.operator.rows()["w1"]["newestClaim"], ahead["lastUpdated"]
        )
        self.hub_a.relay.cut()
        self.assertIn("when it is back, run this command again", self.promote("hub-b")["warnings"][1])
        promoted = self.operator.records(self.hub_b)["w1"]

        self.hub_a.relay.resume()
        wait_until(
            "the split brain to be noted", lambda: "fleet promote hub-b" in str(self.operator.rows()["w1"]["notes"])
        )
        self.assertIn("before", self.fleet_command("promote", "hub-b", "--yes").stdout)
        agent.wait_for_verdict("hub-a", "Standby")
        self.assertEqual((self.operator.records(self.hub_b)["w1"], len(agent.status()["switches"])), (promoted, 1))

    def test_workers_moves_only_those(self):
        self.start_workers("w1", "w2", "w3")
        self.assertEqual(self.followed(self.promote("hub-b", "--workers", "w3,w1")), {"w1": True, "w3": True})
        self.assertEqual(self.follows(), {"w1": "hub-b", "w2": "hub-a", "w3": "hub-b"})
        for names, expect in (("w2,w4", 1), ("", 2), (",", 2)):
            self.fleet_command("promote", "hub-b", "--yes", "--workers", names, expect=expect)
        self.assertEqual(self.claims("w2"), [None, None])


class Preflight(PromoteTest):
    def test_a_hub_that_is_behind_is_shown_and_is_refused_only_while_the_active_answers(self):
        self.start_workers("w1")
        self.operator.put(self.hub_b, "w1", "image", "v1")
        for value in ("v1", "v2"):
            self.operator.put(self.hub_a, "w1", "image", value)
            wait_for_value("the image", lambda: self.operator.value("w1", "image"), value)
        self.operator.put(self.hub_a, "w1", "recent", "1")
        wait_for_value("the forecast", lambda: self.operator.rows()["w1"]["hubs"][1]["wouldChange"], 3)
        self.assertEqual(self.fleet_json("status", expect=1)["workers"][0]["canFollow"], ["hub-a"])
        self.assertRegex(
            self.fleet_command("promote", "hub-b", "--yes", expect=1).stdout,
            r"(?m)^w1 +hub-a +3 +1 +1 +hub-b is behind: it lacks .*/recent.* older .*/image",
        )
        self.fleet_command("promote", "hub-b", "--dry-run", "--yes", "--force")
        self.assertEqual(self.claims("w1"), [None, None])

        self.hub_a.relay.cut()
        wait_for_value("whom it follows", self.follows, {"w1": None})
        self.assertEqual(self.followed(self.promote("hub-b")), {"w1": True})

    def test_it_refuses_to_leave_a_worker_behind_unless_forced_and_then_names_it(self):
        self.start_workers("w1", "no-record", "stopped")
        self.operator.records(self.hub_b).delete("no-record")
        self.agents["stopped"].stop()
        for options in (["--yes"], ["--dry-run"]):
            result = self.fleet_command("promote", "hub-b", *options, expect=1)
            self.assertIn("left behind: no-record, stopped", result.stderr)
        self.assertEqual(self.claims("w1"), [None, None])

        outcome = self.promote("hub-b", "--force", expect=1)
        self.assertEqual(self.followed(outcome), {"w1": True, "no-record": False, "stopped": False})
        self.assertEqual(outcome["errors"], ["did not follow hub-b: no-record, stopped"])
        self.assertEqual(self.agents["no-record"].phase(), ("Following", "hub-a"))
        self.launch("stopped").wait_for_phase("Following", "hub-b")

    def test_a_worker_that_would_not_recognise_the_claim(self):
        self.operator.fleet_file["hubs"][1]["identity"] = "old"
        self.start_workers("w1")
        self.operator.fleet_file["hubs"][1]["identity"] = "new"
        self.assertIn("another endpoint or identity", self.promote("hub-b", expect=1)["workers"][0]["problem"])

    def test_a_hub_that_is_down_cannot_be_promoted(self):
        self.start_workers("w1")
        self.hub_b.relay.cut()
        self.assertEqual(self.promote("hub-b", "--force", expect=1)["promoted"], False)
        self.assertEqual(self.claims("w1"), [None, None])

    def test_it_asks_and_goes_on_only_after_a_yes(self):
        self.start_workers("w1")
        for answer, status, claim in (("", 2, None), ("\n", 1, None), ("no\n", 1, None), ("Y\r\n", 0, "hub-b")):
            result = subprocess.run(self.command_line("hub-b"), input=answer, capture_output=True, text=True, env={})
            self.assertEqual((result.returncode, self.claims("w1")), (status, [claim] * 2), result.stderr)
            self.assertNotIn("\x1b", result.stdout + result.stderr)

    def test_a_terminal_sees_progress(self):
        self.start_workers("w1")
        screen, terminal = os.openpty()
        shown = b""
        with subprocess.Popen(
            self.command_line("hub-b", "-y"), env={"TERM": "xterm"}, stdout=terminal, stderr=terminal
        ):
            os.close(terminal)
            with suppress(OSError):  # Linux reports the end of a terminal as EIO.
                while chunk := os.read(screen, 4096):
                    shown += chunk
        os.close(screen)
        self.assertRegex(
            shown.decode(), r"(?s)\rwriting the claim on hub-b: w1\x1b\[K.*\r\x1b\[K.*1 of 1 worker followed"
        )


class Faults(PromoteTest):
    def test_a_worker_that_died_since_its_last_report_is_named(self):
        self.start_workers("w1", "w2")
        self.agents["w2"].kill()
        outcome = self.promote("hub-b", "--timeout", "6s", expect=1)
        self.assertEqual(self.followed(outcome), {"w1": True, "w2": False})
        self.assertIn("no word of it within 6s", outcome["workers"][1]["problem"])

    def test_a_claim_that_the_promoted_hub_refuses_is_written_nowhere_else(self):
        self.start_workers("w1", "w2")
        refuse = Answer.refusal(403, "Forbidden")
        proxy = self.intercept_operator(self.hub_b, lambda request: refuse if request.path.endswith("/w2") else None)
        self.assertEqual(self.followed(self.promote("hub-b", expect=1)), {"w1": True, "w2": False})
        self.assertEqual((self.claims("w2"), self.agents["w2"].phase()), ([None, None], ("Following", "hub-a")))
        proxy.heal()
        self.assertEqual(self.followed(self.promote("hub-b")), {"w1": True, "w2": True})

    def test_a_claim_that_the_old_hub_refuses_is_a_failure(self):
        self.start_workers("w1")
        self.intercept_operator(
            self.hub_a, lambda request: Answer.refusal(403, "Forbidden") if request.method == "PATCH" else None
        )
        outcome = self.promote("hub-b", expect=1)
        self.assertEqual(self.followed(outcome), {"w1": True})
        self.assertRegex(outcome["errors"][0], "^hub-a: .*kept the old claim")

    @exclusive
    def test_an_active_whose_etcd_hangs_counts_as_down(self):
        self.start_workers("w1")
        with self.hub_a.cluster.storage_hanging():
            outcome = self.promote("hub-b")
        self.assertEqual((self.followed(outcome), outcome["warnings"][0][:13]), ({"w1": True}, "hub-a is down"))

    def test_a_hub_whose_context_is_gone_is_passed_over_only_by_force(self):
        self.start_workers("w1")
        del self.operator.contexts["hub-a"]
        self.assertIn("--context hub-a=CONTEXT", self.fleet_command("promote", "hub-b", "--yes", expect=2).stderr)
        self.fleet_command("promote", "hub-a", "--yes", "--force", expect=2)
        self.assertEqual(self.followed(self.promote("hub-b", "--force")), {"w1": True})

    def test_an_enrolled_worker_whose_reports_are_gone_is_not_forgotten(self):
        self.start_workers("w1")
        self.operator.enroll("w2")
        for hub in self.hubs:
            self.operator.reports(hub).delete("hubtether-w2")
        self.assertIn("left behind: w2", self.promote("hub-b", expect=1)["errors"][0])

    def test_a_ca_file_of_any_size_works_and_only_its_certificates_are_handed_on(self):
        ca, key = self.hub_b.cluster.ca_file.read_text(), self.hub_b.cluster.serving.key.read_text()
        file = self.operator.folder / "bundle.pem"
        self.operator.fleet_file["hubs"][1]["caFile"] = file.name
        file.write_text(key + ca)
        self.start_workers("w1")
        self.promote("hub-b")
        self.assertEqual((self.operator.folder / "w1/hub-b/ca.crt").read_text(), ca)
        self.assertEqual(self.claim_on(self.hub_a, "w1")["caBundle"], self.hub_b.claim()["caBundle"])
        self.promote("hub-a")
        file.write_text(ca * (300_000 // len(ca)))
        self.assertEqual(self.followed(self.promote("hub-b")), {"w1": True})

    def add_copies(self, count):
        """Workers with a record and a report, and no agent."""
        lease = self.operator.reports(self.hub_b)["hubtether-w1"]
        report = {"annotations": {REPORT: lease["metadata"]["annotations"][REPORT]}}
        names = [f"copy-{index}" for index in range(count)]
        for name in names:
            self.operator.reports(self.hub_b).create(f"hubtether-{name}", metadata=report, spec=lease["spec"])
            for hub in self.hubs:
                self.operator.records(hub).create(name)
        return names

    def test_writes_are_bounded_and_wait_as_long_as_a_429_asks(self):
        self.start_workers("w1")
        copies = self.add_copies(40)
        lock, under_way, widths, arrivals = threading.Lock(), [], [], []

        def throttle_the_first(request):
            if request.method != "PATCH":
                return None
            with lock:
                under_way.append(request)
                widths.append(len(under_way))
                arrivals.append(request.arrival)
                is_among_the_first = len(arrivals) <= 8
            time.sleep(0.05)
            with lock:
                under_way.remove(request)
            return Answer.refusal(429, "TooManyRequests", {"Retry-After": "2"}) if is_among_the_first else None

        self.intercept_operator(self.hub_b, throttle_the_first)
        self.promote("hub-b", "--timeout", "0s", expect=1)
        self.assertEqual({tuple(self.claims(name)) for name in copies}, {("hub-b", "hub-b")})
        self.assertIn(max(widths), range(2, 9))
        self.assertEqual(len(arrivals), 41 + 8)
        self.assertGreaterEqual(arrivals[8] - arrivals[0], 2)

    def test_a_hub_that_dies_under_the_writes_is_given_up(self):
        self.start_workers("w1")
        self.add_copies(40)
        proxy = self.intercept_operator(
            self.hub_a, lambda request: Answer.html(502) if request.method == "PATCH" else None
        )
        self.assertRegex(
            self.promote("hub-b", "--timeout", "0s", expect=1)["warnings"][0], "^hub-a is down.*41 records"
        )
        self.assertLessEqual(sum(request.method == "PATCH" for request in proxy.requests), 3 * 8)
