"""Each function fetches a platform into the cache, and returns the environment in which the lab uses it."""

import shlex
import subprocess

from artifacts import DEB, DEBS, RPM, unpack_image, unpack_program
from tools import REPOSITORY
from tools.lab.programs import cache_directory
from tools.toolchain import create_conda_environment

# RHEL 9.0's versions. It has OpenSSL 3.0.1, but 3.0.0 is the nearest that conda-forge has for libgcc 11.
RHEL_9 = (
    "sysroot_linux-64=2.34",
    "libstdcxx-ng=11.2",
    "libgcc-ng=11.2",
    "openssl=3.0.0",
    "yaml=0.2.5",
    "libzlib=1.2.11",
)


def arm64(folder):
    """The arm64 deb's program under qemu, with the libraries of the arm64 image."""
    # Installing this package would register its emulators with the kernel.
    qemu = _unpack("qemu-user-static") / "usr/bin/qemu-aarch64-static"
    libraries = unpack_image(folder, "arm64") / "rootfs"
    program = unpack_program(DEBS["arm64"], folder / "deb")
    return {"HUBTETHER": _wrapper(folder, qemu, "-L", libraries, program), "HUBTETHER_LIBRARIES": libraries}


def rhel(folder):
    """The rpm's program, started by the loader of RHEL 9's glibc."""
    prefix = cache_directory() / "conda/rhel-9"
    finished = prefix / ".installed"
    if not finished.exists() or finished.read_text() != str(RHEL_9):
        if not create_conda_environment(prefix, *RHEL_9):
            raise FileNotFoundError("RHEL 9's libraries come from conda-forge, through micromamba, mamba or conda")
        finished.write_text(str(RHEL_9))
    glibc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader = (glibc / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path", f"{glibc}:{prefix}/lib")
    return {"HUBTETHER": _wrapper(folder, *loader, unpack_program(RPM, folder)), "HUBTETHER_LIBRARIES": prefix}


def etcd(folder):
    """Debian 13's etcd. Only from 3.4.31 and 3.5.13 on does an API server trust its watch cache to be consistent."""
    servers = _unpack("etcd-server", "--release", "trixie") / "usr/bin"
    return {"HUBTETHER": unpack_program(DEB, folder), "KUBEBUILDER_ASSETS": servers}


def _unpack(package, *options):
    root = cache_directory() / package
    subprocess.run([REPOSITORY / "tools/apt-unpack.sh", *options, root, "amd64", package], check=True)
    return root


def _wrapper(folder, *command):
    """With exec, so that the lab's signals reach the agent."""
    script = folder / "hubtether"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    script.chmod(0o755)
    return script
