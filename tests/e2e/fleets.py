"""The base of the tests of the `fleet` commands."""

import json

from tools.e2e import EndToEndTest
from tools.lab import ApiError, Client, Operator, wait_for_value
from tools.lab.fault_proxy import FaultProxy

CLAIM = "hubtether.io/active-controller"
REPORT = "hubtether.io/report"
VALUE = "values.hubtether.io/"
RBAC = "rbac.authorization.k8s.io/v1"


def status_as(cluster, token, method, path, body=None):
    client = Client(cluster.port, cluster.ca_file, token)
    content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
    try:
        client.request(method, path, body, content_type)
    except ApiError as error:
        return error.status
    finally:
        client.close()
    return 200


class FleetTest(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.operator = Operator(self.scenario)
        self.agents = {}

    def fleet_command(self, *arguments, expect=0):
        result = self.operator.run(*arguments)
        self.assertEqual(result.returncode, expect, f"{arguments}\n{result.stdout}{result.stderr}")
        return result

    def fleet_json(self, *arguments, expect=0):
        return json.loads(self.fleet_command(*arguments, "-o", "json", expect=expect).stdout)

    def launch(self, worker):
        self.agents[worker] = self.operator.new_agent(worker)
        self.agents[worker].start()
        return self.agents[worker]

    def start_workers(self, *workers):
        """Enrolled, running and well. On each hub, a worker's ConfigMap "origin" holds that hub's name."""
        for worker in workers:
            self.operator.enroll(worker)
            for hub in self.hubs:
                self.operator.put(hub, worker, "origin", hub.name)
            self.launch(worker)
        self.wait_until_well()
        return [self.agents[worker] for worker in workers]

    def wait_until_well(self):
        wait_for_value("the problems", self.problems, {})

    def problems(self):
        return {name: row["problems"] for name, row in self.operator.rows().items() if row["problems"]}

    def follows(self):
        return {name: row["active"] for name, row in self.operator.rows().items()}

    def wait_for_origin(self, worker, hub):
        wait_for_value(f"{worker}'s origin", lambda: self.operator.value(worker, "origin"), hub)

    def claim_on(self, hub, worker):
        annotations = self.operator.records(hub)[worker]["metadata"].get("annotations", {})
        return json.loads(annotations.get(CLAIM, "null"))

    def attributes_on(self, hub, worker):
        """The labels and the values that people gave it."""
        metadata = self.operator.records(hub)[worker]["metadata"]
        labels, annotations = metadata.get("labels", {}), metadata.get("annotations", {})
        return (
            {key: text for key, text in labels.items() if key != "hubtether.io/enrolled"},
            {key.removeprefix(VALUE): text for key, text in annotations.items() if key.startswith(VALUE)},
        )

    def enroll_on_hubs(self, *arguments, out="sites", expect=0):
        folder = self.operator.folder / out
        return self.fleet_command("enroll", *arguments, "--hubs-only", "--out", folder, expect=expect)

    def token_of(self, worker, hub):
        return (self.operator.folder / worker / hub.name / "token").read_text()

    def intercept_operator(self, hub, intercept):
        """Only the operator's requests go through the proxy."""
        proxy = FaultProxy(hub.cluster, intercept)
        self.addCleanup(proxy.close)
        self.operator.contexts[hub.name] = (hub.cluster, f"https://{proxy.address}")
        return proxy

    def enrolled_objects(self, cluster, worker):
        kinds = [(RBAC, kind) for kind in ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")]
        selector = f"hubtether.io/enrolled={self.operator.namespace}.{worker}"
        return {
            (kind, each["metadata"].get("namespace"), each["metadata"]["name"]): each["metadata"]["resourceVersion"]
            for api_version, kind in [*kinds, ("v1", "ServiceAccount"), ("v1", "ConfigMap")]
            for each in cluster.objects(api_version, kind).items(labelSelector=selector)
        }
