"""`promote`: writing a claim by hand, for a fleet with no controller that does it."""

import json
from datetime import UTC, datetime, timedelta

from test_commands import CommandTest

from tools.lab import RELOCATE, allow
from tools.lab.fleet import RECORD_GROUP
from tools.lab.scenario import RECORD_NAME

CLAIM_ANNOTATION = "hubtether.io/active-controller"
FUTURE = "2099-01-01T00:00:00Z"


class PromoteTest(CommandTest):
    def promote(self, agent, *options, expect=0):
        """As hub-b's administrator, who reaches it at another address than the agent does."""
        admin = self.hub_b.cluster.admin_kubeconfig
        return self.json_of(agent, "promote", "hub-b", "--kubeconfig", admin, *options, expect=expect)

    def claim_on(self, hub, record=RECORD_NAME):
        return hub.records[record].get("status", {}).get("activeController")

    def assert_outbids_the_future(self, outcome):
        self.assertGreater(datetime.fromisoformat(outcome["lastUpdated"]), datetime.fromisoformat(FUTURE))
        self.worker.wait_for("origin", "hub-b")


class TheClaim(PromoteTest):
    def test_it_goes_in_the_status_beside_what_is_there_and_the_worker_follows(self):
        self.hub_b.records.merge_status(RECORD_NAME, registrationStatus="Registered")
        agent = self.follow_hub_a()
        outcome = self.promote(agent)
        self.worker.wait_for("origin", "hub-b")

        self.assertEqual((outcome["records"], outcome["warnings"], outcome["errors"]), ([RECORD_NAME], [], []))
        self.assertLess(abs(datetime.now(UTC) - datetime.fromisoformat(outcome["lastUpdated"])), timedelta(minutes=5))
        claim = {**self.hub_b.claim(), "lastUpdated": outcome["lastUpdated"]}
        record = self.hub_b.records[RECORD_NAME]
        self.assertEqual(record["status"], {"registrationStatus": "Registered", "activeController": claim})
        self.assertNotIn("annotations", record["metadata"])
        self.assertEqual(self.claim_on(self.hub_a), self.hub_a.claim())

    def test_it_goes_in_the_annotation_of_a_kind_without_the_field(self):
        self.config["cluster"] |= {"apiVersion": "v1", "kind": "ConfigMap"}
        for hub in self.hubs:
            hub.config_maps.apply(RECORD_NAME, metadata={"annotations": {"note": "kept"}})
        agent = self.follow_hub_a()
        outcome = self.promote(agent)
        self.worker.wait_for("origin", "hub-b")

        annotations = self.hub_b.config_maps[RECORD_NAME]["metadata"]["annotations"]
        claim = {**self.hub_b.claim(), "lastUpdated": outcome["lastUpdated"]}
        self.assertEqual((json.loads(annotations[CLAIM_ANNOTATION]), annotations["note"]), (claim, "kept"))

    def test_it_outbids_a_claim_dated_in_the_future(self):
        agent = self.follow_hub_a()
        self.hub_a.store_claim({**self.hub_a.claim(), "lastUpdated": FUTURE})
        self.assert_outbids_the_future(self.promote(agent))

    def test_it_outbids_the_claim_that_the_worker_remembers_of_a_hub_that_is_down(self):
        self.hub_a.store_claim({**self.hub_a.claim(), "lastUpdated": FUTURE})
        for hub in self.hubs:
            hub.put("origin", hub.name)
        agent = self.start_agent()
        self.worker.wait_for("origin", "hub-a")
        self.hub_a.relay.cut()

        outcome = self.promote(agent)
        self.assertIn("hub-a", outcome["warnings"][0])
        self.assert_outbids_the_future(outcome)
        self.hub_a.relay.resume()
        agent.wait_for_verdict("hub-a", "Superseded")

    def test_promotions_within_one_second_still_have_an_order(self):
        for hub in self.hubs:
            hub.grant(allow("patch", "clusters/status", RECORD_GROUP))
        agent = self.scenario.new_agent()
        dates = [self.json_of(agent, "promote", hub.name)["lastUpdated"] for hub in self.hubs * 2]
        self.assertEqual(dates, sorted(set(dates)))


class AllRecords(PromoteTest):
    def setUp(self):
        super().setUp()
        self.agent = self.scenario.new_agent()
        for hub in self.hubs:
            hub.records.apply("worker-2", spec={})

    def test_only_with_all_are_other_workers_moved_and_their_claims_outbid(self):
        self.hub_a.store_claim({**self.hub_a.claim(), "lastUpdated": FUTURE}, "worker-2")
        self.promote(self.agent)
        self.assertIsNone(self.claim_on(self.hub_b, "worker-2"))

        outcome = self.promote(self.agent, "--all")
        self.assertEqual(outcome["records"], [RECORD_NAME, "worker-2"])
        self.assertGreater(outcome["lastUpdated"], FUTURE)
        for record in outcome["records"]:
            self.assertEqual(self.claim_on(self.hub_b, record)["lastUpdated"], outcome["lastUpdated"])

    def test_a_record_that_has_moved_away_is_refused_and_the_rest_go_ahead(self):
        self.hub_b.annotate_record(RELOCATE, "move/complete")
        outcome = self.promote(self.agent, "--all", expect=1)
        self.assertEqual(outcome["records"], ["worker-2"])
        self.assertRegex(outcome["errors"][0], f"^{RECORD_NAME}: .*relocated")
        self.assertIsNone(self.claim_on(self.hub_b))


class Refusals(PromoteTest):
    def test_the_agents_credential_may_not_and_the_message_says_what_may(self):
        result = self.run_command(self.scenario.new_agent(), "promote", "hub-b", expect=1)
        self.assertIn("--kubeconfig", result.stderr)
        self.assertIsNone(self.claim_on(self.hub_b))

    def test_a_kubeconfig_for_another_cluster(self):
        agent = self.scenario.new_agent()
        admin = self.hub_a.cluster.admin
        as_configured = self.scenario.folder / "hub-a.kubeconfig"
        self.hub_a.cluster.write_kubeconfig(as_configured, admin.token, self.hub_a.endpoint)
        for kubeconfig in (as_configured, self.hub_a.cluster.admin_kubeconfig, self.worker.cluster.admin_kubeconfig):
            with self.subTest(kubeconfig):
                result = self.run_command(agent, "promote", "hub-b", "--kubeconfig", kubeconfig, expect=2)
                self.assertIn("not hub-b", result.stderr)
        self.assertEqual([self.claim_on(hub) for hub in self.hubs], [None, None])

    def test_a_hub_without_the_record(self):
        self.hub_b.records.delete(RECORD_NAME)
        admin = self.hub_b.cluster.admin_kubeconfig
        result = self.run_command(self.scenario.new_agent(), "promote", "hub-b", "--kubeconfig", admin, expect=1)
        self.assertIn("does not exist", result.stderr)
        self.assertEqual(self.hub_b.records.names(), set())
