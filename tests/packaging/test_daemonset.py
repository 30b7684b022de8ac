"""The chart, the plain manifests and the image."""

import base64
import copy
import json
import shutil
import unittest

import yaml

from artifacts import CHART, PACKAGING, VERSION, run
from chart import PLAIN_CONFIG, config_of, helm_template, only, render
from guide import ENROL, Guide
from pod import Pod
from tools import REPOSITORY
from tools.lab import ApiError, allow, wait_for_value, wait_until

MANIFESTS = PACKAGING / "manifests"
BY_HAND = ("Prepare the hubs", "Prepare the worker for a DaemonSet")
KUBECTL = "kubectl --context worker-1"
ENROLLED = {"serviceAccount": {"create": False}, "rbac": {"create": False}}


class InstallGuide(unittest.TestCase):
    def setUp(self):
        self.guide = Guide(self)
        self.worker = self.guide.fleet.worker
        self.secrets = self.worker.objects("v1", "Secret", "hubtether")

    def start_pod_and_fail_over(self, promotion):
        self.guide.shell(f"{KUBECTL} label namespace hubtether pod-security.kubernetes.io/enforce=restricted")
        pod = Pod(self, self.worker, "hubtether")
        wait_until("the pod to be ready", lambda: pod.probe("readinessProbe"))
        self.guide.watch_a_failover(promotion)
        pod.execute("hubtether", "check")
        self.assertEqual(self.guide.greeting(), "hub-b")
        self.assertEqual(json.loads(pod.execute("hubtether", "status", "-o", "json"))["active"], "hub-b")
        self.assertTrue(pod.probe("livenessProbe"))
        wait_until("the renewed tokens", lambda: self.secrets.get("hubtether-tokens"))
        return pod

    def test_helm_with_the_values_of_enroll(self):
        self.guide.follow(*ENROL)
        printed = self.guide.follow("Install with Helm")
        self.start_pod_and_fail_over("Promote the standby")
        token = self.secrets["hub-a"]["data"]["token"]
        self.assertNotIn(token, printed)
        self.assertNotIn(base64.b64decode(token).decode(), printed)

        # Enrolled again, from the example, while hub-a is down: the values have no token for it.
        example = (REPOSITORY / "config/fleet.yaml").read_text()
        (self.guide.folder / "fleet.yaml").write_text(self.guide.with_real_addresses(example))
        self.guide.fleet.hub_a.kill()
        other = self.secrets["hub-b"]["data"]["token"]
        shutil.rmtree(self.guide.folder / "worker-1")
        self.guide.follow("Run enroll", "Install with Helm")
        self.assertEqual(self.secrets["hub-a"]["data"]["token"], token)
        self.assertNotEqual(self.secrets["hub-b"]["data"]["token"], other)

    def test_an_upgrade_with_the_old_values_does_not_undo_an_update(self):
        self.guide.follow(*ENROL, "Install with Helm")
        pod = self.start_pod_and_fail_over("Promote the standby")
        with (self.guide.folder / "fleet.yaml").open("a") as file:
            file.write(
                "  - {name: more, mirror: {apiVersion: v1, kind: ConfigMap, namespace: more, toNamespace: apps}}\n"
            )
        self.guide.shell("hubtether fleet update --rotate --yes")

        self.guide.follow("Install with Helm")
        pod.process.terminate()
        self.assertEqual(pod.process.wait(10), 0)
        pod = Pod(self, self.worker, "hubtether")
        self.guide.fleet.hub_b.objects("v1", "ConfigMap", "more").apply("new")
        wait_until("the new rule's object", lambda: self.worker.objects("v1", "ConfigMap", "apps").get("new"))
        self.assertIn("an update that came through", pod.execute("hubtether", "status"))

    def test_helm_by_hand_from_install_through_upgrade_to_uninstall(self):
        self.guide.follow(*BY_HAND, "Write the values for Helm", "Install with Helm")
        pod = self.start_pod_and_fail_over("Promote by hand")

        daemon_sets = self.worker.objects("apps/v1", "DaemonSet", "hubtether")
        hub_b = self.guide.fleet.hub_b
        hub_b.objects("v1", "Secret", "fleet").apply("password")
        hub_b.grant("secrets", "system:serviceaccount:fleet:hubtether-worker-1", [allow("*", "secrets")], "fleet")
        with (self.guide.folder / "worker-1/values.yaml").open("a") as values:
            values.write("    - {name: secrets, mirror: {apiVersion: v1, kind: Secret, toNamespace: apps}}\n")
        self.guide.follow("Install with Helm")
        self.assertEqual(daemon_sets["hubtether"]["metadata"]["generation"], 1)  # No pod is replaced.
        pod.update_volumes()
        wait_for_value("the Secrets", self.worker.objects("v1", "Secret", "apps").names, {"password"})

        pod.process.terminate()
        self.assertEqual(pod.process.wait(20), 0)
        self.guide.shell("helm --kube-context worker-1 --namespace hubtether uninstall hubtether")
        self.assertEqual(daemon_sets.names(), set())
        self.assertEqual(self.guide.greeting(), "hub-b")

    def test_the_plain_manifests_under_an_enforced_restricted_level(self):
        config = shutil.copytree(MANIFESTS, self.guide.folder / "manifests") / "config.yaml"
        config.write_text(self.guide.with_real_addresses(config.read_text()))
        self.guide.follow(*BY_HAND, "Or install the plain manifests")
        pod = self.start_pod_and_fail_over("Promote by hand")

        self.assertEqual(pod.container["image"], f"registry.example.com/hubtether:{VERSION}")
        self.assertTrue(pod.container["securityContext"]["readOnlyRootFilesystem"])
        laxer = copy.deepcopy(pod.spec)
        del laxer["containers"][0]["securityContext"]["capabilities"]
        with self.assertRaisesRegex(ApiError, "violates PodSecurity"):
            self.worker.objects("v1", "Pod", "hubtether").create("laxer", spec=laxer)

        self.guide.shell(f"{KUBECTL} delete --kustomize manifests --wait=false")
        for name in ("apps", "hubtether"):
            self.assertEqual(self.worker.objects("v1", "Namespace")[name]["status"]["phase"], "Active")


class Rendering(unittest.TestCase):
    def test_helm_lint_finds_nothing(self):
        values = {"image": {"repository": "registry.example.com/hubtether"}, "config": PLAIN_CONFIG}
        run("helm", "lint", "--strict", CHART, "--values=-", input=json.dumps(values))

    def test_the_plain_manifests_and_the_chart_make_the_same_pod(self):
        plain = only(list(yaml.safe_load_all(run("kubectl", "kustomize", MANIFESTS))), "DaemonSet")
        chart = only(render(config=PLAIN_CONFIG), "DaemonSet")
        self.assertEqual(plain["spec"]["template"]["spec"], chart["spec"]["template"]["spec"])

    def test_a_hub_may_use_another_secret_a_certificate_or_a_kubeconfig(self):
        hubs = [
            {"name": "a", "endpoint": "https://a.example.com", "certFile": "tls.crt", "keyFile": "tls.key"},
            {"name": "b", "secretName": "standby", "kubeconfig": "config"},
        ]
        chart = render(config={**PLAIN_CONFIG, "hubs": hubs})
        files = {"caFile": "ca.crt", "certFile": "tls.crt", "keyFile": "tls.key"}
        self.assertEqual(
            yaml.safe_load(config_of(chart))["hubs"],
            [
                {**hubs[0], **{key: f"/run/secrets/hubs/a/{name}" for key, name in files.items()}},
                {"name": "b", "kubeconfig": "/run/secrets/hubs/b/config"},
            ],
        )
        volumes = only(chart, "DaemonSet")["spec"]["template"]["spec"]["volumes"]
        self.assertEqual([each["secret"]["secretName"] for each in volumes if "secret" in each], ["a", "standby"])

    def test_hub_secrets_become_the_secrets_that_the_pod_mounts(self):
        hub_a, hub_b = PLAIN_CONFIG["hubs"]
        files = {"token": "a.b.c", "ca.crt": "two\nlines\n"}
        chart = render(
            config={**PLAIN_CONFIG, "hubs": [hub_a, {**hub_b, "secretName": "standby"}]},
            hubSecrets={"hub-a": files, "hub-b": {"ca.crt": "only"}},
        )
        secrets = {
            each["metadata"]["name"]: {key: base64.b64decode(text).decode() for key, text in each["data"].items()}
            for each in chart
            if each["kind"] == "Secret"
        }
        self.assertEqual(secrets, {"hub-a": files, "standby": {"ca.crt": "only"}})
        volumes = only(chart, "DaemonSet")["spec"]["template"]["spec"]["volumes"]
        self.assertEqual({each["secret"]["secretName"] for each in volumes if "secret" in each}, set(secrets))

    def test_an_account_and_roles_that_exist_are_left_out(self):
        config = {**PLAIN_CONFIG, "cluster": {"namespace": "fleet", "name": "hubtether"}}
        for worker in ({}, {"namespace": "hubtether"}, {"namespace": "${worker}"}):
            chart = render(config={**config, "worker": worker}, **ENROLLED)
            self.assertEqual({each["kind"] for each in chart}, {"ConfigMap", "DaemonSet"})

    def test_values_of_the_last_release_still_get_an_account_in_the_releases_namespace(self):
        # null leaves the new keys unset, as `helm upgrade --reuse-values` does.
        chart = render(config={**PLAIN_CONFIG, "worker": {"namespace": "other"}}, serviceAccount=None, hubSecrets=None)
        self.assertEqual(only(chart, "ServiceAccount")["metadata"]["namespace"], "hubtether")
        self.assertEqual(yaml.safe_load(config_of(chart))["worker"], {"namespace": "hubtether"})

    def test_the_chart_sets_no_timer_unless_told_to(self):
        self.assertFalse({"prune", "rollback"} & yaml.safe_load(config_of(render(config=PLAIN_CONFIG))).keys())
        settings = {"prune": {"hold": "5m"}, "rollback": {"hold": "0s"}, "paused": True}
        config = yaml.safe_load(config_of(render(config={**PLAIN_CONFIG, **settings})))
        self.assertEqual({key: config[key] for key in settings}, settings)

    def test_the_schema_takes_the_examples_and_what_else_the_parser_does(self):
        unusual = {"x-anchors": {"any": 1}, "election": None, "prune": {"hold": 0, "maxPercent": "10"}}
        unusual["sync"] = [{"name": 7, "bundle": None, "recreate": "Yes", "ignore": None}]
        examples = [yaml.safe_load(path.read_text()) for path in (PACKAGING.parent / "config").glob("*.yaml")]
        self.assertTrue(examples)
        for config in ({**PLAIN_CONFIG, **unusual}, *examples):
            with self.subTest(config):
                worker = {"namespace": "hubtether"}
                cluster = {**config["cluster"], "name": "worker-1"}
                render(config={**config, "cluster": cluster, "worker": worker, "listen": "0.0.0.0:9440"})

    def test_missing_and_misspelt_values_are_named(self):
        for values, named in (
            ({}, "config.hubs"),
            ({"config": PLAIN_CONFIG, "image": {}}, "image.repository"),
            ({"config": PLAIN_CONFIG, "resource": {}}, "resource"),
            ({"config": {**PLAIN_CONFIG, "listen": "127.0.0.1:9440"}}, "listen"),
            ({"config": {**PLAIN_CONFIG, "electoin": {}}}, "electoin"),
            ({"config": {**PLAIN_CONFIG, "publish": [{"secret": {"nmae": "hub"}}]}}, "nmae"),
            ({"config": {**PLAIN_CONFIG, "prune": {"hold": 10}}}, "hold"),
            ({"config": {**PLAIN_CONFIG, "log": {"level": "loud"}}}, "level"),
            ({"config": {**PLAIN_CONFIG, "paused": "yes"}}, "paused"),
            ({"config": {**PLAIN_CONFIG, "report": "yes"}}, "report"),
            ({"config": {**PLAIN_CONFIG, "hubs": [{"name": "hub-a", "renew": "no"}]}}, "renew"),
            ({"config": PLAIN_CONFIG, "hubSecrets": {"hub-c": {"token": "t"}}}, "hubSecrets.hub-c"),
            ({"config": PLAIN_CONFIG, "hubSecrets": {"hub-a": "t"}}, "hub-a"),
            ({"config": {**PLAIN_CONFIG, "worker": {"namespace": "other"}}, **ENROLLED}, "--namespace other"),
            ({"config": {**PLAIN_CONFIG, "cluster": {"labelSelector": "name=${worker}"}}}, "config.cluster.name"),
        ):
            with self.subTest(named):
                result = helm_template(values)
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(named, result.stderr)

    def test_a_mistake_in_a_rule_is_named_and_never_grants_the_whole_cluster(self):
        for rule, named in (
            ({"bundle": {"nameSpaces": ["shop"]}}, "nameSpaces"),
            ({"bundle": {"namespaces": "shop"}}, "namespaces"),
            ({"bundle": {"namespaces": []}}, "namespaces"),
            ({"bundle": {"namespaces": [""]}}, "namespaces"),
            ({"bundle": {"kind": "Pod"}}, "kind"),
            ({"bundle": {"ignore": ["spec.replicas"]}}, "ignore"),
            ({"mirror": {"apiVersion": "v1", "kind": "Secret", "ignore": "/data"}}, "ignore"),
            ({"syncSets": {"recreate": "always"}}, "recreate"),
        ):
            with self.subTest(rule):
                result = helm_template({"config": {**PLAIN_CONFIG, "sync": [{"name": "rule", **rule}]}})
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(named, result.stderr)

    def test_the_chart_ships_the_monitoring_files(self):
        wiki = "https://wiki.example.com/hubtether"
        switches = {"podMonitor": True, "prometheusRule": True, "dashboard": True}
        chart = render(config=PLAIN_CONFIG, monitoring={**switches, "runbookURL": wiki})
        alerts = (PACKAGING / "monitoring/alerts.yaml").read_text().replace("docs/runbook.md", wiki)
        self.assertEqual(only(chart, "PrometheusRule")["spec"], yaml.safe_load(alerts))
        dashboard = only(chart, "ConfigMap", "hubtether-dashboard")["data"]["hubtether.json"]
        self.assertEqual(dashboard, (PACKAGING / "monitoring/dashboard.json").read_text())
        self.assertEqual(only(chart, "PodMonitor")["spec"]["selector"], only(chart, "DaemonSet")["spec"]["selector"])
