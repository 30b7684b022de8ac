"""`fleet sync HUB`, which makes one standby equal to the Active."""

import base64
import os
import pty
import stat
import subprocess
from pathlib import Path

from bundles import config_map
from fleets import CLAIM, VALUE
from hive import GROUP, install_definitions
from standbys import COPIED, StandbyTest

from tools.lab import RELOCATE
from tools.lab.fault_proxy import Answer
from tools.lab.programs import program

PASSWORD = "correct-horse-battery"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def steps(result):
    """By name: the action, and whether it is saved first."""
    return {each["source"].split()[1].rpartition("/")[2]: (each["action"], each["saved"]) for each in result["sources"]}


class OnceTest(StandbyTest):
    def sync(self, hub="hub-b", *options, expect=0):
        return self.fleet_json("sync", hub, "--yes", *options, expect=expect)

    def saved_files(self):
        return sorted(self.operator.folder.glob("hub-*.yaml"))

    def assert_no_password_in(self, result):
        for form in (PASSWORD, encoded(PASSWORD)):
            self.assertNotIn(form, result.stdout + result.stderr)


class Once(OnceTest):
    def test_it_fills_a_new_hub_from_which_the_fleet_can_then_be_run_and_rolled_back(self):
        fleet_file = self.operator.fleet_file
        fleet_file["sync"].pop()
        for kind in ("ConfigMap", "Secret", "Service"):
            self.add_mirror(kind, namespace=self.operator.sources_of("${worker}"), labelSelector="ship")
        self.namespace = self.operator.sources_of("w1")
        new_hub = fleet_file["hubs"].pop()
        self.start_fleet("w1")
        for image in ("v1", "v2"):
            self.fleet_command("apply", "shop", *self.release(config_map("image", image)))
        shipped = {"labels": {"ship": "yes"}, "annotations": {"note": "kept"}}
        self.sources(self.hub_a).apply("plain", metadata={**shipped, "finalizers": ["a.test/b"]}, data={"value": "1"})
        self.sources(self.hub_a, "Secret").apply("login", metadata=shipped, data={"password": encoded(PASSWORD)})
        spec = {"type": "NodePort", "ports": [{"port": 80}]}
        web = self.sources(self.hub_a, "Service").apply("web", metadata=shipped, spec=spec)
        self.sources(self.hub_a).apply("unlabelled", data={"value": "1"})
        self.sources(self.hub_a, "ServiceAccount").apply("other-kind", metadata=shipped)
        self.hub_a.config_maps.apply("elsewhere", metadata=shipped)
        self.bundles(self.hub_a).apply("no-bundle", data={"value": "1"})
        self.arrives("plain", "1")

        fleet_file["hubs"].append(new_hub)
        namespaces = self.hub_b.cluster.objects("v1", "Namespace")
        plan = self.fleet_json("sync", "hub-b", "--dry-run")
        self.assertEqual(steps(plan), dict.fromkeys(("plain", "login", "web", "shop.v1", "shop.v2"), ("create", False)))
        self.assert_no_password_in(self.fleet_command("sync", "hub-b", expect=2))
        self.assertIsNone(namespaces.get(self.namespace))

        result = self.fleet_command("sync", "hub-b", "--yes")
        self.assert_no_password_in(result)
        self.assertIn("fleet update", result.stderr)
        copies = [self.sources(self.hub_b, kind) for kind in ("ConfigMap", "Secret", "Service", "ServiceAccount")]
        self.assertEqual([each.names() for each in copies], [{"plain"}, {"login"}, {"web"}, set()])
        self.assertEqual(self.bundles(self.hub_b).names(), {"shop.v1", "shop.v2"})
        self.assertEqual(self.hub_b.config_maps.names() | self.operator.records(self.hub_b).names(), set())
        plain = copies[0]["plain"]["metadata"]
        self.assertEqual((plain["annotations"]["note"], plain.get("finalizers")), ("kept", None))
        self.assertEqual(copies[1]["login"]["data"], {"password": encoded(PASSWORD)})
        address = copies[2]["web"]["spec"]["clusterIP"]
        self.assertEqual(self.saved_files(), [])

        before = self.versions(*copies, self.bundles(self.hub_b))
        again = self.fleet_json("sync", "hub-b")
        self.assertEqual((again["sources"], again["written"]), ([], 0))
        self.assertEqual(self.versions(*copies, self.bundles(self.hub_b)), before)

        self.sources(self.hub_a, "Service").merge("web", spec={"ports": [{**web["spec"]["ports"][0], "port": 81}]})
        self.assertEqual(steps(self.sync()), {"web": ("change", False)})
        spec = copies[2]["web"]["spec"]
        self.assertEqual((spec["ports"][0]["port"], spec["clusterIP"]), (81, address))

        self.agents["w1"].stop()
        self.operator.enroll("w1")
        self.launch("w1")
        self.wait_until_well()
        self.assertEqual(self.sync()["sources"], [])
        applied = [self.on_worker("w1", "v1", kind) for kind in ("ConfigMap", "Secret", "Service")]
        before = self.versions(*applied)
        self.hub_a.relay.cut()
        self.fleet_command("promote", "hub-b", "--yes")
        self.agents["w1"].wait_until_settled()
        self.assertEqual((self.versions(*applied), self.agents["w1"].count("held")), (before, 0))
        self.fleet_command("rollback", "shop", "--yes", "--soak", "0s")
        self.assertEqual(self.values("image"), ["v1"])

    def test_what_the_active_never_had_is_listed_and_saved_so_that_kubectl_brings_it_back(self):
        self.add_mirror("Secret")
        self.start_fleet("w1")
        self.put(self.hub_a, same="1", edited="1", changed="1", deleted="1")
        self.sync()
        self.put(self.hub_a, changed="2", deleted=None)
        awkward = "yes\n  0123: ~ \t\u2028'\"\n\n"
        self.put(self.hub_b, edited=awkward, extra="010")
        secrets = self.sources(self.hub_b, "Secret")
        secrets.apply("login", metadata={"labels": {"worker": "w1"}}, data={"password": encoded(PASSWORD)})
        self.put(self.hub_b, "nobody", unread="1")
        records = [self.operator.records(hub) for hub in self.hubs]
        records[0].merge("w1", metadata={"labels": {"ring": None}, "annotations": {f"{VALUE}zone": "north"}})
        records[1].merge("w1", metadata={"labels": {"local": "true"}, "annotations": {CLAIM: None}})
        before = self.versions(self.sources(self.hub_b), secrets, records[1])

        expected = {"changed": ("change", False), "edited": ("change", True), "w1": ("change", True)}
        expected |= {"extra": ("delete", True), "login": ("delete", True), "deleted": ("delete", False)}
        self.assertEqual(steps(self.fleet_json("sync", "hub-b", "--dry-run")), expected)
        unanswered = self.fleet_command("sync", "hub-b", expect=2)
        self.assertRegex(unanswered.stdout, r"delete +Secret \S+/login +saved first")
        self.assert_no_password_in(unanswered)
        self.assertEqual(self.versions(self.sources(self.hub_b), secrets, records[1]), before)
        self.assertEqual(self.saved_files(), [])

        on_active = self.versions(self.sources(self.hub_a), records[0])
        result = self.sync()
        self.assertNotIn(encoded(PASSWORD), str(result))
        self.assertEqual(self.content(self.hub_b), {"same": "1", "edited": "1", "changed": "2", "unread": "1"})
        self.assertEqual((secrets.names(), result["written"]), (set(), 6))
        self.assertEqual(self.attributes_on(self.hub_b, "w1"), ({}, {"site": "site-w1", "zone": "north"}))
        self.assertIsNone(self.claim_on(self.hub_b, "w1"))
        self.assertEqual(self.versions(self.sources(self.hub_a), records[0]), on_active)

        saved = Path(result["savedIn"])
        self.assertEqual((self.saved_files(), stat.S_IMODE(saved.stat().st_mode)), ([saved], 0o600))
        kubectl = [program("kubectl"), "--kubeconfig", self.hub_b.cluster.admin_kubeconfig]
        kubectl += ["--cache-dir", self.scenario.folder / "cache", "apply", "--validate=false", "-f", saved]
        applied = subprocess.run(kubectl, capture_output=True, text=True)
        self.assertEqual(applied.returncode, 0, applied.stderr)
        restored = {"same": "1", "edited": awkward, "changed": "2", "unread": "1", "extra": "010"}
        self.assertEqual(self.content(self.hub_b), restored)
        self.assertEqual(secrets["login"]["data"], {"password": encoded(PASSWORD)})
        labels = self.operator.records(self.hub_b)["w1"]["metadata"]["labels"]
        self.assertEqual(labels.keys(), {"local", "ring", "hubtether.io/enrolled"})

    def test_a_fail_back_is_a_sync_and_a_promotion_at_once(self):
        self.start_fleet("w1", "w2")
        self.put(self.hub_a, image="v1", old="1")
        labels = {"labels": {"worker": "all"}}
        self.sources(self.hub_a).apply("sealed", metadata=labels, data={"value": "1"}, immutable=True)
        self.assertIn("name a standby", self.fleet_command("sync", "hub-a", "--yes", expect=1).stderr)
        self.sync()
        self.hub_a.relay.cut()
        self.fleet_command("promote", "hub-b", "--yes")
        self.put(self.hub_b, image="v2", old=None, new="1", sealed=None)
        self.sources(self.hub_b).apply("sealed", metadata=labels, data={"value": "2"}, immutable=True)
        self.fleet_command("set", "w2", "--value", "site=moved")
        self.fleet_command("apply", "shop", *self.release(config_map("app", "v1")), "--force")
        self.arrives("old", None, None)
        self.assertEqual(self.sync("hub-a", expect=1)["written"], 0)

        self.hub_a.relay.resume()
        self.assertIn("name a standby", self.fleet_command("sync", "hub-b", "--yes", expect=1).stderr)
        self.fleet_command("promote", "hub-a", "--yes", expect=1)
        self.sync("hub-a")
        self.fleet_command("promote", "hub-a", "--yes")
        self.assertEqual(self.content(self.hub_a), {"image": "v2", "new": "1", "sealed": "2"})
        self.assertTrue(self.sources(self.hub_a)["sealed"]["immutable"])
        self.assertEqual(self.attributes_on(self.hub_a, "w2")[1], {"site": "moved"})
        self.wait_until_well()
        for name, value in {"image": "v2", "sealed": "2", "app": "v1", "old": None}.items():
            self.assertEqual(self.values(name), [value] * 2)
        self.assertNotIn(COPIED, str(self.on_worker("w1").items()))

    def test_a_hub_that_is_promoted_while_it_asks_is_not_written(self):
        self.start_fleet("w1")
        self.put(self.hub_a, image="on a", new="1")
        self.put(self.hub_b, image="on b", extra="1")
        keyboard, terminal = pty.openpty()
        for end in (keyboard, terminal):
            self.addCleanup(os.close, end)
        sync = self.in_background("sync", "hub-b", stdin=terminal)
        shown = ""
        while not shown.endswith("[y/N]"):
            shown += sync.stdout.read(1) or self.fail(f"it did not ask:\n{shown}")
        self.fleet_command("promote", "hub-b", "--yes", "--force")
        os.write(keyboard, b"y\n")
        self.finish(sync, expect=1)
        self.assertEqual(self.content(self.hub_b), {"image": "on b", "extra": "1"})

    def test_what_cannot_be_copied_is_named_and_the_rest_is_copied(self):
        self.add_mirror("Secret")
        for worker in ("w1", "w2", "w3"):
            self.enroll_on_hubs(worker, out=worker)
            self.put(self.hub_a, worker, **{worker: "1"})
        self.assertEqual(steps(self.sync("hub-b", "--workers", "w1")), {"w1": ("create", False)})
        self.operator.records(self.hub_a).annotate("w2", RELOCATE, "move/outgoing")
        secrets = self.sources(self.hub_a, "Secret")
        secrets.apply("login", metadata={"labels": {"worker": "w1"}}, data={"password": encoded(PASSWORD)})

        def refuse_secrets(request):
            """As a webhook may, which quotes what it refuses."""
            is_it = request.method == "POST" and request.path.endswith("/secrets")
            return Answer.refusal(400, request.body.decode()) if is_it else None

        self.intercept_operator(self.hub_b, refuse_secrets)
        result = self.fleet_command("sync", "hub-b", "--yes", expect=1)
        self.assertRegex(result.stderr, r"/w2: w2 is frozen")
        self.assertIn("/login", result.stderr)
        self.assert_no_password_in(result)
        self.assertEqual(self.content(self.hub_b), {"w1": "1", "w3": "1"})


class Sets(OnceTest):
    @classmethod
    def setUpClass(cls):
        install_definitions(cls.fleet)

    def setUp(self):
        super().setUp()
        self.operator.fleet_file["sync"] = [{"name": "sets", "syncSets": {}}]
        self.namespace = self.operator.namespace
        for hub in self.hubs:
            self.intercept_operator(hub, self.hide_other_tests_sets)
        self.enroll_on_hubs("w1")

    def hide_other_tests_sets(self, request):
        """They have no namespace, so they would be copied and deleted too."""
        if request.method == "GET" and request.path.endswith("/selectorsyncsets"):
            request.query["fieldSelector"] = f"metadata.name={self.namespace}"

    def sets(self, hub):
        return hub.cluster.objects(f"{GROUP}/v1", "SyncSet", self.namespace)

    def mapping(self, secrets, name, **source):
        secrets.apply(name, data={"password": encoded(PASSWORD)})
        return [{"sourceRef": {"name": name, **source}, "targetRef": {"name": "login", "namespace": "default"}}]

    def put_set(self, secret):
        mappings = self.mapping(self.sources(self.hub_a, "Secret"), secret)
        spec = {"clusterDeploymentRefs": [{"name": "w1"}], "secretMappings": mappings}
        return self.sets(self.hub_a).apply("base", spec=spec)

    def test_they_are_copied_with_the_secrets_that_they_map_and_no_other(self):
        base = self.put_set("pull")
        self.sources(self.hub_a, "Secret").apply("cloud", data={"password": encoded(PASSWORD)})
        mappings = self.mapping(self.hub_a.secrets, "shared", namespace=self.hub_a.namespace)
        spec = {"clusterDeploymentSelector": {"matchLabels": {"fleet": self.namespace}}, "secretMappings": mappings}
        selector_sets = [hub.cluster.objects(f"{GROUP}/v1", "SelectorSyncSet") for hub in self.hubs]
        selector_sets[0].apply(self.namespace, spec=spec)
        self.assert_no_password_in(self.fleet_command("sync", "hub-b", "--yes"))
        self.assertEqual(self.sets(self.hub_b)["base"]["spec"], base["spec"])
        self.assertEqual(selector_sets[1][self.namespace]["spec"], selector_sets[0][self.namespace]["spec"])
        self.assertEqual(self.sources(self.hub_b, "Secret").names(), {"pull"})
        self.assertEqual(self.hub_b.secrets["shared"]["data"], {"password": encoded(PASSWORD)})
        self.hub_a.secrets.apply("shared", data={"password": encoded("new")})
        self.assertEqual(steps(self.sync()), {"shared": ("change", False)})
        self.assertEqual(self.hub_b.secrets["shared"]["data"], {"password": encoded("new")})

    def test_a_secret_that_another_has_replaced_leaves_the_standby_too(self):
        self.put_set("pull-1")
        self.sync()
        self.put_set("pull-2")
        self.sources(self.hub_a, "Secret").delete("pull-1")
        self.sync()
        self.assertEqual(self.sources(self.hub_b, "Secret").names(), {"pull-2"})
        self.sets(self.hub_a).delete("base")
        self.sources(self.hub_a, "Secret").delete("pull-2")
        self.sync()
        self.assertEqual(self.sources(self.hub_b, "Secret").names() | self.sets(self.hub_b).names(), set())
