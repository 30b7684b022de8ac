"""How the record is found, and where its claim is read from."""

import json

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, wait_until
from tools.lab.scenario import RECORD_NAME

CLAIM = "hubtether.io/active-controller"


class Records(EndToEndTest):
    def test_a_config_map_with_the_claim_in_an_annotation(self):
        self.config["cluster"] |= {"apiVersion": "v1", "kind": "ConfigMap"}
        for hub in self.hubs:
            hub.config_maps.apply(RECORD_NAME, metadata={"annotations": {CLAIM: json.dumps(self.hub_b.claim())}})
        agent = self.start_agent()
        agent.wait_for_phase("Following", "hub-b")
        self.hub_a.config_maps.annotate(RECORD_NAME, CLAIM, json.dumps(self.hub_a.claim(at=60)))
        agent.wait_for_phase("Following", "hub-a")

    def test_a_cluster_scoped_record(self):
        self.config["cluster"] |= {"apiVersion": "v1", "kind": "Namespace", "name": self.hub_a.namespace}
        for hub in self.hubs:
            hub.grant(allow("get list watch", "namespaces"), cluster_wide=True)
            hub.cluster.objects("v1", "Namespace").annotate(hub.namespace, CLAIM, json.dumps(self.hub_b.claim()))
        self.start_agent().wait_for_phase("Following", "hub-b")

    def test_the_annotation_is_ignored_once_the_field_has_been_seen(self):
        agent = self.follow_hub_a()
        agent.wait_for_verdict("hub-b", "Standby")
        self.hub_b.annotate_record(CLAIM, json.dumps(self.hub_b.claim(at=60)))
        self.hub_b.store_claim(None)
        agent.wait_for_verdict("hub-b", "NoClaim")
        keeps_value("the phase", agent.phase, ("Following", "hub-a"), 1)

    def test_a_selector_must_match_exactly_one_record(self):
        del self.config["cluster"]["name"], self.config["hubs"][1]
        self.config["cluster"]["labelSelector"] = "site=north"
        self.hub_a.promote()
        agent = self.start_agent()
        agent.wait_for_verdict("hub-a", "NoRecord")
        self.assertIn("site=north", agent.hub("hub-a")["detail"])

        self.hub_a.records.merge(RECORD_NAME, metadata={"labels": {"site": "north"}})
        agent.wait_for_phase("Following", "hub-a")

        self.hub_a.records.apply("twin", metadata={"labels": {"site": "north"}})
        agent.wait_for_phase("Searching")
        wait_until("the surplus record to be named", lambda: "twin" in agent.hub("hub-a")["detail"])

        self.hub_a.records.delete("twin")
        agent.wait_for_phase("Following", "hub-a")
