"""The bundle rule ships an application that never runs on the hub."""

import base64
import gzip
import json

import yaml
from bundles import RBAC, BundleTest, config_map, container_of, manifest, web

from tools.lab import custom_resource_definition, keeps_value, wait_for_value, wait_until


class Bundles(BundleTest):
    def test_a_folder_of_manifests_and_a_label_ship_an_application(self):
        space = f"{self.worker.namespace}-shop"
        gauge = self.gauge(unit="bar")
        gauge["metadata"]["namespace"] = space
        volumes = "      volumes: [{name: v, configMap: {name: x, defaultMode: 0440}}]\n"
        folder = self.scenario.folder / "manifests"
        folder.mkdir()
        (folder / "1-gauge.json").write_text(json.dumps(gauge))
        (folder / "2-web.yaml").write_text("\ufeff---\n---\n" + yaml.safe_dump(web()) + volumes, newline="\r\n")
        (folder / "3-crd.yaml.gz").write_bytes(gzip.compress(yaml.safe_dump(self.gauge_definition()).encode()))
        (folder / "4-namespace.yaml").write_text(yaml.safe_dump(manifest("v1", "Namespace", space)), "utf-16")
        for arguments in (
            ["create", "configmap", "shop", "--from-file", folder],
            ["label", "configmap", "shop", "hubtether.io/bundle="],
        ):
            self.kubectl(self.fleet.hub_a, "-n", self.hub_a.namespace, *arguments)

        self.agent = self.start_agent()
        self.agent.wait_for_count("synced", 4)
        self.assertEqual(self.fleet.worker.objects(gauge["apiVersion"], "Gauge", space)["g"]["spec"], {"unit": "bar"})
        self.assertEqual(
            self.deployments["web"]["spec"]["template"]["spec"]["volumes"][0]["configMap"]["defaultMode"], 0o440
        )
        self.assertEqual(self.hub_a.objects("apps/v1", "Deployment").names(), set())
        self.assert_at_rest()

    def test_the_documented_update_takes_a_file_out_of_the_bundle(self):
        def on_hub(*arguments, text=None):
            return self.kubectl(self.fleet.hub_a, "-n", self.hub_a.namespace, *arguments, text=text)

        folder = self.scenario.folder / "manifests"
        folder.mkdir()
        for name in ("stays", "goes"):
            (folder / f"{name}.yaml").write_text(yaml.safe_dump(config_map(name)))
        on_hub("create", "configmap", "shop", "--from-file", folder)
        on_hub("label", "configmap", "shop", "hubtether.io/bundle=true")
        self.start_agent()
        self.worker.wait_for("goes", "1")

        (folder / "goes.yaml").unlink()
        draft = on_hub("create", "configmap", "shop", "--from-file", folder, "--dry-run=client", "-o", "yaml")
        labelled = on_hub("label", "--local", "-f", "-", "hubtether.io/bundle=true", "-o", "yaml", text=draft)
        on_hub("replace", "-f", "-", text=labelled)
        self.worker.wait_for("goes", None)
        self.assertEqual(self.worker.value("stays"), "1")

    def test_diff_and_a_switch_touch_only_what_differs(self):
        self.put_bundle(web(container={"image": "web:2"}), config_map("same"), config_map("revision"), hub=self.hub_b)
        self.ship(web(), config_map("same"))
        changes = json.loads(self.agent.command("diff", "hub-b", "-o", "json").stdout)["changes"]
        self.assertEqual(
            [(each["action"], each["fields"]) for each in changes], [("change", ["spec.template.spec.containers"])]
        )
        trail = self.worker.audit()
        self.hub_b.promote(at=60)
        wait_for_value("the image", lambda: container_of(self.deployments["web"])["image"], "web:2")
        self.settle()
        self.assertEqual(self.writes(trail), ["patch deployments web"])

    def test_a_broken_bundle_applies_nothing_and_loses_nothing(self):
        self.put_bundle(config_map("moves"), config_map("goes"), config_map("stays"), name="other")
        self.ship(config_map("x"), config_map("y"))
        uid = self.worker.config_maps["moves"]["metadata"]["uid"]

        self.put_bundle(config_map("x", "2"), "---\nkind: [unclosed\n", config_map("moves"))
        self.assertEqual(self.problem("all.yaml:")["object"], "ConfigMap/shop")
        self.put_bundle(config_map("stays"), name="other")
        self.worker.wait_for("goes", None)
        self.agent.restart()
        self.problem("all.yaml:")
        self.worker.keeps("y", "1")
        self.assertEqual(self.worker.value("x"), "1")

        self.ship(config_map("x", "2"), config_map("moves"))
        self.worker.wait_for("y", None)
        self.assertEqual(self.worker.config_maps["moves"]["metadata"]["uid"], uid)

    def test_a_secret_as_the_source_and_none_of_it_in_the_log_or_the_status(self):
        def put(text):
            data = {"all.yaml": base64.b64encode(text.encode()).decode()}
            self.hub_a.secrets.apply("shop", metadata={"labels": {"hubtether.io/bundle": "true"}}, data=data)

        self.options["kind"] = "Secret"
        self.config["log"] = {"level": "debug"}
        login = manifest("v1", "Secret", "login", stringData={"password": "hunter2"})
        put(yaml.safe_dump(login))
        self.agent = self.start_agent()
        wait_until("the Secret", lambda: self.worker.secrets.get("login"))
        for text, cause in (
            (yaml.safe_dump({**login, "immutable": "hunter2"}), "withheld"),
            ("password: [hunter2", "all.yaml:"),
            (yaml.safe_dump(manifest("v1", "Service", "web", spec={"type": "hunter2"})), "spec.type"),
        ):
            put(text)
            self.problem(cause)
            self.assertNotIn("hunter2", json.dumps(self.agent.status()) + self.agent.log())

    def test_a_refusal_quotes_no_secret_of_another_group_either(self):
        group = f"{self.worker.namespace}.example.test"
        schema = {"type": "object", "properties": {"password": {"type": "string", "enum": ["another"]}}}
        self.fleet.worker.install(custom_resource_definition(group, "Secret", schema=schema))
        data = {"all.yaml": yaml.safe_dump(manifest(f"{group}/v1", "Secret", "login", password="hunter2"))}
        self.hub_a.config_maps.apply("shop", metadata={"labels": {"hubtether.io/bundle": "true"}}, data=data)
        self.agent = self.start_agent()
        self.problem("password")
        self.assertNotIn("hunter2", json.dumps(self.agent.status()) + self.agent.log())

    def test_with_namespaces_it_needs_no_more_rights_than_manifests_prints(self):
        second = f"{self.worker.namespace}-data"
        self.fleet.worker.create_namespace(second)
        self.fleet.worker.install(self.gauge_definition())
        self.options["namespaces"] = [self.worker.namespace, second]
        account = self.fleet.worker.service_account(self.worker.home, "hubtether")
        self.fleet.worker.write_kubeconfig(self.worker.kubeconfig, account.token)
        printed = self.scenario.new_agent().command("manifests").stdout
        self.assertNotIn("ClusterRole", printed)
        self.kubectl(self.fleet.worker, "apply", "-f", "-", text=printed)
        wait_for_value("check", lambda: "cannot" in self.scenario.agents[0].command("check").stdout, False)

        there = config_map("there")
        there["metadata"]["namespace"] = second
        binding = manifest(
            f"{RBAC}/v1", "RoleBinding", "crew", roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
        )
        self.ship(web(), binding, self.gauge(), there)
        self.assertEqual(self.agent.rule("apps")["error"], None)
        self.put_bundle(web(), manifest("v1", "Namespace", second))
        self.problem("may write only inside")
        self.agent.stop()
        self.put_bundle(web(), binding, self.gauge(), config_map("revision"))
        self.agent.start()
        wait_for_value("what left", self.fleet.worker.objects("v1", "ConfigMap", second).names, set())

    def test_it_adopts_only_when_told_to_but_takes_back_what_was_restored(self):
        self.worker.config_maps.create("theirs", data={"value": "local"})
        self.ship(config_map("theirs"), config_map("ours"), failed=1)
        self.assertEqual(self.worker.value("theirs"), "local")

        self.agent.stop()
        backup = self.worker.config_maps["ours"]["metadata"]
        self.worker.config_maps.delete("ours")
        self.worker.config_maps.create(
            "ours", metadata={key: backup[key] for key in ("labels", "annotations")}, data={"value": "old"}
        )
        self.agent.start()
        self.worker.wait_for("ours", "1")

        self.agent.config["sync"][0]["bundle"]["adopt"] = True
        self.agent.reload()
        self.worker.wait_for("theirs", "1")
        self.ship(config_map("theirs"))
        self.worker.wait_for("ours", None)

    def test_an_object_marked_keep_outlives_its_source_however_briefly_it_was_marked(self):
        self.ship(config_map("kept"), config_map("goes"))
        self.put_bundle(config_map("kept", annotations={"hubtether.io/keep": "true"}), config_map("goes"))
        self.put_bundle(config_map("revision"))
        self.worker.wait_for("goes", None)
        self.settle()
        self.agent.restart()
        self.worker.keeps("kept", "1")

    def test_a_held_namespace_or_crd_holds_what_is_inside_it(self):
        space = manifest("v1", "Namespace", f"{self.worker.namespace}-shop")
        inside = config_map("inside")
        inside["metadata"]["namespace"] = space["metadata"]["name"]
        contents = self.fleet.worker.objects("v1", "ConfigMap", space["metadata"]["name"])
        bundles = {"space": space, "inside": inside, "kind": self.gauge_definition(), "gauge": self.gauge()}
        for name, each in bundles.items():
            self.put_bundle(each, name=name)
        self.ship(config_map("outside"))
        for name in bundles:
            self.hub_a.config_maps.delete(name)
        self.ship()
        self.worker.wait_for("outside", None)
        self.agent.restart()
        self.agent.wait_for_count("held", 4)
        self.assertEqual((contents.names(), self.gauges().names()), ({"inside"}, {"g"}))

        self.ship(space)
        wait_for_value("the contents of a Namespace that stays", contents.names, set())
        self.assertEqual(self.gauges().names(), {"g"})

        definitions = self.fleet.worker.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        definitions.merge(self.gauge_definition()["metadata"]["name"], metadata={"labels": None, "annotations": None})
        self.agent.wait_for_count("held", 1)
        keeps_value("the objects of a CRD that someone has taken over", self.gauges().names, {"g"}, 2)

    def test_health_is_counted_and_explained(self):
        self.ship(web(replicas=1))
        self.agent.wait_for_count("unhealthy", 1)
        status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1}
        self.deployments.merge_status("web", **status)
        self.assertEqual(self.problem("0 of 1 pods are available")["state"], "unhealthy")
        self.assertIn("0 of 1 pods are available", self.agent.command("status").stdout)
        self.assertEqual(self.agent.metric("hubtether_unhealthy_objects", rule="apps"), 1)
        self.assertEqual((self.agent.count("synced"), self.agent.http("/readyz")[0]), (2, 200))
        self.deployments.merge_status("web", readyReplicas=1, availableReplicas=1)
        self.agent.wait_for_count("unhealthy", 0)

    def test_a_bundle_in_trouble_is_listed_however_many_are_well(self):
        for index in range(25):
            self.put_bundle(config_map(f"lone-{index}"), name=f"lone-{index}")
            for hub in (self.hub_a, self.hub_b):
                self.put_bundle(config_map(f"common-{index}"), name=f"common-{index}", hub=hub)
        self.put_bundle(config_map("refused", **{"no key": "1"}), name="troubled")
        self.ship(failed=1)
        apps = self.agent.status()["sync"][0]["apps"]
        self.assertEqual([app["name"] for app in apps if app["state"] == "failed"], ["troubled"])

    def test_each_write_and_each_warning_of_the_server_is_logged_once(self):
        def lines(word):
            return [line for line in self.agent.log().splitlines() if word in line]

        account = manifest("v1", "ServiceAccount", "robot", {"kubernetes.io/enforce-mountable-secrets": "true"})
        self.ship(config_map("logged"), account)
        self.ship(config_map("logged", "2"), {**account, "automountServiceAccountToken": False})
        self.edit_as("intruder", self.worker.config_maps, "logged", {"data": {"value": "drift"}})
        self.worker.wait_for("logged", "2")
        wait_for_value("the lines about it", lambda: len(lines("/logged")), 3)
        self.assertIn("intruder", lines("/logged")[2])
        self.assertEqual(len(lines("enforce-mountable-secrets")), 1)
