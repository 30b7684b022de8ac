"""What the sync service needs: hubs with an enrolled worker, a fleet file and a kubeconfig."""

import base64
import json

import yaml

from artifacts import PACKAGING
from tools.lab import Json, Operator, Scenario, kubeconfig, wait_for_value

ACCOUNT = "hubtether-fleet-sync"
WORKER = "w1"


class SyncFleet:
    """The kubeconfig is of the shipped account, with no more than its shipped rights. hub-a is the Active."""

    def __init__(self, scenario: Scenario) -> None:
        self.hub_a, self.hub_b = scenario.hubs
        self.operator = Operator(scenario)
        self.operator.enroll(WORKER, "--hubs-only")
        self.fleet_file = self.operator.config_path
        self.kubeconfig = self.operator.folder / "fleet.kubeconfig"

        rights = (PACKAGING / "fleet-sync-rbac.yaml").read_text()
        rights = rights.replace("namespace: fleet\n", f"namespace: {self.operator.namespace}\n")
        logins: list[Json] = []
        for hub in scenario.hubs:
            for document in filter(None, yaml.safe_load_all(rights)):
                hub.cluster.api.apply(document)
            authority = base64.b64encode(hub.cluster.ca_file.read_bytes()).decode()
            user = {"token": hub.cluster.service_account(ACCOUNT, ACCOUNT).token}
            logins.append(kubeconfig({"server": hub.endpoint, "certificate-authority-data": authority}, user, hub.name))
        merged = {key: [each[key][0] for each in logins] for key in ("clusters", "users", "contexts")}
        self.kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **merged}))

    def check_copy(self, value: str) -> None:
        """Changes a source on the Active, and waits for it on the standby."""
        self.operator.put(self.hub_a, WORKER, "greeting", value)
        self.wait_for_copy(value)

    def wait_for_copy(self, value: str | None) -> None:
        copies = self.hub_b.cluster.objects("v1", "ConfigMap", self.operator.sources_of(WORKER))
        wait_for_value("the standby's copy", lambda: (copies.get("greeting") or {}).get("data", {}).get("value"), value)
