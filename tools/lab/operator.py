"""Whoever runs a fleet: one fleet file, an administrator's kubeconfig, and the `fleet` commands."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

import yaml

from .agent import Agent, run_hubtether
from .client import Json, Objects
from .control_plane import ControlPlane
from .scenario import Hub, Scenario


class Operator:
    """Edit `fleet_file`, then run commands. All workers share the lab's one worker cluster, in namespaces of their own.

    The layout is the documented one: records in one namespace, and each worker's sources in its own. Operator and
    agents alike reach a hub through the scenario's relay, if it has one.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.folder = scenario.folder / "operator"
        self.folder.mkdir()
        self.namespace = f"{scenario.name}-fleet"
        self.shared_namespace = f"{scenario.name}-bundles"
        mirror = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": self.sources_of("${worker}")}
        self.fleet_file: Json = {
            "cluster": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": self.namespace},
            "hubs": [{"name": hub.name, "endpoint": hub.endpoint} for hub in scenario.hubs],
            "worker": {"namespace": self.home_of("${worker}")},
            "election": scenario.config["election"],
            "sync": [{"name": "config", "mirror": {**mirror, "toNamespace": self.apps_of("${worker}")}}],
        }
        self.contexts: dict[str, tuple[ControlPlane, str]] = {
            hub.name: (hub.cluster, hub.endpoint) for hub in scenario.hubs
        }
        self.config_path = self.folder / "fleet.yaml"
        self.kubeconfig = self.folder / "admin.kubeconfig"

    def sources_of(self, worker: str) -> str:
        return f"{self.namespace}-{worker}"

    def apps_of(self, worker: str) -> str:
        return f"{self.scenario.name}-apps-{worker}"

    def home_of(self, worker: str) -> str:
        return f"{self.scenario.name}-agent-{worker}"

    def add_bundle_rule(self) -> None:
        """The rule "apps", for `fleet apply`. It reads a namespace that all workers share."""
        own = self.apps_of("${worker}")
        bundle = {"namespace": self.shared_namespace, "namespaces": [own], "toNamespace": own}
        self.fleet_file["sync"].append({"name": "apps", "bundle": bundle})

    def save(self) -> None:
        """Writes the fleet file and the kubeconfig."""
        self.config_path.write_text(yaml.safe_dump(self.fleet_file, sort_keys=False))
        kubeconfig: Json = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
        for name, (cluster, server) in self.contexts.items():
            address = {"server": server, "certificate-authority": str(cluster.ca_file)}
            kubeconfig["clusters"].append({"name": name, "cluster": address})
            kubeconfig["users"].append({"name": name, "user": {"token": cluster.admin.token}})
            kubeconfig["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        self.kubeconfig.touch(mode=0o600)
        self.kubeconfig.write_text(json.dumps(kubeconfig, indent=1))

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """`hubtether fleet ARGUMENTS`, with any exit status."""
        self.save()
        return run_hubtether("fleet", *arguments, "--config", self.config_path, "--kubeconfig", self.kubeconfig)

    def add_context(self, worker: str) -> None:
        self.contexts[worker] = (self.scenario.worker.cluster, self.scenario.worker.endpoint)

    def enroll(self, worker: str, *options: str) -> subprocess.CompletedProcess[str]:
        """Raises unless it succeeds. The files go to `folder / worker`."""
        self.add_context(worker)
        result = self.run("enroll", worker, "--out", self.folder / worker, *options)
        if result.returncode != 0:
            raise AssertionError(f"enrolling {worker} failed:\n{result.stdout}{result.stderr}")
        return result

    def new_agent(self, worker: str, env: Mapping[str, str] | None = None) -> Agent:
        """An agent on the files that `enroll` wrote, not started yet. It has a state directory, as under systemd."""
        folder = self.folder / worker
        config = yaml.safe_load((folder / "config.yaml").read_text())
        agent = Agent(config, folder, {"STATE_DIRECTORY": str(folder / "state"), **(env or {})})
        self.scenario.agents.append(agent)
        return agent

    def put(self, hub: Hub, worker: str, name: str, value: str) -> None:
        hub.cluster.objects("v1", "ConfigMap", self.sources_of(worker)).apply(name, data={"value": value})

    def value(self, worker: str, name: str) -> str | None:
        """Of a ConfigMap that the worker has synced."""
        synced = self.scenario.worker.cluster.objects("v1", "ConfigMap", self.apps_of(worker)).get(name)
        value: str | None = (synced or {}).get("data", {}).get("value")
        return value

    def records(self, hub: Hub) -> Objects:
        record = self.fleet_file["cluster"]
        return hub.cluster.objects(record["apiVersion"], record["kind"], self.namespace)

    def bundles(self, hub: Hub) -> Objects:
        return hub.cluster.objects("v1", "ConfigMap", self.shared_namespace)

    def reports(self, hub: Hub) -> Objects:
        return hub.cluster.objects("coordination.k8s.io/v1", "Lease", self.namespace)

    def rows(self) -> dict[str, Json]:
        """`fleet status`, by worker."""
        return {row["name"]: row for row in json.loads(self.run("status", "-o", "json").stdout)["workers"]}
