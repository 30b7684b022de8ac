"""The agent as a process: its arguments, its log, its signals and its word to systemd."""

import fcntl
import json
import os
import re
import signal
import socket
import threading
import time

from tools.e2e import EndToEndTest
from tools.lab import keeps_value, repeatedly, run_hubtether, wait_until
from tools.lab.fault_proxy import Answer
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


class Journal(EndToEndTest):
    """A socket stands for the journal's. tests/packaging reads the priorities back from a real one."""

    def setUp(self):
        super().setUp()
        self.reader, self.writer = map(self.enterContext, socket.socketpair())
        status = os.fstat(self.writer.fileno())
        self.device, self.inode = status.st_dev, status.st_ino

    def log_of_a_run(self, journal_stream):
        """The lines of a start, a refused Event, a bad reload and a stop."""
        refused = threading.Event()

        def refuse_events(request):
            if not request.path.endswith("/events"):
                return None
            refused.set()
            return Answer(403, b"{}")

        self.intercept(self.worker, refuse_events)
        self.config.setdefault("log", {})["level"] = "debug"
        self.scenario.make_hub_a_active()
        self.hub_b.relay.cut()
        agent = self.scenario.new_agent()
        agent.env["JOURNAL_STREAM"] = journal_stream
        agent.stderr = self.writer.fileno()
        agent.start()
        agent.wait_for_verdict("hub-b", "Unreachable")
        self.assertTrue(refused.wait(PATIENCE))
        agent.config["hubz"] = []
        agent.reload()
        wait_until("the bad reload", lambda: agent.metric("hubtether_config_reload_success") == 0)
        agent.stop()
        self.writer.close()
        with self.reader.makefile() as stream:
            return stream.read().splitlines()

    def assert_priorities(self, level_of):
        lines = [re.fullmatch(r"(<\d>)?(.*)", line) for line in self.log_of_a_run(f"{self.device}:{self.inode}")]
        self.assertEqual(
            {(line[1], level_of(line[2])) for line in lines},
            {("<7>", "debug"), ("<6>", "info"), ("<4>", "warning"), ("<3>", "error")},
        )

    def assert_no_priorities(self, journal_stream):
        self.assertEqual({line[:2] for line in self.log_of_a_run(journal_stream)}, {"20"})  # The year.

    def test_text_lines_carry_their_priority(self):
        self.assert_priorities(lambda line: line.split()[1])

    def test_json_lines_carry_their_priority(self):
        self.config["log"] = {"format": "json"}
        self.assert_priorities(lambda line: json.loads(line)["level"])

    def test_a_variable_that_names_another_inode_changes_nothing(self):
        self.assert_no_priorities(f"{self.device}:{self.inode}0")

    def test_a_variable_that_names_another_device_changes_nothing(self):
        self.assert_no_priorities(f"{self.device + 1}:{self.inode}")
