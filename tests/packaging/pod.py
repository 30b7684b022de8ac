"""Runs a workload's pod from the real image, doing by hand what a kubelet and a container engine would."""

import base64
import http.client
import itertools
import json
import os
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from artifacts import run, scratch, unpack_image
from tools.lab import ControlPlane, Json

# Not 127.0.0.1: like the kubelet, a probe must not reach an agent that listens only there.
_POD_ADDRESS = "127.0.0.2"
_numbers = itertools.count(1)


class Pod:
    def __init__(
        self,
        test: unittest.TestCase,
        cluster: ControlPlane,
        namespace: str,
        kind: str = "DaemonSet",
        name: str = "hubtether",
    ) -> None:
        self._cluster, self._namespace = cluster, namespace
        template = cluster.objects("apps/v1", kind, namespace)[name]["spec"]["template"]
        admitted = cluster.objects("v1", "Pod", namespace).create(f"{name}-{next(_numbers)}", **template)
        self.spec = admitted["spec"]
        (self.container,) = self.spec["containers"]

        bundle = unpack_image(scratch(test))
        self.root = bundle / "rootfs"
        self._image = json.loads((bundle / "config.json").read_text())["process"]
        (self.root / "etc/hosts").write_text("127.0.0.1 localhost\n")
        if self.spec.get("automountServiceAccountToken", True):
            self._mount_service_account(admitted["metadata"])
        self.update_volumes()

        self._log = bundle / "log"
        # The pod's args replace the image's command, and follow its entrypoint.
        command = self._confined(self._image["args"][0], *self.container["args"])
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        test.addCleanup(self.process.wait)
        test.addCleanup(self.process.kill)

    def update_volumes(self) -> None:
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            volume = volumes[mount["name"]]
            if source := volume.get("configMap"):
                data = self._cluster.objects("v1", "ConfigMap", self._namespace)[source["name"]]["data"]
                files = {key: text.encode() for key, text in data.items()}
            else:
                source = volume["secret"]
                data = self._cluster.objects("v1", "Secret", self._namespace)[source["secretName"]]["data"]
                files = {key: base64.b64decode(text) for key, text in data.items()}
            self._project(mount["mountPath"], files, source["defaultMode"])

    def probe(self, kind: str) -> bool:
        """Whether the livenessProbe or the readinessProbe passes."""
        if self.process.poll() is not None:
            raise AssertionError(f"the container ended with status {self.process.returncode}:\n{self._log.read_text()}")
        target = self.container[kind]["httpGet"]
        (port,) = (each["containerPort"] for each in self.container["ports"] if each["name"] == target["port"])
        with closing(http.client.HTTPConnection(_POD_ADDRESS, port, timeout=5)) as connection:
            try:
                connection.request("GET", target["path"])
            except ConnectionRefusedError:
                return False
            return connection.getresponse().status == 200

    def execute(self, *command: str) -> str:
        """As `kubectl exec` would."""
        return run(*self._confined(*command))

    def _mount_service_account(self, pod: Json) -> None:
        accounts = self._cluster.objects("v1", "ServiceAccount", self._namespace)
        bound = {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod["name"], "uid": pod["uid"]}}
        path = f"{accounts.path}/{self.spec['serviceAccountName']}/token"
        token = self._cluster.api.request("POST", path, {"spec": bound})["status"]["token"]
        files = {"token": token.encode(), "ca.crt": self._cluster.ca_file.read_bytes()}
        self._project("/var/run/secrets/kubernetes.io/serviceaccount", files, 0o640)

    def _project(self, mount_path: str, files: dict[str, bytes], mode: int) -> None:
        """The kubelet's layout: each name is a link through ..data, and an update swaps that one link."""
        folder = self.root / mount_path.lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        version = Path(tempfile.mkdtemp(prefix="..", dir=folder))
        version.chmod(0o755)
        for name, content in files.items():
            (version / name).write_bytes(content)
            (version / name).chmod(mode)
            os.chown(version / name, 0, self.spec["securityContext"]["fsGroup"])
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(f"..data/{name}")
        (folder / "..new").symlink_to(version.name)
        (folder / "..new").replace(folder / "..data")

    def _confined(self, *command: str) -> list[str]:
        security = self.spec["securityContext"]
        user = (f"--userspec={security['runAsUser']}:{security['runAsGroup']}", f"--groups={security['fsGroup']}")
        service = ("KUBERNETES_SERVICE_HOST=127.0.0.1", f"KUBERNETES_SERVICE_PORT={self._cluster.port}")
        return [
            *("unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', str(self.root)),
            *("setpriv", "--no-new-privs", "env", "-i", *self._image["env"], *service),
            *("/usr/sbin/chroot", *user, str(self.root), *command),
        ]
