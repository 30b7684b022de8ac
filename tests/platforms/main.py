"""Runs the packaged agent where CI has no time to. Start it through `./dev platforms`."""

import argparse
import os
import platform
import tempfile
from pathlib import Path
from unittest import mock

import parts
from tools import REPOSITORY
from tools.e2e import EndToEndTest
from tools.e2e.runner import discover, report_all, run_all
from tools.lab import Fleet
from tools.running import run_as_command

# For each part, what prepares it and the modules that it runs, from this folder and tests/e2e.
PARTS = {
    "arm64": (parts.arm64, "libraries election switch freeze mirror prune bundle update_forgeries"),
    "rhel": (parts.rhel, "libraries switch update_forgeries"),
    "etcd": (parts.etcd, "watch_cache prune proof"),
}
JOBS = 2  # An emulated agent needs many times the CPU, and with more at once it misses its timeouts.


def tests_of(module):
    folders = (Path(__file__).parent, REPOSITORY / "tests/e2e")
    tests = [test for folder in folders for test in discover(folder, [f"test_{module}."])]
    if not tests:
        raise FileNotFoundError(f"test_{module}.py has no tests")
    return tests


def passes(part):
    prepare, modules = PARTS[part]
    tests = [test for module in modules.split() for test in tests_of(module)]
    print(f"== {part}: {len(tests)} tests", flush=True)
    with tempfile.TemporaryDirectory(prefix="hubtether-") as folder:
        environment = {name: str(value) for name, value in prepare(Path(folder)).items()}
        with mock.patch.dict(os.environ, environment), Fleet.running() as EndToEndTest.fleet:
            return report_all(run_all(tests, JOBS))


def main():
    parser = argparse.ArgumentParser(prog="./dev platforms")
    parser.add_argument("parts", metavar="PART", nargs="*", help=f"of {', '.join(PARTS)} (default: all)")
    chosen = parser.parse_args().parts or PARTS
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    if platform.machine() != "x86_64":
        parser.error("this runs only on x86-64")
    failed = [part for part in chosen if not passes(part)]
    print(f"FAILED: {', '.join(failed)}" if failed else "Every part passed")
    return 1 if failed else 0


if __name__ == "__main__":
    run_as_command(main)
