"""Whose an object on the worker is, and what happens when two want it."""

import time

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, wait_for_value, wait_until


class Ownership(EndToEndTest):
    def test_someone_elses_object_is_neither_overwritten_nor_pruned(self):
        self.worker.config_maps.apply("theirs", data={"value": "local"})
        self.hub_a.put("theirs", "from the hub")
        agent = self.follow_hub_a()
        agent.wait_for_count("failed", 1)
        (problem,) = agent.problems()
        self.assertIn("theirs", problem["object"])
        self.assertIn("adopt", problem["message"])
        self.hub_a.config_maps.delete("theirs")
        agent.wait_for_count("failed", 0)
        self.worker.keeps("theirs", "local")

    def test_one_made_after_the_agent_started_is_safe_too_and_its_name_is_used_once_free(self):
        agent = self.follow_hub_a()
        self.worker.config_maps.create("theirs", data={"value": "local"})
        self.hub_a.put("theirs", "from the hub")
        agent.wait_for_count("failed", 1)
        self.assertEqual(self.worker.value("theirs"), "local")
        self.worker.config_maps.delete("theirs")
        self.worker.wait_for("theirs", "from the hub")

    def test_a_copy_with_the_agents_marks_is_never_touched(self):
        self.config["prune"] = {"hold": "100ms", "maxPercent": 100}
        agent = self.follow_hub_a()
        original = self.worker.config_maps["origin"]
        marks = {key: original["metadata"][key] for key in ("labels", "annotations", "managedFields")}
        backup = self.worker.config_maps.create("backup", metadata=marks, data=original["data"])
        agent.restart()
        agent.wait_until_settled()
        keeps_value("the copy", lambda: self.worker.config_maps.get("backup"), backup)
        self.assertEqual(agent.count("held"), 0)

    def test_another_agents_objects_are_not_its_own(self):
        self.config["prune"] = {"hold": "100ms", "maxPercent": 100}
        self.follow_hub_a()
        self.fleet.worker.create_namespace(f"{self.worker.home}-2")
        self.config["worker"]["namespace"] = f"{self.worker.home}-2"
        self.config["sync"][0]["mirror"]["labelSelector"] = "worker=worker-2"
        self.hub_a.put("second", "1", labels={"worker": "worker-2"})
        trail = self.worker.audit()
        self.start_agent()
        self.worker.wait_for("second", "1")
        keeps_value("the deletes", lambda: [write for write in trail.writes() if write.startswith("delete")], [])

    def test_adopt_takes_an_object_over_in_place(self):
        self.config["sync"][0]["mirror"]["adopt"] = True
        uid = self.worker.config_maps.create("shared", data={"value": "local", "size": "9"})["metadata"]["uid"]
        self.hub_a.put("shared", "from the hub")
        self.hub_a.config_maps.merge("shared", data={"size": "9"})
        self.follow_hub_a()
        self.worker.wait_for("shared", "from the hub")
        self.assertEqual(self.worker.config_maps["shared"]["metadata"]["uid"], uid)

        # The values were equal, so server-side apply alone would leave the field to its first writer.
        self.hub_a.config_maps.merge("shared", data={"size": None})
        wait_for_value("the data", lambda: self.worker.config_maps["shared"]["data"], {"value": "from the hub"})

    def test_of_two_rules_that_want_one_object_the_first_wins(self):
        elsewhere = f"{self.hub_a.namespace}-2"
        self.fleet.hub_a.create_namespace(elsewhere)
        self.hub_a.grant(allow("get list watch", "configmaps"), cluster_wide=True)
        self.fleet.hub_a.objects("v1", "ConfigMap", elsewhere).apply("origin", data={"value": "second rule"})
        self.config["sync"].append(self.scenario.mirror_rule("second", "v1", "ConfigMap", namespace=elsewhere))
        agent = self.follow_hub_a()
        wait_for_value("the failures", lambda: [agent.rule(name)["failed"] for name in ("config", "second")], [0, 1])
        self.worker.keeps("origin", "hub-a", 1)

        uid = self.worker.config_maps["origin"]["metadata"]["uid"]
        self.hub_a.config_maps.delete("origin")
        self.worker.wait_for("origin", "second rule")
        self.assertEqual(self.worker.config_maps["origin"]["metadata"]["uid"], uid)

    def test_a_fight_is_reported_and_the_agent_backs_off(self):
        agent = self.follow_hub_a()

        def overwrite():
            self.worker.config_maps.merge("origin", data={"value": "mine"})
            return agent.metric("hubtether_fights", rule="config")

        wait_until("the fight to be noticed", overwrite)
        wait_until("an Event", lambda: self.worker.events("Fight"))
        trail = self.worker.audit()
        for _ in range(40):
            overwrite()
            time.sleep(0.05)
        self.assertLess(len(trail.writes(self.worker.namespace)), 10)

        self.hub_a.put("bystander", "1")
        self.worker.wait_for("bystander", "1")
        self.worker.wait_for("origin", "hub-a")
