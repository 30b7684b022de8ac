"""`fleet apply`, `apps` and `rollback`: the checks before a write, and the revisions on the hubs."""

import json

import yaml
from apps import BUNDLE, AppsTest
from bundles import config_map, manifest
from fleets import REPORT

from tools.lab.fault_proxy import Answer

SECRET = manifest("v1", "Secret", "db", stringData={"password": "hunter2-${hubtether.worker}"})


class Checks(AppsTest):
    def test_a_mistake_is_found_before_anything_is_written(self):
        self.workers = ["w1", "w2"]
        self.enroll_on_hubs(*self.workers)
        self.fleet_command("set", "w1", "--value", "zone=north")
        folder = self.operator.folder / "manifests"
        (folder / "sub").mkdir(parents=True)
        (folder / "sub/bad.yml").write_text(yaml.safe_dump(config_map("a")) + "---\nkind: [\n")
        outside = {**config_map("a"), "metadata": {"name": "a", "namespace": "kube-system"}}
        hook = config_map("a", annotations={"helm.sh/hook": "test"})
        good = self.release(config_map("a"))
        for status, cause, arguments in (
            (1, "sub/bad.yml:9", ("-f", folder)),
            (1, "stdin: it has no manifest", ("-f", "-")),
            (1, "no manifest in a .yaml", ("-f", self.operator.folder / "sites/w1/hub-a")),
            (1, "No such file", ("-f", folder / "none.yaml")),
            (1, "limit of 16 MiB", ("-f", "/dev/zero")),
            (1, "zone is not set (for w2)", self.release(config_map("a", "${hubtether.values.zone}"))),
            (1, "kube-system/a is outside", self.release(outside)),
            (1, "only Helm hooks", self.release(hook)),
            (1, "Secret db would be stored in a ConfigMap", self.release(SECRET)),
            (1, "selects none", (*good, "--stage", "ring=none")),
            (1, "no worker's record", (*good, "--selector", "ring=none")),
            (2, "--stage", (*good, "--stage", "0%")),
            (2, "no bundle rule", (*good, "--rule", "none")),
            (2, "give --yes", good[:2]),
            (0, "create  ConfigMap", (*good, "--dry-run")),
        ):
            result = self.fleet_command("apply", "shop", *arguments, expect=status)
            self.assertIn(cause, result.stdout + result.stderr)
            self.assertNotIn("hunter2", result.stdout + result.stderr)
        self.assertIn("no application", self.fleet_command("delete", "shop", "--yes", expect=1).stderr)

        old_report = {"annotations": {REPORT: json.dumps({"phase": "Following"})}}
        reports = self.operator.reports(self.hub_a)
        reports.merge("hubtether-w2", metadata=old_report, spec={"renewTime": "2020-01-01T00:00:00.000000Z"})
        self.assertRegex(self.fleet_command("apply", "shop", *good, "--workers", "w1", expect=1).stderr, "too old.*w2")
        self.assertEqual(self.stored(), [set(), set()])

    def test_the_standby_is_written_first_and_a_hub_that_is_down_needs_force(self):
        self.start_fleet("w1")
        answer = Answer.refusal(403, "Forbidden")
        proxy = self.intercept_operator(self.hub_b, lambda request: answer if request.method == "POST" else None)
        release = self.release(config_map("a"))
        self.fleet_command("apply", "shop", *release, expect=1)
        proxy.close()
        self.assertIn("--force", self.fleet_command("apply", "shop", *release, expect=1).stderr)
        self.assertEqual(self.stored(), [set(), set()])
        self.assertIn("hub-b has missed this", self.fleet_command("apply", "shop", *release, "--force").stderr)
        self.operator.contexts["hub-b"] = (self.hub_b.cluster, self.hub_b.endpoint)
        self.fleet_command("apply", "shop", *release)
        self.assertEqual(self.stored(), [{"shop.v1"}] * 2)

        release = self.release(config_map("a", "2"))
        self.fleet_command("apply", "shop", *release, "--workers", "w1")
        self.hub_b.relay.cut()
        self.fleet_command("apply", "shop", *release, expect=1)  # For more workers, it is another rollout.
        for _ in range(2):
            self.assertEqual(self.fleet_json("rollback", "shop", "--yes", "--soak", "0s")["revision"], 3)
        self.hub_b.relay.resume()
        self.assertEqual(self.fleet_json("rollback", "shop", "--yes", "--soak", "0s")["revision"], 3)
        self.assertEqual((self.values("a"), self.stored()), (["1"], [{"shop.v1", "shop.v2", "shop.v3"}] * 2))


class Revisions(AppsTest):
    def test_ten_are_kept_one_is_downloaded_and_a_rollback_is_a_new_one(self):
        places = {key: self.rule[key] for key in ("namespace", "toNamespace")}
        mirror = {"apiVersion": "v1", "kind": "ConfigMap", **places}
        self.operator.fleet_file["sync"].append({"name": "beside", "mirror": mirror})
        self.start_fleet("w1")
        self.agents["w1"].stop()
        for number in range(1, 12):  # With its one worker silent, no stage passes.
            release = self.release(config_map("image", f"v{number}"))
            self.fleet_command("apply", "shop", *release, "--timeout", "0s", expect=1)
        self.agents["w1"].start()
        self.assertEqual(self.fleet_json("apply", "shop", *self.release(config_map("image", "v11")))["revision"], 11)
        self.assertEqual(self.stored(), [{f"shop.v{number}" for number in range(2, 12)}] * 2)
        self.assertEqual(self.stored(BUNDLE), [{"shop.v11"}] * 2)
        self.assertEqual(self.on_worker("w1").names() - {"kube-root-ca.crt"}, {"image"})

        for options, expected in (((), "v10"), ((), "v11"), (("--to", "5"), "v5")):
            result = self.fleet_json("rollback", "shop", "--yes", "--soak", "0s", *options)
            self.assertEqual((self.values("image"), result["changes"][0]["fields"]), ([expected], ["data.value"]))
        self.fleet_command("rollback", "shop", "--yes", "--to", "2", expect=1)
        (app,) = self.fleet_json("apps", "shop")["apps"]
        history = [(each["revision"], each["rollbackTo"], each["workers"]) for each in app["revisions"]]
        self.assertEqual((len(history), history[:4]), (10, [(14, 5, 1), (13, 11, 0), (12, 10, 0), (11, None, 0)]))
        self.assertRegex(self.fleet_command("apps", "shop").stdout, r"\nw1 +14 +healthy")

    def test_two_operators_at_once_get_different_revisions(self):
        self.start_fleet("w1")
        posts = []

        def let_another_in_first(request):
            if request.method == "POST" and not posts:
                posts.append(request)
                self.fleet_command("apply", "shop", *self.release(config_map("image", "other")))

        self.intercept_operator(self.hub_b, let_another_in_first)
        self.assertEqual(self.fleet_json("apply", "shop", *self.release(config_map("image", "mine")))["revision"], 2)
        self.assertEqual((self.values("image"), self.stored()), (["mine"], [{"shop.v1", "shop.v2"}] * 2))

    def test_each_worker_gets_its_own_copy_of_a_secret_and_no_other_does(self):
        private = {**self.rule, "kind": "Secret", "namespace": self.operator.sources_of("${worker}")}
        self.operator.fleet_file["sync"].append({"name": "private", "bundle": {**private, "labelSelector": "team=a"}})
        self.start_fleet("w1", "w2")

        def copies():
            namespaces = [self.operator.sources_of(worker) for worker in self.workers]
            return [hub.cluster.objects("v1", "Secret", each).names() for hub in self.hubs for each in namespaces]

        release = self.release(SECRET)
        first = self.fleet_command("apply", "db", *release, "--rule", "private", "--selector", "ring=canary")
        self.assertEqual(copies(), [{"db.v1"}, set()] * 2)
        second = self.fleet_command("apply", "db", *release)
        self.assertEqual(copies(), [{"db.v1"}] * 4)
        self.assertEqual(self.on_worker("w2", kind="Secret")["db"]["data"]["password"], "aHVudGVyMi13Mg==")
        self.assertNotIn("hunter2", first.stdout + first.stderr + second.stdout + second.stderr)
        self.fleet_command("delete", "db", "--workers", "w1", "--yes")
        self.assertEqual(copies(), [set(), {"db.v1"}] * 2)
        self.assertEqual([len(self.on_worker(each, kind="Secret").names()) for each in self.workers], [0, 1])
