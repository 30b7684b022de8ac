"""`fleet rescue`: what it brings back, what it leaves alone, and whose word it takes."""

import gzip
import hashlib
import json
import subprocess
import threading

import yaml
from apps import BUNDLE
from bundles import config_map, manifest
from hive import CLUSTER, GROUP, HiveTest, patch_of
from losses import LossTest, RemoteTest, authored, encoded

from tools.lab import RELOCATE, Client, allow, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.programs import program


class Sources(LossTest):
    def test_bundles_and_secrets_come_back_byte_for_byte_after_restarts_and_no_secret_is_shown(self):
        def put_secrets(hub, password):
            text = yaml.safe_dump(manifest("v1", "Secret", "login", stringData={"password": password}))
            vaults(hub).apply("vault", metadata={"labels": {BUNDLE: "true"}}, stringData={"login.yaml": text})
            self.sources(hub, "w1", "Secret").apply("key", type="example.test/key", data={"key": encoded(password)})

        def vaults(hub):
            return hub.cluster.objects("v1", "Secret", self.operator.shared_namespace)

        def passwords():
            found = [self.on_worker(worker, kind="Secret").items() for worker in self.workers]
            return [text for secrets in found for each in secrets for text in each["data"].values()]

        self.operator.fleet_file["sync"].append({"name": "vaults", "bundle": {**self.rule, "kind": "Secret"}})
        self.operator.fleet_file["log"] = {"level": "debug"}
        self.add_mirror_rule("secrets", "Secret")
        self.start_fleet("w1", "w2")
        for hub in self.hubs:
            put_secrets(hub, "leaked")
            self.put_bundle(hub, "shop", config_map("image", "v1"), config_map("dropped"), recreate="true")
            self.put_bundle(hub, "retired", config_map("retired"))
        self.everywhere("retired", "1")
        wait_for_value("the passwords", passwords, [encoded("leaked")] * 3)

        password = "correct-horse-battery"
        put_secrets(self.hub_a, password)
        odd = "# größer \u2028\r\n{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}, data: {value: 'x'}}  \n\n"
        self.bundles(self.hub_a).apply(
            "shop",
            metadata={"labels": {BUNDLE: "true", "team": "a"}, "annotations": {"example.test/commit": "0a1b <&>"}},
            data={"odd.yaml": odd},
            binaryData={"all.yaml.gz": encoded(gzip.compress(yaml.safe_dump(config_map("image", "v2")).encode(), 3))},
        )
        self.put_bundle(self.hub_a, "own", config_map("own"), workers="hubtether.io/worker=w2")
        self.bundles(self.hub_a).delete("retired")
        self.wait_for_holds("w1 prune retired", "w2 prune retired")
        self.fleet_command("approve", "--all", "--yes")
        self.everywhere("image", "v2")
        self.everywhere("dropped", None)
        wait_for_value("the passwords", passwords, [encoded(password)] * 3)
        trails = {worker: self.audit_of(worker) for worker in self.workers}
        self.lose_hub_a()
        self.restart("w1")
        self.restart("w2", killed=True)

        results = [self.fleet_command(*each) for each in (["holds"], ["rescue", "hub-b", "--dry-run"])]
        result = self.rescue()
        expected = {"shop": "change", "vault": "change", "key": "change", "own": "create", "retired": "delete"}
        self.assertEqual(self.restored(result), expected)
        self.assert_same_bundles()
        self.assertEqual(*(authored(vaults(hub)["vault"]) for hub in self.hubs))
        self.assertEqual(*(authored(self.sources(hub, "w1", "Secret")["key"]) for hub in self.hubs))
        self.assertEqual(self.holds(), set())
        self.assertEqual([trail.writes(self.operator.apps_of(worker)) for worker, trail in trails.items()], [[], []])
        self.assert_nothing_handed_in_stays(*self.workers)
        shown = [result, results, self.operator.reports(self.hub_b).items(), self.mailbox(self.hub_b).items()]
        shown += [(agent.log(), agent.status()) for agent in self.agents.values()]
        for text in (password, encoded(password)):
            self.assertNotIn(text, str(shown))

    def test_revisions_come_back_also_a_canarys_and_a_deletion(self):
        def ship(app, value, *options):
            self.fleet_command("apply", app, *self.release(config_map(app, value)), *options)

        self.start_fleet("w1", "w2")
        for app in ("shop", "blog", "wiki"):
            ship(app, "v1")
        context = self.operator.contexts.pop("hub-b")
        ship("shop", "v2", "--force")
        ship("blog", "v2", "--force", "--selector", "ring=canary")
        self.fleet_command("delete", "wiki", "--yes", "--force")
        self.stays("wiki", None, None)  # Meanwhile both see the deleting revision go too.
        self.operator.contexts["hub-b"] = context
        trails = {worker: self.audit_of(worker) for worker in self.workers}
        self.lose_hub_a()

        self.assertEqual(self.restored(self.rescue()), {"shop.v2": "create", "blog.v2": "create", "wiki.v1": "delete"})
        for name in ("shop.v2", "blog.v2"):
            self.assertEqual(*(authored(self.bundles(hub)[name]) for hub in self.hubs))
        self.assertEqual(self.holds(), set())
        wait_for_value("the states", lambda: self.states("blog"), [(2, "healthy"), (1, "healthy")])
        self.assertEqual(self.states("shop"), [(2, "healthy")] * 2)
        self.stays("wiki", None, None)
        self.assertEqual([trail.writes(self.operator.apps_of(worker)) for worker, trail in trails.items()], [[], []])
        self.fleet_command("rollback", "shop", "--yes", "--soak", "0s", "--force")
        self.assertEqual(self.values("shop"), ["v1"] * 2)

    def test_it_overwrites_nothing_newer_and_says_what_it_does_not_restore(self):
        self.start_fleet("w1", "w2")
        self.let_hub_b_miss_a_release()
        for hub in self.hubs:
            self.put_bundle(hub, "blog", config_map("blog", "v1"))
            self.operator.put(hub, "w1", "edited", "1")
        self.everywhere("blog", "v1")
        self.put_bundle(self.hub_a, "blog", config_map("blog", "v2"))
        for name in ("edited", "drifted"):
            self.operator.put(self.hub_a, "w1", name, "2")
            self.arrives(name, "2", None)
        self.everywhere("blog", "v2")
        self.agents["w2"].stop()
        self.put_bundle(self.hub_a, "shop", config_map("image", "v3"))
        self.arrives("image", "v3", "v2")
        self.hub_a.relay.cut()
        self.operator.run("promote", "hub-b", "--yes", "--force")
        self.restart("w2")

        self.on_worker("w1").merge("drifted", data={"value": "hotfix"})
        self.operator.put(self.hub_b, "w1", "edited", "3")
        self.bundles(self.hub_b).annotate("blog", "example.test/note", "an edit that changes no object")
        self.arrives("edited", "3", None)
        before = self.bundles(self.hub_b).items(), self.sources(self.hub_b, "w1").items()
        refused = self.refused(self.rescue(expect=1))
        self.assertEqual(set(refused), {"shop", "blog", "drifted"})
        self.assertRegex(refused["shop"], "w1 .*w2.*--trust")
        self.assertEqual((self.bundles(self.hub_b).items(), self.sources(self.hub_b, "w1").items()), before)

        self.put_bundle(self.hub_b, "blog", config_map("blog", "v3"))
        self.everywhere("blog", "v3")
        self.assertEqual(self.restored(self.rescue("--trust", "w1")), {"shop": "change", "drifted": "create"})
        self.everywhere("image", "v3")
        self.wait_for_holds()
        self.assertEqual([self.values(name)[0] for name in ("blog", "edited", "drifted")], ["v3", "3", "hotfix"])

    def test_the_workers_own_command_prints_bundles_that_kubectl_restores(self):
        self.start_fleet("w1")
        self.let_hub_b_miss_a_release()
        self.put_heavy_bundle("heavy", 10_000)
        files = {"moved.yaml": yaml.safe_dump(config_map("image", "v3"))}
        self.bundles(self.hub_a).apply("shop", metadata={"labels": {BUNDLE: "true"}}, data=files)
        self.arrives("heavy", "1")
        self.arrives("image", "v3")
        self.lose_hub_a()
        self.agents["w1"].stop()
        printed = self.agents["w1"].command("rescue", "hub-b")
        self.assertEqual((printed.returncode, printed.stderr), (0, ""))
        login = "--kubeconfig", self.hub_b.cluster.admin_kubeconfig, "--cache-dir", self.scenario.folder / "kubectl"
        command = [program("kubectl"), *login, "apply", "-f", "-"]
        subprocess.run(command, input=printed.stdout, text=True, check=True, capture_output=True)
        for name in ("shop", "heavy"):
            self.bundles(self.hub_b).annotate(name, "kubectl.kubernetes.io/last-applied-configuration", None)
        self.assert_same_bundles()
        self.restart("w1")
        self.wait_for_holds()


class HandIns(LossTest):
    def test_several_parts_arrive_over_a_slow_link(self):
        self.start_fleet("w1", "w2")
        for name in ("first", "second"):
            self.put_heavy_bundle(name, 850_000)
            self.everywhere(name, "1")
        self.lose_hub_a()
        self.hub_b.relay.slow_down(0.1, 2_000_000)
        self.assertEqual(self.restored(self.rescue()), {"first": "create", "second": "create"})
        self.assert_same_bundles()
        self.assert_nothing_handed_in_stays(*self.workers)
        self.wait_for_holds()

    def test_when_the_command_is_killed_the_workers_remove_them_or_else_the_next_rescue(self):
        def stall_deletions(request):
            if request.method != "DELETE":
                return None
            is_dead.wait()
            return Answer.refusal(503, "ServiceUnavailable")

        def filled():
            return {each["metadata"]["name"] for each in outboxes.items() if each.get("data")}

        self.start_fleet("w1", "w2", "w3")
        self.let_hub_b_miss_a_release()
        self.lose_hub_a()
        outboxes, is_dead = self.mailbox(self.hub_b, "Secret"), threading.Event()
        proxy = self.intercept_operator(self.hub_b, stall_deletions)
        self.addCleanup(is_dead.set)
        command = self.in_background("rescue", "hub-b", "--yes", "--timeout", "5s")
        wait_for_value("the hand-ins", filled, {"w1.rescue", "w2.rescue", "w3.rescue"})
        command.kill()
        is_dead.set()
        self.agents["w3"].stop()
        self.restart("w2")
        wait_for_value("the outboxes", lambda: outboxes.names() - {"w3.rescue"}, set(), timeout=30)
        proxy.heal()
        self.assertEqual(self.restored(self.rescue(expect=1)), {"shop": "change"})
        self.assert_nothing_handed_in_stays("w1", "w2")


class TakenOver(LossTest):
    """The test plays w1, with w1's token and nothing more."""

    def offer(self, rule, source, *, replacing=None, deleted=False):
        place = {key: source["metadata"][key] for key in ("namespace", "name")}
        offer = {"rule": rule, "apiVersion": "v1", "kind": source["kind"], **place}
        return {**offer, "manifest": None if deleted else source, "replaces": replacing and self.digest(replacing)}

    def digest(self, bundle):
        text = json.dumps(bundle, sort_keys=True, separators=(",", ":"))
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def source(self, namespace, name, kind="ConfigMap", **metadata):
        text = yaml.safe_dump(config_map("planted"))
        metadata = {"namespace": namespace, "name": name, **metadata}
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"all.yaml": text}}

    def as_stored(self, objects, name):
        stored = objects[name]
        kept = ("namespace", "name", "labels", "annotations")
        return {**stored, "metadata": {key: value for key, value in stored["metadata"].items() if key in kept}}

    def rescue_with(self, offers, *options):
        cluster = self.hub_b.cluster
        client = Client(cluster.port, cluster.ca_file, self.token_of("w1", self.hub_b))
        self.addCleanup(client.close)
        maps, secrets = (client.objects("v1", kind, self.mailbox_namespace) for kind in ("ConfigMap", "Secret"))
        command = self.in_background("rescue", "hub-b", "--yes", "-o", "json", *options, stderr=subprocess.DEVNULL)
        request = wait_until("the request", lambda: (maps.get("w1.requests") or {}).get("data", {}).get("rescue"))
        part = {"request": json.loads(request)["id"], "index": 0, "count": 1}
        lines = "".join(json.dumps({"offer": offer}) + "\n" for offer in offers)
        packed = gzip.compress(lines.encode())
        secrets.merge("w1.rescue", data={"part": encoded(json.dumps(part)), "bytes": encoded(packed)})
        return json.loads(self.finish(command, expect=1))

    def test_one_worker_plants_and_deletes_nothing_beyond_its_own_namespace(self):
        def beyond():
            places = [(kind, namespace) for kind in ("ConfigMap", "Secret") for namespace in (shared, others, records)]
            return [self.hub_b.cluster.objects("v1", *place).items() for place in places]

        self.start_fleet("w1", "w2")
        for hub in self.hubs:
            for name in ("shop", "blog"):
                self.put_bundle(hub, name, config_map(name))
            self.operator.put(hub, "w2", "setting", "1")
        self.arrives("setting", None, "1")
        self.lose_hub_a()
        self.agents["w1"].kill()
        shared, records = self.operator.shared_namespace, self.operator.namespace
        own, others = map(self.operator.sources_of, self.workers)
        shop, blog = (self.as_stored(self.bundles(self.hub_b), name) for name in ("shop", "blog"))
        setting = self.as_stored(self.sources(self.hub_b, "w2"), "setting")
        record = self.as_stored(self.operator.records(self.hub_b), "w2")
        labels = {BUNDLE: "true"}

        def for_workers(name, selector="hubtether.io/worker=w1", **marks):
            annotations = {f"hubtether.io/{key}": value for key, value in {"workers": selector, **marks}.items()}
            return self.source(shared, name, labels=labels, annotations=annotations)

        replacement = self.offer("apps", self.source(shared, "shop", labels=labels), replacing=shop)
        deletion = self.offer("apps", blog, replacing=blog, deleted=True)
        forged = [
            replacement,
            deletion,
            self.offer("apps", self.source(shared, "for-all", labels=labels)),
            self.offer("apps", for_workers("for-the-next", "hubtether.io/worker!=w2")),
            self.offer("apps", for_workers("for-new-ones", "ring!=main")),
            self.offer("apps", for_workers("for-later", "ring=later")),
            self.offer("apps", for_workers("false-digest", digest="0" * 32)),
            self.offer("apps", for_workers("with-a-setting", recreate="true")),
            self.offer("apps", self.source(shared, "no-bundle")),
            self.offer("config", self.source(others, "planted")),
            self.offer("config", setting, replacing=setting, deleted=True),
            {**self.offer("config", self.source(own, "disguised")), "manifest": self.source(others, "disguised")},
            self.offer("config", {**self.source(own, "unread", "Secret"), "data": {}}),
            self.offer("config", self.source(records, "w3")),
            self.offer("config", record, replacing=record, deleted=True),
        ]
        before = beyond()
        result = self.rescue_with([*forged, replacement, self.offer("config", self.source(own, "mine"))])
        self.assertEqual(self.restored(result), {"mine": "create"})
        self.assertEqual(set(self.refused(result)), {offer["name"] for offer in forged})
        self.assertEqual(beyond(), before)

        # Trust is all that the shared bundles lack. It opens nothing that the worker's rules do not read.
        trusted = self.rescue_with(forged, "--trust", "w1", "--dry-run")
        planned = {each["source"].split("/")[-1] for each in trusted["sources"] if each["action"] != "none"}
        self.assertEqual(planned, {offer["name"] for offer in forged if offer["rule"] == "apps"} - {"no-bundle"})


class Sets(RemoteTest, HiveTest):
    def test_sets_come_back_with_their_secrets_also_one_that_only_patches(self):
        def put(hub, name, **spec):
            common = {"clusterDeploymentRefs": [{"name": worker}], "resourceApplyMode": "Sync"}
            sets(hub).apply(name, spec={**common, **spec})

        def sets(hub):
            return hub.cluster.objects(f"{GROUP}/v1", "SyncSet", worker)

        def secrets(hub):
            return hub.cluster.objects("v1", "Secret", worker)

        def ship(hub, version):
            secrets(hub).apply("pull", data={"token": encoded(version)})
            put(hub, "login", secretMappings=[self.secret_mapping("pull", "pull")])
            put(hub, "base", resources=[self.config_map("image", version)])
            put(hub, "tuning", patches=[patch_of(self.config_map("tuned"), "merge", {"data": {"value": version}})])

        def on_worker():
            token = (self.worker.secrets.get("pull") or {}).get("data", {}).get("token")
            return self.worker.value("image"), self.worker.value("tuned"), token

        worker = self.operator.namespace = f"{self.scenario.name}-edge"
        cluster = {"apiVersion": f"{GROUP}/v1", "kind": "ClusterDeployment", "namespace": "${worker}"}
        self.operator.fleet_file.update(cluster=cluster, sync=self.config["sync"])
        self.worker.config_maps.apply("tuned", data={"value": "stock"})
        for hub in self.hubs:
            hub.cluster.create_namespace(worker)
            self.operator.records(hub).create(worker, spec=self.hive.records[CLUSTER]["spec"])
            ship(hub, "v1")
            put(hub, "retired", resources=[self.config_map("retired")])
        self.operator.enroll(worker)
        agent = self.launch(worker)
        wait_for_value("the objects", on_worker, ("v1", "v1", encoded("v1")))
        self.worker.wait_for("retired", "1")
        ship(self.hub_a, "v2")
        put(self.hub_a, "recent", patches=[patch_of(self.config_map("tuned"), "merge", {"data": {"more": "1"}})])
        user = self.user_on(self.hub_a.cluster, worker)
        self.hub_a.cluster.grant("later", user, [allow("get list watch", "secrets")], worker)
        secrets(self.hub_a).apply("later", data={"token": encoded("1")})
        put(self.hub_a, "ungranted", secretMappings=[self.secret_mapping("later", "later")])
        wait_until("the later Secret", lambda: self.worker.secrets.get("later"))
        sets(self.hub_a).delete("retired")
        self.worker.wait_for("retired", None)
        wait_for_value("the objects", on_worker, ("v2", "v2", encoded("v2")))
        self.operator.records(self.hub_a).annotate(worker, RELOCATE, "move/complete")
        agent.wait_for_phase("Following", "hub-b")
        self.hub_a.relay.cut()
        agent.restart()
        wait_for_value("its report", lambda: self.operator.rows()[worker]["silent"], False)

        trail = self.audit_of(worker)
        again = "rescue", "hub-b", "--workers", worker, "--yes"
        result = self.rescue("--workers", worker, expect=1)
        expected = {"pull": "change", "base": "change", "tuning": "change", "recent": "create"}
        self.assertEqual(self.restored(result), expected)
        # A set must not win it a Secret on its own word, and a deletion waits for the other sources.
        self.assertEqual(set(self.refused(result)), {"ungranted", "later", "retired"})
        trusted = self.rescue("--workers", worker, "--trust", worker, expect=1)
        self.assertEqual(self.restored(trusted), {"ungranted": "create", "retired": "delete"})
        self.fleet_command("enroll", worker, "--rights-only")
        wait_until("the Secret", lambda: self.operator.run(*again).returncode == 0 and secrets(self.hub_b).get("later"))
        self.assertEqual(*([authored(each) for each in sets(hub).items()] for hub in self.hubs))
        self.assertEqual(*(authored(secrets(hub)["pull"]) for hub in self.hubs))
        self.assertEqual((self.holds("--workers", worker), on_worker()), (set(), ("v2", "v2", encoded("v2"))))
        self.assertEqual(trail.writes(self.worker.namespace), [])
