"""Beside the real kube-controller-manager. It acts on the whole worker, so these tests run alone."""

from bundles import RBAC, BundleTest, config_map, container_of, job, manifest, web
from test_commands import approve_all

from tools.e2e import exclusive
from tools.lab import allow, wait_for_value, wait_until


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
