"""The agent's Events, as kubectl shows them."""

import subprocess

from tools.e2e import EndToEndTest
from tools.lab import wait_until
from tools.lab.programs import program


class Events(EndToEndTest):
    def described_lease(self):
        login = ("--kubeconfig", self.worker.cluster.admin_kubeconfig, "--cache-dir", self.scenario.folder / "kubectl")
        command = (program("kubectl"), *login, "--namespace", self.worker.home, "describe", "lease", "hubtether")
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def assert_a_switch_is_described(self):
        self.hub_b.promote(at=60)
        wait_until("the Event", lambda: self.worker.events("HubSwitched"))
        self.assertRegex(self.described_lease(), r"Normal +HubSwitched")

    def test_describing_the_lease_shows_them(self):
        self.follow_hub_a()
        self.assert_a_switch_is_described()

    def test_they_go_to_the_new_lease_after_the_old_one_is_deleted(self):
        self.follow_hub_a()
        self.worker.leases.delete("hubtether")
        wait_until("a new Lease", lambda: self.worker.leases.get("hubtether"))
        self.assert_a_switch_is_described()
