"""The read-only HTTP port."""

import socket
from contextlib import ExitStack, suppress

from tools.e2e import EndToEndTest
from tools.lab import free_port, wait_for_value, wait_until
from tools.lab.waiting import PATIENCE


def connect(port, host="127.0.0.1"):
    return socket.create_connection((host, port), timeout=PATIENCE)


def read_to_end(connection):
    """Raises TimeoutError if the agent keeps the connection open."""
    answer = b""
    with suppress(ConnectionResetError):
        while data := connection.recv(65536):
            answer += data
    return answer


def exchange(port, request, host="127.0.0.1"):
    with connect(port, host) as connection:
        with suppress(ConnectionError):
            connection.sendall(request)
        return read_to_end(connection)


def health_check(padding=0):
    return b"GET /healthz HTTP/1.1\r\nHost: agent\r\nConnection: close\r\nX-Padding: %b\r\n\r\n" % (b"x" * padding)


class Routes(EndToEndTest):
    def test_a_hub_outage_fails_readiness_with_the_reason_and_never_health(self):
        agent = self.follow_hub_a()
        self.assertEqual(agent.metric("hubtether_ready"), 1)
        self.hub_a.relay.cut()
        agent.wait_for_phase("Searching")
        status, text = agent.http("/readyz")
        self.assertEqual(status, 503)
        self.assertIn(agent.status()["reason"], text)
        self.assertEqual(agent.http("/healthz")[0], 200)
        self.assertEqual(agent.metric("hubtether_phase", phase="Searching"), 1)
        wait_until("an Event", lambda: self.worker.events("Searching"))

    def test_the_status_and_the_metrics_count_objects(self):
        self.hub_a.put_many(2)
        agent = self.follow_hub_a()
        expected = {"name": "config", "objects": 3, "pending": 0, "failed": 0, "held": 0}
        self.assertEqual({key: agent.rule("config")[key] for key in expected}, expected)
        self.assertEqual(agent.metric("hubtether_objects", rule="config", state="synced"), 3)
        self.assertEqual([series for series in agent.metrics() if not series.startswith("hubtether_")], [])

    def test_no_credential_or_secret_is_shown_or_logged(self):
        self.config["log"] = {"level": "debug"}
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        self.hub_a.secrets.apply("synced", stringData={"password": "swordfish"})
        self.hub_a.secrets.apply("conflicting", stringData={"password": "swordfish"})
        self.worker.secrets.apply("conflicting")
        agent = self.follow_hub_a()
        agent.wait_for_count("failed", 1)
        shown = agent.log() + "".join(agent.http(path)[1] for path in ("/status", "/metrics", "/readyz"))
        for secret in ("swordfish", "c3dvcmRmaXNo", *(site.identity.token for site in (*self.hubs, self.worker))):
            self.assertNotIn(secret, shown)

    def test_other_paths_and_methods_are_refused(self):
        agent = self.start_agent()
        self.assertEqual(agent.http("/pin")[0], 404)
        self.assertEqual(agent.http("/status", "POST")[0], 405)
        self.assertEqual(agent.http("/healthz?verbose")[0], 200)

    def test_it_listens_on_ipv6(self):
        port = free_port()
        self.config["listen"] = f"[::1]:{port}"
        self.scenario.make_hub_a_active()
        self.hub_a.put("origin", "hub-a")
        self.scenario.new_agent().launch()
        self.worker.wait_for("origin", "hub-a")
        self.assertIn(b" 200 ", exchange(port, health_check(), "::1"))


class Limits(EndToEndTest):
    def test_long_headers_and_nonsense_are_refused(self):
        agent = self.start_agent()
        self.assertIn(b" 200 ", exchange(agent.port, health_check(padding=7000)))
        self.assertIn(b" 431 ", exchange(agent.port, health_check(padding=9000)))
        self.assertIn(b" 400 ", exchange(agent.port, b"\x16\x03\x01 hello\r\n\r\n"))
        self.assertEqual(agent.http("/healthz")[0], 200)

    def test_an_idle_connection_is_closed(self):
        agent = self.start_agent()
        self.assertNotIn(b" 200 ", exchange(agent.port, b"GET /healthz HT"))

    def test_surplus_connections_are_closed_and_sync_goes_on(self):
        agent = self.follow_hub_a()

        def is_open(connection):
            try:
                connection.recv(1024)
            except BlockingIOError:
                return True
            except ConnectionResetError:
                pass
            return False

        with ExitStack() as stack:
            crowd = [stack.enter_context(connect(agent.port)) for _ in range(100)]
            for connection in crowd:
                connection.setblocking(False)
            wait_for_value("the open connections", lambda: sum(map(is_open, crowd)), 64)
            self.hub_a.put("origin", "changed")
            self.worker.wait_for("origin", "changed")
        agent.wait_until_listening()
