"""Moving from one hub to the other, inside the process."""

from tools.e2e import EndToEndTest, exclusive
from tools.lab import keeps_value, wait_for_value, wait_until


class Switch(EndToEndTest):
    def test_only_what_differs_is_written(self):
        self.hub_a.put_many(20)
        self.hub_b.put_many(
            20, labels={"ha.kubeslice.io/synced-from": "hub-a"}, annotations={"ha.kubeslice.io/source-rv": "41"}
        )
        self.hub_b.put("extra", "1")
        self.follow_hub_a()
        trail = self.worker.audit()
        self.hub_b.promote(at=60)

        def writes():
            return sorted(write.split()[-1] for write in trail.writes(self.worker.namespace))

        wait_for_value("the objects written", writes, ["extra", "origin"])
        keeps_value("the objects written", writes, ["extra", "origin"])
        self.assertEqual(self.worker.value("origin"), "hub-b")

    def test_it_waits_neither_for_a_poll_nor_for_a_hanging_hub(self):
        self.config["election"] = {"pollInterval": "2m", "timeout": "1m"}
        self.follow_hub_a()
        self.hub_a.relay.hang()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")

    def test_the_standby_is_kept_warm_and_waits_for_no_list(self):
        proxy = self.intercept(self.hub_b)
        agent = self.follow_hub_a()
        self.hub_b.put("extra", "1")
        wait_for_value("the standby's changes", lambda: agent.metric("hubtether_standby_changes", hub="hub-b"), 2)
        with proxy.late_answers(lambda request: request.lists("configmaps")):
            self.hub_b.promote(at=60)
            self.worker.wait_for("extra", "1")

    def test_the_old_hub_is_no_longer_heard(self):
        self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.hub_a.put("late", "1")
        self.hub_a.config_maps.delete("origin")
        keeps_value("the worker's objects", self.worker.config_maps.names, {"origin"})

    def test_it_is_reported_in_the_status_the_metrics_and_an_event(self):
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        wait_until("an Event", lambda: any("hub-b" in event["message"] for event in self.worker.events("HubSwitched")))
        self.assertIn(("hub-a", "hub-b"), [(switch["from"], switch["to"]) for switch in agent.status()["switches"]])
        self.assertEqual(agent.metric("hubtether_switches_total"), 1)

    @exclusive
    def test_there_and_back_with_servers_that_really_hang_and_die(self):
        agent = self.follow_hub_a()
        uid = self.worker.config_maps["origin"]["metadata"]["uid"]

        self.fleet.hub_a.kill()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.fleet.hub_a.resume()
        agent.wait_for_verdict("hub-a", "Superseded")

        self.fleet.hub_b.hang()
        self.hub_a.put("origin", "hub-a again")
        self.hub_a.promote(at=120)
        self.worker.wait_for("origin", "hub-a again")
        self.assertEqual(self.worker.config_maps["origin"]["metadata"]["uid"], uid)
