"""docs/install.md as a program, with the clusters and the working directory that it asks of its reader."""

import os
import re
import shutil
import unittest
from collections.abc import Callable
from pathlib import Path

from artifacts import DIST, run, scratch
from tools import REPOSITORY
from tools.lab import Fleet, wait_until

ENROL = ("Describe the fleet", "Run enroll")

_FLEET_IS_WELL = "if hubtether fleet status >&2; then echo yes; fi"


def commands(heading: str) -> str:
    """The shell blocks between a heading and the next, as one script."""
    page = (REPOSITORY / "docs/install.md").read_text()
    (section,) = re.findall(rf"^##+ {heading}\n(.*?)(?=^##+ |\Z)", page, re.MULTILINE | re.DOTALL)
    blocks = re.findall(r"^```sh\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)
    if not blocks:
        raise AssertionError(f'"{heading}" has no commands')
    return "".join(blocks)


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
        self.shell: Callable[[str], str] = self._local_shell  # Where the reader types.
        self.shell("kubectl config rename-context worker worker-1")

    def with_real_addresses(self, text: str) -> str:
        for hub in self.fleet.hubs:
            text = text.replace(f"{hub.name}.example.com:6443", f"localhost:{hub.port}")
        return text

    def follow(self, *headings: str) -> str:
        """Runs each section in a new shell, and returns what they printed."""
        return "".join(self.shell(self.with_real_addresses(commands(heading))) for heading in headings)

    def watch_a_failover(self, promotion: str) -> None:
        """`fleet status` must see the worker before the promotion, however it was enrolled."""
        if (greeting := self.follow("Sync an object").splitlines()[-1]) != "hub-a":
            raise AssertionError(f"the first greeting came from {greeting}")
        self.follow("Describe the fleet")
        # A reader is slower than this test, which could outrun the first report.
        wait_until("a good report", self.is_fleet_well)
        self.follow(promotion)

    def is_fleet_well(self) -> bool:
        return self.shell(_FLEET_IS_WELL).strip() == "yes"

    def _local_shell(self, script: str) -> str:
        path = f"PATH={Path(os.environ['HUBTETHER']).parent}:{os.environ['PATH']}"
        environment = (f"HOME={self.folder}", f"KUBECONFIG={self.kubeconfig}", path)
        return run("env", *environment, "bash", "-euo", "pipefail", "-c", script, cwd=self.folder)

    def greeting(self) -> str | None:
        """The hub that the worker's greeting came from."""
        found = self.fleet.worker.objects("v1", "ConfigMap", "apps").get("greeting")
        return str(found["data"]["from"]) if found else None
