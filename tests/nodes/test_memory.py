"""The chart's memory limit, as the kernel enforces it."""

import yaml

from installed import InstalledTest
from pods import PATIENCE, container_of, is_running
from tools.lab import wait_until
from tools.nodes.site import BUSYBOX

MIB = 1024 * 1024

# The agent's image has no program that could show a file.
INSPECTOR = {
    "containers": [{"name": "inspector", "image": BUSYBOX, "volumeMounts": [{"name": "all", "mountPath": "/cgroups"}]}],
    "volumes": [{"name": "all", "hostPath": {"path": "/sys/fs/cgroup"}}],
    "terminationGracePeriodSeconds": 0,
}


class Memory(InstalledTest):
    runs_last = True  # It leaves its objects, since an emulated agent takes many minutes to prune them.

    def test_a_large_bundle_and_a_failover_fit_in_the_limit(self):
        before = self.containers()
        names = {f"part-{number}" for number in range(4000)}
        manifests = yaml.safe_dump_all(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"text": "x" * 700}}
            for name in names
        )
        (self.user.folder / "large.yaml").write_text(manifests)
        self.user.type("hubtether fleet apply large -f large.yaml --yes --soak 0s")
        self.lose_the_active()
        self.assertEqual(names - self.synced.names(), set())

        inspectors = self.worker.objects("v1", "Pod", "default")
        inspectors.create("inspector", spec=INSPECTOR)
        wait_until("the inspector to run", lambda: is_running(inspectors["inspector"]), PATIENCE)
        self.assertEqual(self.containers(), before)
        pods = self.pods.items()
        for pod in pods:
            self.assertEqual(int(self.read_cgroup(pod, "memory.max")), 128 * MIB)
            self.assertIn("oom_kill 0", self.read_cgroup(pod, "memory.events").splitlines())
        idle, peak = sorted(int(self.read_cgroup(pod, "memory.peak")) for pod in pods)
        print(f"With a bundle of {len(manifests) / MIB:.1f} MiB, the peaks were {idle // MIB} and {peak // MIB} MiB")

    def read_cgroup(self, pod, file):
        """Of its container."""
        container = container_of(pod)["containerID"].removeprefix("containerd://")
        folder = f"/cgroups/{pod['spec']['nodeName']}/kubepods/burstable/pod{pod['metadata']['uid']}/{container}"
        return self.user.type(f"kubectl exec inspector -- busybox cat {folder}/{file}")
