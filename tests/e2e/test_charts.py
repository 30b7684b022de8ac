"""What `helm template` prints arrives, changes and leaves as Helm's users expect."""

import base64
import gzip

from bundles import BundleTest, config_map, container_of, job, manifest, web
from test_commands import approve_all

from tools.lab import keeps_value, wait_for_value, wait_until

VOLUME = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def hook(events, image, **annotations):
    return job(image, {"helm.sh/hook": events, **annotations})


def reading(name, **container):
    return config_map(name), web(container={"envFrom": [{"configMapRef": {"name": name}}], **container})


class Charts(BundleTest):
    def test_only_install_and_upgrade_hooks_run_and_once_for_each_content(self):
        def runs():
            writes = (each for each in trail.requests() if each.is_write and each.resource == "jobs")
            return sum(each.status == 201 for each in writes)

        jobs, trail = self.worker.objects("batch/v1", "Job"), self.worker.audit()
        uninstall = hook("pre-delete", "uninstall")
        uninstall["metadata"]["name"] = "uninstall"
        contents = [hook("pre-upgrade", "m:1"), hook("pre-upgrade", "m:2"), hook("pre-upgrade", "m:2", chart="3")]
        for count, migration in enumerate(contents, 1):
            self.ship(uninstall, migration)
            wait_for_value("(runs, Jobs)", lambda: (runs(), jobs.names()), (count, {"migrate"}))
        self.assertEqual((self.problem("pre-delete")["state"], self.agent.count("skipped")), ("skipped", 1))
        self.assertRegex(self.agent.command("status").stdout, "uninstall +skipped")

        jobs.delete("migrate")
        self.assert_at_rest()
        self.ship(hook("pre-upgrade", "m:4"))
        self.ship(contents[0])
        self.assertEqual((runs(), jobs.names()), (4, set()))

    def test_what_a_chart_or_the_live_object_says_to_keep_is_not_pruned(self):
        self.ship(config_map("chart", annotations={"helm.sh/resource-policy": "keep"}), config_map("live"), web())
        self.worker.config_maps.annotate("live", "helm.sh/resource-policy", "keep")
        self.ship()
        wait_for_value("the Deployments", self.deployments.names, set())
        self.assert_at_rest()
        self.assertEqual(self.worker.config_maps.names(), {"chart", "live", "revision"})

    def test_an_empty_render_and_a_bundle_that_is_made_again_lose_nothing(self):
        self.config["prune"] = {}
        self.ship(web())
        trail = self.worker.audit()
        empty = {"shop.yaml.gz": base64.b64encode(gzip.compress(b"")).decode()}
        self.hub_a.config_maps.merge("shop", data=None, binaryData=empty)
        self.problem("shop.yaml.gz: it has no manifest")
        self.hub_a.config_maps.delete("shop")
        self.agent.wait_for_count("held", 2)
        self.worker.keeps("revision", "1")
        self.put_bundle(web(), config_map("revision"))
        self.agent.wait_for_count("held", 0)
        self.assert_at_rest(trail)

    def test_a_bundle_that_is_made_again_from_a_failed_render_loses_nothing(self):
        self.config["prune"] = {"hold": "3s"}
        self.put_bundle(config_map("other"), name="other")
        self.ship(config_map("a"))
        self.agent.command("pause")
        self.hub_a.config_maps.delete("shop")
        self.agent.wait_for_count("held", 2)
        self.put_bundle("")
        self.problem("has no manifest")
        self.agent.command("resume")
        self.worker.keeps("a", "1", 5)

    def test_a_bundle_of_nothing_but_skipped_hooks_is_held_like_a_deleted_one(self):
        self.config["prune"] = {}
        self.ship(config_map("a"))
        self.put_bundle(hook("test", "test"))
        self.agent.wait_for_count("held", 2)

    def test_a_prune_that_a_refused_manifest_needs_is_approved_by_name(self):
        def service(name):
            return manifest("v1", "Service", name, spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": 31877}]})

        services = self.worker.objects("v1", "Service")
        self.ship(service("old"))
        self.put_bundle(service("new"), config_map("revision"))
        wait_until("the listing", lambda: "in-use" in self.agent.command("holds").stdout)
        self.assertIn("name it", self.agent.command("approve", "--all", "--cascading").stderr)
        self.assertEqual(services.names(), {"old"})
        self.assertEqual(self.agent.command("approve", "service/old").returncode, 0)
        wait_for_value("the Services", services.names, {"new"})

    def test_a_configmap_stays_while_an_update_is_refused_and_while_it_rolls_out(self):
        self.config["prune"] = {}
        self.ship(*reading("settings-a"))
        self.put_bundle(*reading("settings-b", imagePullPolicy="always"), config_map("revision"))
        self.assertIn("settings-a", self.problem("has been applied")["object"])
        self.worker.keeps("settings-a", "1")
        self.put_bundle(*reading("settings-b"), config_map("revision"))
        self.problem("has rolled out")
        self.worker.keeps("settings-a", "1", 1.5)
        self.deployments.merge_status(
            "web", observedGeneration=2, replicas=1, updatedReplicas=1, readyReplicas=1, availableReplicas=1
        )
        self.worker.wait_for("settings-a", None)

    def test_an_operator_is_held_with_its_crd_and_goes_after_its_resources(self):
        self.ship(self.gauge_definition(), self.gauge(), web())
        self.gauges().merge("g", metadata={"finalizers": ["example.test/release"]})
        self.ship()
        self.agent.wait_for_count("held", 3)
        self.assertEqual(approve_all(self.agent).returncode, 1)
        approval = approve_all(self.agent, "--cascading")
        self.assertEqual(approval.returncode, 0, approval)
        self.assertIn("web approved; it is deleted after", approval.stdout)
        self.assertIn("deletionTimestamp", self.gauges()["g"]["metadata"])
        self.agent.restart()
        self.problem("it is deleted after")
        keeps_value("the operator", self.deployments.names, {"web"}, 1)
        self.gauges().merge("g", metadata={"finalizers": None})
        wait_for_value("the operator", self.deployments.names, set())

    def give_the_gauge_a_claim(self):
        gauge = self.gauges()["g"]
        owner = {"apiVersion": gauge["apiVersion"], "kind": "Gauge", "name": "g", "uid": gauge["metadata"]["uid"]}
        self.worker.objects("v1", "PersistentVolumeClaim").create("g", metadata={"ownerReferences": [owner]}, spec=VOLUME)

    def test_no_broad_approval_takes_claims_along_without_cascading(self):
        self.config["prune"] = {}
        self.fleet.worker.install(self.gauge_definition())
        policy = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
        spec = web(**policy)["spec"] | {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": VOLUME}]}
        self.put_bundle(manifest("apps/v1", "StatefulSet", "db", spec=spec), name="db")
        self.ship(self.gauge())
        self.give_the_gauge_a_claim()
        self.hub_a.config_maps.delete("shop")
        self.agent.wait_for_count("held", 2)
        self.assertRegex(approve_all(self.agent).stderr, "/g stays held: .* its volumes")
        self.assertEqual(approve_all(self.agent).returncode, 1)
        self.assertEqual(self.gauges().names(), {"g"})
        self.assertEqual(approve_all(self.agent, "--cascading").returncode, 0)
        self.assertEqual(self.gauges().names(), set())

        self.agent.config["sync"] = []
        self.agent.reload()
        wait_until("the leftover", lambda: "deletes its volumes too" in self.agent.command("holds").stdout)
        self.assertIn("--cascading", self.agent.command("approve", "--all").stderr)
        self.assertEqual(self.worker.objects("apps/v1", "StatefulSet").names(), {"db"})

    def test_a_custom_resource_that_owns_a_claim_is_held_like_a_volume(self):
        plain = self.gauge()
        plain["metadata"]["name"] = "plain"
        self.ship(self.gauge_definition(), self.gauge(), plain, web())
        self.give_the_gauge_a_claim()
        self.ship(self.gauge_definition(), self.gauge(), web())
        wait_for_value("the Gauges", self.gauges().names, {"g"})
        self.ship(self.gauge_definition())
        for _run in range(2):
            self.problem("its volumes")
            self.agent.wait_for_count("held", 2)
            self.assertEqual((self.gauges().names(), self.deployments.names()), ({"g"}, {"web"}))
            self.agent.restart()
        self.problem("its volumes")
        wait_until("the approval", lambda: self.agent.command("approve", "gauge/g").returncode == 0)
        self.assertEqual(self.gauges().names(), set())

    def test_the_count_of_replicas_stays_when_the_manifest_drops_it_and_through_a_recreation(self):
        recreate = {"hubtether.io/recreate": "true"}
        self.ship(web(replicas=6))
        for changed in (web(), web(container={"image": "web:2"}), web(recreate, app="other")):
            self.ship(changed)
            self.assertEqual(self.deployments["web"]["spec"]["replicas"], 6)
            self.assertEqual(container_of(self.deployments["web"])["image"], container_of(changed)["image"])
        self.assert_at_rest()
        self.ship(web(app="other", replicas=2))
        self.assertEqual(self.deployments["web"]["spec"]["replicas"], 2)

    def test_a_refused_crd_an_unbound_claim_and_a_stale_ready_are_unhealthy(self):
        def unhealthy():
            return {each["object"].split(".")[0].split()[0] for each in self.agent.problems()}

        self.fleet.worker.install(self.gauge_definition())
        clash = self.gauge_definition()
        clash["metadata"]["name"] = f"meters.{clash['spec']['group']}"
        clash["spec"]["names"]["plural"] = "meters"
        others = clash, manifest("v1", "PersistentVolumeClaim", "data", spec=VOLUME)
        self.ship(*others, self.gauge(unit="bar"))
        self.gauges().merge_status("g", conditions=[{"type": "Ready", "status": "True", "observedGeneration": 1}])
        self.problem("NamesAccepted is False")
        self.assertEqual(unhealthy(), {"CustomResourceDefinition", "PersistentVolumeClaim"})
        self.ship(*others, self.gauge(unit="psi"))
        self.worker.objects("v1", "PersistentVolumeClaim").merge_status("data", phase="Bound")
        wait_for_value("what is unhealthy", unhealthy, {"CustomResourceDefinition", "Gauge"})
