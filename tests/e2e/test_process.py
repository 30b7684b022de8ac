"""The agent as a process: its arguments, its log, its signals and its word to systemd."""

import fcntl
import json
import os
import signal
import socket
import time

from tools.e2e import EndToEndTest
from tools.lab import keeps_value, repeatedly, run_hubtether, wait_until
from tools.lab.waiting import PATIENCE


class Process(EndToEndTest):
    def test_help_version_and_bad_usage(self):
        self.assertRegex(run_hubtether("--version").stdout, r"\d+\.\d+\.\d+")
        self.assertIn("run", run_hubtether("--help").stdout)
        self.assertEqual(run_hubtether("run", "--no-such-option").returncode, 2)
        self.assertEqual(run_hubtether("run", "--config", self.scenario.folder / "absent.yaml").returncode, 2)

    def test_a_port_in_use_is_named(self):
        agent = self.start_agent()
        result = agent.command("run")
        self.assertEqual(result.returncode, 1)
        self.assertIn(str(agent.port), result.stderr)

    def test_sigterm_ends_it_cleanly_while_everything_hangs(self):
        agent = self.follow_hub_a()
        self.worker.relay.hang()
        self.hub_a.put_many(5)
        for hub in self.hubs:
            hub.relay.hang()
        agent.wait_for_verdict("hub-a", "Unreachable")
        agent.stop()

    def test_the_log_has_a_line_for_a_change_and_none_for_a_poll(self):
        self.config["log"] = {"format": "json"}
        agent = self.follow_hub_a()
        self.hub_b.relay.cut()
        wait_until("the verdict in the log", lambda: "Unreachable" in agent.log())

        def verdict_lines():
            return sum("Unreachable" in line for line in agent.log().splitlines())

        lines = len(agent.log().splitlines())
        keeps_value("the lines with that verdict", verdict_lines, 1)
        self.assertLessEqual(len(agent.log().splitlines()) - lines, 3)  # Each of that hub's watches may complain once.
        for line in agent.log().splitlines():
            self.assertIsInstance(json.loads(line), dict)

    def test_a_full_log_pipe_stops_nothing_and_the_lost_lines_are_counted(self):
        reader, writer = os.pipe()
        for end in (reader, writer):
            self.addCleanup(os.close, end)
        os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            hub.put("origin", hub.name)
        agent = self.scenario.new_agent()
        agent.stderr = writer
        # Each reload logs the config's path, so a long one soon fills the agent's own buffer too.
        agent.config_file = self.scenario.folder.joinpath(*["x" * 250] * 12, "config.yaml")
        agent.config_file.parent.mkdir(parents=True)
        agent.save_config()
        agent.start()
        self.worker.wait_for("origin", "hub-a")

        with repeatedly(lambda _: agent.send_signal(signal.SIGHUP), 0.005):
            wait_until("a dropped line", lambda: agent.metric("hubtether_log_lines_dropped_total"), timeout=60)

        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.assertEqual(agent.http("/healthz")[0], 200)
        agent.stop()


class Systemd(EndToEndTest):
    def listen(self, address):
        self.socket = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.socket.bind(address.replace("@", "\0"))
        self.socket.settimeout(PATIENCE)
        return {"NOTIFY_SOCKET": address}

    def expect(self, prefix, containing=""):
        """Reads notifications up to the one with such a line."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            lines = self.socket.recv(4096).decode().splitlines()
            if any(line.startswith(prefix) and containing in line for line in lines):
                return
        self.fail(f"no notification {prefix}{containing}")

    def test_ready_status_reload_and_stop(self):
        self.scenario.make_hub_a_active()
        self.hub_a.relay.cut()
        agent = self.start_agent(self.listen(str(self.scenario.folder / "notify")))
        self.expect("READY=1")  # Ready means running, hub or no hub.
        self.hub_a.relay.resume()
        self.expect("STATUS=", "Following")
        agent.send_signal(signal.SIGHUP)
        self.expect("RELOADING=1")
        self.expect("READY=1")
        agent.stop()
        self.expect("STOPPING=1")

    def test_the_watchdog_is_fed_while_the_hubs_hang(self):
        for hub in self.hubs:
            hub.relay.hang()
        self.start_agent(self.listen(f"@{self.scenario.folder}") | {"WATCHDOG_USEC": "1000000"})
        for _ in range(3):
            self.expect("WATCHDOG=1")
