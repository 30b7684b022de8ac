"""Two hubs, a registry, and a worker whose two nodes run real pods."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tools.lab import ControlPlane, free_port, wait_until
from tools.lab.fleet import unwind_on_termination

from .disk import Disk
from .guest import Guest
from .network import GUEST, HUBS, KUBERNETES_SERVICE, REGISTRY, host_of
from .registry import Registry
from .seed import Node, seed_files

BUSYBOX = f"{REGISTRY}/busybox:1"

_BOOT_PATIENCE = 600
_CONTROLLERS = (
    "daemonset-controller",
    "deployment-controller",
    "replicaset-controller",
    "serviceaccount-controller",
    "root-ca-certificate-publisher-controller",
    "node-lifecycle-controller",
    "garbage-collector-controller",
)


class Site:
    def __init__(self, stack: ExitStack) -> None:
        """Starts everything, and leaves it to `stack` to stop."""
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hubtether-")))
        self.nodes = [Node(number, free_port()) for number in (1, 2)]
        self.hubs = [self._control_plane(name, address) for name, address in HUBS.items()]
        self.worker = self._control_plane("worker-1", KUBERNETES_SERVICE)
        self.registry = stack.enter_context(closing(Registry(self.folder / "registry")))

        disk = Disk.current()
        outward = {KUBERNETES_SERVICE: self.worker.port, REGISTRY: self.registry.port}
        outward |= {HUBS[hub.name]: hub.port for hub in self.hubs}
        self._start_worker()
        guest = Guest(disk, self.folder, seed_files(self.worker, self.nodes), outward, [n.port for n in self.nodes])
        self.guest = stack.enter_context(closing(guest))
        self.registry.wait_ready()
        self.registry.push_busybox(disk.busybox, "pause:1", "busybox:1")
        for hub in self.hubs:
            hub.resume()
        try:
            wait_until("the nodes to be ready", self._are_nodes_ready, _BOOT_PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{guest.console()}") from None

    @staticmethod
    @contextmanager
    def running() -> Iterator["Site"]:
        """All of it goes when the block ends, by Ctrl-C or SIGTERM too."""
        unwind_on_termination()
        with ExitStack() as stack:
            yield Site(stack)

    def _control_plane(self, name: str, address: str) -> ControlPlane:
        cluster = ControlPlane(name, self.folder / name, audited=False, other_names=[host_of(address)])
        return self._stack.enter_context(closing(cluster))

    def _start_worker(self) -> None:
        worker = self.worker
        client = worker.authority.issue("kube-apiserver")
        worker.extra_flags = {
            "disable-admission-plugins": [],
            "kubelet-certificate-authority": worker.ca_file,
            "kubelet-client-certificate": client.certificate,
            "kubelet-client-key": client.key,
        }
        worker.resume()
        # On a busy machine an emulated node can be slow to report, and is not lost for that.
        flags = {"root-ca-file": worker.ca_file, "node-monitor-grace-period": "10m"}
        self._stack.enter_context(worker.controllers(*_CONTROLLERS, extra_flags=flags))
        self._stack.enter_context(worker.scheduler())
        # The API server prefers the host name, and so reaches the kubelets on loopback, for logs and exec.
        addresses = [{"type": "Hostname", "address": "localhost"}, {"type": "InternalIP", "address": GUEST}]
        for node in self.nodes:
            worker.objects("v1", "Node").create(node.name, status={"addresses": addresses})

    def _are_nodes_ready(self) -> bool:
        if not self.guest.is_running():
            raise AssertionError("the guest has ended")
        return all(
            any((each["type"], each["status"]) == ("Ready", "True") for each in node["status"].get("conditions", []))
            and not node["spec"].get("taints")
            for node in self.worker.objects("v1", "Node").items()
        )
