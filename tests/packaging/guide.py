"""docs/install.md as a program, with the clusters and the working directory that it asks of its reader."""

import re
import shutil
import unittest

from artifacts import DIST, run, scratch
from tools import REPOSITORY
from tools.lab import Fleet


class Guide:
    def __init__(self, test: unittest.TestCase) -> None:
        # The guide's names are fixed, so every reading needs new clusters.
        self.fleet = Fleet(scratch(test), audited=False)
        test.addCleanup(self.fleet.close)
        self.fleet.start()
        self.folder = scratch(test)
        shutil.copytree(DIST, self.folder, dirs_exist_ok=True)
        self.kubeconfig = self.folder / "kubeconfig"
        contexts = ":".join(str(cluster.admin_kubeconfig) for cluster in self.fleet.clusters)
        self.kubeconfig.write_text(run("env", f"KUBECONFIG={contexts}", "kubectl", "config", "view", "--flatten"))

    def with_real_addresses(self, text: str) -> str:
        for hub in self.fleet.hubs:
            text = text.replace(f"{hub.name}.example.com:6443", f"localhost:{hub.port}")
        return text

    def commands(self, heading: str) -> str:
        """The shell blocks between a heading and the next, as one script."""
        page = (REPOSITORY / "docs/install.md").read_text()
        (section,) = re.findall(rf"^##+ {heading}\n(.*?)(?=^##+ )", page, re.MULTILINE | re.DOTALL)
        blocks = re.findall(r"^```sh\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)
        if not blocks:
            raise AssertionError(f'"{heading}" has no commands')
        return self.with_real_addresses("".join(blocks))

    def follow(self, heading: str) -> str:
        return self.shell(self.commands(heading))

    def shell(self, script: str) -> str:
        environment = (f"HOME={self.folder}", f"KUBECONFIG={self.kubeconfig}")
        return run("env", *environment, "bash", "-euo", "pipefail", "-c", script, cwd=self.folder)

    def greeting(self) -> str | None:
        """The hub that the worker's greeting came from."""
        found = self.fleet.worker.objects("v1", "ConfigMap", "apps").get("greeting")
        return str(found["data"]["from"]) if found else None
