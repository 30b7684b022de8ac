"""Which hub the agent follows, and its verdict on each."""

from tools.e2e import EndToEndTest
from tools.lab import RELOCATE, keeps_value, wait_until
from tools.lab.scenario import RECORD_NAME


class Candidates(EndToEndTest):
    def test_the_hub_that_names_itself_is_active_and_the_other_stands_by(self):
        agent = self.follow_hub_a()
        agent.wait_for_verdict("hub-a", "Active")
        agent.wait_for_verdict("hub-b", "Standby")
        self.assertEqual(agent.metric("hubtether_hub_verdict", hub="hub-b", verdict="Standby"), 1)
        self.assertEqual(agent.metric("hubtether_split_brain"), 0)

    def test_without_an_identity_the_endpoint_is_compared_as_a_url(self):
        for hub in self.config["hubs"]:
            del hub["identity"]
        self.config["hubs"][1]["endpoint"] = f"https://localhost:{self.hub_b.relay.port}"
        claim = {"activeIdentity": "controller-7f9c", "endpoint": f"https://LocalHost:{self.hub_b.relay.port}/"}
        for hub in self.hubs:
            hub.store_claim(self.hub_b.claim() | claim)
        agent = self.start_agent()
        agent.wait_for_phase("Following", "hub-b")
        agent.wait_for_verdict("hub-a", "Standby")

    def test_its_own_endpoint_under_another_identity_is_a_mismatch(self):
        agent = self.follow_hub_a()
        self.hub_b.store_claim(self.hub_b.claim(at=60) | {"activeIdentity": "controller-7f9c"})
        agent.wait_for_verdict("hub-b", "IdentityMismatch")
        self.assertIn("controller-7f9c", agent.hub("hub-b")["detail"])
        self.assertEqual(agent.phase(), ("Following", "hub-a"))

    def test_a_claims_endpoint_is_never_dialled_and_earns_a_warning(self):
        decoy = self.scenario.new_relay(self.fleet.hub_b)
        agent = self.follow_hub_a()
        self.hub_b.store_claim(self.hub_b.claim(at=60) | {"endpoint": decoy.endpoint})
        self.worker.wait_for("origin", "hub-b")
        wait_until("a warning", lambda: agent.hub("hub-b").get("warnings"))
        self.assertEqual(decoy.accepted, 0)

    def test_a_claims_ca_bundle_is_never_trusted(self):
        self.config["hubs"][1]["caFile"] = str(self.fleet.hub_a.ca_file)
        agent = self.follow_hub_a()
        for hub in self.hubs:
            hub.store_claim(self.hub_b.claim(at=60))
        agent.wait_for_verdict("hub-a", "Standby")
        agent.wait_for_verdict("hub-b", "CertVerificationFailed")
        agent.wait_for_phase("Searching")

    def test_a_record_that_is_being_deleted_counts_as_gone(self):
        self.hub_a.records.merge(RECORD_NAME, metadata={"finalizers": ["example.com/slow"]})
        agent = self.follow_hub_a()
        self.hub_a.records.delete(RECORD_NAME)
        agent.wait_for_verdict("hub-a", "NoRecord")
        agent.wait_for_phase("Searching")


class SplitBrain(EndToEndTest):
    def test_the_newest_claim_wins(self):
        self.hub_a.promote(at=0)
        self.hub_b.promote(at=1)
        agent = self.start_agent()
        agent.wait_for_phase("Following", "hub-b")
        agent.wait_for_verdict("hub-a", "Superseded")
        self.assertEqual(agent.metric("hubtether_split_brain"), 1)

    def test_times_are_compared_as_instants(self):
        self.hub_a.store_claim(self.hub_a.claim() | {"lastUpdated": "2024-01-01T12:00:00+05:00"})
        self.hub_b.store_claim(self.hub_b.claim() | {"lastUpdated": "2024-01-01T08:00:00Z"})
        self.start_agent().wait_for_phase("Following", "hub-b")

    def test_a_malformed_time_is_oldest(self):
        self.hub_a.store_claim(self.hub_a.claim() | {"lastUpdated": "tomorrow"})
        self.hub_b.promote()
        self.start_agent().wait_for_phase("Following", "hub-b")

    def test_a_tie_goes_to_the_smaller_identity_whatever_the_order_of_the_config(self):
        self.config["hubs"].reverse()
        for hub in self.hubs:
            hub.promote(at=0)
        self.start_agent().wait_for_phase("Following", "hub-a")

    def test_at_start_a_slow_hub_is_heard_before_anything_is_written(self):
        self.config["election"]["timeout"] = "15s"
        for at, hub in enumerate(self.hubs):
            hub.promote(at)
            hub.put("origin", hub.name)
        self.hub_b.relay.hang()
        self.start_agent()
        self.worker.keeps("origin", None)
        self.hub_b.relay.resume()
        self.worker.wait_for("origin", "hub-b")


class Silence(EndToEndTest):
    def fail_over_then_lose_hub_b(self):
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.hub_b.relay.cut()
        agent.wait_for_verdict("hub-b", "Unreachable")
        return agent

    def test_a_mirrored_claim_elects_no_one_while_the_active_hub_hangs(self):
        agent = self.follow_hub_a()
        self.hub_a.relay.hang()
        agent.wait_for_verdict("hub-a", "Unreachable")
        keeps_value("the phase", agent.phase, ("Searching", None), 1)
        self.assertEqual(self.worker.value("origin"), "hub-a")
        self.hub_a.relay.resume()
        agent.wait_for_phase("Following", "hub-a")

    def test_an_older_claim_does_not_win_by_silence(self):
        agent = self.fail_over_then_lose_hub_b()
        self.worker.keeps("origin", "hub-b")
        self.assertEqual(agent.phase(), ("Searching", None))
        self.assertEqual(agent.hub("hub-a")["verdict"], "Superseded")

    def test_an_older_claim_wins_by_silence_if_so_configured(self):
        self.config["election"]["olderClaims"] = "follow"
        self.fail_over_then_lose_hub_b()
        self.worker.wait_for("origin", "hub-a")

    def test_a_new_claim_counts_even_from_a_clock_that_is_behind(self):
        self.fail_over_then_lose_hub_b()
        self.hub_a.promote(at=30)
        self.worker.wait_for("origin", "hub-a")

    def test_an_older_claim_wins_when_the_followed_hub_concedes(self):
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        agent.wait_for_verdict("hub-a", "Superseded")
        self.hub_b.store_claim(self.hub_a.claim())
        agent.wait_for_phase("Following", "hub-a")

    def test_a_claim_that_vanishes_changes_nothing(self):
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        agent.wait_for_phase("Following", "hub-b")
        self.hub_b.store_claim(None)
        keeps_value("the phase", agent.phase, ("Following", "hub-b"))
        self.hub_b.put("origin", "still hub-b")
        self.worker.wait_for("origin", "still hub-b")

    def test_hubs_that_are_down_at_start_are_no_error(self):
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            hub.relay.cut()
        agent = self.start_agent()
        agent.wait_for_verdict("hub-a", "Unreachable")
        self.hub_a.relay.resume()
        agent.wait_for_phase("Following", "hub-a")


class WithoutClaims(EndToEndTest):
    def test_the_first_listed_hub_is_followed(self):
        agent = self.start_agent()
        agent.wait_for_phase("Following", "hub-a")
        agent.wait_for_verdict("hub-b", "NoClaim")

    def test_a_hub_without_the_record_is_passed_over(self):
        self.hub_a.records.delete(RECORD_NAME)
        agent = self.start_agent()
        agent.wait_for_phase("Following", "hub-b")
        agent.wait_for_verdict("hub-a", "NoRecord")

    def test_a_silent_hub_is_not_passed_over(self):
        self.hub_a.relay.cut()
        agent = self.start_agent()
        agent.wait_for_verdict("hub-a", "Unreachable")
        agent.wait_for_verdict("hub-b", "NoClaim")
        keeps_value("the phase", agent.phase, ("Searching", None), 1)

    def test_the_worker_moves_once_both_ends_have_finished_a_relocation(self):
        self.hub_b.annotate_record(RELOCATE, "move/incoming")
        agent = self.start_agent()
        agent.wait_for_phase("Following", "hub-a")
        self.hub_a.annotate_record(RELOCATE, "move/complete")
        agent.wait_for_verdict("hub-a", "Relocated")
        keeps_value("the phase", agent.phase, ("Searching", None), 1)
        self.hub_b.thaw()
        agent.wait_for_phase("Following", "hub-b")
