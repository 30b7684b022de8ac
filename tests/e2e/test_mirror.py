"""The mirror rule, from hub to worker."""

import base64

from tools.e2e import EndToEndTest
from tools.lab import allow, custom_resource_definition, keeps_value, wait_for_value, wait_until

POD = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}}


class Mirror(EndToEndTest):
    def test_creation_change_and_deletion(self):
        self.follow_hub_a()
        self.hub_a.put("note", "first")
        self.worker.wait_for("note", "first")
        self.hub_a.put("note", "second")
        self.worker.wait_for("note", "second")
        self.hub_a.config_maps.delete("note")
        self.worker.wait_for("note", None)

    def test_values_that_are_awkward_in_yaml_or_nearly_as_large_as_allowed(self):
        self.follow_hub_a()
        for value in ('key: "é😀"\n\t\\/', "a \x85 b \u2028 c", "\x00\x7f\x9f\ufffe", "<&>" * 300_000):
            self.hub_a.config_maps.merge("origin", data={"value": value})
            wait_until(f"{value[:20]!r} to arrive unchanged", lambda: self.worker.value("origin") == value)

    def test_a_field_dropped_on_the_hub_leaves_the_worker(self):
        self.hub_a.put("note", "1", labels={"tier": "gold"})
        self.follow_hub_a()
        self.assertIn("tier", self.worker.config_maps["note"]["metadata"]["labels"])
        self.hub_a.put("note", "2")
        self.worker.wait_for("note", "2")
        self.assertNotIn("tier", self.worker.config_maps["note"]["metadata"]["labels"])

    def test_drift_is_repaired(self):
        self.follow_hub_a()
        for damage in ({"value": "edited"}, {"value": None}):
            self.worker.config_maps.merge("origin", data=damage)
            self.worker.wait_for("origin", "hub-a")
        self.worker.config_maps.delete("origin")
        self.worker.wait_for("origin", "hub-a")

    def test_what_others_add_is_no_drift(self):
        self.follow_hub_a()
        trail = self.worker.audit()
        self.worker.config_maps.merge("origin", metadata={"labels": {"team": "blue"}}, data={"local": "1"})
        keeps_value("the writes", lambda: trail.writes(self.worker.namespace), [], 1)
        self.hub_a.put("origin", "changed")
        wait_for_value(
            "the data", lambda: self.worker.config_maps["origin"]["data"], {"value": "changed", "local": "1"}
        )

    def test_unselected_objects_and_each_clusters_own_ca_stay_behind(self):
        self.hub_a.put("for-another-worker", "1", labels={"worker": "worker-2"})
        self.hub_a.put("kube-root-ca.crt", "1")
        self.hub_a.put("openshift-service-ca.crt", "1")
        self.follow_hub_a()
        self.assertEqual(self.worker.config_maps.names(), {"origin"})

    def test_what_belongs_to_the_hub_is_left_out(self):
        self.hub_a.put(
            "note",
            "1",
            labels={"kept": "1", "ha.kubeslice.io/synced-from": "hub-a"},
            annotations={"kept": "1", "kubectl.kubernetes.io/last-applied-configuration": "{}"},
            finalizers=["example.com/hub-only"],
            ownerReferences=[{"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "1234"}],
        )
        self.follow_hub_a()
        metadata = self.worker.config_maps["note"]["metadata"]

        def foreign(keys):
            return {key for key in keys if not key.startswith("hubtether.io/")}

        self.assertEqual(foreign(metadata["labels"]), {"kept", "worker"})
        self.assertEqual(foreign(metadata["annotations"]), {"kept"})
        self.assertEqual(metadata.keys() & {"finalizers", "ownerReferences"}, set())
        self.assertEqual([entry["manager"] for entry in metadata["managedFields"]], ["hubtether"])

    def test_secrets_arrive_but_not_service_account_tokens(self):
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        self.hub_a.secrets.apply("password", stringData={"password": "swordfish"})
        self.hub_a.secrets.apply(
            "token",
            type="kubernetes.io/service-account-token",
            metadata={"annotations": {"kubernetes.io/service-account.name": "agent"}},
        )
        self.follow_hub_a()
        self.assertEqual(self.worker.secrets.names(), {"password"})
        self.assertEqual(base64.b64decode(self.worker.secrets["password"]["data"]["password"]), b"swordfish")

    def test_a_service_gets_an_address_of_the_workers_own_and_a_headless_one_stays_so(self):
        self.config["sync"].append(self.scenario.mirror_rule("services", "v1", "Service"))
        self.hub_a.grant(allow("get list watch", "services"))
        sources, services = self.hub_a.objects("v1", "Service"), self.worker.objects("v1", "Service")
        address = sources.apply("web", spec={"ports": [{"port": 80}]})["spec"]["clusterIP"]
        sources.apply("headless", spec={"clusterIP": "None"})
        services.apply("squatter", spec={"clusterIP": address, "ports": [{"port": 80}]})
        self.follow_hub_a()
        self.assertNotEqual(services["web"]["spec"]["clusterIP"], address)
        self.assertEqual(services["headless"]["spec"]["clusterIP"], "None")

    def test_a_list_of_several_pages_arrives_whole(self):
        names = self.hub_a.put_many(7)

        def shorten_pages(request):
            if request.lists("configmaps"):
                request.query["limit"] = "2"

        self.intercept(self.hub_a, shorten_pages)
        self.follow_hub_a()
        self.assertEqual(self.worker.config_maps.names(), names | {"origin"})


class CustomResources(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.group = f"{self.scenario.name}.example.com"
        self.api_version = f"{self.group}/v1"
        # A plural that cannot be guessed from the kind.
        self.definition = custom_resource_definition(self.group, "Mouse", plural="mice")
        self.config["sync"].append(self.scenario.mirror_rule("mice", self.api_version, "Mouse"))
        self.hub_a.grant(allow("get list watch", "mice", self.group))

    def create_source(self):
        self.fleet.hub_a.install(self.definition)
        sources = self.hub_a.objects(self.api_version, "Mouse")
        sources.apply("jerry", spec={"whiskers": 12, "weight": 0.02, "id": 2**62, "tags": [{"a": None}]})
        return sources.merge_status("jerry", mood="smug")

    def wait_for_copy(self):
        return wait_until("the copy", lambda: self.worker.objects(self.api_version, "Mouse").get("jerry"))

    def start_with_only_the_other_rule_working(self):
        self.scenario.make_hub_a_active()
        self.hub_a.put("origin", "hub-a")
        agent = self.start_agent()
        self.worker.wait_for("origin", "hub-a")
        return agent

    def test_the_spec_is_copied_and_the_status_is_not(self):
        source = self.create_source()
        self.fleet.worker.install(self.definition)
        self.follow_hub_a()
        copy = self.wait_for_copy()
        self.assertEqual(copy["spec"], source["spec"])
        self.assertNotIn("status", copy)

    def test_a_kind_that_the_hub_learns_later_is_picked_up(self):
        self.fleet.worker.install(self.definition)
        agent = self.start_with_only_the_other_rule_working()
        wait_until("the rule's error", lambda: agent.rule("mice").get("error"))
        self.create_source()
        self.wait_for_copy()
        wait_until("the error to clear", lambda: not agent.rule("mice").get("error"))

    def test_a_kind_that_the_worker_learns_later_is_picked_up(self):
        self.create_source()
        agent = self.start_with_only_the_other_rule_working()
        wait_until("a complaint", lambda: agent.rule("mice").get("error") or agent.count("failed"))
        self.fleet.worker.install(self.definition)
        self.wait_for_copy()


class Idle(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.config["sync"].append(self.scenario.mirror_rule("workloads", "apps/v1", "Deployment"))
        self.hub_a.grant(allow("get list watch", "deployments", "apps"))
        self.sources = self.hub_a.objects("apps/v1", "Deployment")
        self.sources.apply("web", spec={"selector": {"matchLabels": {"app": "web"}}, "template": POD})

    def test_it_writes_only_its_lease_whatever_the_status_of_its_objects_does(self):
        self.follow_hub_a()
        wait_until("the start to be announced", lambda: self.worker.events("Following"))
        settling = self.worker.audit()  # The state is stored up to a second after the last change.
        wait_until("two renewals of the Lease", lambda: settling.writes().count("update leases hubtether") >= 2)
        worker, hub = self.worker.audit(), self.hub_a.audit()
        self.sources.merge_status("web", replicas=1)
        self.worker.objects("apps/v1", "Deployment").merge_status("web", replicas=2)
        wait_until("two renewals of the Lease", lambda: len(worker.writes()) >= 2)
        self.assertEqual(set(worker.writes()), {"update leases hubtether"})
        self.assertEqual(set(map(str, hub.requests())) - {"watch deployments"}, {"get clusters worker-1"})

    def test_a_restart_rewrites_nothing(self):
        agent = self.follow_hub_a()
        trail = self.worker.audit()
        agent.restart()
        agent.wait_until_settled()
        keeps_value("the writes", lambda: trail.writes(self.worker.namespace), [], 1)
