"""The deb and the rpm on a machine with a real systemd."""

import json
import unittest
from contextlib import closing
from http.client import HTTPConnection

import yaml

from artifacts import DEB, DEBS, RPM, next_version, scratch
from guide import ENROL, Guide, commands
from machine import Machine
from sync_fleet import SyncFleet
from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, kubeconfig, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer
from tools.lab.programs import program

CONFIG = "/etc/hubtether/config.yaml"
RENEWED = "/var/lib/hubtether/worker-token.json"
SYNC = "hubtether-fleet-sync"


class InstallGuide(unittest.TestCase):
    def setUp(self):
        self.guide, self.machine = Guide(self), Machine(self)
        self.machine.upload(*DEBS.values(), self.guide.kubeconfig, program("kubectl"))
        self.guide.shell = self.machine.shell
        self.guide.follow("Install the package")

    def start_and_fail_over(self, promotion, *more_files):
        self.guide.follow("Start the service")
        self.guide.watch_a_failover(promotion)
        self.assertEqual(self.guide.greeting(), "hub-b")
        self.assertEqual(self.machine.service("UnitFileState", "NRestarts"), ("enabled", "0"))
        self.machine.shell("sudo -u hubtether hubtether check")
        wait_until("the worker's renewed token", self.machine.path(RENEWED).exists)

        listing = self.machine.shell("sudo find /etc/hubtether -printf '%P %u:%g %m\\n'").splitlines()
        files = ("config.yaml", "worker.kubeconfig", "hub-a/token", "hub-a/ca.crt", "hub-b/token", "hub-b/ca.crt")
        expected = {f"{file} root:hubtether 640" for file in (*files, *more_files)}
        expected |= {" root:root 755", "hub-a root:hubtether 750", "hub-b root:hubtether 750"}
        self.assertEqual(set(listing), expected)

    def test_a_new_user_gets_from_the_deb_to_a_failover_and_back(self):
        self.guide.follow(*ENROL)
        self.start_and_fail_over("Promote the standby", "update.key")

        self.machine.shell("hubtether fleet update --rotate --yes")
        self.machine.shell("sudo systemctl restart hubtether")
        self.assertIn("an update that came through", self.machine.shell("sudo -u hubtether hubtether check"))
        wait_until("a good report", self.guide.is_fleet_well)

        self.guide.fleet.hub_b.kill()
        self.machine.shell("hubtether fleet promote hub-a --yes")
        wait_for_value("the greeting", self.guide.greeting, "hub-a")

    def test_by_hand_to_a_failover_and_back(self):
        self.guide.follow("Prepare the hubs", "Prepare the worker for systemd")
        self.start_and_fail_over("Promote by hand")

        self.guide.fleet.hub_b.hang()
        self.machine.shell("kubectl config view --context hub-a --minify --flatten >admin")
        self.machine.shell("sudo hubtether promote hub-a --kubeconfig admin")
        wait_for_value("the greeting", self.guide.greeting, "hub-a")


class OnAMachine(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.machine = Machine(self)
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            hub.put("origin", hub.name)

    def install_deb(self):
        self.machine.upload(DEB)
        self.machine.shell(f"sudo dpkg --install {DEB.name}")

    def write_credential(self, name, text):
        self.machine.write(f"/etc/hubtether/{name}", text, 0o640)
        self.machine.shell(f"sudo chgrp hubtether /etc/hubtether/{name}")
        return name

    def configure(self):
        for hub, entry in zip(self.hubs, self.config["hubs"]):
            entry["caFile"] = self.write_credential(f"{hub.name}.crt", hub.cluster.ca_file.read_text())
            entry["tokenFile"] = self.write_credential(f"{hub.name}.token", hub.identity.token)
        self.write_credential("worker.crt", self.worker.cluster.ca_file.read_text())
        self.use_worker_credential({"token": self.worker.identity.token})

    def use_worker_credential(self, user, server=None):
        cluster = {"server": server or self.worker.endpoint, "certificate-authority": "worker.crt"}
        self.config["worker"]["kubeconfig"] = self.write_credential("worker", json.dumps(kubeconfig(cluster, user)))
        self.save_config()

    def save_config(self):
        self.machine.write(CONFIG, yaml.safe_dump(self.config))

    def start(self):
        self.machine.shell("sudo systemctl enable --now hubtether")
        self.worker.wait_for("origin", "hub-a")

    def start_sync(self):
        fleet = SyncFleet(self.scenario)
        self.machine.upload(fleet.fleet_file, fleet.kubeconfig)
        self.machine.shell(commands("The sync service under systemd"))
        fleet.check_copy("first")
        return fleet

    def pid(self, unit="hubtether"):
        return int(self.machine.service("MainPID", unit=unit)[0])

    def wait_for_status_line(self, word):
        wait_until(f"{word} in the status line", lambda: word in self.machine.service("StatusText")[0])


class Lifecycle(OnAMachine):
    def check_lifecycle(self, install, reinstall, upgrade, remove):
        self.machine.shell(install)
        self.machine.shell(reinstall)  # It runs the scripts of an upgrade, which must start nothing either.
        for unit in ("hubtether", SYNC):
            state = self.machine.service("UnitFileState", "ExecMainStartTimestamp", unit=unit)
            self.assertEqual(state, ("disabled", ""), unit)
        self.configure()
        self.start()
        fleet = self.start_sync()
        config, first, first_sync = self.machine.path(CONFIG).read_text(), self.pid(), self.pid(SYNC)

        self.machine.shell(upgrade)
        self.assertEqual(self.machine.path(CONFIG).read_text(), config)
        self.assertEqual(self.machine.service("ActiveState", "UnitFileState"), ("active", "enabled"))
        self.assertNotEqual(self.pid(), first)
        self.assertNotEqual(self.pid(SYNC), first_sync)
        fleet.check_copy("after the upgrade")
        self.hub_a.relay.hang()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")

        last = {unit: self.pid(unit) for unit in ("hubtether", SYNC)}
        self.machine.shell(remove)
        for unit, pid in last.items():
            self.assertFalse(self.machine.path(f"/proc/{pid}").exists(), unit)
            self.assertEqual(self.machine.service("LoadState", unit=unit), ("not-found",))
        self.assertFalse(self.machine.path("/usr/bin/hubtether").exists())
        self.assertEqual(self.worker.value("origin"), "hub-b")
        return config

    def enablement(self):
        return list(self.machine.path("/etc/systemd/system").glob("*/hubtether*.service"))

    def test_the_deb_installs_upgrades_and_goes(self):
        newer = next_version("DEB", scratch(self))
        self.machine.upload(DEB, newer)
        install = f"sudo dpkg --install {DEB.name}"
        config = self.check_lifecycle(
            install, install, f"sudo dpkg --install {newer.name}", "sudo dpkg --remove hubtether"
        )
        self.assertEqual(self.machine.path(CONFIG).read_text(), config)

        self.machine.shell("sudo dpkg --purge hubtether")
        self.assertFalse(self.machine.path(CONFIG).exists())
        self.assertEqual(list(self.machine.path("/var/lib").glob("hubtether*")), [])
        self.assertTrue(self.machine.path("/etc/hubtether/hub-a.token").exists())
        self.assertEqual(self.enablement(), [])

    def test_the_rpm_installs_upgrades_and_goes(self):
        newer = next_version("RPM", scratch(self))
        self.machine.upload(RPM, newer)
        rpm = "sudo rpm --nodeps"  # Debian's libraries are not in rpm's database.
        config = self.check_lifecycle(
            f"{rpm} --install {RPM.name}",
            f"{rpm} --reinstall {RPM.name}",
            f"{rpm} --upgrade {newer.name}",
            f"{rpm} --erase hubtether",
        )
        self.assertEqual(self.machine.path(f"{CONFIG}.rpmsave").read_text(), config)
        self.assertEqual(self.enablement(), [])


class ExistingAccount(OnAMachine):
    """Configuration management often makes the user or the group first, to give it a fixed id."""

    GROUP = "sudo groupadd --gid 1234 hubtether"
    USER = "sudo useradd --uid 1234 --gid users hubtether"

    def check_install(self, package, *preparations):
        self.machine.upload(package)
        installer = "dpkg" if package == DEB else "rpm --nodeps"
        self.machine.shell("\n".join([*preparations, f"sudo {installer} --install {package.name}"]))
        self.configure()
        self.start()
        self.machine.shell("sudo -u hubtether hubtether check")  # It reads the credentials through the group.
        self.assertIn("=1234(hubtether)", self.machine.shell("id hubtether"))

    def test_the_rpm_with_only_the_group(self):
        self.check_install(RPM, self.GROUP)

    def test_the_rpm_with_only_the_user(self):
        self.check_install(RPM, self.USER)

    def test_the_rpm_with_a_user_outside_the_group(self):
        self.check_install(RPM, self.GROUP, self.USER)

    def test_the_deb_with_only_the_group(self):
        self.check_install(DEB, self.GROUP)

    def test_the_deb_with_only_the_user(self):
        self.check_install(DEB, self.USER)

    def test_the_deb_with_a_user_outside_the_group(self):
        self.check_install(DEB, self.GROUP, self.USER)


class Service(OnAMachine):
    def setUp(self):
        super().setUp()
        self.install_deb()

    def journal(self, priority):
        """The agent's lines of exactly that priority."""
        return self.machine.shell(f"journalctl --identifier hubtether --priority {priority}..{priority} --output cat")

    def test_systemd_finds_nothing_wrong_with_the_units(self):
        units = f"hubtether.service {SYNC}.service"
        result = self.machine.attempt(f"systemd-analyze verify --man=no --recursive-errors=no {units}")
        self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))

    def test_an_unfilled_config_fails_the_start_once(self):
        self.assertNotEqual(self.machine.attempt("sudo systemctl start hubtether").returncode, 0)
        properties = ("ActiveState", "ExecMainStatus", "NRestarts")
        keeps_value("the service", lambda: self.machine.service(*properties), ("failed", "2", "0"), duration=3)
        wait_until("the reason", lambda: f"{CONFIG}:" in self.journal("err"))

    def test_the_sync_service_is_kept_apart_from_the_agent_and_restarts_unless_it_lacks_its_files(self):
        def state():
            return self.machine.service("ActiveState", "NRestarts", unit=SYNC)

        self.machine.shell(f"sudo systemctl start {SYNC}")
        wait_for_value("the service", state, ("failed", "0"))

        self.configure()
        fleet = self.start_sync()
        with closing(HTTPConnection("127.0.0.1", 9441, timeout=20)) as connection:
            connection.request("GET", "/healthz")
            self.assertEqual(connection.getresponse().status, 200)
        script = "sudo -u {} find /etc/hubtether -readable '(' -name fleet.kubeconfig -o -name worker ')' -printf %f"
        self.assertEqual(self.machine.shell(script.format("hubtether")), "worker")
        self.assertEqual(self.machine.shell(script.format("hubtether-sync")), "fleet.kubeconfig")

        self.machine.shell(f"sudo systemctl kill --signal HUP {SYNC}")  # It ends with status 0.
        wait_for_value("the service", state, ("active", "1"))
        fleet.check_copy("second")

    def test_the_journal_knows_the_priority_of_each_line_in_both_formats(self):
        self.configure()
        self.hub_b.relay.cut()
        self.start()
        wait_until("a warning", lambda: "Unreachable" in self.journal("warning"))
        self.assertRegex(self.journal("info"), r"(?m)^\d\S+Z info ")
        self.assertNotIn("Z info ", self.journal("warning"))

        self.config["log"] = {"format": "json"}
        self.save_config()
        self.machine.shell("sudo systemctl restart hubtether")
        self.machine.write(CONFIG, "hubz: []\n")
        error = wait_until("an error", lambda: self.journal("err"))
        self.assertEqual(json.loads(error.splitlines()[0])["level"], "error")

    def test_it_starts_while_every_cluster_is_down(self):
        self.configure()
        sites = (*self.hubs, self.worker)
        for site in sites:
            site.relay.cut()
        self.machine.shell("sudo systemctl start hubtether")
        self.wait_for_status_line("Searching")

        for site in sites:
            site.relay.resume()
        self.wait_for_status_line("hub-a")
        self.worker.wait_for("origin", "hub-a")

    def test_a_reload_happens_in_place_and_a_bad_one_fails_harmlessly(self):
        self.configure()
        self.start()
        pid = self.pid()
        self.hub_a.config_maps.apply("unlabelled", data={"value": "1"})
        del self.config["sync"][0]["mirror"]["labelSelector"]
        self.save_config()
        self.machine.shell("sudo systemctl reload hubtether")
        self.worker.wait_for("unlabelled", "1")

        self.machine.write(CONFIG, "hubz: []\n")
        self.assertNotEqual(self.machine.attempt("sudo systemctl reload hubtether").returncode, 0)
        self.hub_a.put("origin", "still syncing")
        self.worker.wait_for("origin", "still syncing")
        self.assertEqual((self.pid(), *self.machine.service("ActiveState")), (pid, "active"))

    def test_the_watchdog_restarts_a_stuck_agent_and_no_other(self):
        self.machine.path("/etc/systemd/system/hubtether.service.d").mkdir()
        self.machine.write("/etc/systemd/system/hubtether.service.d/quick.conf", "[Service]\nWatchdogSec=3s\n")
        self.machine.shell("sudo systemctl daemon-reload")
        self.configure()
        self.start()
        keeps_value("the process", self.pid, self.pid(), duration=7)

        self.machine.shell("sudo systemctl kill --signal STOP hubtether")
        wait_for_value("the service", lambda: self.machine.service("NRestarts", "ActiveState"), ("1", "active"))
        self.assertIn("watchdog", self.machine.shell("journalctl --output cat --output-fields UNIT_RESULT"))

    def test_a_crash_is_followed_by_a_restart(self):
        self.configure()
        self.start()
        self.machine.shell("sudo systemctl kill --signal KILL hubtether")
        wait_for_value("the service", lambda: self.machine.service("NRestarts", "ActiveState"), ("1", "active"))

    def test_the_workers_renewed_token_serves_commands_and_a_restart_once_the_first_is_refused(self):
        cluster, home = self.worker.cluster, self.worker.home
        account = cluster.service_account(home, "hubtether")
        cluster.grant(home, account.user, [allow("*", "*", "*")])
        refused = set()  # A real server ends both tokens at once, and lets none expire within ten minutes.
        proxy = self.intercept(
            self.worker,
            lambda request: Answer.refusal(401, "Unauthorized") if request.headers["Authorization"] in refused else None,
        )
        self.config["worker"]["renew"] = True
        self.configure()
        self.use_worker_credential({"token": account.token}, f"https://{proxy.address}")
        self.start()
        wait_until("the renewed token", self.machine.path(RENEWED).exists)
        self.assertEqual(self.machine.shell(f"sudo stat --format '%U %a' {RENEWED}"), "hubtether 600\n")

        refused.add(f"Bearer {account.token}")
        self.machine.upload(program("kubectl"))
        self.assertIn("logged in", self.machine.attempt("sudo ./kubectl --kubeconfig /etc/hubtether/worker get --raw /api").stderr)
        self.assertEqual(json.loads(self.machine.shell("sudo hubtether holds -o json"))["holds"], [])

        self.machine.shell("sudo systemctl restart hubtether")
        self.hub_a.put("origin", "still syncing")
        self.worker.wait_for("origin", "still syncing")

    def test_the_sandbox_allows_an_exec_plugin_and_a_published_file(self):
        api_version = "client.authentication.k8s.io/v1"
        answer = {"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": "%s"}}
        plugin = f"""#!/bin/sh -e\ntouch "$HOME/cache" /tmp/work\nprintf '{json.dumps(answer)}' "$TOKEN"\n"""
        self.machine.write("/usr/local/bin/get-token", plugin, 0o755)
        self.machine.write("/etc/hubtether/environment", f"TOKEN={self.worker.identity.token}\n", 0o600)
        self.config["publish"] = [{"kubeconfigFile": "/run/hubtether/active.kubeconfig"}]
        self.configure()
        command = {"apiVersion": api_version, "command": "get-token", "interactiveMode": "Never"}
        self.use_worker_credential({"exec": command})
        self.start()
        self.assertEqual(self.machine.path("/var/lib/hubtether/cache").stat().st_mode & 0o777, 0o600)
        self.assertFalse(self.machine.path("/tmp/work").exists())

        published = self.machine.path("/run/hubtether/active.kubeconfig")
        wait_until("the published kubeconfig", published.exists)
        self.machine.shell("sudo systemctl stop hubtether")
        self.assertEqual(self.machine.service("Result"), ("success",))
        self.assertIn(self.hub_a.endpoint, published.read_text())
