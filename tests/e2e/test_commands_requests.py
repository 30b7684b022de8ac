"""`pin`, `unpin` and `approve`: one-shot requests, made by the commands or as plain ConfigMaps."""

import json
from datetime import UTC, datetime, timedelta

from lagging import holds_of, wait_for_holds
from test_commands import CommandTest

from tools.lab import keeps_value, wait_for_value, wait_until

LABEL = "hubtether.io/request"
STATUS = "hubtether.io/status"


def summary(status):
    return {each["type"]: (each["status"], each["reason"]) for each in status["conditions"]}


def executed(reason):
    return {"Valid": ("True", "Accepted"), "Executed": ("True", reason)}


def refused(reason):
    return {"Valid": ("True", "Accepted"), "Executed": ("False", reason)}


def invalid(reason):
    return {"Valid": ("False", reason), "Executed": ("False", "Invalid")}


class RequestTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.stored = self.worker.home_config_maps

    def request(self, name, kind, data=None):
        self.stored.create(name, metadata={"labels": {LABEL: kind}}, data=data or {})

    def status_of(self, name):
        def annotation():
            return self.stored[name]["metadata"].get("annotations", {}).get(STATUS)

        return json.loads(wait_until(f"the outcome of {name}", annotation))

    def outcome(self, name):
        return summary(self.status_of(name))

    def stays_on(self, hub):
        self.worker.wait_for("origin", hub.name)
        self.worker.keeps("origin", hub.name, 1)


class Pin(RequestTest):
    def test_it_overrides_the_election_across_a_restart_until_unpin(self):
        agent = self.follow_hub_a()
        self.assertIn("pinned to hub-b until", self.run_command(agent, "pin", "hub-b").stdout)
        self.worker.wait_for("origin", "hub-b")
        pin = agent.status()["pin"]
        left = datetime.fromisoformat(pin["until"]) - datetime.now(UTC)
        self.assertAlmostEqual(left, timedelta(hours=1), delta=timedelta(minutes=2))
        self.assertRegex(self.run_command(agent, "status").stdout, f"Pin: +hub-b until {pin['until']}")

        self.hub_a.promote(at=60)
        agent.restart()
        agent.wait_for_phase("Following", "hub-b")
        self.assertEqual((agent.status()["pin"], agent.metric("hubtether_pinned")), (pin, 1))
        self.stays_on(self.hub_b)

        answer = self.json_of(agent, "unpin")
        self.assertEqual(summary(answer), executed("Unpinned"))
        self.assertEqual(self.outcome(answer["request"]), executed("Unpinned"))
        self.worker.wait_for("origin", "hub-a")
        self.assertEqual(summary(self.json_of(agent, "unpin")), executed("NotPinned"))

    def test_it_ends_by_itself(self):
        agent = self.follow_hub_a()
        self.run_command(agent, "pin", "hub-b", "--for", "2s")
        wait_for_value("the switches", lambda: [each["to"] for each in agent.status()["switches"]], ["hub-b", "hub-a"])
        self.assertIsNone(agent.status().get("pin"))

    def test_it_stops_the_prune_timers(self):
        self.config["prune"] = {"hold": "100ms"}
        self.hub_a.put("only-on-hub-a", "1")
        agent = self.follow_hub_a()
        self.run_command(agent, "pin", "hub-b")
        agent.wait_for_count("held", 1)
        self.worker.keeps("only-on-hub-a", "1")

    def test_it_is_refused_during_a_freeze_and_stays_refused_after_it(self):
        agent = self.follow_hub_a()
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.assertIn("frozen", self.run_command(agent, "pin", "hub-b", expect=1).stderr)
        self.assertEqual(summary(self.json_of(agent, "pin", "hub-b", expect=1)), refused("Frozen"))
        self.hub_a.thaw()
        agent.wait_for_phase("Following", "hub-a")
        self.stays_on(self.hub_a)

    def test_it_is_the_way_out_when_the_frozen_hub_has_died(self):
        agent = self.follow_hub_a()
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.hub_a.relay.cut()
        agent.wait_for_phase("Searching")
        self.run_command(agent, "pin", "hub-b")
        self.worker.wait_for("origin", "hub-b")

    def test_it_is_refused_for_a_hub_that_does_not_answer(self):
        self.hub_b.relay.cut()
        agent = self.follow_hub_a()
        self.assertEqual(summary(self.json_of(agent, "pin", "hub-b", expect=1)), refused("HubUnavailable"))

    def test_one_whose_time_ran_out_while_no_agent_ran_is_refused(self):
        self.request("late", "pin", {"hub": "hub-b", "for": "1s"})
        self.worker.keeps("origin", None, 3)
        self.follow_hub_a()
        self.assertEqual(self.outcome("late"), refused("Expired"))


class Approve(RequestTest):
    def test_it_covers_what_is_held_now_and_nothing_found_later(self):
        for name in ("first", "second"):
            self.hub_a.put(name, "1")
        agent = self.follow_hub_a()

        def lose_unseen(name):
            agent.stop()
            self.hub_a.config_maps.delete(name)
            agent.start()
            agent.wait_for_count("held", 1)

        self.assertEqual(self.run_command(agent, "approve", "--all").stdout, "nothing is held\n")
        lose_unseen("first")
        wait_for_holds(agent, first="prune")
        self.run_command(agent, "approve", "--all")
        self.worker.wait_for("first", None)
        lose_unseen("second")
        self.worker.keeps("second", "1")

    def test_one_that_waited_for_the_agent_does_not_cover_what_the_agent_then_finds(self):
        for name in ("known", "found-later"):
            self.hub_a.put(name, "1")
        self.hub_b.put("found-later", "1")
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        wait_for_holds(agent, known="prune")
        agent.stop()
        self.request("approval", "approve", {"holds": holds_of(agent)[0]["id"]})
        self.hub_b.config_maps.delete("found-later")
        agent.start()
        self.assertEqual(self.outcome("approval"), executed("Approved"))
        self.worker.wait_for("known", None)
        agent.wait_for_count("held", 1)
        self.worker.keeps("found-later", "1")


class AsConfigMaps(RequestTest):
    def test_kubectl_can_make_one(self):
        self.follow_hub_a()
        home = ["--namespace", self.worker.home]
        data = ["--from-literal=hub=hub-b", "--from-literal=for=30m"]
        self.kubectl(self.worker, *home, "create", "configmap", "drill", *data)
        self.kubectl(self.worker, *home, "label", "configmap", "drill", f"{LABEL}=pin")
        self.assertEqual(self.outcome("drill"), executed("Pinned"))
        self.worker.wait_for("origin", "hub-b")
        for condition in self.status_of("drill")["conditions"]:
            self.assertLessEqual({"message", "lastTransitionTime"}, condition.keys())

    def test_an_invalid_one_is_final_even_when_it_is_corrected(self):
        self.follow_hub_a()
        mistakes = {
            "no-hub": ("pin", {}, "UnknownHub"),
            "wrong-hub": ("pin", {"hub": "hub-c"}, "UnknownHub"),
            "wrong-time": ("pin", {"hub": "hub-b", "for": "soon"}, "BadDuration"),
            "too-long": ("pin", {"hub": "hub-b", "for": "169h"}, "BadDuration"),
            "wrong-kind": ("pinn", {"hub": "hub-b"}, "UnknownRequest"),
            "retired-kind": ("approve-prune", {}, "UnknownRequest"),
        }
        for name, (kind, data, reason) in mistakes.items():
            with self.subTest(name):
                self.request(name, kind, data)
                self.assertEqual(self.outcome(name), invalid(reason))
                corrected = {"labels": {LABEL: "pin"}, "annotations": {STATUS: None}}
                self.stored.merge(name, metadata=corrected, data={"hub": "hub-b", "for": "1h"})
                self.assertEqual(self.outcome(name), invalid(reason))
        self.stays_on(self.hub_a)

    def test_an_outcome_that_is_removed_before_its_write_is_answered_comes_back(self):
        proxy = self.intercept(self.worker)
        self.follow_hub_a()
        with proxy.late_answers(lambda request: request.path.endswith("/drill")):
            self.request("drill", "resume")
            first = self.status_of("drill")
            self.stored.annotate("drill", STATUS, None)
            keeps_value("the annotations", lambda: self.stored["drill"]["metadata"].get("annotations"), None, 0.5)
        self.assertEqual(self.status_of("drill"), first)

    def test_an_executed_one_never_runs_again(self):
        agent = self.follow_hub_a()
        self.request("drill", "pin", {"hub": "hub-b"})
        first = self.status_of("drill")
        self.run_command(agent, "unpin")

        def strip_the_outcome():
            self.stored.annotate("drill", STATUS, None)

        def strip_it_while_no_agent_runs():
            agent.stop()
            strip_the_outcome()
            agent.start()

        def take_the_label_off_and_put_it_back():
            self.stored.merge("drill", metadata={"labels": {LABEL: None}, "annotations": {STATUS: None}})
            self.stored.merge("drill", metadata={"labels": {LABEL: "pin"}})

        def lose_the_state():
            agent.stop()
            self.stored.delete("hubtether-state")
            agent.start()

        for temptation in (
            agent.restart,
            strip_the_outcome,
            strip_it_while_no_agent_runs,
            take_the_label_off_and_put_it_back,
            lose_the_state,
        ):
            with self.subTest(temptation.__name__):
                temptation()
                self.assertEqual(self.status_of("drill"), first)
                agent.wait_for_phase("Following", "hub-a")
                keeps_value("the pin", lambda: agent.status().get("pin"), None, 0.5)

    def test_a_new_one_with_an_old_name_does_run(self):
        agent = self.follow_hub_a()
        for _ in range(2):
            self.request("drill", "pin", {"hub": "hub-b"})
            self.worker.wait_for("origin", "hub-b")
            self.run_command(agent, "unpin")
            self.worker.wait_for("origin", "hub-a")
            self.stored.delete("drill")

    def test_a_finished_one_is_removed_after_a_day_if_a_command_made_it(self):
        def finished_ago(hours):
            finished = f"{datetime.now(UTC) - timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"
            condition = {"type": "Executed", "status": "True", "reason": "Pinned", "lastTransitionTime": finished}
            return json.dumps({"conditions": [condition]})

        agent = self.follow_hub_a()
        young, old = (self.json_of(agent, "unpin")["request"] for _ in range(2))
        self.request("from-git", "unpin")
        self.status_of("from-git")
        self.stored.create("no-request", metadata={"annotations": self.stored[old]["metadata"]["annotations"]})
        for name, hours in ((young, 23), ("from-git", 25), ("no-request", 25), (old, 25)):
            self.stored.annotate(name, STATUS, finished_ago(hours))
        kept = {young, "from-git", "no-request", "hubtether-state"}
        wait_for_value("the ConfigMaps", self.stored.names, kept)
        keeps_value("the ConfigMaps", self.stored.names, kept, 1)


class Guards(RequestTest):
    def test_rbac_decides_who_may_ask(self):
        agent = self.follow_hub_a()
        stranger = self.worker.cluster.service_account(self.worker.home, "stranger")
        kubeconfig = self.worker.cluster.write_kubeconfig(self.scenario.folder / "own.kubeconfig", stranger.token)
        self.assertIn("403", self.run_command(agent, "pin", "hub-b", "--kubeconfig", kubeconfig, expect=1).stderr)
        self.run_command(agent, "pin", "hub-b", "--kubeconfig", self.worker.cluster.admin_kubeconfig)

    def test_a_request_that_no_agent_answers_is_withdrawn(self):
        result = self.run_command(self.scenario.new_agent(), "pin", "hub-b", expect=1)
        self.assertIn("withdrawn", result.stderr)
        self.assertEqual(self.stored.names(), set())
