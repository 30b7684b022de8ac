"""An API server stores objects that are nested deeper than the agent reads. Each of them fails alone, by name."""

from hive import HiveTest

from tools.e2e import EndToEndTest, exclusive
from tools.lab import allow, custom_resource_definition, keeps_value, wait_for_value, wait_until


def too_deep():
    value = "bottom"
    for _ in range(260):
        value = {"a": value}
    return value


def wait_for_the_one_failure(agent, name):
    wait_until(f"a problem with {name}", lambda: any(name in each["object"] for each in agent.problems()))
    agent.wait_for_count("failed", 1)


class DeepSets(HiveTest):
    def deep_resource(self):
        return {**self.config_map("deep"), "extra": too_deep()}

    @exclusive  # Every test's agent sees every SelectorSyncSet.
    def test_another_clusters_set_stops_no_change_and_no_prune_and_is_not_in_the_report(self):
        self.hive.put("base", *(self.config_map(name) for name in ("x", "first", "second")))
        agent = self.start_agent()
        self.hive.wait_for_results(base="Success")
        name = f"{self.scenario.name}-deep"
        spec = {"clusterDeploymentSelector": {"matchLabels": {"region": "south"}}, "resources": [self.deep_resource()]}
        self.hive.selector_sets.create(name, spec=spec)
        self.addCleanup(self.hive.selector_sets.delete, name)

        wait_for_the_one_failure(agent, name)
        self.hive.put("base", self.config_map("x", "2"), self.config_map("second"))
        self.worker.wait_for("x", "2")
        self.worker.wait_for("first", None)

        agent.stop()
        self.hive.put("base", self.config_map("x", "3"))
        agent.start()
        self.worker.wait_for("x", "3")
        self.worker.wait_for("second", None)
        wait_for_the_one_failure(agent, name)
        self.hive.wait_for_results(base="Success")
        self.assertEqual(self.hive.results("selectorSyncSets"), {})

    def test_this_clusters_set_keeps_its_objects_and_stops_no_other_set(self):
        self.hive.put("abyss", self.config_map("kept"))
        agent = self.start_agent()
        self.hive.wait_for_results(abyss="Success")
        self.hive.put("abyss", self.deep_resource())
        self.hive.put("other", self.config_map("x"))
        self.worker.wait_for("x", "1")
        wait_for_the_one_failure(agent, "abyss")
        self.worker.keeps("kept", "1")

        agent.restart()
        wait_for_the_one_failure(agent, "abyss")
        self.worker.keeps("kept", "1")

        self.hive.put("abyss", self.config_map("kept", "2"))
        self.worker.wait_for("kept", "2")
        agent.wait_for_count("failed", 0)


class DeepCustomResources(EndToEndTest):
    def test_the_workers_copy_is_kept_and_the_rest_of_the_rule_goes_on(self):
        def specs():
            return {each["metadata"]["name"]: each["spec"] for each in copies.items()}

        group = f"{self.scenario.name}.example.com"
        for site in (self.hub_a, self.worker):
            site.cluster.install(custom_resource_definition(group, "Widget"))
        sources, copies = (site.objects(f"{group}/v1", "Widget") for site in (self.hub_a, self.worker))
        self.hub_a.grant(allow("get list watch", "widgets", group))
        self.config["sync"].append(self.scenario.mirror_rule("widgets", f"{group}/v1", "Widget"))
        self.config["prune"] = {"hold": "0s", "maxPercent": 100}
        for name in ("abyss", "changed", "deleted"):
            sources.apply(name, spec={"size": 1})
        agent = self.follow_hub_a()

        sources.merge("abyss", spec=too_deep())
        sources.apply("changed", spec={"size": 2})
        sources.delete("deleted")
        expected = {"abyss": {"size": 1}, "changed": {"size": 2}}
        wait_for_value("the copies", specs, expected)
        wait_for_the_one_failure(agent, "abyss")

        agent.restart()
        wait_for_the_one_failure(agent, "abyss")
        keeps_value("the copies", specs, expected)
