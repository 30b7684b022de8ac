"""Patches give what Hive's would, once."""

import copy
import json

from hive import ARGS, HiveTest, append, patch_of

from tools.lab import custom_resource_definition, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer


class Patches(HiveTest):
    def setUp(self):
        super().setUp()
        self.deployments = self.worker.objects("apps/v1", "Deployment")
        self.theirs = self.deployment("theirs")

    def args(self):
        return self.deployments["theirs"]["spec"]["template"]["spec"]["containers"][0].get("args")

    def set_args(self, *args):
        steps = [{"op": "add", "path": ARGS, "value": args}]
        self.fleet.worker.api.request("PATCH", f"{self.deployments.path}/theirs", steps, "application/json-patch+json")

    def start_with(self, args, steps):
        self.deployments.create("theirs", spec=self.theirs["spec"])
        self.set_args(*args)
        self.hive.put("base", patches=[patch_of(self.theirs, "json", steps)])
        self.agent = self.start_agent()

    def assert_not_again(self):
        """Neither a change of the target nor a restart has a patch sent."""
        self.agent.wait_until_settled()
        trail = self.worker.audit()
        self.deployments.annotate("theirs", "touched", "1")
        self.agent.restart()
        self.agent.wait_until_settled()
        self.assertEqual((self.agent.count("failed"), trail.writes(self.worker.namespace)), (0, []))

    def test_a_json_patch_runs_whole_even_if_some_of_it_looks_done(self):
        self.start_with(
            ["--a", "1"], [append("--b"), append("1"), {"op": "add", "path": "/spec/paused", "value": True}]
        )
        wait_for_value("the arguments", self.args, ["--a", "1", "--b", "1"])
        self.assert_not_again()

        self.deployments.merge("theirs", spec={"paused": None})
        wait_until("the repair", lambda: self.deployments["theirs"]["spec"].get("paused"))
        self.set_args("--a", "1", "--b")
        self.hive.wait_for_results(base="Failure")
        self.assertEqual(self.args(), ["--a", "1", "--b"])
        self.set_args("--a", "1")
        wait_for_value("the arguments", self.args, ["--a", "1", "--b", "1"])
        self.hive.wait_for_results(base="Success")

    def test_a_removal_by_index_takes_one_item(self):
        self.start_with(["a", "b", "c"], [{"op": "remove", "path": f"{ARGS}/0"}])
        wait_for_value("the arguments", self.args, ["b", "c"])
        self.assert_not_again()
        self.set_args("a", "b")
        wait_for_value("the arguments", self.args, ["b"])

    def test_a_patch_that_replaces_the_annotations_keeps_the_record_of_what_has_run(self):
        annotations = {"op": "add", "path": "/metadata/annotations", "value": {"touched": "1"}}
        self.start_with(["a", "b", "c"], [annotations, {"op": "remove", "path": f"{ARGS}/0"}])
        wait_for_value("the arguments", self.args, ["b", "c"])
        self.assert_not_again()
        self.deployments.annotate("theirs", "touched", "drift")
        wait_for_value("the repair", lambda: self.deployments["theirs"]["metadata"]["annotations"]["touched"], "1")
        self.assert_not_again()
        self.assertEqual(self.args(), ["b", "c"])

    def test_a_field_is_repaired_inside_a_list_that_the_patch_appends_to(self):
        def images():
            return [each["image"] for each in self.deployments["theirs"]["spec"]["template"]["spec"]["containers"]]

        containers = "/spec/template/spec/containers"
        image = {"op": "replace", "path": f"{containers}/0/image", "value": "main:2"}
        self.start_with(["a"], [{"op": "add", "path": f"{containers}/-", "value": {"name": "m", "image": "m"}}, image])
        wait_for_value("the images", images, ["main:2", "side:1", "m"])
        drift = [{**image, "value": "drift"}]
        self.fleet.worker.api.request("PATCH", f"{self.deployments.path}/theirs", drift, "application/json-patch+json")
        wait_for_value("the images", images, ["main:2", "side:1", "m"])
        self.assert_not_again()

    def test_a_folded_patch_removes_what_someone_else_has_set(self):
        def state():
            stored = self.deployments["theirs"]
            containers = stored["spec"]["template"]["spec"]["containers"]
            return "default" in stored["metadata"].get("annotations", {}), [each["name"] for each in containers]

        self.deployments.create("theirs", metadata={"annotations": {"default": "true"}}, spec=self.theirs["spec"])
        del self.theirs["spec"]["template"]["spec"]["containers"][1]
        side = {"spec": {"template": {"spec": {"containers": [{"name": "side", "$patch": "delete"}]}}}}
        patches = [
            patch_of(self.theirs, "merge", {"metadata": {"annotations": {"default": None}}}),
            patch_of(self.theirs, "strategic", side),
        ]
        self.hive.put("base", self.theirs, patches=patches)
        self.agent = self.start_agent()
        wait_for_value("the Deployment", state, (False, ["main"]))
        self.hive.wait_for_results(base="Success")
        self.assert_not_again()

    def test_a_patch_that_someone_ran_before_is_not_run(self):
        self.start_with(["--b", "1", "--z"], [append("--b"), append("1")])
        self.hive.wait_for_results(base="Success")
        self.assertEqual(self.args(), ["--b", "1", "--z"])

    def test_a_patch_whose_effect_shows_at_another_path_is_run(self):
        self.start_with(["a"], [{"op": "replace", "path": "/spec/template/spec/containers/-1/image", "value": "new"}])
        self.hive.wait_for_results(base="Success")
        self.assertEqual(self.deployments["theirs"]["spec"]["template"]["spec"]["containers"][-1]["image"], "new")

    def test_a_patch_that_cannot_run_twice_is_a_success_after_a_restart(self):
        steps = [
            {"op": "test", "path": f"{ARGS}/0", "value": "old"},
            {"op": "replace", "path": f"{ARGS}/0", "value": "new"},
        ]
        self.start_with(["old"], steps)
        wait_for_value("the arguments", self.args, ["new"])
        self.assert_not_again()

    def test_a_patch_with_a_step_that_fails_does_nothing(self):
        self.start_with(["a"], [append("b"), {"op": "remove", "path": "/spec/paused"}])
        self.hive.wait_for_results(base="Failure")
        self.assertEqual(self.args(), ["a"])

    def test_of_sets_with_one_object_or_one_field_the_last_stands(self):
        target = self.config_map("theirs", "local")
        self.worker.config_maps.create("theirs", data=target["data"])
        self.hive.put(
            "a",
            self.config_map("x", "a"),
            patches=[
                {
                    **patch_of(
                        target,
                        "json",
                        [
                            {"op": "replace", "path": "/data/value", "value": "a"},
                            {"op": "add", "path": "/data/a", "value": "a"},
                        ],
                    ),
                    "kind": "configmaps",
                }
            ],
        )
        self.hive.put(
            "b",
            self.config_map("x", "b"),
            patches=[{**patch_of(target, "strategic", {"data": {"value": "b"}}), "kind": "configmap"}],
        )
        with self.worker.config_maps.watch() as events:
            agent = self.start_agent()
            self.hive.wait_for_results(a="Failure", b="Success")
            wait_for_value("the data", lambda: self.worker.config_maps["theirs"]["data"], {"value": "b", "a": "a"})
            agent.restart()
            self.hive.put_selector_set(self.config_map("x", "last"))
            for event in events:
                self.assertNotEqual(event["object"]["data"]["value"], "a")
                if event["object"]["data"]["value"] == "last":
                    break

    def test_a_kind_with_two_resources_resolves_to_one_that_can_be_watched(self):
        def add_decoy(request):
            if request.path == f"/apis/{group}/v1":
                resources = self.fleet.worker.api.request("GET", f"/apis/{group}/v1")
                resources["resources"].insert(
                    0, {"name": "processedtemplates", "kind": "Template", "namespaced": True, "verbs": ["create"]}
                )
                return Answer(200, json.dumps(resources).encode())
            return None

        group = f"{self.scenario.name}.test"
        self.fleet.worker.install(custom_resource_definition(group, "Template"))
        self.intercept(self.worker, add_decoy)
        self.hive.put("base", {**self.config_map("x"), "apiVersion": f"{group}/v1", "kind": "Template"})
        self.start_agent()
        self.hive.wait_for_results(base="Success")

    def test_a_folded_strategic_patch_gives_what_the_server_gives(self):
        def pod(**spec):
            return {"spec": {"template": {"spec": spec}}}

        def named(*names, **more):
            return [{"name": name, **more} for name in names]

        def other(api_version, kind, **content):
            return {
                "apiVersion": api_version,
                "kind": kind,
                "metadata": {"namespace": self.worker.namespace},
                **content,
            }

        web = self.deployment("web")
        web["spec"]["strategy"] = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1}}
        web["spec"]["template"]["spec"]["volumes"] = named("data", emptyDir={})
        web["spec"]["template"]["spec"]["containers"][0]["env"] = named("A", "B", "C", "D", value="1")
        web["metadata"]["finalizers"] = ["example.test/a", "example.test/b"]
        cases = [
            (web, pod(containers=named("main", env=named("D", "NEW", "B", value="2")))),
            (web, pod(containers=named("side", "new", "main", image="other:1"))),
            (web, pod(containers=named("main", env=[{"name": "B", "$patch": "delete"}, {"name": "C", "value": None}]))),
            (web, pod(containers=[{"$patch": "replace"}, *named("only", image="only:1")])),
            (
                web,
                pod(containers=named("main", **{"$setElementOrder/env": named("C", "NEW", "A"), "env": named("NEW")})),
            ),
            (web, pod(volumes=named("data", **{"$retainKeys": ["name", "secret"], "secret": {"secretName": "s"}}))),
            (web, {"spec": {"strategy": {"$patch": "replace", "type": "Recreate"}}}),
            (
                web,
                {
                    "metadata": {
                        "finalizers": ["example.test/c"],
                        "$deleteFromPrimitiveList/finalizers": ["example.test/a"],
                    }
                },
            ),
            (
                other("v1", "Service", spec={"clusterIP": "None", "ports": named("a", port=1)}),
                {"spec": {"ports": named("b", port=2)}},
            ),
            (
                other("v1", "ServiceAccount", imagePullSecrets=named("a"), secrets=named("a")),
                {"imagePullSecrets": named("b"), "secrets": named("b")},
            ),
            (
                other("discovery.k8s.io/v1", "EndpointSlice", addressType="IPv4", ports=named("a", port=1)),
                {"ports": named("b", port=2)},
            ),
            (
                other("policy/v1", "PodDisruptionBudget", spec={"selector": {"matchLabels": {"a": "1"}}}),
                {"spec": {"selector": {"matchLabels": {"b": "1"}}}},
            ),
        ]
        resources = [copy.deepcopy(resource) for resource, _ in cases]
        for index, resource in enumerate(resources):
            resource["metadata"]["name"] = f"folded-{index}"
        self.hive.put(
            "base",
            *resources,
            patches=[patch_of(each, "strategic", patch) for each, (_, patch) in zip(resources, cases)],
        )
        trail = self.worker.audit()
        self.start_agent()
        self.hive.wait_for_results(base="Success")
        self.assertEqual(len(trail.writes(self.worker.namespace)), len(cases), "every patch is folded")

        def content(stored):
            return {**stored, "metadata": sorted(stored["metadata"].get("finalizers", [])), "status": None}

        for index, (resource, patch) in enumerate(cases):
            objects = self.worker.objects(resource["apiVersion"], resource["kind"])
            objects.create(f"sent-{index}", **resource)
            sent = objects.client.request(
                "PATCH", f"{objects.path}/sent-{index}", patch, "application/strategic-merge-patch+json"
            )
            self.assertEqual(content(objects[f"folded-{index}"]), content(sent), patch)
