"""Where the packages are, and how the tests run the tools that handle them."""

import os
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
(DEB,) = DIST.glob("*.deb")
(RPM,) = DIST.glob("*.rpm")
(IMAGE,) = DIST.glob("*.oci.tar")
(CHART,) = DIST.glob("*.tgz")
VERSION = DEB.name.split("_")[1]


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


def unpack_image(test: unittest.TestCase) -> Path:
    """The image as a runtime bundle: a folder with rootfs and config.json."""
    layout = scratch(test)
    run("tar", "--extract", "--file", IMAGE, "--directory", layout)
    run("umoci", "unpack", "--image", f"{layout}:{VERSION}", layout / "unpacked")
    return layout / "unpacked"
