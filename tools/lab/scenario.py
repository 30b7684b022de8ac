"""One agent's corner of a fleet: its own namespaces, accounts and network paths, and a config that uses them."""

import base64
import itertools
import json
from collections.abc import Mapping
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from .agent import Agent
from .audit import AuditTrail
from .client import Json, Objects
from .control_plane import ControlPlane
from .fleet import RECORD_API_VERSION, RECORD_GROUP, Fleet
from .manifests import allow
from .relay import Relay
from .waiting import PATIENCE, keeps_value, wait_for_value

RELOCATE = "hive.openshift.io/relocate"
RECORD_NAME = "worker-1"

# A healthy claim may be months old, so the lab's claims are.
_CLAIM_EPOCH = datetime(2024, 1, 1, tzinfo=UTC)
_scenario_numbers = itertools.count(1)


class Site:
    """What a scenario has on any cluster. `identity` and `relay` are the agent's; all methods act as the admin."""

    def __init__(self, cluster: ControlPlane, namespace: str, relay: Relay | None) -> None:
        self.cluster = cluster
        self.name = cluster.name
        self.namespace = namespace
        self.endpoint = relay.endpoint if relay else cluster.endpoint
        self._relay = relay
        self._role_numbers = itertools.count(1)
        cluster.create_namespace(namespace)
        self.identity = cluster.service_account(namespace, "agent")
        self.config_maps = self.objects("v1", "ConfigMap")
        self.secrets = self.objects("v1", "Secret")

    @property
    def relay(self) -> Relay:
        if self._relay is None:
            raise RuntimeError("this scenario was made with relayed=False")
        return self._relay

    def objects(self, api_version: str, kind: str) -> Objects:
        return self.cluster.objects(api_version, kind, self.namespace)

    def grant(self, *rules: Json, cluster_wide: bool = False) -> None:
        """Adds to what the agent may do."""
        role = f"{self.namespace}-{next(self._role_numbers)}"
        self.cluster.grant(role, self.identity.user, rules, None if cluster_wide else self.namespace)

    def audit(self) -> AuditTrail:
        """The agent's requests to this cluster from now on."""
        return self.cluster.audit(self.identity.user)

    def value(self, name: str) -> str | None:
        """The key "value" of a ConfigMap, or None."""
        value: str | None = (self.config_maps.get(name) or {}).get("data", {}).get("value")
        return value

    def wait_for(self, name: str, value: str | None, timeout: float = PATIENCE) -> None:
        wait_for_value(f"{name} on {self.name}", lambda: self.value(name), value, timeout)

    def keeps(self, name: str, value: str | None, duration: float = 2.0) -> None:
        keeps_value(f"{name} on {self.name}", lambda: self.value(name), value, duration)


class Hub(Site):
    """Starts with a record that has no claim. The agent may read it, and ConfigMaps and Secrets."""

    def __init__(self, cluster: ControlPlane, namespace: str, relay: Relay | None, folder: Path) -> None:
        super().__init__(cluster, namespace, relay)
        self.token_file = folder / f"{self.name}.token"
        self.token_file.write_text(self.identity.token)
        self.records = self.objects(RECORD_API_VERSION, "Cluster")
        self.records.apply(RECORD_NAME, spec={})
        self.grant(allow("get list watch", "clusters", RECORD_GROUP), allow("get list watch", "configmaps secrets"))

    def config(self) -> Json:
        return {
            "name": self.name,
            "identity": self.name,
            "endpoint": self.endpoint,
            "caFile": str(self.cluster.ca_file),
            "tokenFile": str(self.token_file),
        }

    def claim(self, at: int = 0) -> Json:
        """The claim that this hub is Active, dated `at` seconds after a fixed moment."""
        return {
            "endpoint": self.endpoint,
            "activeIdentity": self.name,
            "caBundle": base64.b64encode(self.cluster.ca_file.read_bytes()).decode(),
            "lastUpdated": f"{_CLAIM_EPOCH + timedelta(seconds=at):%Y-%m-%dT%H:%M:%SZ}",
        }

    def store_claim(self, claim: Json | None, record: str = RECORD_NAME) -> None:
        self.records.merge_status(record, activeController=claim)

    def promote(self, at: int = 0) -> None:
        self.store_claim(self.claim(at))

    def annotate_record(self, key: str, value: str | None) -> None:
        self.records.annotate(RECORD_NAME, key, value)

    def freeze(self) -> None:
        self.annotate_record(RELOCATE, "move/outgoing")

    def thaw(self) -> None:
        self.annotate_record(RELOCATE, None)

    def put(self, name: str, value: str, **metadata: Any) -> Json:
        """Stores a ConfigMap that the scenario's rule selects."""
        labels = {"worker": RECORD_NAME, **metadata.pop("labels", {})}
        return self.config_maps.apply(name, metadata={"labels": labels, **metadata}, data={"value": value})

    def put_many(self, count: int, value: str = "1", **metadata: Any) -> set[str]:
        """Stores item-0, item-1 and so on, and returns their names."""
        return {self.put(f"item-{index}", value, **metadata)["metadata"]["name"] for index in range(count)}


class Worker(Site):
    """`namespace` receives the synced objects, and `home` is the agent's own. The agent may do anything."""

    def __init__(self, cluster: ControlPlane, namespace: str, home: str, relay: Relay | None, folder: Path) -> None:
        super().__init__(cluster, namespace, relay)
        self.home = home
        cluster.create_namespace(home)
        self.grant(allow("*", "*", "*"), cluster_wide=True)
        self.kubeconfig = cluster.write_kubeconfig(folder / "worker.kubeconfig", self.identity.token, self.endpoint)
        self.home_config_maps = cluster.objects("v1", "ConfigMap", home)
        self.leases = cluster.objects("coordination.k8s.io/v1", "Lease", home)

    def stored_state(self) -> Json:
        return dict(json.loads(self.home_config_maps["hubtether-state"]["data"]["state.json"]))

    def events(self, reason: str) -> list[Json]:
        return self.cluster.objects("v1", "Event", self.home).items(fieldSelector=f"reason={reason}")


class Scenario:
    """Edit `config`, then call start_agent(). At first it has one rule, "config", which mirrors ConfigMaps.

    With `relayed`, the agent reaches each cluster through a Relay of its own, so that scenarios can cut and hang
    clusters side by side. Measurements should go without.
    """

    def __init__(self, fleet: Fleet, name: str | None = None, *, relayed: bool = True) -> None:
        self.name = name or f"s{next(_scenario_numbers)}"
        self.folder = fleet.folder / self.name
        self.folder.mkdir()
        self.agents: list[Agent] = []
        self._cleanups = ExitStack()

        def relay(cluster: ControlPlane) -> Relay | None:
            return self.new_relay(cluster) if relayed else None

        project = f"{self.name}-project"
        self.hub_a = Hub(fleet.hub_a, project, relay(fleet.hub_a), self.folder)
        self.hub_b = Hub(fleet.hub_b, project, relay(fleet.hub_b), self.folder)
        self.hubs = (self.hub_a, self.hub_b)
        self.worker = Worker(fleet.worker, f"{self.name}-apps", f"{self.name}-agent", relay(fleet.worker), self.folder)
        self.config: Json = {
            "cluster": {"namespace": project, "name": RECORD_NAME},
            "hubs": [hub.config() for hub in self.hubs],
            "worker": {"kubeconfig": str(self.worker.kubeconfig), "namespace": self.worker.home},
            "election": {"pollInterval": "250ms", "timeout": "2s"},
            "sync": [self.mirror_rule("config", "v1", "ConfigMap", labelSelector=f"worker={RECORD_NAME}")],
        }

    def mirror_rule(self, name: str, api_version: str, kind: str, **options: Any) -> Json:
        """A rule from the hubs' namespace to the worker's."""
        mirror = {"apiVersion": api_version, "kind": kind, "toNamespace": self.worker.namespace, **options}
        return {"name": name, "mirror": mirror}

    def make_hub_a_active(self) -> None:
        """hub-a claims to be Active, and hub-b has a mirrored copy of the claim."""
        for hub in self.hubs:
            hub.store_claim(self.hub_a.claim())

    def new_relay(self, cluster: ControlPlane, host: str = "127.0.0.1") -> Relay:
        relay = Relay(cluster.port, host)
        self._cleanups.callback(relay.close)
        return relay

    def new_agent(self, config: Json | None = None, env: Mapping[str, str] | None = None) -> Agent:
        """An agent that is not started yet. It gets a copy of the config."""
        agent = Agent(self.config if config is None else config, self.folder, env)
        self.agents.append(agent)
        return agent

    def start_agent(self, config: Json | None = None, env: Mapping[str, str] | None = None) -> Agent:
        agent = self.new_agent(config, env)
        agent.start()
        return agent

    def close(self) -> None:
        """Stops the agents, then their relays. Raises if an agent did not end cleanly."""
        for agent in self.agents:
            self._cleanups.callback(agent.stop)
        self._cleanups.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
