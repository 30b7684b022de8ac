"""Fields that belong to the worker, and objects that cannot be changed in place."""

from bundles import RBAC, BundleTest, config_map, container_of, job, manifest, web

from tools.lab import allow, repeatedly, wait_for_value, wait_until

IGNORE, RECREATE = "hubtether.io/ignore", {"hubtether.io/recreate": "true"}


class LeftAlone(BundleTest):
    def test_ignored_fields_are_set_at_creation_and_never_again(self):
        self.options["ignore"] = ["/data/value", "/data/dropped", "/data/untouched"]
        self.ship(config_map("x", dropped="1", untouched="1", other="1"))
        self.worker.config_maps.merge("x", data={"value": "local", "dropped": None})
        self.put_bundle(config_map("x", "2", dropped="2", other="2"), config_map("revision"))
        expected = {"value": "local", "untouched": "1", "other": "2"}
        wait_for_value("the data", lambda: self.worker.config_maps["x"]["data"], expected)
        self.assert_at_rest()
        self.worker.config_maps.delete("x")
        self.worker.wait_for("x", "2")

    def test_an_ignored_field_inside_a_list_follows_its_item(self):
        ignore = {IGNORE: "/spec/template/spec/containers/0/image,/spec/template/spec/containers/0/args/1"}
        self.ship(web(ignore, {"args": ["a", "b"]}))
        steps = [
            {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "web:local"},
            {"op": "replace", "path": "/spec/template/spec/containers/0/args/1", "value": "local"},
            {"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "mesh", "image": "mesh:1"}},
        ]
        self.edit_as("updater", self.deployments, "web", steps, "application/json-patch+json")
        self.ship(web(ignore, {"image": "web:2", "args": ["c", "d"]}))
        containers = self.deployments["web"]["spec"]["template"]["spec"]["containers"]
        self.assertEqual(
            {each["name"]: (each["image"], each.get("args")) for each in containers},
            {"mesh": ("mesh:1", None), "web": ("web:local", ["c", "local"])},
        )
        self.assert_at_rest()

    def test_an_ignored_field_of_a_new_item_is_set_even_if_its_list_is_new(self):
        pod = "/spec/template/spec"
        ignore = {IGNORE: f"{pod}/containers/0/env/0/value,{pod}/tolerations/0/value"}
        self.ship(web(ignore))
        longer = web(ignore, {"env": [{"name": "A", "value": "1"}]})
        longer["spec"]["template"]["spec"]["tolerations"] = [{"key": "a", "value": "1"}]
        self.ship(longer)
        stored = self.deployments["web"]
        self.assertEqual(container_of(stored)["env"], [{"name": "A", "value": "1"}])
        self.assertEqual(stored["spec"]["template"]["spec"]["tolerations"], [{"key": "a", "value": "1"}])

    def test_a_secret_written_with_string_data_is_ignored_by_that_name(self):
        def login(user):
            data = {"password": "first", "user": user}
            return manifest("v1", "Secret", "login", {IGNORE: "/stringData/password"}, stringData=data)

        self.ship(login("a"))
        self.worker.secrets.merge("login", data={"password": "bmV3"})
        self.ship(login("b"))
        self.assertEqual(self.worker.secrets["login"]["data"], {"password": "bmV3", "user": "Yg=="})

    def test_replicas_that_kubectl_scales_are_drift_and_the_fight_names_it(self):
        self.ship(web(replicas=1))
        with repeatedly(
            lambda _: self.edit_as("kubectl", self.deployments, "web/scale", {"spec": {"replicas": 5}}), 0.05
        ):
            self.problem("kubectl (through scale)")
        wait_for_value("the replicas", lambda: self.deployments["web"]["spec"]["replicas"], 1)

    def test_an_update_gets_through_to_a_busy_workload_and_never_undoes_a_scale(self):
        self.ship(web(replicas=1))
        self.edit_as("keda", self.deployments, "web/scale", {"spec": {"replicas": 2}})
        with self.deployments.watch() as events:
            with repeatedly(
                lambda n: self.edit_as("keda", self.deployments, "web/scale", {"spec": {"replicas": 2 + n}}), 0.002
            ):
                self.ship(web(container={"image": "web:2"}, replicas=1))
            seen = []
            for event in events:
                seen.append(event["object"]["spec"]["replicas"])
                if container_of(event["object"])["image"] == "web:2":
                    break
        self.assertEqual(seen, sorted(seen))
        self.assertNotIn(1, seen)

    def test_an_injected_ca_bundle(self):
        def hooks(timeout):
            def hook(name, annotations, bundle):
                config = {"url": "https://127.0.0.1:1", "caBundle": bundle}
                only = {
                    "name": "a.example.test",
                    "clientConfig": config,
                    "sideEffects": "None",
                    "admissionReviewVersions": ["v1"],
                    "timeoutSeconds": timeout,
                }
                return manifest(
                    "admissionregistration.k8s.io/v1",
                    "ValidatingWebhookConfiguration",
                    name,
                    annotations,
                    webhooks=[only],
                )

            return (
                hook(names[0], None, "Cg=="),
                hook(names[1], {"cert-manager.io/inject-ca-from": "a/b"}, "b2xk"),
                hook(names[2], None, ""),
            )

        names = [f"{self.scenario.name}-{word}" for word in ("placeholder", "annotated", "empty")]
        live = self.fleet.worker.objects("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
        self.ship(*hooks(5))
        trail = self.worker.audit()
        injection = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "bmV3"}]
        for name in names:
            self.edit_as("cainjector", live, name, injection, "application/json-patch+json")
        self.assert_at_rest(trail)
        self.ship(*hooks(6))
        for name in names:
            hook = live[name]["webhooks"][0]
            self.assertEqual((hook["clientConfig"]["caBundle"], hook["timeoutSeconds"]), ("bmV3", 6))

    def test_pull_secrets_that_others_add(self):
        def account(*names):
            return manifest("v1", "ServiceAccount", "robot", imagePullSecrets=[{"name": name} for name in names])

        def secrets():
            return [each["name"] for each in accounts["robot"].get("imagePullSecrets", [])]

        accounts = self.worker.objects("v1", "ServiceAccount")
        self.ship(account("first"))
        trail = self.worker.audit()
        self.edit_as(
            "openshift", accounts, "robot", {"imagePullSecrets": account("first", "theirs")["imagePullSecrets"]}
        )
        self.assert_at_rest(trail)
        self.ship(account("second"))
        self.assertEqual(secrets(), ["second", "theirs"])
        self.edit_as("intruder", accounts, "robot", {"imagePullSecrets": [{"name": "theirs"}]})
        wait_for_value("the repair", secrets, ["second", "theirs"])
        for _ in range(2):
            self.ship({**account(), "automountServiceAccountToken": self.revision % 2 == 0})
            self.assertEqual(secrets(), ["theirs"])


class Immutable(BundleTest):
    def test_it_fails_with_the_remedy_until_recreation_is_allowed_and_would_work(self):
        self.ship(web())
        uid = self.deployments["web"]["metadata"]["uid"]
        self.ship(web(app="shop"), failed=1)
        self.problem("hubtether.io/recreate")
        self.ship(web(RECREATE, {"image": ""}, app="shop"), failed=1)
        self.problem("the new object would be refused")
        self.assertEqual(self.deployments["web"]["metadata"]["uid"], uid)
        self.ship(web(RECREATE, app="shop"))
        self.assertEqual(self.deployments["web"]["spec"]["selector"]["matchLabels"], {"app": "shop"})
        self.assert_at_rest()

    def test_a_hand_edit_that_clashes_with_the_source_is_no_reason_to_recreate(self):
        definition = self.gauge_definition({"bar": {"type": "string"}, "psi": {"type": "string"}})
        schema = definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        schema["x-kubernetes-validations"] = [{"rule": "has(self.bar) != has(self.psi)"}]
        self.fleet.worker.install(definition)
        self.options["recreate"] = True
        self.ship(self.gauge(bar="1"), config_map("x"))
        edited = self.gauges().merge("g", spec={"bar": None, "psi": "14"})
        self.problem("set on the object itself")
        self.assertEqual(self.gauges()["g"]["metadata"]["uid"], edited["metadata"]["uid"])

        self.worker.config_maps.merge("x", data={"value": "drift"}, immutable=True)
        self.worker.wait_for("x", "1")

    def test_the_rule_may_allow_it_but_never_for_a_claim(self):
        def objects(value, mode):
            spec = {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}
            role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": value}
            return (
                {**config_map("fixed", value), "immutable": True},
                job(value),
                manifest(f"{RBAC}/v1", "RoleBinding", "crew", roleRef=role),
                manifest("v1", "PersistentVolumeClaim", "data", spec=spec),
            )

        self.options["recreate"] = True
        self.ship(*objects("one", "ReadWriteOnce"))
        self.ship(*objects("two", "ReadWriteMany"), failed=1)
        self.problem("never recreates a PersistentVolumeClaim")
        self.assertEqual(self.worker.value("fixed"), "two")
        self.assertEqual(container_of(self.worker.objects("batch/v1", "Job")["migrate"])["image"], "two")
        self.assertNotIn("deletionTimestamp", self.worker.objects("v1", "PersistentVolumeClaim")["data"]["metadata"])

    def test_a_source_that_is_replaced_on_the_hub_is_replaced_on_the_worker(self):
        self.config["sync"].append(self.scenario.mirror_rule("jobs", "batch/v1", "Job"))
        self.hub_a.grant(allow("get list watch", "jobs", "batch"))
        sources, jobs = self.hub_a.objects("batch/v1", "Job"), self.worker.objects("batch/v1", "Job")
        sources.create("migrate", spec=job("migrate:1")["spec"])
        self.ship(web())
        wait_until("the Job", lambda: jobs.get("migrate"))
        self.hub_a.freeze()  # So that nothing is pruned between the deletions and what replaces them.
        self.agent.wait_for_phase("Frozen", "hub-a")
        sources.delete("migrate")
        sources.create("migrate", spec=job("migrate:2")["spec"])
        self.hub_a.config_maps.delete("shop")
        self.put_bundle(web(app="shop"))
        self.hub_a.thaw()
        wait_for_value("the image", lambda: container_of(jobs.get("migrate")).get("image"), "migrate:2")
        wait_until("the selector", lambda: "shop" in str((self.deployments.get("web") or {}).get("spec")))
