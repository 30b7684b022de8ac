"""The local freeze: `pause`, `resume` and `paused: true`."""

from test_commands import CommandTest

from tools.lab import wait_for_value, wait_until


class Pause(CommandTest):
    def waiting(self, agent):
        return {each["object"].split("/")[-1]: each["message"].split()[-1] for each in agent.problems()}

    def test_nothing_is_written_and_status_shows_what_waits(self):
        self.hub_a.put("doomed", "1")
        agent = self.follow_hub_a()
        self.run_command(agent, "pause", "--for", "30m")
        self.assertEqual(agent.phase(), ("Frozen", "hub-a"))
        self.assertEqual(agent.metric("hubtether_paused"), 1)
        trail = self.worker.audit()
        self.hub_a.put("new", "1")
        self.hub_a.put("origin", "changed")
        self.hub_a.config_maps.delete("doomed")
        expected = {"new": "created", "origin": "changed", "doomed": "pruned"}
        wait_for_value("what waits", lambda: self.waiting(agent), expected)
        self.worker.keeps("doomed", "1")
        self.assertEqual(trail.writes(self.worker.namespace), [])
        self.run_command(agent, "resume")
        self.worker.wait_for("doomed", None)
        self.worker.wait_for("new", "1")
        for reason in ("Paused", "Resumed"):
            wait_until(f"an Event {reason}", lambda: self.worker.events(reason))

    def test_it_needs_no_hub_and_outlasts_a_kill(self):
        agent = self.follow_hub_a()
        for hub in self.hubs:
            hub.relay.cut()
        agent.wait_for_phase("Searching")
        self.run_command(agent, "pause")
        agent.kill()
        self.hub_b.promote(at=60)
        self.hub_b.relay.resume()
        agent.start()
        agent.wait_for_phase("Frozen", "hub-b", timeout=60)
        self.worker.keeps("origin", "hub-a", 1)

    def test_it_ends_by_itself(self):
        self.config["election"]["pollInterval"] = "1h"
        agent = self.follow_hub_a()
        self.run_command(agent, "pause", "--for", "1000h", expect=2)
        self.run_command(agent, "pause", "--for", "2s")
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        wait_until("the Event", lambda: self.worker.events("PauseEnded"))

    def test_the_config_lets_the_agent_be_tried_on_a_live_cluster(self):
        self.config["paused"] = True
        self.config["publish"] = [{"kubeconfigFile": str(self.scenario.folder / "published")}]
        self.scenario.make_hub_a_active()
        self.hub_a.put("origin", "hub-a")
        agent = self.start_agent()
        wait_for_value("what waits", lambda: self.waiting(agent), {"origin": "created"})
        self.assertIn("paused: true", self.run_command(agent, "resume", expect=1).stderr)
        self.worker.keeps("origin", None, 1)
        self.assertFalse((self.scenario.folder / "published").exists())
        agent.config["paused"] = False
        agent.reload()
        self.worker.wait_for("origin", "hub-a")

    def test_a_pin_leaves_an_event_too(self):
        agent = self.follow_hub_a()
        self.run_command(agent, "pin", "hub-b", "--for", "1s")
        for reason in ("Pinned", "PinEnded"):
            wait_until(f"an Event {reason}", lambda: self.worker.events(reason))
