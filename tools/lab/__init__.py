"""Real Kubernetes API servers and real agents on loopback, for tests, the demo and benchmarks.

    with Fleet.running() as fleet, Scenario(fleet) as scenario:
        scenario.hub_a.promote()
        scenario.hub_a.put("greeting", "hello")
        scenario.start_agent()
        scenario.worker.wait_for("greeting", "hello")
"""

from .agent import Agent, run_hubtether
from .client import ApiError, Client, Json, Objects
from .control_plane import ControlPlane, Identity
from .fleet import Fleet
from .manifests import allow, custom_resource_definition, kubeconfig
from .operator import Operator
from .pki import Authority
from .ports import free_port
from .relay import Relay
from .scenario import RELOCATE, Hub, Scenario, Worker
from .waiting import keeps_value, repeatedly, wait_for_value, wait_until
from .workloads import running_workloads

__all__ = [
    "RELOCATE",
    "Agent",
    "ApiError",
    "Authority",
    "Client",
    "ControlPlane",
    "Fleet",
    "Hub",
    "Identity",
    "Json",
    "Objects",
    "Operator",
    "Relay",
    "Scenario",
    "Worker",
    "allow",
    "custom_resource_definition",
    "free_port",
    "keeps_value",
    "kubeconfig",
    "repeatedly",
    "run_hubtether",
    "running_workloads",
    "wait_for_value",
    "wait_until",
]
