"""The base of the tests on real nodes."""

import secrets
import unittest
from typing import ClassVar

from pods import PATIENCE, container_of, is_ready, name_of
from tools.lab import ControlPlane, Json, wait_for_value, wait_until
from tools.nodes.site import Site
from user import User


class InstalledTest(unittest.TestCase):
    """Each test begins with both hubs up and the chart's defaults running, whatever the one before has left.

    Either hub may be the Active.
    """

    site: ClassVar[Site]  # Set by main.py, like the next.
    user: ClassVar[User]
    maxDiff = None

    def setUp(self):
        self.worker = self.site.worker
        self.pods = self.worker.objects("v1", "Pod", "hubtether")
        self.synced = self.worker.objects("v1", "ConfigMap", "apps")
        for hub in self.site.hubs:
            hub.resume()
        self.notes = self.user.helm_install()
        self.wait_for_rollout()
        self.change_arrives(*self.site.hubs)
        wait_for_value("the worker's problems", lambda: self.report()["problems"], [], PATIENCE)
        active = self.report()["active"]
        self.active, self.standby = sorted(self.site.hubs, key=lambda hub: hub.name != active)

    def wait_for_rollout(self) -> None:
        """Until each node has one pod, which is up to date and ready."""
        self.user.type(f"kubectl --namespace hubtether rollout status daemonset/hubtether --timeout {2 * PATIENCE}s")
        wait_for_value(
            "the nodes' pods",
            lambda: sorted((pod["spec"].get("nodeName", ""), is_ready(pod)) for pod in self.pods.items()),
            [(node.name, True) for node in self.site.nodes],
            PATIENCE,
        )

    def containers(self) -> dict[str, str]:
        """The ID of each ready pod's container, by the pod's name. A restart changes it."""
        return {name_of(pod): container_of(pod)["containerID"] for pod in self.pods.items() if is_ready(pod)}

    def holder(self) -> str:
        """The pod that holds the Lease, or an empty string."""
        lease = self.worker.objects("coordination.k8s.io/v1", "Lease", "hubtether")["hubtether"]
        return lease["spec"].get("holderIdentity", "").partition("_")[0]

    def report(self) -> Json:
        (row,) = self.user.json("hubtether fleet status")["workers"]
        return row

    def status_in(self, pod: str) -> Json:
        """Empty if it has none to give yet."""
        return self.user.json(f"kubectl --namespace hubtether exec {pod} -- hubtether status")

    def put(self, name: str, value: str, *hubs: ControlPlane) -> None:
        for hub in hubs:
            hub.objects("v1", "ConfigMap", "fleet-worker-1").apply(name, data={"value": value})

    def value(self, name: str) -> str | None:
        return (self.synced.get(name) or {}).get("data", {}).get("value")

    def change_arrives(self, *hubs: ControlPlane) -> None:
        """Gives the ConfigMap "greeting" a new value on those hubs, and waits for it on the worker."""
        value = secrets.token_hex(4)
        self.put("greeting", value, *hubs)
        wait_for_value("the greeting", lambda: self.value("greeting"), value, PATIENCE)

    def lose_the_active(self) -> None:
        """Kills it, promotes the standby, and sees a change come from there."""
        greeting = self.synced["greeting"]["metadata"]["uid"]
        self.active.kill()
        promote = f"hubtether fleet promote {self.standby.name}"
        wait_until("a safe promotion", lambda: self.user.type(f"{promote} --dry-run >&2 && echo yes || true"), PATIENCE)
        self.user.type(f"{promote} --yes --timeout {PATIENCE}s")
        wait_for_value("the hub", lambda: self.status_in(self.holder()).get("active"), self.standby.name, PATIENCE)
        self.change_arrives(self.standby)
        self.assertEqual(self.synced["greeting"]["metadata"]["uid"], greeting)
