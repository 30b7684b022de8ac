"""`manifests`: the printed RBAC is small, and the agent can do its whole job with nothing else."""

import re

import yaml
from hive import HiveTest
from kubeslice import KubeSliceTest
from publishing import publish_to_an_operator
from test_commands import CommandTest, approve_all

from tools.lab import allow, wait_for_value, wait_until
from tools.lab.scenario import RECORD_NAME


class ManifestsTest(CommandTest):
    def printed(self, *options):
        return list(yaml.safe_load_all(self.run_command(self.scenario.new_agent(), "manifests", *options).stdout))


class Printed(ManifestsTest):
    def rules(self, *options):
        """The verbs for each (namespace, resource, names)."""
        return {
            (role["metadata"].get("namespace"), *rule["resources"], *rule.get("resourceNames", [])): set(rule["verbs"])
            for role in self.printed(*options)
            for rule in role.get("rules", [])
        }

    def test_a_mirror_gets_its_own_kind_in_its_own_namespace_and_no_more(self):
        read, home, project = {"get", "list", "watch"}, self.worker.home, self.hub_a.namespace
        on_the_worker = {
            (home, "leases"): read | {"create", "update"},
            (home, "configmaps"): read | {"create", "update", "patch", "delete"},
            (home, "secrets", "hubtether-tokens"): read | {"create", "patch"},
            (home, "events"): {"create"},
            (self.worker.namespace, "configmaps"): read | {"create", "patch", "delete"},
        }
        self.assertEqual(self.rules(), on_the_worker)
        self.assertEqual(self.rules("--hub"), {(project, "clusters", RECORD_NAME): read, (project, "configmaps"): read})

    def test_offline_it_dials_nothing_and_derives_the_same_names(self):
        kinds = {"Ingress": "networking.k8s.io/v1", "NetworkPolicy": "networking.k8s.io/v1", "Endpoints": "v1"}
        self.config["sync"] = [self.scenario.mirror_rule(kind.lower(), api, kind) for kind, api in kinds.items()]
        self.config["sync"].append({"name": "spaces", "mirror": {"apiVersion": "v1", "kind": "Namespace"}})
        offline = [self.rules("--offline"), self.rules("--offline", "--hub")]
        self.assertEqual([site.relay.accepted for site in (*self.hubs, self.worker)], [0, 0, 0])
        self.assertEqual(offline, [self.rules(), self.rules("--hub")])
        self.assertIn((None, "namespaces"), offline[0])

    def test_a_user_is_bound_instead_of_the_service_account(self):
        objects = self.printed("--user", "node: one")
        self.assertNotIn("ServiceAccount", [each["kind"] for each in objects])
        subjects = {(subject["kind"], subject["name"]) for each in objects for subject in each.get("subjects", [])}
        self.assertEqual(subjects, {("User", "node: one")})

    def test_a_namespace_is_printed_only_if_it_is_seen_to_be_missing_or_is_asked_for(self):
        def namespaces(*options):
            return {each["metadata"]["name"] for each in self.printed(*options) if each["kind"] == "Namespace"}

        missing, on_one_hub = f"{self.scenario.name}-missing", f"{self.scenario.name}-on-one-hub"
        self.hub_b.cluster.create_namespace(on_one_hub)
        for name, source, target in (("one", missing, missing), ("two", on_one_hub, self.worker.namespace)):
            self.config["sync"].append(
                self.scenario.mirror_rule(name, "v1", "ConfigMap", namespace=source, toNamespace=target)
            )
        self.assertEqual([namespaces(), namespaces("--offline"), namespaces("--hub")], [{missing}, set(), set()])
        for hub in self.hubs:
            hub.grant(allow("get", "namespaces"), cluster_wide=True)
        self.assertEqual(namespaces("--hub"), {missing})
        self.hub_b.relay.cut()
        self.assertEqual(namespaces("--hub"), set())
        self.assertEqual(namespaces("--hub", "--namespaces"), {missing, on_one_hub, self.hub_a.namespace})

    def test_cluster_roles_of_namesakes_on_one_hub_do_not_collide(self):
        self.config["sync"] = [{"name": "hive", "syncSets": {}}]
        names = []
        for namespace in ("north", "south"):
            self.config["cluster"] = {"kind": "ClusterDeployment", "namespace": namespace, "name": "edge"}
            objects = self.printed("--hub", "--offline")
            names += [each["metadata"]["name"] for each in objects if each["kind"] == "ClusterRoleBinding"]
        self.assertEqual(len(set(names)), 2, names)


class LeastPrivilegeTest(ManifestsTest):
    def setUp(self):
        super().setUp()
        self.accounts = []

    def start_with_only_the_printed_roles(self):
        """On the worker and on both hubs. The test fails if the agent is ever refused."""
        for hub in self.hubs:
            hub.token_file.write_text(self.install(hub, "--hub").token)
        self.worker.cluster.write_kubeconfig(self.worker.kubeconfig, self.install(self.worker).token)
        agent = self.scenario.new_agent()
        wait_until("the roles to take effect", lambda: agent.command("check").returncode == 0)

        trails = [cluster.audit(user) for cluster, user in self.accounts]
        self.addCleanup(lambda: self.assertEqual(refusals(trails), []))
        agent.start()
        return agent

    def install(self, site, *options):
        """As `hubtether manifests | kubectl apply -f -`. Returns the printed account."""
        printed = self.run_command(self.scenario.new_agent(), "manifests", *options).stdout
        self.kubectl(site, "apply", "--validate=false", "-f", "-", stdin=printed)
        (account,) = (each["metadata"] for each in yaml.safe_load_all(printed) if each["kind"] == "ServiceAccount")
        identity = site.cluster.service_account(account["namespace"], account["name"])
        self.accounts.append((site.cluster, identity.user))
        return identity

    def would_change(self, agent, hub):
        report = self.json_of(agent, "diff", hub.name, expect=1)
        self.assertEqual(report["errors"], [])
        return {(each["action"], re.match(r"\w+", each["object"])[0]) for each in report["changes"]}


def refusals(trails):
    return [each.uri for trail in trails for each in trail.requests() if each.status == 403]


class Enough(LeastPrivilegeTest):
    def setUp(self):
        super().setUp()
        self.scenario.make_hub_a_active()

    def test_for_a_downward_mirror_with_its_requests_and_events(self):
        for hub in self.hubs:
            hub.put("origin", hub.name)
        self.hub_a.put("only-on-hub-a", "1")
        agent = self.start_with_only_the_printed_roles()
        self.worker.wait_for("only-on-hub-a", "1")
        self.worker.wait_for("origin", "hub-a")
        self.worker.config_maps.apply("origin", data={"value": "drift"})
        self.worker.wait_for("origin", "hub-a")
        self.assertEqual(self.would_change(agent, self.hub_b), {("change", "ConfigMap"), ("prune", "ConfigMap")})

        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        agent.wait_for_count("held", 1)
        self.assertEqual(approve_all(agent).returncode, 0)
        self.worker.wait_for("only-on-hub-a", None)
        wait_until("an Event", lambda: self.worker.events("HubSwitched"))

    def test_for_reports_and_renewal_and_with_namespaces_that_do_not_exist_yet(self):
        target = f"{self.scenario.name}-new"
        self.config["sync"][0]["mirror"]["toNamespace"] = target
        self.config["report"] = self.config["worker"]["renew"] = True
        for hub in self.hubs:
            self.settings_of(hub)["renew"] = True
        self.hub_a.put("origin", "hub-a")
        agent = self.start_with_only_the_printed_roles()
        wait_until("the copy", lambda: self.worker.cluster.objects("v1", "ConfigMap", target).get("origin"))
        wait_until("a report", self.hub_b.objects("coordination.k8s.io/v1", "Lease").names)
        wait_until("three renewals", lambda: agent.log().count("renewed the token") == 3)
        wait_until("the Secret", self.worker.cluster.objects("v1", "Secret", self.worker.home).names)

    def test_for_an_upward_mirror(self):
        up = {"direction": "up", "namespace": self.worker.namespace, "toNamespace": self.hub_a.namespace}
        self.config["sync"] = [self.scenario.mirror_rule("reports", "v1", "ConfigMap", **up)]
        for name in ("health", "short-lived"):
            self.worker.config_maps.apply(name, data={"value": "1"})
        agent = self.start_with_only_the_printed_roles()
        self.hub_a.wait_for("short-lived", "1")
        self.worker.config_maps.delete("short-lived")
        self.hub_a.wait_for("short-lived", None)
        self.run_command(agent, "diff", "hub-b")  # It speaks only of the worker.
        self.hub_b.promote(at=60)
        self.hub_b.wait_for("health", "1")

    def test_for_a_mirror_of_roles_that_grant_more_than_the_agent_has(self):
        rbac, kinds = "rbac.authorization.k8s.io/v1", ("Role", "RoleBinding")
        rules = [self.scenario.mirror_rule(kind.lower(), rbac, kind, labelSelector="copy") for kind in kinds]
        self.config["sync"] = rules
        self.hub_a.cluster.grant("readers", "reader", [allow("get", "secrets")], self.hub_a.namespace)
        for kind in kinds:
            self.hub_a.objects(rbac, kind).merge("readers", metadata={"labels": {"copy": "yes"}})
        self.start_with_only_the_printed_roles()
        for kind in kinds:
            wait_until(f"the {kind}", lambda: self.worker.objects(rbac, kind).get("readers"))

    def test_for_publish(self):
        deployments = publish_to_an_operator(self)
        del self.config["sync"]
        agent = self.start_with_only_the_printed_roles()
        before = wait_until("the Secret", lambda: self.worker.secrets.get("hub"))["data"]
        agent.wait_until_settled()
        generation = deployments["operator"]["metadata"]["generation"]
        self.run_command(agent, "diff", "hub-b")

        self.hub_b.promote(at=60)
        wait_for_value("the generation", lambda: deployments["operator"]["metadata"]["generation"], generation + 1)
        self.assertNotEqual(self.worker.secrets["hub"]["data"]["token"], before["token"])


class EnoughForKubeSlice(LeastPrivilegeTest, KubeSliceTest):
    def test_down_up_and_across_a_switch(self):
        self.project.put_everything()
        self.standby.put_everything()
        self.standby.put_slice(ceiling=2000)
        self.put_export()
        agent = self.start_with_only_the_printed_roles()
        self.wait_for_sync()
        wait_for_value("the export", lambda: self.exported(self.project), ["10.1.1.5"])
        wait_until("the record's conditions", self.project.reasons)
        self.assertIn(("change", "Slice"), self.would_change(agent, self.hub_b))

        self.hub_b.promote(at=60)
        self.wait_for_sync(ceiling=2000)
        wait_for_value("the export", lambda: self.exported(self.standby), ["10.1.1.5"])
        self.standby.imports.delete("db")
        wait_for_value("the import", lambda: self.imports.get("db"), None)


class EnoughForSyncSets(LeastPrivilegeTest, HiveTest):
    def test_sets_secrets_and_the_report(self):
        self.hub_a.secrets.apply("pull", data={"k": "b25l"})
        self.hive.put("base", self.config_map("plain"), secretMappings=[self.secret_mapping("pull", "copy")])
        self.hive.put_selector_set(self.config_map("fleet"))
        self.other_hive.add_record()
        self.other_hive.put("base", self.config_map("plain", "2"))
        rules = [rule for each in self.printed("--hub") for rule in each.get("rules", [])]
        self.assertEqual([rule["resourceNames"] for rule in rules if rule["resources"] == ["secrets"]], [["pull"]])
        agent = self.start_with_only_the_printed_roles()
        self.hive.wait_for_results(base="Success")
        self.worker.wait_for("fleet", "1")
        self.assertEqual(self.worker.secrets["copy"]["data"], {"k": "b25l"})
        expected = {("change", "ConfigMap"), ("prune", "ConfigMap"), ("prune", "Secret")}
        self.assertEqual(self.would_change(agent, self.hub_b), expected)
