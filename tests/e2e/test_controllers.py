"""Beside the real kube-controller-manager. It acts on the whole worker, so these tests run alone."""

from bundles import RBAC, BundleTest, config_map, container_of, job, manifest, web
from test_commands import approve_all

from tools.e2e import exclusive
from tools.lab import allow, keeps_value, wait_for_value, wait_until


@exclusive
class Controllers(BundleTest):
    def run_controllers(self, *names):
        self.enterContext(self.fleet.worker.controllers(*(f"{name}-controller" for name in names)))

    def test_the_autoscaler_keeps_its_replicas_through_an_update_and_a_switch(self):
        self.run_controllers("horizontal-pod-autoscaler", "deployment")
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        scaler = manifest(
            "autoscaling/v1",
            "HorizontalPodAutoscaler",
            "web",
            spec={"minReplicas": 4, "maxReplicas": 9, "scaleTargetRef": target},
        )
        self.put_bundle(web(container={"image": "web:3"}, replicas=2), scaler, config_map("revision"), hub=self.hub_b)
        self.ship(web(replicas=1), scaler)
        wait_for_value("the replicas", lambda: self.deployments["web"]["spec"]["replicas"], 4)
        with self.deployments.watch() as events:
            self.ship(web(container={"image": "web:2"}, replicas=1), scaler)
            self.hub_b.promote(at=60)
            for event in events:
                self.assertEqual(event["object"]["spec"]["replicas"], 4)
                if container_of(event["object"])["image"] == "web:3":
                    break
        self.assert_at_rest()

    def test_a_manifest_that_was_exported_from_another_cluster_starts_no_fight(self):
        revision = "deployment.kubernetes.io/revision"
        self.run_controllers("deployment")
        exported = {**web({revision: "7"}), "status": {"replicas": 3}}
        exported["metadata"] |= {"uid": "0" * 32, "resourceVersion": "7", "generation": 7}
        self.ship(exported)
        wait_for_value("the revision", lambda: self.deployments["web"]["metadata"]["annotations"].get(revision), "1")
        self.assert_at_rest()

    def test_a_job_with_a_ttl_runs_once_for_each_content(self):
        def runs():
            return sum(each.is_write and each.resource == "jobs" and each.status == 201 for each in trail.requests())

        def migration(image):
            return job(image, completions=0, ttlSecondsAfterFinished=0)  # It is complete with no pod.

        def wait_for_runs(count):
            wait_for_value(
                "(runs, Jobs)", lambda: (runs(), self.worker.objects("batch/v1", "Job").names()), (count, set())
            )

        self.run_controllers("job", "ttl-after-finished", "garbage-collector")
        trail = self.worker.audit()
        self.put_bundle(migration("migrate:1"), config_map("revision", "lagging"), hub=self.hub_b)
        for count, image in enumerate(("migrate:1", "migrate:2"), 1):
            self.put_bundle(migration(image), config_map("revision", image))
            self.agent = self.agent or self.start_agent()
            wait_for_runs(count)
            self.assert_at_rest()
        self.assertEqual(self.agent.command("diff", "hub-a").returncode, 0)
        self.hub_b.promote(at=60)
        self.agent.wait_for_phase("Following", "hub-b")
        self.settle()
        self.assert_at_rest()
        self.assertEqual(runs(), 2)

    def test_an_aggregated_role_keeps_the_rules_of_the_worker(self):
        def role(**labels):
            selectors = [{"matchLabels": {"into": name}}]
            whole = manifest(
                f"{RBAC}/v1", "ClusterRole", name, rules=[], aggregationRule={"clusterRoleSelectors": selectors}
            )
            whole["metadata"]["labels"] = labels
            return whole

        name, roles, rules = (
            self.scenario.name,
            self.fleet.worker.objects(f"{RBAC}/v1", "ClusterRole"),
            [allow("get", "pods")],
        )
        self.run_controllers("clusterrole-aggregation")
        roles.apply(f"{name}-part", metadata={"labels": {"into": name}}, rules=rules)
        self.ship(role())
        wait_for_value("the rules", lambda: roles[name]["rules"], rules)
        with roles.watch() as events:
            self.ship(role(tier="gold"))
            changed = next(event["object"] for event in events if event["object"]["metadata"]["name"] == name)
        self.assertEqual((changed["metadata"]["labels"]["tier"], changed["rules"]), ("gold", rules))
        self.assert_at_rest()

        parts = [manifest(f"{RBAC}/v1", "ClusterRole", f"{name}-{each}", rules=[allow("get", each)]) for each in "abcd"]
        for part in parts:
            part["metadata"]["labels"] = {"into": name}
        self.ship(role(), *parts)
        wait_for_value("the rules", lambda: len(roles[name]["rules"]), 5)
        trail = self.worker.audit()
        self.ship()
        self.assertEqual([each for each in self.writes(trail) if "delete" in each][0], f"delete clusterroles {name}")
        keeps_value("the role", lambda: roles.get(name), None, 1)

    def test_a_recreated_statefulset_or_custom_resource_keeps_its_pods_and_claims(self):
        def database(size, **spec):
            claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
            spec = web(**spec)["spec"] | {
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
            }
            return manifest("apps/v1", "StatefulSet", "db", spec=spec)

        def dependents():
            found = pods.items() + claims.items()
            return {each["metadata"]["uid"]: each["metadata"].get("deletionTimestamp") for each in found}

        def owner_of(objects, name):
            return next(iter((objects.get(name) or {}).get("metadata", {}).get("ownerReferences", [])), {}).get("uid")

        pods, claims = (self.worker.objects("v1", kind) for kind in ("Pod", "PersistentVolumeClaim"))
        sets = self.worker.objects("apps/v1", "StatefulSet")
        immutable = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
        self.fleet.worker.install(self.gauge_definition({"unit": immutable}))
        self.run_controllers("statefulset", "garbage-collector")
        self.options["recreate"] = True
        self.ship(database("1Gi"), self.gauge(unit="bar"))
        first = wait_until("the set to own its claim", lambda: owner_of(claims, "data-db-0"))
        wait_until("its pod", lambda: owner_of(pods, "db-0"))
        gauge = self.gauges()["g"]
        owner = {"apiVersion": gauge["apiVersion"], "kind": "Gauge", "name": "g", "uid": gauge["metadata"]["uid"]}
        template = database("1Gi")["spec"]["volumeClaimTemplates"][0]["spec"]
        claims.create("readings", metadata={"ownerReferences": [owner]}, spec=template)
        before = dependents()

        self.ship(database("2Gi"), self.gauge(unit="psi"))
        self.assertEqual(self.gauges()["g"]["spec"], {"unit": "psi"})
        self.assertNotEqual(sets["db"]["metadata"]["uid"], first)
        wait_for_value("the pod's owner", lambda: owner_of(pods, "db-0"), sets["db"]["metadata"]["uid"])
        self.ship(database("2Gi", app="other"), self.gauge(unit="psi"), failed=1)
        self.problem("would not take over its pods")
        keeps_value("the pods and claims", dependents, before, 1)

    def test_the_garbage_collector_takes_what_a_pruned_or_recreated_object_owned(self):
        def selected():
            return [
                each["spec"]["selector"]["matchLabels"]["app"]
                for each in self.worker.objects("apps/v1", "ReplicaSet").items()
            ]

        self.run_controllers("deployment", "garbage-collector")
        self.options["recreate"] = True
        for app in ("web", "shop"):
            self.ship(web(app=app))
            wait_for_value("the ReplicaSets", selected, [app])
        self.ship()
        wait_for_value("the ReplicaSets", selected, [])

    def test_a_namespace_comes_back_if_deleted_by_hand_and_goes_only_when_approved(self):
        name, namespaces = f"{self.worker.namespace}-shop", self.fleet.worker.objects("v1", "Namespace")
        inside = config_map("inside")
        inside["metadata"]["namespace"] = name
        contents = self.fleet.worker.objects("v1", "ConfigMap", name)
        self.run_controllers("namespace")
        self.ship(manifest("v1", "Namespace", name), inside)
        uid = contents["inside"]["metadata"]["uid"]
        namespaces.delete(name)
        wait_until("a new copy", lambda: (copy := contents.get("inside")) and copy["metadata"]["uid"] != uid, 60)

        self.ship()
        self.agent.wait_for_count("held", 2)
        self.assertEqual(approve_all(self.agent, "--cascading").returncode, 0)
        wait_for_value("the Namespace", lambda: namespaces.get(name), None, 60)
        self.agent.wait_for_count("objects", 1)
