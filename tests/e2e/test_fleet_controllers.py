"""The fleet commands on KubeSlice and Hive hubs, whose own controllers keep the records."""

from base64 import b64decode

from fleets import RBAC, FleetTest, status_as
from hive import CLUSTER as EDGE
from hive import GROUP, HiveTest
from kubeslice import CLUSTER, CONTROLLER, KubeSliceTest

from tools.lab import RELOCATE, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

MIRRORED = {"ha.kubeslice.io/synced-from": "hub-a"}


class KubeSlice(FleetTest, KubeSliceTest):
    def setUp(self):
        super().setUp()
        self.operator.namespace = self.hub_a.namespace
        self.operator.fleet_file["cluster"] = {
            "apiVersion": f"{CONTROLLER}/v1alpha1",
            "kind": "Cluster",
            "namespace": self.hub_a.namespace,
        }
        self.operator.fleet_file["sync"] = self.config["sync"]

    def test_a_registered_cluster_syncs_and_fails_over_and_only_its_claim_is_ever_written(self):
        for project, ceiling in ((self.project, 1000), (self.standby, 2000)):
            project.put_everything()
            project.put_slice(ceiling)
        before = [hub.records[CLUSTER] for hub in self.hubs]
        self.assertRegex(self.operator.enroll(CLUSTER).stderr, "every worker can reach all .*secrets")
        self.assertEqual([hub.records[CLUSTER] for hub in self.hubs], before)
        agent = self.launch(CLUSTER)
        self.wait_for_sync()
        self.wait_until_well()
        self.assertEqual(agent.command("check").returncode, 0)

        self.hub_a.records.apply("other", spec={})
        path = f"{self.hub_a.records.path}/other/status"
        self.assertEqual(status_as(self.hub_a.cluster, self.token_of(CLUSTER, self.hub_a), "PATCH", path, {}), 403)
        self.assertIn("left as they are: other", self.fleet_command("promote", "hub-b", "--yes").stderr)
        self.wait_for_sync(ceiling=2000)
        self.fleet_command("remove", CLUSTER, "--yes")
        for hub, record in zip(self.hubs, before):
            self.assertEqual(hub.records[CLUSTER]["status"]["activeController"]["activeIdentity"], "hub-b")
            self.assertEqual(hub.records[CLUSTER]["metadata"]["uid"], record["metadata"]["uid"])

    def test_a_new_cluster_is_registered_with_the_claim_and_left_to_the_mirror_where_that_runs(self):
        self.operator.enroll("east")
        claims = [hub.records["east"]["status"]["activeController"] for hub in self.hubs]
        self.assertEqual(claims, [self.hub_a.claim()] * 2)

        self.hub_b.records.merge(CLUSTER, metadata={"labels": MIRRORED})
        self.assertIn("until KubeSlice's mirror copies it", self.operator.enroll("west").stdout)
        self.assertIsNone(self.hub_b.records.get("west"))
        labels = {**self.hub_a.records["west"]["metadata"]["labels"], **MIRRORED}
        self.hub_b.records.apply("west", metadata={"labels": labels}, spec={})
        self.fleet_command("set", "west", "--value", "zone=north")
        self.assertEqual([self.attributes_on(hub, "west")[1] for hub in self.hubs], [{"zone": "north"}] * 2)
        fence = Answer.refusal(403, "Forbidden")
        self.intercept_operator(self.hub_b, lambda request: fence if request.method == "PATCH" else None)
        self.fleet_command("set", "west", "--value", "zone=south")
        self.assertEqual(self.attributes_on(self.hub_a, "west")[1], {"zone": "south"})
        self.fleet_command("remove", "west", "--yes")
        self.assertEqual([hub.records.get("west") is None for hub in self.hubs], [True, True])

    def test_after_a_failover_the_mirrors_copy_and_the_demoted_hubs_original_are_removed(self):
        for worker in ("east", CLUSTER):
            self.operator.enroll(worker)
        self.launch(CLUSTER)
        self.hub_a.records.merge("east", metadata={"finalizers": [f"{CONTROLLER}/cluster-finalizer"]})
        self.hub_b.records.merge("east", metadata={"labels": MIRRORED})
        for record in ("east", CLUSTER):
            self.hub_b.store_claim(self.hub_b.claim(at=60), record)
        self.assertIn("east is removed", self.fleet_command("remove", "east", "--yes").stdout)
        self.assertEqual([hub.records.get("east") for hub in self.hubs], [None, None])
        wait_for_value("whom it follows", self.follows, {CLUSTER: "hub-b"})
        self.wait_until_well()
        self.fleet_command("promote", "hub-a", "--yes")

    def test_the_actives_finalizers_are_left_to_its_controller(self):
        self.operator.enroll("east")
        finalizers = [f"{CONTROLLER}/cluster-finalizer"]
        self.hub_a.records.merge("east", metadata={"finalizers": finalizers})
        self.fleet_command("remove", "east", "--yes", "--timeout", "0s", expect=1)
        self.assertEqual(self.hub_a.records["east"]["metadata"]["finalizers"], finalizers)

    def test_also_for_a_worker_that_was_moved_alone(self):
        for worker in ("east", CLUSTER):
            self.operator.enroll(worker)
        finalizers = [f"{CONTROLLER}/cluster-finalizer"]
        self.hub_a.records.merge("east", metadata={"finalizers": finalizers})
        self.hub_b.store_claim(self.hub_b.claim(at=60), "east")
        self.fleet_command("remove", "east", "--yes", "--timeout", "0s", expect=1)
        self.assertEqual(self.hub_a.records["east"]["metadata"]["finalizers"], finalizers)

    def test_a_token_that_is_published_has_the_stock_workers_rights(self):
        self.operator.fleet_file |= {
            "sync": [],
            "publish": [{"secret": {"namespace": self.worker.namespace, "name": "hub"}}],
        }
        self.operator.enroll(CLUSTER)
        token, gateways = self.token_of(CLUSTER, self.hub_a), self.project.gateways.path
        wait_for_value("the answer", lambda: status_as(self.hub_a.cluster, token, "GET", gateways), 200)
        self.assertEqual(status_as(self.hub_a.cluster, token, "PATCH", f"{self.hub_a.records.path}/{CLUSTER}", {}), 200)

    def test_an_update_writes_no_object_and_publishes_the_rotated_token(self):
        self.operator.fleet_file["publish"] = [{"secret": {"namespace": self.worker.namespace, "name": "hub"}}]
        for project in (self.project, self.standby):
            project.put_everything()
            project.put_slice(1000)
        self.operator.enroll(CLUSTER)
        agent = self.launch(CLUSTER)
        self.wait_for_sync()
        self.wait_until_well()
        trail = self.worker.cluster.audit(f"system:serviceaccount:{self.operator.home_of(CLUSTER)}:hubtether")
        self.operator.fleet_file["prune"] = {"hold": "1h"}
        self.fleet_command("update", "--rotate", "--yes")

        def answer_to(token):
            return status_as(self.hub_a.cluster, token, "GET", self.project.gateways.path)

        self.assertIn(answer_to(self.token_of(CLUSTER, self.hub_a)), (401, 403))
        wait_for_value(
            "the answer", lambda: answer_to(b64decode(self.worker.secrets["hub"]["data"]["token"]).decode()), 200
        )
        agent.wait_until_settled()
        self.wait_until_well()
        written = {
            each.name for each in trail.requests() if each.is_write and each.namespace != self.operator.home_of(CLUSTER)
        }
        self.assertEqual(written - {""}, {"hub"})

    def test_a_standby_that_forbids_one_of_the_rules_lists_is_a_finding(self):
        self.operator.enroll(CLUSTER)
        roles = self.hub_b.objects(RBAC, "Role")
        rules = [
            rule for rule in roles[f"hubtether-{CLUSTER}"]["rules"] if rule["resources"] != ["workerserviceimports"]
        ]
        roles.merge(f"hubtether-{CLUSTER}", rules=rules)
        self.launch(CLUSTER)
        wait_until("the finding", lambda: "workerserviceimports" in str(self.problems()))


class Hive(FleetTest, HiveTest):
    """Each cluster has a namespace of its own, as is usual with Hive."""

    def setUp(self):
        super().setUp()
        self.name = f"{self.scenario.name}-edge"
        self.operator.namespace = self.name
        self.operator.fleet_file["cluster"] = {
            "apiVersion": f"{GROUP}/v1",
            "kind": "ClusterDeployment",
            "namespace": "${worker}",
        }
        self.operator.fleet_file["sync"] = self.config["sync"]

    def install_on(self, hub):
        hub.cluster.create_namespace(self.name)
        spec = {"clusterDeploymentRefs": [{"name": self.name}], "resources": [self.config_map("origin", hub.name)]}
        hub.cluster.objects(f"{GROUP}/v1", "SyncSet", self.name).apply("base", spec=spec)
        return self.operator.records(hub).create(self.name, spec=self.hive.records[EDGE]["spec"])

    def own_problems(self):
        """Every scenario's workers are in this fleet, if their namespaces bear their names."""
        return self.operator.rows()[self.name]["problems"]

    def test_no_cluster_deployment_is_made_and_a_relocation_is_followed(self):
        self.operator.add_context(self.name)
        result = self.fleet_command("enroll", self.name, "--out", self.operator.folder / self.name, expect=1)
        self.assertIn("with Hive first", result.stderr)
        self.assertIsNone(self.hub_a.cluster.objects("v1", "Namespace").get(self.name))

        record = self.install_on(self.hub_a)
        self.operator.enroll(self.name)
        self.assertEqual([self.operator.records(hub).get(self.name) for hub in self.hubs], [record, None])
        self.assertEqual(self.fleet_json("set", self.name, "--value", "zone=north")["warnings"], [])
        self.assertEqual(self.attributes_on(self.hub_a, self.name)[1], {"zone": "north"})
        record = self.operator.records(self.hub_a)[self.name]
        self.launch(self.name)
        self.worker.wait_for("origin", "hub-a")
        wait_for_value("its problems", self.own_problems, [])
        self.assertIn(
            "ClusterRelocate", self.fleet_command("promote", "hub-b", "--yes", "--workers", self.name, expect=1).stdout
        )

        self.fleet_command("promote", "hub-a", "--yes", "--workers", self.name)
        self.assertEqual(self.operator.records(self.hub_a)[self.name], record)

        self.operator.records(self.hub_a).annotate(self.name, RELOCATE, "move/complete")
        moved = self.install_on(self.hub_b)
        self.worker.wait_for("origin", "hub-b")
        wait_for_value("its hub", lambda: (self.follows()[self.name], self.own_problems()), ("hub-b", []))
        self.fleet_command("remove", self.name, "--yes")
        self.assertEqual(self.operator.records(self.hub_b)[self.name], moved)
        self.assertEqual([self.enrolled_objects(cluster, self.name) for cluster in self.fleet.clusters], [{}] * 3)

    def test_it_may_read_only_the_secrets_that_its_sets_map_or_its_config_names(self):
        def readable(hub):
            token, path = self.token_of(self.name, hub), f"/api/v1/namespaces/{self.name}/secrets"
            return {name for name in names if status_as(hub.cluster, token, "GET", f"{path}/{name}") != 403}

        def map_secret(name, cluster=self.name):
            spec = {"clusterDeploymentRefs": [{"name": cluster}], "secretMappings": [self.secret_mapping(name, name)]}
            self.hub_a.cluster.objects(f"{GROUP}/v1", "SyncSet", self.name).apply(name, spec=spec)

        self.install_on(self.hub_a)
        names = ("aws-creds", "anothers", "pull", "named", "later")
        for name in names:
            self.hub_a.cluster.objects("v1", "Secret", self.name).apply(name, data={"k": "b25l"})
        map_secret("pull")
        map_secret("anothers", cluster="other")
        self.hub_a.secrets.apply("shared", data={"k": "b25l"})
        shared = self.secret_mapping("shared", "shared")
        shared["sourceRef"]["namespace"] = self.hub_a.namespace
        self.hive.put_selector_set(secretMappings=[shared])
        labels = self.hive.records[EDGE]["metadata"]["labels"]
        self.operator.records(self.hub_a).merge(self.name, metadata={"labels": labels})
        self.operator.fleet_file["sync"][0]["syncSets"] = {"secrets": [{"name": "named"}]}
        self.operator.enroll(self.name)
        agent = self.launch(self.name)
        wait_until("the copies", lambda: self.worker.secrets.names() == {"pull", "shared"})
        self.assertEqual([readable(hub) for hub in self.hubs], [{"pull", "named"}] * 2)

        map_secret("later")
        wait_until("the finding", lambda: f"Secret {self.name}/later cannot be read" in str(self.own_problems()))
        self.assertIn(f"cannot get, list, watch secrets later in {self.name}", agent.command("check").stdout)
        self.operator.enroll(self.name)
        wait_until("the copy", lambda: self.worker.secrets.get("later"))
        self.assertEqual(agent.command("check").returncode, 0)

        self.operator.fleet_file["sync"].append({"name": "all", "mirror": {"apiVersion": "v1", "kind": "Secret"}})
        self.assertIn(f"every Secret in {self.name}", self.operator.enroll(self.name, "-o", "json").stdout)

    def test_an_update_grants_a_newly_mapped_secret_and_makes_no_cluster_deployment(self):
        self.install_on(self.hub_a)
        self.operator.enroll(self.name)
        self.launch(self.name)
        self.worker.wait_for("origin", "hub-a")
        self.hub_a.cluster.objects("v1", "Secret", self.name).apply("pull", data={"k": "b25l"})
        spec = {"clusterDeploymentRefs": [{"name": self.name}], "secretMappings": [self.secret_mapping("pull", "pull")]}
        self.hub_a.cluster.objects(f"{GROUP}/v1", "SyncSet", self.name).apply("pull", spec=spec)
        wait_until("the finding", lambda: "pull cannot be read" in str(self.own_problems()))
        self.fleet_command("update", "--rotate", "--yes", "--workers", self.name)
        wait_until("the copy", lambda: self.worker.secrets.get("pull"))
        self.assertIsNone(self.operator.records(self.hub_b).get(self.name))
        for hub in self.hubs:
            names = {name for _, _, name in self.enrolled_objects(hub.cluster, self.name)}
            self.assertEqual({name.startswith(f"hubtether-{self.name}.") for name in names}, {True})
        wait_for_value("its problems", self.own_problems, [])

    def test_a_standby_whose_set_is_broken_or_gone_is_behind_although_nothing_would_be_pruned(self):
        for hub in self.hubs:
            self.install_on(hub)
        self.operator.enroll(self.name)
        self.launch(self.name)
        sets = self.hub_b.cluster.objects(f"{GROUP}/v1", "SyncSet", self.name)
        spec = sets["base"]["spec"]
        broken = {**spec, "resources": [{"apiVersion": "v1", "kind": "ConfigMap"}]}
        for spoil in (lambda: sets.apply("base", spec=broken), lambda: sets.delete("base")):
            sets.apply("base", spec=spec)
            wait_for_value("its problems", self.own_problems, [])
            spoil()
            wait_until("the finding", lambda: "hub-b is behind: it lacks 1 object" in str(self.own_problems()))

    def test_a_standby_that_forbids_the_selector_sets_is_a_finding(self):
        for hub in self.hubs:
            self.install_on(hub)
        self.operator.enroll(self.name)
        self.hub_b.cluster.objects(RBAC, "ClusterRoleBinding").delete(f"hubtether-{self.name}:{self.name}")
        self.launch(self.name)
        wait_until("the finding", lambda: "selectorsyncsets" in str(self.own_problems()))
