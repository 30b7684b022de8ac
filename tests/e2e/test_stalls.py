"""Slow, busy or odd servers, which must neither stall the agent nor trick it."""

import itertools
import threading
import time

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.scenario import RECORD_NAME


class Stalls(EndToEndTest):
    def mirror_secrets_up(self):
        up = {"direction": "up", "namespace": self.worker.namespace, "toNamespace": self.hub_a.namespace}
        self.config["sync"].append(self.scenario.mirror_rule("up", "v1", "Secret", **up))
        for hub in self.hubs:
            hub.grant(allow("create patch delete", "secrets"))

    def test_writes_that_hang_on_the_old_hub_do_not_delay_a_switch(self):
        self.mirror_secrets_up()
        over = threading.Event()
        self.addCleanup(over.set)

        def hang_on_secrets(request):
            if "/secrets/" in request.path:
                over.wait()

        proxy = self.intercept(self.hub_a, hang_on_secrets)
        self.follow_hub_a()
        for index in range(9):
            self.worker.secrets.apply(f"s{index}", stringData={"a": "b"})
        wait_until("every slot to hang", lambda: sum("/secrets/" in each.path for each in proxy.requests) >= 8)
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        wait_until("the new hub's copies", lambda: len(self.hub_b.secrets.names()) == 9)

    def test_a_list_that_went_nowhere_is_repeated_when_the_hub_is_back(self):
        self.config["election"] = {"pollInterval": "3s", "timeout": "1s"}
        agent = self.follow_hub_a()
        relay = self.hub_a.relay
        relay.hang()
        agent.wait_for_phase("Searching")
        time.sleep(1.7)  # The watchers dial again within half a poll interval, and before the next poll.
        relay.forget_connections()
        relay.resume()
        self.hub_a.put("origin", "back")
        self.worker.wait_for("origin", "back")

    def test_a_record_that_changes_faster_than_it_can_be_read_starves_nothing(self):
        self.intercept(self.hub_a, lambda request: time.sleep(0.3) if request.path.endswith(RECORD_NAME) else None)
        self.follow_hub_a()
        counter = itertools.count()

        def stir_and_look():
            self.hub_a.annotate_record("heartbeat", str(next(counter)))
            return self.worker.value("origin") == "changed"

        stir_and_look()
        self.hub_a.put("origin", "changed")
        wait_until("the change", stir_and_look)

    def test_an_answer_that_is_not_the_object_fails_only_that_write(self):
        self.mirror_secrets_up()
        status = Answer(200, b'{"kind":"Status","status":"Success"}')
        proxy = self.intercept(self.hub_a, lambda request: status if request.method == "PATCH" else None)
        self.worker.secrets.apply("s", stringData={"a": "b"})
        agent = self.follow_hub_a()
        agent.wait_for_count("failed", 1)
        proxy.heal()
        wait_until("the copy", lambda: self.hub_a.secrets.get("s"))

    def test_deletions_that_came_with_the_records_are_not_believed_even_if_no_read_saw_it_gone(self):
        proxy = self.intercept(self.hub_a)
        agent = self.follow_hub_a()
        proxy.intercept = lambda _: Answer.refusal(403, "Forbidden")  # Open watches carry on.
        agent.wait_for_phase("Searching")
        self.hub_a.records.delete(RECORD_NAME)
        self.hub_a.config_maps.delete("origin")
        self.worker.keeps("origin", "hub-a", 1.5)
        self.hub_a.records.apply(RECORD_NAME, spec={})
        self.hub_a.promote()
        proxy.heal()
        agent.wait_for_phase("Following", "hub-a")
        keeps_value("the object", self.worker.config_maps.names, {"origin"})

    def test_a_rule_whose_kind_is_not_installed_does_not_keep_the_agent_unready(self):
        self.config["sync"].append(self.scenario.mirror_rule("absent", "absent.example/v1", "Absent"))
        self.hub_a.put("origin", "hub-a")
        agent = self.start_agent()
        wait_until("readiness", lambda: agent.http("/readyz")[0] == 200)
        self.assertIn("not served", agent.rule("absent")["error"])

    def test_state_that_is_deleted_under_a_running_agent_is_stored_again(self):
        self.follow_hub_a()
        before = self.worker.home_config_maps["hubtether-state"]["data"]
        self.worker.home_config_maps.delete("hubtether-state")
        again = wait_until("the state", lambda: self.worker.home_config_maps.get("hubtether-state"))
        self.assertEqual(again["data"], before)

    def test_state_that_is_deleted_before_its_write_is_answered_is_stored_again(self):
        proxy = self.intercept(self.worker)
        self.follow_hub_a()
        stored = self.worker.home_config_maps
        with proxy.late_answers(lambda request: b"pausedUntil" in request.body):
            stored.create("break", metadata={"labels": {"hubtether.io/request": "pause"}})
            wait_until(
                "the pause to be stored", lambda: "pausedUntil" in stored["hubtether-state"]["data"]["state.json"]
            )
            stored.delete("hubtether-state")
            keeps_value("the state", lambda: stored.get("hubtether-state"), None, 0.5)
        self.assertIn(
            "pausedUntil", wait_until("the state", lambda: stored.get("hubtether-state"))["data"]["state.json"]
        )

    def delete_the_state_unseen(self, proxy):
        """Returns its data, once the agent has listed again."""
        stored = self.worker.home_config_maps

        def is_about_the_state(request):
            return "hubtether-state" in request.query.get("fieldSelector", "")

        proxy.intercept = lambda request: Answer.refusal(503, "Unavailable") if is_about_the_state(request) else None
        proxy.end_watches("configmaps")
        wait_until(
            "a refused list", lambda: sum(r.lists("configmaps") for r in proxy.requests if is_about_the_state(r)) > 1
        )
        before = stored["hubtether-state"]["data"]
        stored.delete("hubtether-state")
        seen = len(proxy.requests)
        proxy.heal()
        wait_until(
            "a watch", lambda: any(r.watches("configmaps") for r in proxy.requests[seen:] if is_about_the_state(r))
        )
        return before

    def test_state_that_is_deleted_unseen_is_stored_again(self):
        proxy = self.intercept(self.worker)
        self.follow_hub_a()
        before = self.delete_the_state_unseen(proxy)
        again = wait_until("the state", lambda: self.worker.home_config_maps.get("hubtether-state"))
        self.assertEqual(again["data"], before)

    def test_state_that_is_deleted_unseen_before_its_write_is_answered_is_stored_again(self):
        proxy = self.intercept(self.worker)
        self.follow_hub_a()
        stored = self.worker.home_config_maps
        with proxy.late_answers(lambda request: request.method == "POST" and request.path.endswith("/configmaps")):
            stored.delete("hubtether-state")
            wait_until("the state", lambda: stored.get("hubtether-state"))
            before = self.delete_the_state_unseen(proxy)
        self.assertEqual(wait_until("the state", lambda: stored.get("hubtether-state"))["data"], before)
