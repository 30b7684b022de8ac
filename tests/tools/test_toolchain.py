"""Where kube-apiserver, kubectl and helm come from. A local server stands in for the official download sites."""

import contextlib
import hashlib
import http.server
import io
import os
import subprocess
import tarfile
import tempfile
import threading
import unittest
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from tools.toolchain import InstallError, official_releases, provide


def script(output):
    return f"#!/bin/sh\necho {output}\n".encode()


def output_of(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout.strip()


class DownloadSite(http.server.HTTPServer):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(200 if self.path in self.server.files else 404)
            self.end_headers()
            self.wfile.write(self.server.files.get(self.path, b""))

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.requests = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, release, content, checksum=None):
        checksum = hashlib.sha256(content).hexdigest() if checksum is None else checksum
        self.files[urlsplit(release.url).path] = content
        self.files[urlsplit(release.checksum_url).path] = checksum.encode()


class ToolchainTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.site = self.enterContext(DownloadSite())
        self.addCleanup(self.site.shutdown)
        self.releases = official_releases(self.site.url, self.site.url)
        self.kubectl = self.releases["kubectl"]
        self.cached = self.root / "cache/hubtether/kube/bin"
        environment = {
            "PATH": str(self.root / "path"),
            "KUBEBUILDER_ASSETS": str(self.root / "assets"),
            "XDG_CACHE_HOME": str(self.root / "cache"),
        }
        self.enterContext(mock.patch.dict(os.environ, environment, clear=True))
        self.enterContext(contextlib.redirect_stderr(self.enterContext(open(os.devnull, "w"))))

    def place(self, path, content):
        program = self.root / path
        program.parent.mkdir(exist_ok=True)
        program.write_bytes(content)
        program.chmod(0o755)

    def test_kubebuilder_assets_come_before_path_and_path_before_any_download(self):
        self.place("path/kubectl", script("path"))
        self.assertEqual(output_of(provide("kubectl", self.kubectl)), "path")
        self.place("assets/kubectl", script("assets"))
        self.assertEqual(output_of(provide("kubectl", self.kubectl)), "assets")
        self.assertEqual(self.site.requests, 0)

    def test_conda_forge_comes_before_the_download(self):
        # Makes a kubectl that prints the arguments that it was made with.
        self.place("path/mamba", b"""#!/bin/sh
            PATH=/usr/bin:/bin
            arguments=$*
            while [ "$1" != --prefix ]; do shift; done
            mkdir -p "$2/bin"
            printf '#!/bin/sh\\necho %s\\n' "$arguments" >"$2/bin/kubectl"
            chmod +x "$2/bin/kubectl"
        """)
        arguments = output_of(provide("kubectl", self.kubectl))
        self.assertIn("--override-channels --channel conda-forge kubernetes-client=", arguments)
        self.assertEqual(self.site.requests, 0)

    def test_the_oldest_server_lends_no_program_to_the_newest(self):
        self.place("path/mamba", b"""#!/bin/sh
            PATH=/usr/bin:/bin
            for package; do :; done
            while [ "$1" != --prefix ]; do shift; done
            mkdir -p "$2/bin"
            printf '#!/bin/sh\\necho %s\\n' "$package" >"$2/bin/kube-apiserver"
            chmod +x "$2/bin/kube-apiserver"
        """)
        for name in ("kube-apiserver-oldest", "kube-apiserver"):
            self.assertEqual(output_of(provide(name, self.releases[name])), self.releases[name].conda_package)

    def test_a_package_that_holds_two_programs_is_installed_once(self):
        self.place("path/mamba", b"""#!/bin/sh
            PATH=/usr/bin:/bin
            while [ "$1" != --prefix ]; do shift; done
            mkdir -p "$2/bin"
            for name in kube-apiserver kube-controller-manager; do
              printf '#!/bin/sh\\necho %s\\n' "$name" >"$2/bin/$name"
              chmod +x "$2/bin/$name"
            done
            rm "$0"
        """)
        for name in ("kube-apiserver", "kube-controller-manager"):
            self.assertEqual(output_of(provide(name, self.releases[name])), name)
        self.assertEqual(self.site.requests, 0)

    def test_the_download_stands_in_for_a_conda_that_fails(self):
        self.place("path/conda", b"#!/bin/sh\nexit 1\n")
        self.site.publish(self.kubectl, script("downloaded"))
        self.assertEqual(output_of(provide("kubectl", self.kubectl)), "downloaded")

    def test_a_verified_download_is_installed_once(self):
        self.site.publish(self.kubectl, script("downloaded"))
        for _ in range(2):
            self.assertEqual(provide("kubectl", self.kubectl), self.cached / "kubectl")
        self.assertEqual(output_of(self.cached / "kubectl"), "downloaded")
        self.assertEqual(self.site.requests, 2)

    def test_a_download_with_the_wrong_checksum_leaves_nothing_behind(self):
        for checksum in (hashlib.sha256(b"genuine").hexdigest(), "", "<html>"):
            with self.subTest(checksum=checksum):
                self.site.publish(self.kubectl, script("tampered"), checksum)
                with self.assertRaisesRegex(InstallError, "checksum"):
                    provide("kubectl", self.kubectl)
                self.assertEqual(list(self.cached.iterdir()), [])

    def test_a_missing_download_is_named(self):
        with self.assertRaisesRegex(InstallError, "kubectl.*404"):
            provide("kubectl", self.kubectl)

    def test_helm_is_taken_out_of_its_archive(self):
        helm = self.releases["helm"]
        member = tarfile.TarInfo(helm.archive_member)
        member.size = len(script("helm"))
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as contents:
            contents.addfile(member, io.BytesIO(script("helm")))
        digest = hashlib.sha256(archive.getvalue()).hexdigest()
        self.site.publish(helm, archive.getvalue(), f"{digest}  helm.tar.gz\n")
        self.assertEqual(output_of(provide("helm", helm)), "helm")
