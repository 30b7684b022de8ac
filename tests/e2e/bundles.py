"""A scenario whose one rule is a bundle, and the manifests that its tests ship."""

import subprocess

import yaml

from tools.e2e.case import EndToEndTest
from tools.lab import custom_resource_definition, wait_until
from tools.lab.programs import program

RBAC = "rbac.authorization.k8s.io"


def manifest(api_version, kind, name, annotations=None, **content):
    metadata = {"name": name, **({"annotations": annotations} if annotations else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def config_map(name, value="1", annotations=None, **more):
    return manifest("v1", "ConfigMap", name, annotations, data={"value": value, **more})


def web(annotations=None, container=None, app="web", **spec):
    pod = {"containers": [{"name": "web", "image": "web:1", **(container or {})}]}
    template = {"metadata": {"labels": {"app": app}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": app}}, "template": template, **spec}
    return manifest("apps/v1", "Deployment", "web", annotations, spec=spec)


def with_repeated_env(image="web:1", **pod):
    """A workload that no apply can carry. Its text has what the server escapes in JSON."""
    env = [{"name": "A", "value": f"run && <{image}>\u2028"}, {"name": "A"}]
    workload = web(container={"image": image, "env": env})
    workload["spec"]["template"]["spec"].update(pod)
    return workload


def job(image, annotations=None, **spec):
    pod = {"restartPolicy": "Never", "containers": [{"name": "migrate", "image": image}]}
    return manifest("batch/v1", "Job", "migrate", annotations, spec={"template": {"spec": pod}, **spec})


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0] if workload else {}


class BundleTest(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.options = {"toNamespace": self.worker.namespace}
        self.config["sync"] = [{"name": "apps", "bundle": self.options}]
        self.config["prune"] = {"hold": "0s"}  # No timer hides a wrong prune.
        self.scenario.make_hub_a_active()
        self.deployments = self.worker.objects("apps/v1", "Deployment")
        self.agent = None
        self.revision = 0

    def kubectl(self, cluster, *arguments, text=None):
        command = [program("kubectl"), "--kubeconfig", cluster.admin_kubeconfig, "--cache-dir", self.scenario.folder]
        return subprocess.run([*command, *arguments], input=text, check=True, capture_output=True, text=True).stdout

    def put_bundle(self, *objects, name="shop", hub=None):
        text = "".join(each if isinstance(each, str) else "---\n" + yaml.safe_dump(each) for each in objects)
        metadata = {"labels": {"hubtether.io/bundle": "true"}}
        (hub or self.hub_a).config_maps.apply(name, metadata=metadata, data={"all.yaml": text})

    def ship(self, *objects, failed=0):
        """Makes these the bundle's objects, and waits until the agent has dealt with each."""
        self.revision += 1
        self.put_bundle(*objects, config_map("revision", str(self.revision)))
        self.agent = self.agent or self.start_agent()
        self.worker.wait_for("revision", str(self.revision))
        self.settle(failed)

    def settle(self, failed=0):
        self.agent.wait_until_settled()
        try:
            self.agent.wait_for_count("failed", failed)
        except AssertionError as error:
            raise AssertionError(self.agent.problems()) from error
        self.agent.wait_until_settled()

    def problem(self, cause):
        return wait_until(
            cause, lambda: next((each for each in self.agent.problems() if cause in each["message"]), None)
        )

    def writes(self, trail):
        return [str(each) for each in trail.requests() if each.is_write and each.namespace != self.worker.home]

    def assert_at_rest(self, trail=None):
        """Nothing has been written since `trail` began, and a restart, which looks at every object, writes nothing."""
        self.settle()  # A repair may take two writes, of which the test has seen the first.
        trail = trail or self.worker.audit()
        self.agent.restart()
        self.settle()
        self.assertEqual(self.writes(trail), [])

    def edit_as(self, manager, objects, name, patch, content_type="application/merge-patch+json"):
        return objects.client.request("PATCH", f"{objects.path}/{name}?fieldManager={manager}", patch, content_type)

    def gauge_definition(self, spec=None):
        schema = spec and {"type": "object", "properties": {"spec": {"type": "object", "properties": spec}}}
        return custom_resource_definition(f"{self.scenario.name}.test", "Gauge", schema=schema)

    def gauge(self, **spec):
        return manifest(f"{self.scenario.name}.test/v1", "Gauge", "g", spec=spec)

    def gauges(self):
        return self.worker.objects(f"{self.scenario.name}.test/v1", "Gauge")
