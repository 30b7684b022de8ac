"""`status`: the running agent's state."""

from test_commands import CommandTest

from tools.lab import wait_for_value


class Status(CommandTest):
    def test_it_shows_the_hubs_the_rules_and_why_each_switch_was_made(self):
        self.hub_a.put("only-on-hub-a", "1")
        agent = self.follow_hub_a()
        for at, hub in enumerate((self.hub_b, self.hub_a, self.hub_b), 1):
            hub.promote(at)
            self.worker.wait_for("origin", hub.name)
        agent.wait_for_count("held", 1)
        agent.wait_until_settled()
        wait_for_value("what hub-a would change", lambda: agent.hub("hub-a")["wouldChange"], 1)

        table = self.run_command(agent, "status").stdout
        for line in (
            r"Phase: +Following",
            r"Active: +hub-b",
            r"hub-a +Superseded +1 +.*loses to that of hub-b.*",
            r"hub-b +Active .*",
            r"config +\d+ +0 +0 +1 +0",
            rf"config +ConfigMap {self.worker.namespace}/only-on-hub-a +held +the hub has not caught up on it.*",
            r"\d{4}-\S+Z +hub-b +hub-a +hub-a is reachable and names itself.*",
        ):
            self.assertRegex(table, f"(?m)^{line}$")

        status = self.json_of(agent, "status")
        self.assertEqual(status.keys(), agent.status().keys())
        moves = [(switch["from"], switch["to"]) for switch in status["switches"]]
        self.assertEqual(moves, [("hub-a", "hub-b"), ("hub-b", "hub-a"), ("hub-a", "hub-b")])
        agent.restart()
        wait_for_value("the switches", lambda: self.json_of(agent, "status")["switches"], status["switches"])

    def test_a_freeze_and_a_lost_hub_are_shown_and_are_no_failure_of_the_command(self):
        agent = self.follow_hub_a()
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.assertRegex(self.run_command(agent, "status").stdout, r"(?s)Phase: +Frozen.*move/outgoing.*Frozen since:")
        self.hub_a.relay.cut()
        agent.wait_for_phase("Searching")
        self.assertRegex(self.run_command(agent, "status").stdout, r"(?s)Active: +none.*hub-a +Unreachable")

    def test_an_instance_without_the_lease_names_the_holder(self):
        self.follow_hub_a()
        other = self.start_agent()
        other.wait_for_phase("Following", "hub-a")
        holder = self.worker.leases["hubtether"]["spec"]["holderIdentity"]
        self.assertIn(f"held by {holder}", self.run_command(other, "status").stdout)

    def test_no_agent_is_a_failure(self):
        agent = self.scenario.new_agent()
        result = self.run_command(agent, "status", "-o", "json", expect=1)
        self.assertEqual(result.stdout, "")
        self.assertIn(f"127.0.0.1:{agent.port}", result.stderr)
