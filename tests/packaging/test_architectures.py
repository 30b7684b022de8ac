"""What must hold for each architecture that was packaged. No program of that architecture is run."""

import json
import re
import unittest

from artifacts import DEBS, IMAGE, PACKAGING, RPM_ARCHITECTURES, RPMS, VERSION
from artifacts import run, scratch, unpack_image, unpack_program
from guide import commands

# The newest symbol versions in RHEL 9.0's glibc 2.34, libstdc++ and libgcc 11, OpenSSL 3.0 and zlib 1.2.11.
RHEL_9_VERSIONS = dict(
    GLIBC=(2, 34), GLIBCXX=(3, 4, 29), CXXABI=(1, 3, 13), GCC=(7, 0, 0), OPENSSL=(3, 0, 0), ZLIB=(1, 2, 9)
)
RHEL_9_LIBRARIES = {
    *("ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"),
    *("libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6"),
    *("libcrypto.so.3", "libssl.so.3", "libyaml-0.so.2", "libz.so.1"),
}
MACHINES = {"amd64": "x86-64", "arm64": "ARM aarch64"}  # As `file` names them.
LIBRARY_PACKAGES = {"libc6", "libgcc-s1", "libssl3", "libstdc++6", "libyaml-0-2", "zlib1g"}


class Packages(unittest.TestCase):
    def test_lintian_finds_nothing(self):
        self.assertEqual(
            run("lintian", "--pedantic", "--show-overrides", "--fail-on=error,warning", *DEBS.values()), ""
        )

    def test_rpmlint_finds_nothing(self):
        for rpm in RPMS.values():
            self.assertIn(" 0 errors, 0 warnings", run("rpmlint", "--config", PACKAGING / "rpm/rpmlint.toml", rpm))

    def test_each_says_its_architecture(self):
        for name, deb in DEBS.items():
            self.assertEqual(run("dpkg-deb", "--field", deb, "Architecture").strip(), name)
            self.assertEqual(run("rpm", "--query", "--queryformat=%{ARCH}", RPMS[name]), RPM_ARCHITECTURES[name])

    def test_the_deb_the_rpm_and_the_image_have_one_stripped_program(self):
        for name, deb in DEBS.items():
            programs = [unpack_program(package, scratch(self)) for package in (deb, RPMS[name])]
            programs.append(unpack_image(scratch(self), name) / "rootfs/usr/bin/hubtether")
            first, *others = run("file", "--brief", *programs).splitlines()
            self.assertRegex(first, f"pie executable, {MACHINES[name]},.* BuildID.*, stripped")
            self.assertEqual(others, [first, first])

    def test_the_deb_depends_on_its_libraries(self):
        for deb in DEBS.values():
            depends = {each.split()[0] for each in run("dpkg-deb", "--field", deb, "Depends").split(",")}
            self.assertEqual(depends, LIBRARY_PACKAGES | {"init-system-helpers", "systemd"}, deb.name)

    def test_the_rpm_needs_no_more_than_rhel_9_has(self):
        for rpm in RPMS.values():
            needs = {line.split()[0] for line in run("rpm", "--query", "--package", "--requires", rpm).splitlines()}
            libraries = {need for need in needs if ".so." in need}
            self.assertIn("libssl.so.3()(64bit)", libraries)
            for need in libraries:
                library, family, version = re.fullmatch(r"(.*?)\((?:([A-Z]+)_([\d.]+))?\)\(64bit\)", need).groups()
                self.assertIn(library, RHEL_9_LIBRARIES)
                if family:
                    self.assertLessEqual(tuple(map(int, version.split("."))), RHEL_9_VERSIONS[family], need)
            others = {need for need in needs - libraries if not need.startswith(("rpmlib(", "rtld(", "config("))}
            self.assertEqual(others, {"/bin/sh", "shadow-utils"})


class Image(unittest.TestCase):
    def test_each_architecture_has_its_own_libraries_and_their_records(self):
        for name in DEBS:
            root = unpack_image(scratch(self), name) / "rootfs"
            libraries = run("file", "--brief", *root.rglob("*.so.*")).splitlines()
            self.assertEqual({line.split(", ")[1] for line in libraries}, {MACHINES[name]})
            records = {
                record.name: re.search(r"(?m)^Architecture: (.*)", record.read_text())[1]
                for record in (root / "var/lib/dpkg/status.d").iterdir()
            }
            self.assertEqual(records, {**dict.fromkeys(LIBRARY_PACKAGES, name), "ca-certificates": "all"})

    def test_the_guide_pushes_every_architecture(self):
        pushed = f"oci:{scratch(self)}"  # A folder stands in for the registry.
        push = commands("Push the image").replace("docker://registry.example.com/hubtether", pushed)
        self.assertIn(pushed, push)
        run("bash", "-euc", push, cwd=IMAGE.parent)

        inspect = ("inspect", "--config", f"{pushed}:{VERSION}")
        index = json.loads(run("skopeo", "inspect", "--raw", f"{pushed}:{VERSION}"))
        platforms = [{"os": "linux", "architecture": name} for name in DEBS]
        self.assertCountEqual([manifest["platform"] for manifest in index["manifests"]], platforms)
        for name in DEBS:
            self.assertEqual(json.loads(run("skopeo", f"--override-arch={name}", *inspect))["architecture"], name)
