"""Sources that take long to read. The agent goes on with everything else meanwhile, and applies nothing outdated."""

import base64
import gzip
import json

from bundles import BundleTest, config_map

from tools.lab import wait_until

BALLAST = 900_000  # Values, which take far longer to read than a test takes for one write.


def left_out(name, values):
    """A manifest that is read, and then left out."""
    return {**config_map(name, annotations={"helm.sh/hook": "test"}), "ballast": [0] * values}


class LargeBundles(BundleTest):
    def put_large(self, *objects, hub=None):
        ballast = [left_out(f"hook-{index}", BALLAST // 10) for index in range(10)]
        text = "".join(f"---\n{json.dumps(each)}\n" for each in (*objects, *ballast))
        files = {"all.yaml.gz": base64.b64encode(gzip.compress(text.encode())).decode()}
        metadata = {"labels": {"hubtether.io/bundle": "true"}}
        (hub or self.hub_a).config_maps.apply("large", metadata=metadata, binaryData=files)

    def begin_reading(self, agent, *objects):
        def renderings():
            return agent.metric("hubtether_renderings_total")

        before = renderings()
        self.put_large(*objects)
        wait_until("the reading to begin", lambda: renderings() > before)

    def test_a_value_that_changes_during_the_reading_is_never_written(self):
        self.hub_a.annotate_record("values.hubtether.io/size", "small")
        self.ship()
        with self.worker.config_maps.watch(120) as changes:
            self.begin_reading(self.agent, config_map("x", "${hubtether.values.size}"))
            self.hub_a.annotate_record("values.hubtether.io/size", "large")
            first = next(each["object"] for each in changes if each["object"]["metadata"]["name"] == "x")
        self.assertEqual(first["data"]["value"], "large")

    def test_the_agent_answers_and_switches_during_the_reading(self):
        self.ship()
        self.put_bundle(config_map("revision", "of hub-b"), hub=self.hub_b)
        self.begin_reading(self.agent, config_map("x"))
        self.hub_b.promote(at=60)
        self.worker.wait_for("revision", "of hub-b")
        self.assertIsNone(self.worker.value("x"))

    def test_it_survives_a_reload_and_the_loss_of_the_record_during_the_reading(self):
        self.ship()
        self.begin_reading(self.agent, config_map("x", "${hubtether.worker}"))
        self.agent.config["prune"]["maxPercent"] = 40
        self.agent.reload()
        self.worker.wait_for("x", "worker-1", 120)
        self.begin_reading(self.agent, config_map("x", "${hubtether.worker} again"))
        self.hub_a.records.delete("worker-1")
        self.agent.wait_for_phase("Searching")
        self.hub_a.records.apply("worker-1", spec={})
        self.hub_a.promote()
        self.worker.wait_for("x", "worker-1 again", 120)
        self.begin_reading(self.agent, config_map("x"))  # And it stops cleanly.
