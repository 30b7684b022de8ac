"""`fleet apply`, `apps`, `rollback` and `delete`."""

import json
import os
import pty
import subprocess

import yaml
from apps import BUNDLE, AppsTest
from bundles import config_map, manifest, web
from fleets import REPORT

from tools.bench import charts
from tools.lab import keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.programs import hubtether

SECRET = manifest("v1", "Secret", "db", stringData={"password": "hunter2-${hubtether.worker}"})


def image(name):
    return web(container={"image": name})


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
        mirror = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": self.rule["namespace"], "toNamespace": self.rule["toNamespace"]}
        self.operator.fleet_file["sync"].append({"name": "beside", "mirror": mirror})
        self.start_fleet("w1")
        self.agents["w1"].stop()
        for number in range(1, 12):  # With its one worker silent, no stage passes.
            self.fleet_command("apply", "shop", *self.release(config_map("image", f"v{number}")), "--timeout", "0s", expect=1)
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


class Stages(AppsTest):
    def test_health_of_the_revision_before_does_not_count_and_atomic_goes_back(self):
        self.start_fleet("w1", "w2")
        first = self.in_background("apply", "shop", *self.release(image("web:1")), "--stage", "ring=canary")
        self.becomes_ready("w1", "web:1", None)
        self.becomes_ready("w2", "web:1", "web:1")
        self.finish(first)

        options = "--stage", "ring=canary", "--timeout", "4s", "--atomic"
        second = self.in_background("apply", "shop", *self.release(image("web:2")), *options)
        wait_for_value("the images", self.images, ["web:2", "web:1"])
        self.becomes_ready("w1", "web:1", "web:1")
        self.assertRegex(self.finish(second, expect=1), "(?s)image web:1 to web:2.*w1: unhealthy: Deployment.apps ")
        wait_for_value("the states", self.states, [(3, "healthy")] * 2)
        self.assertEqual(self.on_worker("w2", "apps/v1", "Deployment")["web"]["metadata"]["generation"], 1)

    def test_a_silent_worker_blocks_nothing_and_catches_up(self):
        self.start_fleet("w1", "w2")
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v1"), config_map("old")))
        self.agents["w2"].stop()
        result = self.fleet_json("apply", "shop", *self.release(config_map("image", "v2")))
        self.assertEqual((result["stages"][0]["silent"], self.values("image")), (["w2"], ["v2", "v1"]))
        self.agents["w2"].start()
        self.arrives("image", "v2", "v2")
        self.arrives("old", None, None)

    def test_a_revision_that_drops_most_objects_meets_the_brake_and_says_so(self):
        self.start_fleet("w1")
        many = [config_map(f"c{index}") for index in range(12)]
        self.fleet_command("apply", "shop", *self.release(*many))
        self.assertIn("prunes are held on w1", self.fleet_command("apply", "shop", *self.release(many[0]), "--soak", "1s").stderr)
        self.assertEqual(self.agents["w1"].count("held"), 11)

    def test_a_canary_that_dies_in_its_soak_does_not_pass(self):
        self.start_fleet("w1", "w2")
        options = "--stage", "ring=canary", "--soak"
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v1")), *options, "1s")
        rollout = self.in_background("apply", "shop", *self.release(config_map("image", "v2")), *options, "4s", "--timeout", "2s")
        self.arrives("image", "v2", "v1")
        wait_for_value("the canary's state", lambda: self.states()[0], (2, "healthy"))
        self.agents["w1"].kill()
        self.finish(rollout, expect=1)
        self.assertEqual(self.values("image"), ["v2", "v1"])

    def test_a_chart_goes_on_from_the_other_hub_when_the_active_dies_between_two_stages(self):
        self.start_fleet("w1", "w2", "w3")
        chart = charts.template(charts.OWN_CHART, charts.OWN_VALUES, self.operator.apps_of(charts.WORKER))
        path = self.release(*chart)[1]
        command = "apply", "shop", "-f", "-", "--stage", "ring=canary", "--stage", "10%", "--soak", "0s", "--yes"

        def has_arrived(worker):
            return self.on_worker(worker, "apps/v1", "DaemonSet").items()

        def passes(worker):
            (daemon_set,) = wait_until(f"the chart on {worker}", lambda: has_arrived(worker))
            self.on_worker(worker, "apps/v1", "DaemonSet").merge_status(daemon_set["metadata"]["name"], observedGeneration=1)

        with path.open() as manifests:
            interrupted = self.in_background(*command, stdin=manifests)
        wait_until("the chart on the canary", lambda: has_arrived("w1"))
        self.hub_a.relay.cut()
        passes("w1")
        workers = lambda: self.bundles(self.hub_b)["shop.v1"]["metadata"]["annotations"]["hubtether.io/workers"]  # noqa: E731
        wait_for_value("whom the standby's copy selects", workers, "hubtether.io/worker in (w1,w2)")
        self.fleet_command("promote", "hub-b", "--yes")
        wait_until("the chart on w2", lambda: has_arrived("w2"))
        interrupted.kill()
        with path.open() as manifests:
            resumed = self.in_background(*command, stdin=manifests)
        keeps_value("the last stage", lambda: has_arrived("w3"), [], 1)
        passes("w2")
        passes("w3")
        self.assertIn("hub-a has missed this", self.finish(resumed))
        self.assertEqual(self.states(), [(1, "healthy")] * 3)
        self.assertIn("site-w3", json.dumps(has_arrived("w3")))

    def test_with_manifests_from_a_pipe_it_asks_on_the_terminal_and_shows_progress(self):
        self.start_fleet("w1")
        self.operator.save()
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        files = "--config", self.operator.config_path, "--kubeconfig", self.operator.kubeconfig
        path = self.release(config_map("image"))[1]
        shell = ["setsid", "--ctty", "--wait", "sh", "-c", 'cat "$0" | "$@"', path]
        os.write(screen, b"y\n")
        command = [*shell, hubtether(), "fleet", "apply", "shop", "-f", "-", "--soak", "0s", *files]
        done = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, env={"TERM": "xterm", "PATH": os.defpath}, timeout=60)
        os.close(terminal)
        shown = os.read(screen, 1 << 16).decode()
        self.assertEqual((done.returncode, self.values("image")), (0, ["1"]), shown)
        self.assertRegex(shown, r"(?s)Roll out shop on 1 worker\? .*\r0 of 1 healthy")


class Delete(AppsTest):
    def test_one_for_some_workers_reaches_no_other_later_and_each_rolls_back_to_its_own(self):
        self.start_fleet("w1", "w2")
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v1")))
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v2")), "--selector", "ring=canary")
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v3")))
        self.fleet_command("rollback", "shop", "--yes", "--soak", "0s")
        self.assertEqual(self.values("image"), ["v2", "v1"])
        self.fleet_command("delete", "shop", "--selector", "ring=canary", "--cascading", "--yes")
        self.fleet_command("set", "w2", "--label", "ring=canary")
        keeps_value("the images", lambda: self.values("image"), [None, "v1"])

    def test_an_old_one_that_stands_again_approves_nothing(self):
        self.start_fleet("w1")
        marks = {"hubtether.io/app": "shop", "hubtether.io/revision": "2", "hubtether.io/deleted": "cascading"}
        self.bundles(self.hub_a).apply("shop.v2", metadata={"labels": {BUNDLE: "true"}, "annotations": marks})
        self.put_bundle(self.hub_a, "shop.v3", config_map("data"), app="shop", revision=3, workers="ring=canary")
        self.arrives("data", "1")
        self.fleet_command("set", "w1", "--label", "ring=main")
        self.agents["w1"].wait_for_count("held", 1)
        keeps_value("its object", lambda: self.values("data"), ["1"])

    def test_it_approves_all_but_volumes_reaches_a_silent_worker_and_can_be_applied_again(self):
        self.start_fleet("w1", "w2")
        size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = manifest("v1", "PersistentVolumeClaim", "data", spec=size)
        kept = config_map("kept", annotations={"hubtether.io/keep": "true"})
        release = self.release(claim, kept, *(config_map(f"c{index}") for index in range(12)))
        self.put_bundle(self.hub_a, "other", config_map("other"))
        self.fleet_command("apply", "shop", *release, "--timeout", "0s", expect=1)  # Nothing binds the claim.
        wait_for_value("the states", self.states, [(1, "unhealthy")] * 2)
        claims = [self.on_worker(worker, kind="PersistentVolumeClaim") for worker in self.workers]
        self.agents["w2"].stop()

        self.assertIn("--cascading deletes them too", self.fleet_command("delete", "shop", "--yes").stderr)
        self.assertEqual(self.on_worker("w1").names() - {"kube-root-ca.crt"}, {"kept", "other"})
        self.assertEqual(self.stored(), [{"shop.v2"}] * 2)
        self.agents["w2"].start()
        wait_for_value("the states", self.states, [(2, "held")] * 2)
        self.assertEqual((self.values("c0"), [each.names() for each in claims]), ([None] * 2, [{"data"}] * 2))

        self.assertIn("such as PersistentVolumeClaim", self.fleet_command("delete", "shop", "--cascading", "--yes").stdout)
        self.assertEqual([each["data"]["metadata"].keys() & {"deletionTimestamp"} for each in claims], [{"deletionTimestamp"}] * 2)
        self.assertEqual(self.stored(), [set()] * 2)
        self.assertEqual([each["name"] for each in self.fleet_json("apps")["apps"]], ["other"])
        self.fleet_command("delete", "shop", "--yes")
        self.fleet_command("promote", "hub-b", "--yes", "--force")
        self.assertEqual(self.fleet_json("apply", "shop", *self.release(config_map("c0")))["revision"], 4)
        self.assertEqual(self.values("c0"), ["1"] * 2)
