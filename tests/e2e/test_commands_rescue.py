"""`rescue` hands the changes that a hub has missed back to it."""

import base64
import json

from bundles import container_of, web
from lagging import LaggingTest, wait_for_holds

from tools.lab import allow, wait_for_value


class Rescue(LaggingTest):
    def rescue(self, agent, *options):
        printed = self.run_command(agent, "rescue", "hub-b", *options)
        self.kubectl(self.hub_b, "apply", "-f", "-", stdin=printed.stdout)
        return printed

    def test_it_ends_the_holds_with_no_write_and_names_what_to_delete(self):
        agent = self.fail_over_behind()
        trail = self.worker.audit()
        command = self.rescue(agent).stderr.strip().partition("kubectl ")[2]
        self.assertEqual(command, f"delete configmap gone -n {self.hub_b.namespace}")
        self.kubectl(self.hub_b, *command.split())
        wait_for_holds(agent)
        self.assertEqual(trail.writes(self.worker.namespace), [])
        again = self.run_command(agent, "rescue", "hub-b")
        self.assertEqual(again.stdout, "")
        self.assertIn("lacks nothing", again.stderr)

    def test_it_brings_a_standby_up_to_date_before_a_failover(self):
        agent = self.let_hub_b_fall_behind()
        self.rescue(agent)
        self.assertEqual([self.hub_b.value(name) for name in ("image", "recent", "origin")], ["v3", "1", "hub-b"])

    def test_what_was_removed_from_a_workload_is_removed_on_the_hub(self):
        def put(hub, **container):
            workload = web(container=container)
            hub.objects("apps/v1", "Deployment").apply("web", spec=workload["spec"])

        self.config["sync"].append(self.scenario.mirror_rule("workloads", "apps/v1", "Deployment"))
        for hub in self.hubs:
            hub.grant(allow("get list watch", "deployments", "apps"))
            put(hub, env=[{"name": "DEBUG", "value": "yes"}, {"name": "PORT", "value": "080"}], workingDir="/tmp")
        agent = self.follow_hub_a()
        deployments = self.worker.objects("apps/v1", "Deployment")
        put(self.hub_a, image="web:2", env=[{"name": "PORT", "value": "080"}])
        wait_for_value("the image", lambda: container_of(deployments.get("web")).get("image"), "web:2")
        deployments.annotate("web", "example.test/seen-by", "a controller on the worker")
        self.fail_over()
        wait_for_holds(agent, web="change")
        trail = self.worker.audit()
        self.assertEqual(self.rescue(agent).stderr, "")
        wait_for_holds(agent)
        self.assertEqual(trail.writes(self.worker.namespace), [])

    def test_annotations_that_only_sources_have_and_an_autoscalers_count_cause_no_write(self):
        def apply(hub, **container):
            workload = web({"hubtether.io/ignore": "/spec/paused"}, container, replicas=2)
            self.kubectl(hub, "-n", hub.namespace, "apply", "-f", "-", stdin=json.dumps(workload))

        self.config["sync"].append(self.scenario.mirror_rule("workloads", "apps/v1", "Deployment"))
        for hub in self.hubs:
            hub.grant(allow("get list watch", "deployments", "apps"))
            apply(hub, workingDir="/tmp")
        self.hub_a.put("kept", "1", annotations={"hubtether.io/keep": "true"})
        agent = self.follow_hub_a()
        deployments = self.worker.objects("apps/v1", "Deployment")
        apply(self.hub_a, image="web:2")
        wait_for_value("the image", lambda: container_of(deployments.get("web")).get("image"), "web:2")
        scale = f"{deployments.path}/web/scale?fieldManager=autoscaler"
        deployments.client.request("PATCH", scale, {"spec": {"replicas": 7}}, "application/merge-patch+json")
        self.fail_over()
        wait_for_holds(agent, web="change")
        trail = self.worker.audit()
        self.assertEqual(self.rescue(agent).stderr, "")
        wait_for_holds(agent)
        self.assertEqual(self.hub_b.config_maps["kept"]["metadata"]["annotations"]["hubtether.io/keep"], "true")
        self.assertEqual(trail.writes(self.worker.namespace), [])

    def test_secrets_only_on_request(self):
        password = base64.b64encode(b"rotated").decode()
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        for hub in self.hubs:
            hub.secrets.apply("password", stringData={"value": "leaked"})
        agent = self.follow_hub_a()
        self.hub_a.secrets.apply("password", data={"value": password})
        wait_for_value("the password", lambda: self.worker.secrets["password"]["data"]["value"], password)
        self.fail_over()
        printed = self.run_command(agent, "rescue", "hub-b")
        self.assertNotIn(password, printed.stdout + printed.stderr)
        self.assertIn("password is left out; --secrets", printed.stderr)
        self.rescue(agent, "--secrets")
        wait_for_holds(agent)
        self.assertEqual(self.hub_b.secrets["password"]["data"]["value"], password)

    def test_an_object_that_was_edited_on_the_worker_is_printed_with_a_warning(self):
        agent = self.fail_over_behind()
        self.worker.config_maps.merge("image", data={"value": "hotfix"})
        self.assertRegex(self.rescue(agent).stderr, "image is printed as it is now")
        self.assertEqual(self.hub_b.value("image"), "hotfix")
