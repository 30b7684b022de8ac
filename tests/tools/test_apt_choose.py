"""Which compiler and which Boost ./dev installs. Scripts stand in for apt-cache and dpkg-query."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tools import REPOSITORY


def llvm(*majors):
    return [name.format(major) for major in majors for name in ("clang-{}", "lld-{}", "libclang-rt-{}-dev")]


def boost(*versions):
    return ["libboost-dev", *(f"libboost{version}-dev" for version in versions)]


def run_with(offered, installed=()):
    scripts = {
        "apt-cache": f'printf "%s - a package\\n" {" ".join(offered)} | grep -E "$3"; true',
        "dpkg-query": f'printf "%s\\n" {" ".join(installed)} | grep -qx "$3" && printf installed',
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, script in scripts.items():
            Path(folder, name).write_text(f"#!/bin/sh\n{script}\n")
            Path(folder, name).chmod(0o755)
        environment = {"PATH": f"{folder}:{os.defpath}"}
        return subprocess.run([REPOSITORY / "tools/apt-choose.sh"], env=environment, capture_output=True, text=True)


class AptChooseTest(unittest.TestCase):
    def assert_chooses(self, expected, offered, installed=()):
        result = run_with(offered, installed)
        self.assertEqual((result.returncode, result.stdout), (0, f"{expected}\n"), result.stderr)

    def test_the_tested_llvm_comes_before_a_newer_one(self):
        self.assert_chooses("19 1.81", llvm(22, 14, 19, 18) + boost("1.81", "1.74"))

    def test_without_it_the_newest_llvm_is_taken(self):
        self.assert_chooses("18 1.83", llvm(14, 18, 16) + boost("1.83"))
        self.assert_chooses("21 1.83", llvm(21, 18, 20) + boost("1.83"))

    def test_a_clang_without_its_linker_or_runtime_is_passed_over(self):
        incomplete = ["clang-19", "lld-19", "clang-20", "libclang-rt-20-dev"]
        self.assert_chooses("18 1.83", llvm(18) + incomplete + boost("1.83"))

    def test_the_oldest_boost_that_will_do_is_taken(self):
        self.assert_chooses("19 1.83", llvm(19) + boost("1.100", "1.88", "1.83", "1.74"))

    def test_an_installed_boost_is_kept_if_it_will_do(self):
        offered = llvm(19) + boost("1.74", "1.83", "1.88")
        self.assert_chooses("19 1.88", offered, installed=["libboost1.88-dev"])
        self.assert_chooses("19 1.83", offered, installed=["libboost1.74-dev"])

    def test_a_distribution_that_is_too_old_is_told_what_it_lacks(self):
        cases = {"clang 18": llvm(14, 15) + boost("1.81"), "Boost 1.81": llvm(19) + boost("1.74"), "apt offers no": []}
        for lacking, offered in cases.items():
            with self.subTest(lacking):
                result = run_with(offered)
                self.assertEqual((result.returncode, result.stdout), (1, ""))
                self.assertIn(lacking, result.stderr)
