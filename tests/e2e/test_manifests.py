"""Whatever kubectl would accept arrives, and then causes no further write."""

import json

from bundles import BundleTest, config_map, container_of, manifest, web, with_repeated_env

from tools.lab import wait_for_value

TEXT = {"type": "string"}


class Manifests(BundleTest):
    def test_a_dropped_field_is_listed_until_its_crd_has_it_and_then_arrives(self):
        def specs():
            return [each["spec"] for each in self.gauges().items()]

        self.fleet.worker.install(self.gauge_definition({"unit": TEXT}))
        self.ship(*({**self.gauge(unit="bar", colour="red"), "metadata": {"name": name}} for name in "abc"))
        self.agent.restart()
        self.agent.wait_for_count("incomplete", 3)
        self.assertEqual(self.problem("spec.colour")["state"], "incomplete")
        self.assertEqual(self.agent.metric("hubtether_incomplete_objects", rule="apps"), 3)
        self.fleet.worker.install(self.gauge_definition({"unit": TEXT, "colour": TEXT}))
        wait_for_value("the specs", specs, [{"unit": "bar", "colour": "red"}] * 3)
        self.agent.wait_for_count("incomplete", 0)

    def test_a_resource_moves_to_an_api_version_with_a_new_default(self):
        definition = self.gauge_definition({"unit": TEXT})
        newer = self.gauge_definition({"unit": TEXT, "scale": {"type": "integer", "default": 1}})["spec"]["versions"][0]
        self.ship(definition, self.gauge(unit="bar"))
        self.gauges().merge("g", metadata={"labels": {"another": "manager"}})
        uid = self.gauges()["g"]["metadata"]["uid"]
        definition["spec"]["versions"][0]["storage"] = False
        definition["spec"]["versions"].append({**newer, "name": "v2"})
        version = f"{definition['spec']['group']}/v2"
        for unit in ("psi", "kPa"):
            self.ship(definition, {**self.gauge(unit=unit), "apiVersion": version})
            moved = self.worker.objects(version, "Gauge")["g"]
            self.assertEqual((moved["metadata"]["uid"], moved["spec"]), (uid, {"unit": unit, "scale": 1}))
        self.assert_at_rest()

    def test_nulls_go_as_kubectl_drops_them_and_make_no_difference_between_hubs(self):
        def with_nulls(null):
            workload = web(container={"resources": {"limits": {"memory": "1Gi", **({"cpu": None} if null else {})}}})
            workload["spec"]["template"]["metadata"] |= {"creationTimestamp": None} if null else {}
            workload["spec"]["template"]["spec"]["nodeSelector"] = {"disk": None} if null else {}
            login = manifest("v1", "Secret", "login", stringData={"user": "a", **({"old": None} if null else {})})
            return workload, login

        self.put_bundle(*with_nulls(False), config_map("revision"), hub=self.hub_b)
        self.ship(*with_nulls(True))
        by_kubectl = {**with_nulls(True)[0], "metadata": {"name": "oracle", "namespace": self.worker.namespace}}
        self.kubectl(self.fleet.worker, "apply", "-f", "-", text=json.dumps(by_kubectl))
        self.assertEqual(self.deployments["web"]["spec"], self.deployments["oracle"]["spec"])
        self.assertEqual(self.worker.secrets["login"]["data"].keys(), {"user"})
        trail = self.worker.audit()
        self.hub_b.promote(at=60)
        self.agent.wait_for_phase("Following", "hub-b")
        self.assert_at_rest(trail)

    def test_unknown_fields_are_dropped_with_a_warning(self):
        self.fleet.worker.install(self.gauge_definition({"unit": TEXT}))
        for image in ("web:1", "web:2"):
            deployment = web(
                container={"image": image, "gentle": True, "ports": [{"containerPort": 80, "a.b": 1}]}, future={"x": 1}
            )
            self.ship(deployment, self.gauge(unit=image, colour="red"), {**config_map("x", image), "spec": {}})
            self.assertEqual(container_of(self.deployments["web"])["image"], image)
            self.assertEqual(self.gauges()["g"]["spec"], {"unit": image})
            self.assertEqual(self.worker.value("x"), image)
        self.assertEqual(self.agent.log().count("containers[0].gentle"), 1)
        self.assert_at_rest()
        self.assertEqual(self.agent.command("diff", "hub-a").returncode, 0)

    def test_nulls_in_a_custom_resource(self):
        item = {"type": "object", "properties": {"name": TEXT, "note": TEXT}}
        schema = {
            "unit": TEXT,
            "items": {"type": "array", "items": item},
            "tags": {"type": "object", "additionalProperties": TEXT},
            "maybe": {**TEXT, "nullable": True},
        }
        self.fleet.worker.install(self.gauge_definition(schema))
        self.ship(self.gauge(unit="bar", tags={"a.b/c": "1"}))
        self.ship(
            self.gauge(unit=None, items=[{"name": "a", "note": None}], tags={"a.b/c": None, "d": "1"}, maybe=None)
        )
        self.assertEqual(self.gauges()["g"]["spec"], {"items": [{"name": "a"}], "tags": {"d": "1"}})
        self.assert_at_rest()

    def test_a_map_that_becomes_empty(self):
        schema = {
            "tags": {"type": "object", "additionalProperties": TEXT},
            "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        }
        self.fleet.worker.install(self.gauge_definition(schema))
        full = {"tags": {"a": "1"}, "free": {"inner": {"a": "1"}}}
        for emptied in (
            {"tags": {}, "free": {"inner": {}}},
            {"tags": {"a": "1"}, "free": {"inner": {}}},
            {"tags": {"a": None}},
            {},
        ):
            self.ship(self.gauge(**full), web(container={"resources": {"limits": {"cpu": 1}}}))
            self.ship(self.gauge(**emptied), web(container={"resources": {}}))
            self.assertEqual(self.gauges()["g"]["spec"], {"tags": {}} if emptied == {"tags": {"a": None}} else emptied)
            self.assertEqual(container_of(self.deployments["web"])["resources"], {})
            self.assert_at_rest()

    def test_repeated_keys_arrive_as_written_and_can_change_and_go(self):
        def variables(*values):
            return [{"name": "PATH", "value": value} for value in values]

        def lists():
            container = container_of(self.deployments["web"])
            return container.get("env"), [port["name"] for port in container.get("ports", [])]

        ports = [{"name": "http", "containerPort": 80}, {"name": "metrics", "containerPort": 80}]
        for env in (variables("/bin", "$(PATH):/opt"), variables("/usr", "$(PATH):/srv", "$(PATH):/x")):
            self.ship(web(container={"env": env, "ports": ports, "gentle": True}))
            self.assertEqual(lists(), (env, ["http", "metrics"]))
            self.assert_at_rest()
        self.assertEqual(self.deployments["web"]["metadata"]["generation"], 2, "one rollout for each change")

        drift = [{"op": "replace", "path": "/spec/template/spec/containers/0/env/0/value", "value": "drift"}]
        self.edit_as("intruder", self.deployments, "web", drift, "application/json-patch+json")
        wait_for_value("the repair", lambda: lists()[0], env)
        self.ship(web(container={"env": variables("/bin")}))
        self.assertEqual(lists(), (variables("/bin"), []))
        self.ship()
        wait_for_value("the Deployments", self.deployments.names, set())

    def test_a_key_leaves_an_atomic_map_of_a_workload_with_repeated_keys(self):
        for selector in ({"disk": "ssd", "zone": "a"}, {"disk": "ssd"}):
            self.ship(with_repeated_env(nodeSelector=selector))
            self.assertEqual(self.deployments["web"]["spec"]["template"]["spec"]["nodeSelector"], selector)

    def test_what_kubectl_would_refuse_is_refused(self):
        twins = web()
        twins["spec"]["template"]["spec"]["containers"] *= 2
        self.ship(twins, failed=1)
        self.problem("duplicate")
        self.assertIsNone(self.deployments.get("web"))

    def test_a_value_that_rules_out_a_default_or_another_managers_field(self):
        self.options["adopt"] = True
        probe = {"livenessProbe": {"httpGet": {"port": 80}}}
        self.deployments.create("web", spec=web(container=probe)["spec"])
        uid = self.deployments["web"]["metadata"]["uid"]
        changed = web(container={"livenessProbe": {"tcpSocket": {"port": 80}}}, strategy={"type": "Recreate"})
        self.ship(web(container=probe))
        self.put_bundle(changed, config_map("revision"), hub=self.hub_b)
        difference = json.loads(self.agent.command("diff", "hub-b", "-o", "json").stdout)
        self.assertEqual((len(difference["changes"]), difference["errors"]), (1, []))

        self.ship(changed)
        live = self.deployments["web"]
        self.assertEqual((live["metadata"]["uid"], live["spec"]["strategy"]), (uid, {"type": "Recreate"}))
        self.assertNotIn("httpGet", container_of(live)["livenessProbe"])
        self.assert_at_rest()

        path = "/spec/template/spec/containers/0/livenessProbe"
        by_hand = [{"op": "replace", "path": path, "value": {"exec": {"command": ["true"]}}}]
        self.edit_as("kubectl-edit", self.deployments, "web", by_hand, "application/json-patch+json")
        wait_for_value("the repair", lambda: container_of(self.deployments["web"]), container_of(live))
        self.ship(web())
        self.assertEqual(self.deployments["web"]["spec"]["strategy"]["type"], "RollingUpdate")

    def test_a_service_port_that_is_edited_by_hand(self):
        services = self.worker.objects("v1", "Service")
        edit = [{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]
        for name, port in (("named", {"name": "http", "port": 80}), ("unnamed", {"port": 80})):
            self.ship(manifest("v1", "Service", name, spec={"type": "NodePort", "ports": [port]}))
            before = services[name]["spec"]
            self.edit_as("kubectl-edit", services, name, edit, "application/json-patch+json")
            wait_for_value("the Service", lambda: services[name]["spec"], before)
        self.assert_at_rest()
