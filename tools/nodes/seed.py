"""The files that make nodes of the guest. Each node has its own containerd, folders, cgroup root, bridge and port."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass

from tools.lab import ControlPlane, Json, kubeconfig

from .disk import FILES
from .network import GUEST, KUBERNETES_SERVICE, NETWORK, REGISTRY


@dataclass(frozen=True)
class Node:
    number: int
    port: int  # The kubelet's, in the guest and on loopback alike.

    @property
    def name(self) -> str:
        return f"node-{self.number}"


def seed_files(cluster: ControlPlane, nodes: Sequence[Node]) -> dict[str, str]:
    """By their path in the guest."""
    ca = base64.b64encode(cluster.ca_file.read_bytes()).decode()
    server = {"server": f"https://{KUBERNETES_SERVICE}", "certificate-authority-data": ca}
    serving = cluster.authority.issue("kubelet", ["localhost"])
    files = {
        "boot.sh": (FILES / "boot.sh").read_text(),
        "address": f"{GUEST}/{NETWORK.partition('/')[2]}",
        "kubeconfig": json.dumps(kubeconfig(server, {"token": cluster.admin.token})),
        "ca.crt": cluster.ca_file.read_text(),
        "tls.crt": serving.certificate.read_text(),
        "tls.key": serving.key.read_text(),
    }
    for node in nodes:
        files[f"{node.name}/containerd.toml"] = _containerd(node)
        files[
            f"{node.name}/registries/{REGISTRY}/hosts.toml"
        ] = f'server = "http://{REGISTRY}"\n[host."http://{REGISTRY}"]\n'
        files[f"{node.name}/cni/pods.conflist"] = json.dumps(_pod_network(node))
        files[f"{node.name}/kubelet.json"] = json.dumps(_kubelet(node))
    return {f"/etc/nodes/{name}": text for name, text in files.items()}


def _containerd(node: Node) -> str:
    return f"""
version = 2
root = "/var/lib/{node.name}/containerd"
state = "/run/{node.name}/containerd"
grpc.address = "/run/{node.name}/containerd.sock"
debug.level = "warn"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{REGISTRY}/pause:1"
registry.config_path = "/etc/nodes/{node.name}/registries"
cni.bin_dir = "/usr/lib/cni"
cni.conf_dir = "/etc/nodes/{node.name}/cni"
"""


def _pod_network(node: Node) -> Json:
    addresses = {"type": "host-local", "subnet": f"10.244.{node.number}.0/24"}
    bridge = {"type": "bridge", "bridge": node.name, "isDefaultGateway": True, "ipam": addresses}
    return {"cniVersion": "1.0.0", "name": node.name, "plugins": [bridge]}


def _kubelet(node: Node) -> Json:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix:///run/{node.name}/containerd.sock",
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": f"/{node.name}",
        "podLogsDir": f"/var/log/{node.name}",
        "clusterDNS": ["10.96.0.10"],  # Nothing answers there, but without one every pod gets warnings.
        "port": node.port,
        "healthzPort": 0,
        "tlsCertFile": "/etc/nodes/tls.crt",
        "tlsPrivateKeyFile": "/etc/nodes/tls.key",
        "authentication": {"x509": {"clientCAFile": "/etc/nodes/ca.crt"}},
        "authorization": {"mode": "AlwaysAllow"},
        "makeIPTablesUtilChains": False,
    }
