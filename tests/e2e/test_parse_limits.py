"""Small inputs that would parse into large ones. Each is refused by name, and the agent goes on."""

from hive import HiveTest, patch_of

from tools.e2e import EndToEndTest
from tools.lab import wait_until
from tools.lab.fault_proxy import Answer

CROWD = b"{}," * 400_000


class Aliases(HiveTest):
    def test_the_patches_of_a_set_share_one_limit(self):
        """Each of them is within it."""
        text = f"a: &a {'x' * 1000}\nb: [{','.join(['*a'] * 100)}]\n"
        self.hive.put("bombs", patches=[patch_of(self.config_map(f"t{index}"), "merge", text) for index in range(10)])
        self.hive.put("other", self.config_map("x"))
        self.start_agent()
        self.hive.wait_for_results(bombs="Failure", other="Success")
        self.assertIn("with aliases expanded", self.hive.failure("bombs"))


class Crowds(HiveTest):
    def test_a_set_with_too_many_values_keeps_its_objects_and_stops_no_other_set(self):
        self.hive.put("crowd", self.config_map("kept"))
        self.start_agent()
        self.hive.wait_for_results(crowd="Success")
        spec = {**self.hive.sets["crowd"]["spec"], "resources": [{**self.config_map("kept"), "extra": [0] * 300_000}]}
        self.hive.sets.merge("crowd", spec=spec)
        self.hive.put("other", self.config_map("x"))
        self.hive.wait_for_results(crowd="Failure", other="Success")
        self.assertIn("300000 values", self.hive.failure("crowd"))
        self.worker.keeps("kept", "1")


class Answers(EndToEndTest):
    def test_a_record_with_too_many_values_is_refused(self):
        proxy = self.intercept(self.hub_a)
        agent = self.follow_hub_a()
        self.config["election"]["pollInterval"] = "5s"
        agent.reload()
        proxy.intercept = lambda request: Answer(200, b"[%b0]" % CROWD) if "/clusters/" in request.path else None
        self.hub_a.annotate_record("touched", "1")
        wait_until("the refusal", lambda: "300000 values" in agent.hub("hub-a")["detail"])
        proxy.heal()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
