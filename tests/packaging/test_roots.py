"""The system's CA roots, which a kubeconfig without a CA relies on."""

import json
import re
import shutil
from pathlib import Path

from artifacts import DEB, attempt, run, scratch, unpack_image
from tools.e2e import EndToEndTest
from tools.lab import kubeconfig


def certificates(pem):
    return set(re.findall(r"(?sm)^-----BEGIN CERTIFICATE-----$.*?^-----END CERTIFICATE-----$", pem))


class Roots(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.root = unpack_image(scratch(self)) / "rootfs"
        self.roots = self.root / "etc/ssl/certs/ca-certificates.crt"

    def test_the_image_has_the_public_roots_and_none_of_the_build_machines_own(self):
        public = [file.read_text() for file in Path("/usr/share/ca-certificates/mozilla").glob("*.crt")]
        self.assertGreater(len(public), 100)
        self.assertEqual(certificates(self.roots.read_text()), certificates("\n".join(public)))
        self.assertIn("Version: ", (self.root / "var/lib/dpkg/status.d/ca-certificates").read_text())

    def test_the_agent_in_the_image_trusts_them_for_a_kubeconfig_without_a_ca(self):
        self.scenario.make_hub_a_active()
        folder = self.root / "etc/hubtether"
        access = kubeconfig({"server": self.hub_a.endpoint}, {"token": self.hub_a.identity.token})
        (folder / "hub").write_text(json.dumps(access))
        shutil.copy(self.worker.cluster.ca_file, folder / "worker.crt")
        worker = {"server": self.worker.endpoint, "certificate-authority": "worker.crt"}
        (folder / "worker").write_text(json.dumps(kubeconfig(worker, {"token": self.worker.identity.token})))
        self.config["hubs"] = [{"name": "hub-a", "kubeconfig": "hub"}]
        self.config["worker"]["kubeconfig"] = "worker"
        (folder / "config.yaml").write_text(json.dumps(self.config))
        (self.root / "etc/hosts").write_text("127.0.0.1 localhost\n")

        check = ("/usr/sbin/chroot", self.root, "/usr/bin/hubtether", "check")
        refused = attempt(*check, env={})
        self.assertEqual(refused.returncode, 1, refused.stderr)
        self.assertIn("certificate", refused.stdout)
        shutil.copy(self.hub_a.cluster.ca_file, folder / "private.crt")
        run(*check, env={"SSL_CERT_FILE": "/etc/hubtether/private.crt"})
        # No public CA signs for the lab, so the lab's joins them.
        self.roots.write_text(self.roots.read_text() + self.hub_a.cluster.ca_file.read_text())
        run(*check, env={})

    def test_the_deb_recommends_them(self):
        self.assertIn("ca-certificates", run("dpkg-deb", "--field", DEB, "Recommends"))
