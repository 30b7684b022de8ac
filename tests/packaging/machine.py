"""A new Debian 12 machine with a real systemd: the debootstrap root, booted on a throwaway overlay."""

import os
import secrets
import shutil
import subprocess
import unittest
from pathlib import Path

from artifacts import attempt, run, scratch
from tools.lab import wait_until


class Machine:
    """It shares the tests' loopback. Commands run as "sre", who has sudo, in that user's home."""

    def __init__(self, test: unittest.TestCase) -> None:
        self._log = scratch(test) / "nspawn.log"
        self._cgroups = _new_cgroups()
        self._nspawn = self._boot()
        test.addCleanup(self._power_off)
        self._init = wait_until("systemd to start", self._find_init)
        self.root = Path(f"/proc/{self._init}/root")
        booted = self._enter("systemctl", "is-active", "multi-user.target")
        wait_until("the boot", lambda: attempt(*booted).returncode == 0)

        run(*self._enter("useradd", "--create-home", "--groups", "systemd-journal", "sre"))
        self.write("/etc/sudoers.d/sre", "sre ALL=(ALL) NOPASSWD: ALL\n", 0o440)
        self.write("/etc/hosts", f"127.0.0.1 localhost {run(*self._enter('uname', '--nodename'))}")
        self.write("/etc/resolv.conf", "")

    def path(self, inside: str) -> Path:
        return self.root / inside.lstrip("/")

    def write(self, inside: str, text: str, mode: int = 0o644) -> None:
        self.path(inside).write_text(text)
        self.path(inside).chmod(mode)

    def upload(self, *files: Path) -> None:
        """Copies files into the user's home."""
        home = self.path("/home/sre")
        for file in files:
            os.chown(shutil.copy(file, home), home.stat().st_uid, home.stat().st_gid)

    def shell(self, script: str) -> str:
        return run(*self._as_user(script))

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        return attempt(*self._as_user(script))

    def service(self, *properties: str, unit: str = "hubtether") -> tuple[str, ...]:
        """What systemd says of a service."""
        shown = run(*self._enter("systemctl", "show", unit, "--all", f"--property={','.join(properties)}"))
        values = dict(line.split("=", 1) for line in shown.splitlines())
        return tuple(values[name] for name in properties)

    def _as_user(self, script: str) -> list[str]:
        login = ("runuser", "-u", "sre", "--", "env", "--chdir=/home/sre", "PATH=/usr/bin:/home/sre")
        return self._enter(*login, "KUBECONFIG=/home/sre/kubeconfig", "bash", "-euo", "pipefail", "-c", script)

    def _enter(self, *command: str) -> list[str]:
        return ["nsenter", f"--target={self._init}", "--all", "env", "-i", "PATH=/usr/sbin:/usr/bin", *command]

    def _boot(self) -> subprocess.Popen[bytes]:
        join = "".join(f"echo 0 >{cgroup}/cgroup.procs && " for cgroup in self._cgroups)
        options = "--boot --volatile=overlay --machine=machine --register=no --keep-unit --console=passive"
        options += " --link-journal=no --resolv-conf=off --timezone=off"
        with self._log.open("wb") as log:
            return subprocess.Popen(
                ["sh", "-c", f'{join}exec systemd-nspawn {options} --directory "$HUBTETHER_DEBIAN_ROOT"'],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _find_init(self) -> int | None:
        if self._nspawn.poll() is not None:
            raise AssertionError(f"systemd-nspawn ended:\n{self._log.read_text()}")
        found = attempt("pgrep", "--parent", str(self._nspawn.pid), "--exact", "systemd").stdout
        return int(found) if found else None

    def _power_off(self) -> None:
        self._nspawn.terminate()
        self._nspawn.wait(60)
        for cgroup in self._cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                os.rmdir(folder)


def _new_cgroups() -> list[Path]:
    """Makes a child of our own cgroup in each hierarchy that systemd manages, for the machine to keep to."""
    top = Path("/sys/fs/cgroup")
    mounts = {"name=systemd": top / "systemd", "": top if (top / "cgroup.procs").exists() else top / "unified"}
    name = f"hubtether-{secrets.token_hex(4)}"
    cgroups = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, ours = line.split(":", 2)
        if controllers in mounts and mounts[controllers].is_dir():
            cgroups.append(mounts[controllers] / ours.lstrip("/") / name)
            cgroups[-1].mkdir()
    return cgroups
