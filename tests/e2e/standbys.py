"""The base of the tests of `fleet sync`."""

import json
import subprocess

from apps import AppsTest

from tools.lab import Agent, allow, keeps_value, kubeconfig, wait_for_value
from tools.lab.fault_proxy import FaultProxy

COPIED = "hubtether.io/copied"


class SyncService(Agent):
    """One `fleet sync --watch`. It starts, answers and must end as an agent does."""

    def __init__(self, operator, routes):
        """`routes` has, by hub, an endpoint and a token."""
        super().__init__({}, operator.folder)
        operator.save()
        self.config_file.write_text(operator.config_path.read_text())
        merged = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
        for hub, (endpoint, token) in routes.items():
            cluster = {"server": endpoint, "certificate-authority": str(hub.cluster.ca_file)}
            one = kubeconfig(cluster, {"token": token}, hub.name)
            for section in ("clusters", "users", "contexts"):
                merged[section] += one[section]
        self.kubeconfig = self.config_file.with_suffix(".kubeconfig")
        self.kubeconfig.touch(mode=0o600)
        self.kubeconfig.write_text(json.dumps(merged))

    def launch(self):
        command = [self.program, "fleet", "sync", "--watch", "--listen", f"127.0.0.1:{self.port}"]
        command += ["--config", self.config_file, "--kubeconfig", self.kubeconfig]
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def standing(self, hub):
        """What is not in step there: the counts that are not 0, and the error."""
        status = self.hub(hub.name)
        return {key: status[key] for key in ("error", "pending", "failed", "leftAlone") if status[key]}

    def named(self, hub):
        """The names of the sources with a problem."""
        return {problem["source"].rpartition("/")[2] for problem in self.hub(hub.name)["problems"]}

    def wait_for_standing(self, hub, **expected):
        wait_for_value(f"what is not in step on {hub.name}", lambda: self.standing(hub), expected)

    def wait_until_left_alone(self, hub, *names):
        expected = {"leftAlone": len(names)}, set(names)
        wait_for_value(f"what is left alone on {hub.name}", lambda: (self.standing(hub), self.named(hub)), expected)


class StandbyTest(AppsTest):
    """The sources share one namespace, and a label names their worker. So no other test's objects are listed."""

    def setUp(self):
        super().setUp()
        self.namespace = self.operator.sources_of("all")
        self.add_mirror("ConfigMap")
        self.accounts = {}

    def add_mirror(self, kind, **options):
        mirror = {"apiVersion": "v1", "kind": kind, "namespace": self.namespace}
        mirror |= {"labelSelector": "worker in (${worker},all)", "toNamespace": self.operator.apps_of("${worker}")}
        self.operator.fleet_file["sync"].append({"name": kind.lower(), "mirror": mirror | options})

    def sources(self, hub, kind="ConfigMap"):
        return hub.cluster.objects("v1", kind, self.namespace)

    def put(self, hub, worker="all", **values):
        """ConfigMaps, by name. None deletes one."""
        for name, value in values.items():
            if value is None:
                self.sources(hub).delete(name)
            else:
                self.sources(hub).apply(name, metadata={"labels": {"worker": worker}}, data={"value": value})

    def content(self, hub):
        return {each["metadata"]["name"]: each["data"]["value"] for each in self.sources(hub).items()}

    def comes_to_have(self, hub, **values):
        wait_for_value(f"what {hub.name} has", lambda: self.content(hub), values)

    def keeps(self, hub, **values):
        """For longer than a deletion waits."""
        keeps_value(f"what {hub.name} has", lambda: self.content(hub), values)

    def versions(self, *collections):
        found = (each["metadata"] for objects in collections for each in objects.items())
        return {(each["name"], each["uid"]): each["resourceVersion"] for each in found}

    def proxy_to(self, hub):
        proxy = FaultProxy(hub.cluster)
        self.addCleanup(proxy.close)
        return proxy

    def account_on(self, hub):
        """The services' own, which is no administrator."""
        if hub not in self.accounts:
            account = hub.cluster.service_account(hub.namespace, "sync")
            rules = [allow("get create", "namespaces"), allow("list watch", "leases", "coordination.k8s.io")]
            rules.append(allow("get list watch patch", "clusters", "controller.kubeslice.io"))
            rules.append(allow("get list watch create update patch delete", "configmaps secrets"))
            hub.cluster.grant(f"{hub.namespace}-sync", account.user, rules)
            self.accounts[hub] = account
        return self.accounts[hub]

    def audit(self, hub):
        """The services' requests from now on."""
        return hub.cluster.audit(self.account_on(hub).user)

    def start_service(self, to_a=None, to_b=None):
        """It reaches each hub as everyone does, or through a relay or a proxy of its own."""
        routes = {
            hub: (f"https://{(way or hub.relay).address}", self.account_on(hub).token)
            for hub, way in zip(self.hubs, (to_a, to_b))
        }
        service = SyncService(self.operator, routes)
        self.scenario.agents.append(service)
        self.start_again(service)
        return service

    def start_again(self, service):
        service.start()
        wait_for_value("/readyz", lambda: service.http("/readyz")[0], 200)

    def in_step(self, service, **values):
        """Until hub-b has these, and the service and the workers know it."""
        self.comes_to_have(self.hub_b, **values)
        service.wait_for_standing(self.hub_b)
        self.wait_until_well()
