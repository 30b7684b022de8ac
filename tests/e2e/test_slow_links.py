"""Distant API servers, alone and together with others who keep writing."""

from kubeslice import KubeSliceTest, field

from tools.e2e import EndToEndTest
from tools.lab import keeps_value, repeatedly, wait_for_value, wait_until
from tools.lab.scenario import RECORD_NAME

ROUND_TRIP = 0.08
BUSY = 0.05  # Seconds between other clients' writes: less than a round trip.


class RedatedClaim(EndToEndTest):
    def assert_changes_arrive(self):
        self.hub_a.put("deleted", "1")
        agent = self.follow_hub_a()
        self.hub_a.relay.slow_down(ROUND_TRIP)
        with repeatedly(self.hub_a.promote, BUSY):
            self.worker.keeps("origin", "hub-a", 0.5)
            for value in ("changed", "changed again"):
                self.hub_a.put("origin", value)
                self.worker.wait_for("origin", value)
        # At each new claim the hub starts afresh, so it may delete only once it has caught up after the last.
        last = self.hub_a.records[RECORD_NAME]["status"]["activeController"]["lastUpdated"]
        stored = self.worker.stored_state
        wait_for_value("the claim", lambda: stored()["election"]["followed"]["claim"]["lastUpdated"], last)
        wait_for_value("the objects on which it is behind", lambda: stored()["guard"].get("behind"), "")
        self.hub_a.config_maps.delete("deleted")
        self.worker.wait_for("deleted", None)
        self.assertEqual(agent.status()["switches"], [])

    def test_changes_arrive_from_a_distant_hub(self):
        self.assert_changes_arrive()

    def test_changes_arrive_on_a_distant_worker(self):
        self.worker.relay.slow_down(ROUND_TRIP)
        self.assert_changes_arrive()


class BusyObjects(KubeSliceTest):
    def setUp(self):
        super().setUp()
        self.hub_a.relay.slow_down(ROUND_TRIP)

    def test_the_status_reaches_a_record_that_others_keep_writing(self):
        reasons = {"ControllerConnected": "Connected", "ControllerEndpointSynced": "EndpointUpToDate"}
        with repeatedly(lambda count: self.hub_a.annotate_record("busy", str(count)), BUSY):
            self.start_agent()
            wait_for_value("the conditions", self.project.reasons, reasons)
        self.assertEqual(self.project.status("activeController"), self.hub_a.claim())

    def test_the_status_of_a_busy_slice_is_written_or_reported_as_failed(self):
        sources, name = self.project.slices, self.project.slice_config
        self.project.put_everything()
        agent = self.start_synced()
        with repeatedly(lambda count: sources.annotate(name, "busy", str(count)), BUSY):
            self.slices.merge_status(self.slice, appPods=[{"podName": "web-0"}])
            wait_until("either", lambda: field(sources, name, "status", "connectedAppPods") or agent.count("failed"))


class DistantWorker(EndToEndTest):
    def test_the_agent_gets_the_lease_keeps_it_and_syncs(self):
        def tenure():
            spec = self.worker.leases["hubtether"]["spec"]
            return agent.status()["leader"], spec["holderIdentity"], spec["acquireTime"]

        self.worker.relay.slow_down(round_trip=1.2)
        self.scenario.make_hub_a_active()
        self.hub_a.put("origin", "hub-a")
        agent = self.start_agent()
        wait_until("the Lease", lambda: agent.status()["leader"], timeout=40)
        keeps_value("(leading, holder, since)", tenure, tenure(), 16)  # Longer than the Lease lasts.
        self.worker.wait_for("origin", "hub-a", timeout=40)
        self.worker.relay.drop_connections()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed", timeout=40)
