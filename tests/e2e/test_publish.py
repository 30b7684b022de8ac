"""`publish`: a program that knows one hub is handed the followed one, and restarted once for each change."""

import base64
import json
import re
import shlex
import stat
import subprocess

import yaml

from tools import REPOSITORY
from tools.e2e.case import EndToEndTest
from tools.lab import allow, keeps_value, wait_for_value, wait_until
from tools.lab.programs import program
from tools.lab.socks_proxy import SocksProxy

WORKLOADS = ("Deployment", "DaemonSet", "StatefulSet")


def encoded(**plain):
    return {key: base64.b64encode(value.encode()).decode() for key, value in plain.items()}


def workload_spec(*containers):
    labels = {"app": "operator"}
    pod = {"containers": list(containers) or [{"name": "main", "image": "operator"}]}
    return {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}


class PublishTest(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.scenario.make_hub_a_active()
        del self.config["sync"]

    def data(self, name="hub"):
        stored = (self.worker.secrets.get(name) or {}).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in stored.items()}

    def wait_until_published(self, hub, name="hub"):
        wanted = [hub.endpoint, hub.token_file.read_text(), hub.cluster.ca_file.read_text()]
        keys = ("controllerEndpoint", "token", "ca.crt")
        wait_until(f"{hub.name} to be published", lambda: [self.data(name).get(key) for key in keys] == wanted)

    def replace(self, file, text):
        draft = file.with_suffix(".new")
        draft.write_text(text)
        draft.replace(file)

    def rotate_token(self, hub):
        token = hub.cluster.service_account(hub.namespace, "agent").token
        self.assertNotEqual(token, hub.token_file.read_text())
        self.replace(hub.token_file, token)
        return token

    def origin_by(self, kubeconfig, hub):
        return self.kubectl(kubeconfig, "-n", hub.namespace, "get", "configmap/origin", "-o=jsonpath={.data.value}")

    def kubectl(self, kubeconfig, *arguments):
        command = [program("kubectl"), "--kubeconfig", kubeconfig, "--cache-dir", self.scenario.folder, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout


class Secret(PublishTest):
    def setUp(self):
        super().setUp()
        self.workloads = [self.worker.objects("apps/v1", kind) for kind in WORKLOADS]
        for workloads in self.workloads:
            workloads.apply("operator", spec=workload_spec())
        secret = {"namespace": self.worker.namespace, "name": "hub"}
        self.config["publish"] = [{"secret": secret, "restart": [f"{kind.lower()}/operator" for kind in WORKLOADS]}]

    def restarts(self):
        return [workloads["operator"]["metadata"]["generation"] - 1 for workloads in self.workloads]

    def assert_restarts(self, count):
        wait_for_value("the restarts", self.restarts, [count] * 3)
        keeps_value("the restarts", self.restarts, [count] * 3, 1)

    def test_a_failover_is_one_write_of_the_secret_and_then_one_of_each_workload(self):
        self.worker.secrets.apply("hub", data=encoded(controllerEndpoint=self.hub_a.endpoint, clusterName="worker-1"))
        agent = self.start_agent()
        self.wait_until_published(self.hub_a)
        self.assert_restarts(0)

        audit = self.worker.audit()
        self.hub_b.promote(100)
        self.wait_until_published(self.hub_b)
        self.assert_restarts(1)
        agent.restart()
        agent.wait_for_phase("Following", "hub-b")
        self.assert_restarts(1)

        first, *rest = audit.writes(self.worker.namespace)
        self.assertEqual(first, "patch secrets hub")
        self.assertCountEqual(rest, [f"patch {kind.lower()}s operator" for kind in WORKLOADS])
        self.assertEqual(self.data()["clusterName"], "worker-1")
        self.assertNotIn(self.hub_b.identity.token, agent.log() + json.dumps(agent.status()))

        self.hub_a.promote(200)
        self.assert_restarts(2)

    def test_a_rotation_restarts_the_workloads_that_would_not_notice_it(self):
        def read_by(workloads, volume=None, **container):
            spec = workload_spec({"name": "main", "image": "operator", **container})
            spec["template"]["spec"]["volumes"] = [{"name": "hub", **volume}] if volume else []
            workloads.delete("operator")
            workloads.apply("operator", spec=spec)

        mounts = [{"name": "hub", "mountPath": "/hub"}]
        files = [{"key": key, "path": key} for key in ("token", "ca.crt")]
        variable = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "token"}}}
        read_by(self.workloads[0], {"secret": {"secretName": "hub", "items": files}}, volumeMounts=mounts)
        read_by(self.workloads[1], {"secret": {"secretName": "hub"}}, volumeMounts=mounts)
        read_by(self.workloads[2], env=[variable])
        ca_file, ca = self.scenario.folder / "ca.crt", self.fleet.hub_a.ca_file.read_text()
        ca_file.write_text(ca)
        self.settings_of(self.hub_a)["caFile"] = str(ca_file)
        agent = self.start_agent()
        self.wait_until_published(self.hub_a)

        token = self.rotate_token(self.hub_a)
        wait_for_value("the restarts", self.restarts, [0, 1, 1])
        self.assertEqual(self.data()["token"], token)
        self.replace(ca_file, ca + self.fleet.hub_b.ca_file.read_text())
        wait_for_value("the restarts", self.restarts, [1, 2, 2])
        self.replace(ca_file, ca)
        self.wait_until_published(self.hub_a)
        agent.restart()
        agent.wait_for_phase("Following", "hub-a")
        keeps_value("the restarts", self.restarts, [1, 2, 2], 1)

    def test_the_kubeconfig_has_the_proxys_login_and_nothing_else_shows_it(self):
        proxy = SocksProxy("agent:open@sesame")
        self.addCleanup(proxy.close)
        settings = self.settings_of(self.hub_a)
        settings["endpoint"] = f"https://{self.fleet.hub_a.private_name}:{self.hub_a.relay.port}"
        settings["proxyURL"] = f"socks5://agent:open%40sesame@{proxy.address}"
        self.hub_a.put("origin", "hub-a")
        agent = self.start_agent()
        file = self.scenario.folder / "published.kubeconfig"
        file.write_text(wait_until("the kubeconfig", lambda: self.data().get("kubeconfig")))
        self.assertEqual(self.origin_by(file, self.hub_a), "hub-a")
        metadata = json.dumps(self.worker.secrets["hub"]["metadata"])
        self.assertNotIn("sesame", agent.log() + agent.http("/status")[1] + metadata)

    def test_a_repair_restarts_nothing(self):
        self.start_agent()
        self.wait_until_published(self.hub_a)
        self.hub_b.promote(100)
        self.assert_restarts(1)
        self.worker.secrets.merge("hub", data=encoded(controllerEndpoint=self.hub_a.endpoint, token="damaged"))
        self.wait_until_published(self.hub_b)
        self.worker.secrets.delete("hub")
        self.wait_until_published(self.hub_b)
        self.assert_restarts(1)

    def test_a_crash_between_the_secret_and_the_restart_loses_nothing(self):
        def let_it_restart(verbs):
            rules = [allow("*", "secrets"), allow(verbs, "deployments daemonsets statefulsets", "apps")]
            self.worker.cluster.grant("limited", account.user, rules, self.worker.namespace)

        account = self.worker.cluster.service_account(self.worker.home, "limited")
        self.worker.cluster.grant("limited", account.user, [allow("*", "*", "*")], self.worker.home)
        self.worker.cluster.write_kubeconfig(self.worker.kubeconfig, account.token)
        let_it_restart("get list watch")
        agent = self.start_agent()
        self.wait_until_published(self.hub_a)
        self.hub_b.promote(100)
        self.wait_until_published(self.hub_b)
        wait_for_value("the failures", lambda: agent.status()["publish"]["failed"], 3)

        agent.kill()
        self.worker.leases.delete("hubtether")  # Spares the test the wait for it to run out.
        let_it_restart("patch get list watch")
        agent.start()
        self.assert_restarts(1)

    def test_nothing_is_published_while_frozen(self):
        agent = self.start_agent()
        self.wait_until_published(self.hub_a)
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.worker.secrets.delete("hub")
        keeps_value("the Secret", self.data, {}, 1)
        self.hub_a.thaw()
        self.wait_until_published(self.hub_a)

    def test_diff_does_not_count_the_secret_which_differs_by_design(self):
        agent = self.start_agent()
        self.wait_until_published(self.hub_a)
        self.assertEqual(agent.command("diff", "hub-b").returncode, 0)

    def test_the_printed_permissions_are_enough(self):
        account = self.worker.cluster.service_account(self.worker.home, "least")
        self.worker.cluster.write_kubeconfig(self.worker.kubeconfig, account.token)
        agent = self.scenario.new_agent()
        for manifest in yaml.safe_load_all(agent.command("manifests", "--user", account.user).stdout):
            self.worker.cluster.api.apply(manifest)
        agent.start()
        self.wait_until_published(self.hub_a)
        self.hub_b.promote(100)
        self.assert_restarts(1)


class KubeconfigFile(PublishTest):
    def test_every_instance_keeps_a_private_file_that_kubectl_can_use(self):
        files = [self.scenario.folder / f"active-{index}.kubeconfig" for index in range(2)]
        for file in files:
            self.scenario.start_agent({**self.config, "publish": [{"kubeconfigFile": str(file)}]})

        for at, hub in enumerate(self.hubs):
            hub.put("origin", hub.name)
            hub.promote(at)
            for file in files:
                wait_until(f"{hub.name} in {file.name}", lambda: file.exists() and hub.endpoint in file.read_text())
                self.assertEqual(stat.S_IMODE(file.stat().st_mode), 0o600)
            self.assertEqual(self.origin_by(files[1], hub), hub.name)

    def test_a_running_reader_gets_its_own_hubs_new_token_from_a_file(self):
        file = self.scenario.folder / "published/active.kubeconfig"
        self.config["publish"] = [{"kubeconfigFile": str(file)}]
        self.hub_a.put("origin", "hub-a")
        self.start_agent()
        wait_until("the kubeconfig", file.exists)
        # This copy stands for what a reader has in memory, once the token in it has expired.
        loaded = file.with_name("loaded")
        loaded.write_text(file.read_text().replace(self.hub_a.identity.token, "expired"))
        token_file = file.parent / json.loads(loaded.read_text())["users"][0]["user"]["tokenFile"]
        self.assertEqual(stat.S_IMODE(token_file.stat().st_mode), 0o600)

        token = self.rotate_token(self.hub_a)
        wait_for_value("the token file", token_file.read_text, token)
        self.assertEqual(self.origin_by(loaded, self.hub_a), "hub-a")
        self.hub_b.promote(100)
        wait_until("hub-b in the kubeconfig", lambda: self.hub_b.endpoint in file.read_text())
        self.assertEqual(token_file.read_text(), token)


class StockKubeSliceWorker(PublishTest):
    def test_the_documented_recipe_gives_it_failover(self):
        def from_secret(key):
            return {"name": "HUB_HOST_ENDPOINT", "valueFrom": {"secretKeyRef": {"name": "kubeslice-hub", "key": key}}}

        deployments = self.worker.objects("apps/v1", "Deployment")
        manager = {"name": "manager", "image": "operator", "env": [from_secret("endpoint")]}
        deployments.apply("kubeslice-operator", spec=workload_spec({"name": "proxy", "image": "proxy"}, manager))
        self.worker.secrets.apply("kubeslice-hub", data=encoded(endpoint=self.hub_a.endpoint, namespace="project"))

        self.config["publish"] = yaml.safe_load((REPOSITORY / "config/kubeslice-publish.yaml").read_text())["publish"]
        self.config["publish"][0]["secret"]["namespace"] = self.worker.namespace
        self.start_agent()
        self.wait_until_published(self.hub_a, "kubeslice-hub")
        recipe = re.search(r"```sh\s+kubectl (.*?)```", (REPOSITORY / "docs/kubeslice.md").read_text(), re.DOTALL)[1]
        self.kubectl(self.worker.kubeconfig, *shlex.split(recipe.replace("kubeslice-system", self.worker.namespace)))
        patched = deployments["kubeslice-operator"]
        containers = {each["name"]: each for each in patched["spec"]["template"]["spec"]["containers"]}
        self.assertEqual(containers["manager"]["env"], [from_secret("controllerEndpoint")])
        self.assertEqual(patched["metadata"]["generation"], 2)

        self.hub_b.promote(100)
        self.wait_until_published(self.hub_b, "kubeslice-hub")
        wait_for_value("the generation", lambda: deployments["kubeslice-operator"]["metadata"]["generation"], 3)
        self.assertEqual(self.data("kubeslice-hub")["namespace"], "project")
