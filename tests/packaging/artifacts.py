"""Where the packages are, and how the tests run the tools that handle them."""

import os
import platform
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

from tools import REPOSITORY

PACKAGING = REPOSITORY / "packaging"
BUILD = Path(os.environ["HUBTETHER_BUILD"]).resolve()
DIST = BUILD / "dist"
RPM_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}  # By the names that Debian and images use.
(NATIVE,) = (name for name, machine in RPM_ARCHITECTURES.items() if machine == platform.machine())
DEBS = {deb.stem.split("_")[2]: deb for deb in sorted(DIST.glob("*.deb"))}
DEB = DEBS[NATIVE]
VERSION = DEB.name.split("_")[1]
RPMS = {name: DIST / f"hubtether-{VERSION}-1.{RPM_ARCHITECTURES[name]}.rpm" for name in DEBS}
RPM = RPMS[NATIVE]
(IMAGE,) = DIST.glob("*.oci.tar")
(CHART,) = DIST.glob("*.tgz")


def attempt(*command: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    options.setdefault("input", "")
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def run(*command: str | Path, **options: Any) -> str:
    """Returns standard output. Any status but 0 fails the test."""
    result = attempt(*command, **options)
    if result.returncode != 0:
        shown = shlex.join(map(str, command))
        raise AssertionError(f"status {result.returncode} from {shown}\n{result.stdout}{result.stderr}")
    return result.stdout


def scratch(test: unittest.TestCase) -> Path:
    """A folder that lasts as long as the test."""
    return Path(test.enterContext(tempfile.TemporaryDirectory(prefix="hubtether-")))


def next_version(generator: str, folder: Path) -> Path:
    """Packages the same build as a later version, to upgrade to."""
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-R", f"{VERSION}.1", "-B", folder)
    (package,) = folder.glob(f"*.{generator.lower()}")
    return package


def unpack_program(package: Path, folder: Path) -> Path:
    """Unpacks a deb or an rpm, and returns its program."""
    if package.suffix == ".deb":
        run("dpkg-deb", "--extract", package, folder)
    else:
        run("bash", "-o", "pipefail", "-c", 'rpm2archive - <"$0" | tar -xz -C "$1"', package, folder)
    return folder / "usr/bin/hubtether"


def unpack_image(folder: Path, architecture: str = NATIVE) -> Path:
    """What a node of that architecture pulls, as a runtime bundle: a folder with rootfs and config.json."""
    image = f"{folder}/pulled:{VERSION}"
    run("skopeo", f"--override-arch={architecture}", "copy", f"oci-archive:{IMAGE}:{VERSION}", f"oci:{image}")
    run("umoci", "unpack", f"--rootless={os.geteuid() != 0}", "--image", image, folder / "unpacked")
    return folder / "unpacked"
