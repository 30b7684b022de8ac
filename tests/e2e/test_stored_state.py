"""What the agent remembers in the ConfigMap beside its Lease."""

import json
import time

from tools.e2e import EndToEndTest
from tools.lab import keeps_value, wait_until
from tools.lab.fault_proxy import Answer

STATE = "hubtether-state"


class StoredState(EndToEndTest):
    def crash(self, agent):
        agent.kill()
        self.worker.leases.delete("hubtether")  # Spares the next start the wait for it to run out.

    def assert_waits_for(self, agent, followed, other):
        """With the followed hub away, a restarted agent must not fall back to the other's older claim."""
        followed.relay.cut()
        agent.start()
        agent.wait_for_verdict(followed.name, "Unreachable")
        agent.wait_for_verdict(other.name, "Superseded")
        self.assertEqual(agent.phase(), ("Searching", None))
        followed.relay.resume()

    def test_a_switch_is_remembered_from_its_first_write(self):
        agent = self.follow_hub_a()
        with self.worker.config_maps.watch() as changes:
            self.hub_b.promote(at=60)
            next(changes)
            self.crash(agent)
        self.assert_waits_for(agent, self.hub_b, self.hub_a)

    def test_a_kill_at_any_point_of_a_switch(self):
        agent = self.follow_hub_a()
        old, new = self.hubs
        for promotion, delay in enumerate((0, 0.005, 0.01, 0.02, 0.05), start=1):
            new.promote(at=promotion)
            time.sleep(delay)
            self.crash(agent)
            if self.worker.value("origin") == new.name:
                self.assert_waits_for(agent, new, old)
            else:
                agent.start()
            agent.wait_for_phase("Following", new.name)
            self.worker.wait_for("origin", new.name)
            old, new = new, old

    def test_a_switch_is_not_acted_on_until_it_is_stored(self):
        proxy = self.intercept(self.worker)
        self.follow_hub_a()
        proxy.intercept = lambda request: Answer.html(503) if request.path.endswith(STATE) else None
        self.hub_b.promote(at=60)
        self.worker.keeps("origin", "hub-a")
        proxy.heal()
        self.worker.wait_for("origin", "hub-b")

    def test_a_hold_survives_a_kill(self):
        self.config["prune"] = {"hold": "100ms"}
        names = self.hub_a.put_many(12)
        agent = self.follow_hub_a()
        for name in names:
            self.hub_a.config_maps.delete(name)
        wait_until("the hold", lambda: self.worker.events("PruneHeld"))
        self.crash(agent)

        # Judged afresh, twelve among so many would not be held.
        for index in range(30):
            self.hub_a.put(f"new-{index}", "1")
        agent.start()
        agent.wait_until_settled()
        agent.wait_for_count("held", 12)
        keeps_value("the objects lost", lambda: names - self.worker.config_maps.names(), set())

    def assert_refused_until_deleted(self, data):
        self.scenario.make_hub_a_active()
        self.hub_a.put("origin", "hub-a")
        stored = self.worker.home_config_maps.create(STATE, data=data)
        agent = self.start_agent()
        wait_until("the ConfigMap to be named", lambda: STATE in agent.status()["reason"])
        self.worker.keeps("origin", None, 1)
        self.assertEqual(agent.phase(), ("Searching", None))
        self.assertEqual(agent.http("/readyz")[0], 503)
        self.assertEqual(agent.metric("hubtether_state_readable"), 0)
        self.assertEqual(self.worker.home_config_maps[STATE], stored)

        self.worker.home_config_maps.delete(STATE)
        self.worker.wait_for("origin", "hub-a")
        self.assertEqual(json.loads(self.worker.home_config_maps[STATE]["data"]["state.json"])["formatVersion"], 2)

    def test_truncated_state_is_not_taken_for_empty(self):
        self.assert_refused_until_deleted({"state.json": '{"formatVersion": 1, "foll'})

    def test_blank_state_is_not_taken_for_empty(self):
        self.assert_refused_until_deleted({"state.json": ""})

    def test_state_from_a_newer_version_is_not_taken_for_empty(self):
        self.assert_refused_until_deleted({"state.json": '{"formatVersion": 3}'})
