"""Someone who types the commands of docs/install.md, with config/fleet.yaml as the fleet file."""

import json
import os
import shlex
import shutil
import subprocess

from artifacts import DEB, DIST, run
from guide import commands
from tools import REPOSITORY
from tools.lab import Json
from tools.nodes.network import HUBS, REGISTRY
from tools.nodes.site import Site


class User:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.folder = site.folder / "user"
        shutil.copytree(DIST, self.folder)
        run("dpkg-deb", "--extract", DEB, self.folder / "installed")
        self._options = {
            "cwd": self.folder,
            "env": {
                "HOME": str(self.folder),
                "PATH": f"{self.folder}/installed/usr/bin:{os.environ['PATH']}",
                "KUBECONFIG": ":".join(str(each.admin_kubeconfig) for each in (site.worker, *site.hubs)),
            },
        }
        kubeconfig = self.folder / "kubeconfig"
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(self.type("kubectl config view --flatten"))
        self._options["env"]["KUBECONFIG"] = str(kubeconfig)

        self.fleet_file = self.folder / "fleet.yaml"
        text = (REPOSITORY / "config/fleet.yaml").read_text()
        for hub, address in HUBS.items():
            text = text.replace(f"{hub}.example.com:6443", address)
        self.fleet_file.write_text(text)

    def type(self, script: str) -> str:
        """Returns what it printed. Any status but 0 fails the test."""
        with self.start(script) as process:
            output, errors = process.communicate()
        if process.returncode != 0:
            raise AssertionError(f"status {process.returncode} from {script}\n{output}{errors}")
        return output

    def start(self, script: str) -> subprocess.Popen[str]:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # Longer than the commands' own timeouts, whose messages say more.
        command = ("timeout", "--foreground", "15m", "bash", "-euo", "pipefail", "-c", script)
        return subprocess.Popen(command, text=True, **streams, **self._options)

    def json(self, command: str) -> Json:
        """Whatever the status: these commands also use it to say that something is unwell."""
        return json.loads(self.type(f"{command} -o json || true") or "{}")

    def enroll(self) -> None:
        shutil.rmtree(self.folder / "worker-1", ignore_errors=True)
        self.type(commands("Run enroll"))
        self.type("kubectl label namespace hubtether pod-security.kubernetes.io/enforce=restricted --overwrite")

    def push_image(self) -> None:
        address = self._site.registry.address
        settings = self.folder / ".config/containers"
        settings.mkdir(parents=True, exist_ok=True)
        (settings / "registries.conf").write_text(f'[[registry]]\nlocation = "{address}"\ninsecure = true\n')
        self.type(commands("Push the image").replace("registry.example.com", address))

    def helm_install(self, *options: str) -> str:
        """It is also the command for an upgrade. Returns the chart's notes."""
        command = commands("Install with Helm").replace("registry.example.com", REGISTRY)
        return self.type(f"{command.rstrip()} {shlex.join(options)}")
