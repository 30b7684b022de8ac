"""`check`: would a failover work, and if not, which step fails and what mends it?"""

from datetime import UTC, datetime, timedelta

from test_commands import CommandTest

from tools.lab import allow
from tools.lab.scenario import RECORD_NAME

HUB_STEPS = ["route", "tls", "credential", "permissions", "record", "claim"]
MIRRORED = "ha.kubeslice.io/synced-from"


class CheckTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.scenario.make_hub_a_active()

    def check(self, *options, expect):
        report = self.json_of(self.scenario.new_agent(), "check", *options, expect=expect)
        self.assertEqual(report["ok"], expect == 0)
        return report["steps"]

    def assert_finds(self, result, cluster, step, detail, remedy, *options):
        """That step is the only one that is not fine. Returns the names of the cluster's steps."""
        steps = self.check(*options, expect=1 if result == "failed" else 0)
        found = [each for each in steps if each["result"] != "ok"]
        summary = [(each["result"], each["cluster"], each["step"]) for each in found]
        self.assertEqual(summary, [(result, cluster, step)], found)
        self.assertRegex(found[0]["detail"], detail)
        self.assertRegex(found[0]["remedy"], remedy)
        return [each["step"] for each in steps if each["cluster"] == cluster]

    def use_a_new_account(self, hub):
        identity = hub.cluster.service_account(hub.namespace, "other")
        hub.token_file.write_text(identity.token)
        return identity


class Healthy(CheckTest):
    def test_every_step_of_every_hub_passes_in_order_and_nothing_is_changed(self):
        trails = [site.audit() for site in (*self.hubs, self.worker)]
        steps = self.check(expect=0)
        self.assertEqual({each["result"] for each in steps}, {"ok"})
        for hub, expected in zip(self.hubs, (HUB_STEPS, [*HUB_STEPS, "content"])):
            self.assertEqual([each["step"] for each in steps if each["cluster"] == hub.name], expected)
        self.assertEqual({write for trail in trails for write in trail.writes()}, {"create selfsubjectaccessreviews"})

    def test_the_table_puts_the_remedy_under_its_step(self):
        self.hub_b.relay.cut()
        table = self.run_command(self.scenario.new_agent(), "check", expect=1).stdout
        self.assertRegex(table, r"\ACLUSTER +STEP +RESULT +DETAIL\n")
        self.assertRegex(table, r"\nhub-a +claim +ok +.*\nhub-b +route +failed +.*\n +remedy: ")


class Standby(CheckTest):
    def test_no_route(self):
        self.hub_b.relay.cut()
        self.assertEqual(self.assert_finds("failed", "hub-b", "route", "refused", "firewall"), ["route"])

    def test_no_answer(self):
        self.hub_b.relay.hang()
        self.assert_finds("failed", "hub-b", "route", "time", "firewall")

    def test_the_other_hubs_ca(self):
        self.settings_of(self.hub_b)["caFile"] = str(self.hub_a.cluster.ca_file)
        self.assertEqual(self.assert_finds("failed", "hub-b", "tls", "certificate", "own CA"), HUB_STEPS[:2])

    def test_a_name_that_the_certificate_lacks(self):
        self.settings_of(self.hub_b)["tlsServerName"] = self.hub_a.cluster.private_name
        self.assert_finds("failed", "hub-b", "tls", "name", "tlsServerName")

    def test_the_other_hubs_token(self):
        self.hub_b.token_file.write_text(self.hub_a.identity.token)
        steps = self.assert_finds("failed", "hub-b", "credential", "401", "issue a credential")
        self.assertEqual(steps, HUB_STEPS[:3])

    def test_a_token_that_expires_soon(self):
        path = f"{self.hub_b.objects('v1', 'ServiceAccount').path}/agent/token"
        issued = self.hub_b.cluster.api.request("POST", path, {"spec": {"expirationSeconds": 3600}})["status"]
        self.hub_b.token_file.write_text(issued["token"])
        self.assert_finds("warning", "hub-b", "credential", f"expires {issued['expirationTimestamp']}", "replace")

    def test_a_missing_verb(self):
        rules = [allow("get list watch", "clusters", "controller.kubeslice.io"), allow("get list", "configmaps")]
        self.hub_b.cluster.grant("other", self.use_a_new_account(self.hub_b).user, rules, self.hub_b.namespace)
        denial = f"cannot watch configmaps in {self.hub_b.namespace}"
        self.assert_finds("failed", "hub-b", "permissions", denial, "manifests --hub")

    def test_no_record(self):
        self.hub_b.records.delete(RECORD_NAME)
        self.assert_finds("failed", "hub-b", "record", "does not exist", "register")

    def test_a_frozen_record(self):
        self.hub_b.freeze()
        self.assert_finds("warning", "hub-b", "record", "move/outgoing", "finish or abort")


class Claims(CheckTest):
    def store(self, **fields):
        self.hub_b.store_claim({**self.hub_a.claim(), **fields})

    def test_dated_in_the_future(self):
        self.store(lastUpdated=f"{datetime.now(UTC) + timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}")
        self.assert_finds("failed", "hub-b", "claim", "future", "clock")

    def test_another_endpoint_is_flagged_and_not_dialled(self):
        elsewhere = self.scenario.new_relay(self.hub_a.cluster)
        self.store(endpoint=elsewhere.endpoint)
        self.assert_finds("warning", "hub-b", "claim", elsewhere.endpoint, "update the config")
        self.assertEqual(elsewhere.accepted, 0)

    def test_another_ca(self):
        self.store(caBundle=self.hub_b.claim()["caBundle"])
        self.assert_finds("warning", "hub-b", "claim", "caBundle", "update the config")

    def test_its_own_endpoint_with_another_identity(self):
        self.store(endpoint=self.hub_b.endpoint, activeIdentity="hub-b-7f9c")
        self.assert_finds("failed", "hub-b", "claim", "hub-b-7f9c", "--ha-identity")

    def test_no_configured_hub(self):
        self.store(endpoint="https://hub-c.invalid", activeIdentity="hub-c")
        self.assert_finds("failed", "hub-b", "claim", "no configured hub", "identity")

    def test_no_hub_names_itself(self):
        self.hub_a.store_claim(self.hub_b.claim())
        self.assert_finds("failed", "election", "outcome", "Searching", "promote")

    def test_both_hubs_name_themselves(self):
        self.hub_a.records.merge("worker-1", metadata={"labels": {MIRRORED: "hub-b"}})
        self.hub_b.promote(at=60)
        self.assert_finds("warning", "election", "outcome", "^hub-b .* several", "standby")


class Worker(CheckTest):
    def test_missing_permissions(self):
        identity = self.worker.cluster.service_account(self.worker.home, "other")
        self.worker.cluster.grant("other", identity.user, [allow("*", "*", "*")], self.worker.home)
        self.worker.cluster.write_kubeconfig(self.worker.kubeconfig, identity.token)
        denial = f"cannot .*delete.* configmaps in {self.worker.namespace}"
        self.assert_finds("failed", "worker", "permissions", denial, "`hubtether manifests`")

    def test_a_kind_that_is_not_served(self):
        self.config["sync"] = [self.scenario.mirror_rule("clusters", "controller.kubeslice.io/v1alpha1", "Cluster")]
        self.assert_finds("failed", "worker", "kinds", "Cluster", "CRD")

    def test_corrupt_state(self):
        self.worker.home_config_maps.apply("hubtether-state", data={"state.json": "{"})
        self.assert_finds("failed", "worker", "state", "hubtether-state", "runbook")


class Offline(CheckTest):
    def test_it_dials_nothing(self):
        steps = self.check("--offline", expect=0)
        self.assertEqual({each["cluster"] for each in steps}, {"config", "hub-a", "hub-b", "worker"})
        self.assertEqual([site.relay.accepted for site in (*self.hubs, self.worker)], [0, 0, 0])

    def test_a_missing_token(self):
        self.hub_b.token_file.unlink()
        self.assert_finds("failed", "hub-b", "credential", "hub-b.token", "file", "--offline")

    def test_a_ca_file_with_no_certificate(self):
        file = self.scenario.folder / "empty.crt"
        file.write_text("to be filled in\n")
        self.settings_of(self.hub_b)["caFile"] = str(file)
        self.assert_finds("failed", "hub-b", "tls", "certificate", "file", "--offline")


class Standbys(CheckTest):
    def test_one_that_merely_differs_passes(self):
        self.follow_hub_a()
        content = next(each for each in self.check(expect=0) if each["step"] == "content")
        self.assertEqual((content["cluster"], content["result"]), ("hub-b", "ok"))
        self.assertRegex(content["detail"], "older: 0, lacks: 0, has otherwise: 1")

    def test_one_that_has_older_content_fails_even_when_the_active_is_down(self):
        for hub in self.hubs:
            hub.put("image", "v0")
        self.follow_hub_a()
        self.hub_a.put("image", "v1")
        self.worker.wait_for("image", "v1")
        self.assert_finds("failed", "hub-b", "content", "older: 1, lacks: 0, has otherwise: 1", "rescue hub-b")
        self.hub_a.relay.cut()
        content = next(each for each in self.check(expect=1) if each["step"] == "content")
        self.assertRegex(content["detail"], "older: 1, lacks: 0")

    def test_an_empty_one_is_a_warning_before_the_first_sync_and_then_a_failure(self):
        self.hub_a.put_many(3)
        self.assert_finds("warning", "hub-b", "content", "lacks: 3", "copy")
        self.start_agent().wait_for_count("synced", 3)
        self.assert_finds("failed", "hub-b", "content", "lacks: 3", "diff hub-b")

    def test_a_demoted_kubeslice_hub_that_its_mirror_skips(self):
        self.hub_b.records.merge("worker-1", metadata={"labels": {MIRRORED: "hub-a"}})
        self.assertEqual({each["result"] for each in self.check(expect=0)}, {"ok"})
        for hub in self.hubs:
            hub.store_claim(self.hub_b.claim(at=60))
        self.assert_finds("warning", "hub-a", "mirror", "demoted", "empty its project")
