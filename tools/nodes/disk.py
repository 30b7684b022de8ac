"""Installs the kubelet and the scheduler, and builds the guest's disk unless the cache has it. It needs root."""

import hashlib
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.lab.programs import cache_directory, program
from tools.running import run_as_command
from tools.toolchain import InstallError, Release, official_releases, provide

FILES = Path(__file__).parent / "files"
_RECIPE = FILES / "build-disk.sh"


@dataclass(frozen=True)
class Disk:
    folder: Path

    @staticmethod
    def current() -> "Disk":
        """Named after all that goes into it, but for Debian's updates."""
        digest = hashlib.sha256(_RECIPE.read_bytes() + program("kubelet").read_bytes())
        return Disk(cache_directory() / "guest" / digest.hexdigest()[:16])

    @property
    def image(self) -> Path:
        return self.folder / "disk"

    @property
    def kernel(self) -> Path:
        return self.folder / "kernel"

    @property
    def busybox(self) -> Path:
        return self.folder / "busybox"

    def build(self) -> None:
        print("Building a Debian 12 guest with mmdebstrap", flush=True)
        shutil.rmtree(self.folder.parent, ignore_errors=True)  # Older disks, and what an interrupted build left.
        unfinished = self.folder.with_suffix(".new")
        unfinished.mkdir(parents=True)
        command = [_RECIPE, program("kubelet"), unfinished]
        built = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        if built.returncode != 0:
            raise InstallError(f"{built.stdout[-3000:]}\nThe guest could not be built.")
        unfinished.rename(self.folder)


def _release(name: str) -> Release:
    """It comes in the API server's conda package, and from the same site."""
    server = official_releases()["kube-apiserver"]
    url = server.url.replace("kube-apiserver", name)
    return Release(server.conda_package, url, f"{url}.sha256", conda_program=name)


def main() -> None:
    if platform.machine() != "x86_64":
        sys.exit("The guest can be built only on x86-64.")
    try:
        for name in ("kubelet", "kube-scheduler"):
            provide(name, _release(name))
        if not (disk := Disk.current()).folder.exists():
            disk.build()
    except InstallError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    run_as_command(main)
