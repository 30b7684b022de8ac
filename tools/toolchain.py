"""Installs the Kubernetes programs that Debian does not package, unless they can be found already.

They come from conda-forge if micromamba, mamba or conda is there, else from their makers' own downloads.
"""

import argparse
import hashlib
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from tools.lab.programs import OLDEST_APISERVER, OLDEST_KUBERNETES, cache_directory, find_program

KUBERNETES_VERSION = "1.34.3"
HELM_VERSION = "4.2.0"


class InstallError(Exception):
    pass


@dataclass(frozen=True)
class Release:
    conda_package: str
    url: str
    checksum_url: str
    archive_member: str | None = None  # None if the download is the program itself.
    conda_program: str | None = None  # If it is installed under another name.


def official_releases(
    kubernetes_site: str = "https://dl.k8s.io", helm_site: str = "https://get.helm.sh"
) -> Mapping[str, Release]:
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())

    def kubernetes(name: str, conda_package: str, version: str = KUBERNETES_VERSION) -> Release:
        url = f"{kubernetes_site}/release/v{version}/bin/linux/{architecture}/{name}"
        return Release(f"{conda_package}={version}", url, f"{url}.sha256", conda_program=name)

    helm = f"{helm_site}/helm-v{HELM_VERSION}-linux-{architecture}.tar.gz"
    return {
        "kube-apiserver": kubernetes("kube-apiserver", "kubernetes-server"),
        "kube-controller-manager": kubernetes("kube-controller-manager", "kubernetes-server"),
        OLDEST_APISERVER: kubernetes("kube-apiserver", "kubernetes-server", OLDEST_KUBERNETES),
        "kubectl": kubernetes("kubectl", "kubernetes-client"),
        "helm": Release(f"kubernetes-helm={HELM_VERSION}", helm, f"{helm}.sha256sum", f"linux-{architecture}/helm"),
    }


def provide(name: str, release: Release) -> Path:
    """Returns the program, installed in the cache if it was nowhere."""
    if found := find_program(name):
        return found
    target = cache_directory() / "kube/bin" / name
    target.parent.mkdir(parents=True, exist_ok=True)
    # One conda package holds several programs. Only a finished installation has its link.
    links = (link for link in target.parent.iterdir() if link.is_symlink() and link.exists())
    packaged = (link.resolve().with_name(name) for link in links if link.name != OLDEST_APISERVER)
    if installed := next(filter(Path.exists, packaged), None):
        target.unlink(missing_ok=True)
        target.symlink_to(installed)
    elif not _install_with_conda(release, target):
        _install_download(release, target)
    return target


def create_conda_environment(prefix: Path, *packages: str) -> bool:
    """Returns False if that fails, or there is no program to do it with."""
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda is None:
        return False
    print(f"Installing {' '.join(packages)} from conda-forge", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted attempt left.
    options = ["--yes", "--quiet", "--prefix", str(prefix), "--override-channels", "--channel", "conda-forge"]
    if subprocess.run([conda, "create", *options, *packages], stdout=sys.stderr).returncode != 0:
        print(f"{conda} failed", file=sys.stderr)
        return False
    return True


def _install_with_conda(release: Release, target: Path) -> bool:
    prefix = cache_directory() / "conda" / target.name
    if not create_conda_environment(prefix, release.conda_package):
        return False
    target.unlink(missing_ok=True)
    target.symlink_to(prefix / "bin" / (release.conda_program or target.name))
    return True


def _install_download(release: Release, target: Path) -> None:
    print(f"Downloading {release.url}", file=sys.stderr)
    # Beside the target, so that the program appears there whole and verified, or not at all.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        checksum = _fetch(release.checksum_url, Path(scratch, "checksum"))
        download = _fetch(release.url, Path(scratch, "download"))
        expected = checksum.read_text(errors="replace")[:64]
        with download.open("rb") as content:
            actual = hashlib.file_digest(content, "sha256").hexdigest()
        if actual != expected:
            raise InstallError(f"{release.url} has the SHA-256 checksum {actual}, but {expected!r} is published")
        if release.archive_member:
            download = _extract(download, release.archive_member, Path(scratch, "program"))
        download.chmod(0o755)
        download.replace(target)


def _fetch(url: str, destination: Path) -> Path:
    try:
        with urllib.request.urlopen(url, timeout=60) as response, destination.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, HTTPException) as error:
        raise InstallError(f"cannot download {url}: {error}") from error
    return destination


def _extract(archive: Path, member: str, destination: Path) -> Path:
    with tarfile.open(archive) as contents:
        file = contents.extractfile(member) if member in contents.getnames() else None
        if file is None:
            raise InstallError(f"the download has no file {member}")
        destination.write_bytes(file.read())
    return destination


def main() -> None:
    releases = official_releases()
    parser = argparse.ArgumentParser(prog="python3 -m tools.toolchain", description=__doc__)
    parser.add_argument("programs", nargs="+", choices=releases)
    for name in parser.parse_args().programs:
        try:
            provide(name, releases[name])
        except InstallError as error:
            sys.exit(f"{error}\nPut {name} on PATH or in $KUBEBUILDER_ASSETS, or install micromamba, and try again.")


if __name__ == "__main__":
    main()
