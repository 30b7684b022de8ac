"""Throwaway certificate authorities, made with the openssl command."""

import ipaddress
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

LOOPBACK_NAMES = ("127.0.0.1", "::1", "localhost")


@dataclass(frozen=True)
class KeyPair:
    certificate: Path
    key: Path


class Authority:
    """A self-signed CA that keeps its files, and those that it issues, under `folder`."""

    def __init__(self, name: str, folder: Path) -> None:
        self._folder = folder
        self._own = self._generate(f"{name} CA", ["-addext", "keyUsage=critical,keyCertSign"])
        self.certificate = self._own.certificate

    def issue(self, common_name: str, hosts: Sequence[str] = ()) -> KeyPair:
        """A server's certificate for `hosts`; with none, a client's for the user `common_name`."""
        options = ["-CA", str(self._own.certificate), "-CAkey", str(self._own.key)]
        options += ["-addext", "basicConstraints=critical,CA:FALSE"]
        if hosts:
            options += ["-addext", "subjectAltName=" + ",".join(map(_alternative_name, hosts))]
        return self._generate(common_name, options)

    def _generate(self, common_name: str, options: list[str]) -> KeyPair:
        folder = Path(tempfile.mkdtemp(prefix="pki-", dir=self._folder))
        pair = KeyPair(folder / "tls.crt", folder / "tls.key")
        command = ["openssl", "req", "-x509", "-days", "90", "-subj", f"/CN={common_name}", "-noenc"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-out", str(pair.certificate), "-keyout", str(pair.key)]
        subprocess.run(command + options, check=True, capture_output=True)
        return pair


def _alternative_name(host: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(host)}"
    except ValueError:
        return f"DNS:{host}"
