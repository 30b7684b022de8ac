"""config/kubernetes.yaml, with the lab's hubs and namespaces in place of its own."""

from pathlib import Path

import yaml
from bundles import config_map

from tools.e2e import EndToEndTest
from tools.lab.manifests import allow

EXAMPLE = Path(__file__).resolve().parents[2] / "config/kubernetes.yaml"


class PlainKubernetes(EndToEndTest):
    def test_the_example_syncs_and_fails_over(self):
        example = yaml.safe_load(EXAMPLE.read_text())
        self.config["cluster"] = {**example["cluster"], "namespace": self.hub_a.namespace}
        self.config["sync"] = example["sync"]
        for rule in self.config["sync"]:
            options = rule.get("bundle") or rule["mirror"]
            options |= {"namespace": self.hub_a.namespace, "toNamespace": self.worker.namespace}
            if "bundle" in rule:
                options["namespaces"] = [self.worker.namespace]
        for hub in self.hubs:
            hub.config_maps.apply("worker-1")
            hub.put("origin", hub.name)
            files = {"x.yaml": yaml.safe_dump(config_map("bundled", hub.name))}
            hub.config_maps.apply("shop", metadata={"labels": {"hubtether.io/bundle": "true"}}, data=files)
        self.hub_b.grant(allow("patch", "configmaps"))

        agent = self.start_agent()
        self.worker.wait_for("origin", "hub-a")
        self.assertEqual(agent.command("promote", "hub-b").returncode, 0)
        self.worker.wait_for("origin", "hub-b")
        self.worker.wait_for("bundled", "hub-b")
