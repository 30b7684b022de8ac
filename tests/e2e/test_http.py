"""The read-only HTTP port."""

import socket
from contextlib import ExitStack, suppress

from tools.e2e import EndToEndTest
from tools.lab import allow, free_port, wait_for_value, wait_until
from tools.lab.waiting import PATIENCE

PROBE = "/readyz?exclude=hubs"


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


class PodReadiness(EndToEndTest):
    """What the probe of a DaemonSet's pod asks."""

    def wait_until_ready(self, agent):
        wait_for_value("the probe", lambda: agent.http(PROBE), (200, "ok\n"))

    def wait_until_unready(self, agent, cause):
        wait_until(cause, lambda: cause in agent.http(PROBE)[1])
        self.assertEqual(agent.http(PROBE)[0], 503)

    def test_it_needs_no_hub_and_a_pod_that_was_ready_stays_so(self):
        for hub in self.hubs:
            hub.relay.cut()
        pods = [self.start_agent(), self.start_agent()]
        for pod in pods:
            self.wait_until_ready(pod)
        self.assertEqual(sorted(pod.http("/readyz")[0] for pod in pods), [200, 503])
        self.hub_a.token_file.unlink()
        self.worker.relay.cut()
        self.assertEqual([pod.http(PROBE)[0] for pod in pods], [200, 200])
        self.wait_until_unready(self.start_agent(), "hub-a: ")

    def test_a_new_pod_that_could_not_lead_is_not_ready_beside_one_that_does(self):
        leader = self.follow_hub_a()
        cluster, home = self.worker.cluster, self.worker.home
        account = cluster.service_account(home, "new")
        kubeconfig = cluster.write_kubeconfig(self.scenario.folder / "new.kubeconfig", account.token)
        self.config["worker"]["kubeconfig"] = str(kubeconfig)
        ca = self.scenario.folder / "new.crt"
        ca.write_text("not a certificate")
        self.settings_of(self.hub_b)["caFile"] = str(ca)
        pod = self.start_agent()
        self.wait_until_unready(pod, "new.crt")
        ca.write_bytes(self.hub_b.cluster.ca_file.read_bytes())

        def grant(on_leases, on_config_maps):
            rules = [allow(on_leases, "leases", "coordination.k8s.io"), allow(on_config_maps, "configmaps")]
            cluster.grant("new", account.user, rules, home)

        self.wait_until_unready(pod, "may not get leases")
        grant("get list watch create", "*")
        self.wait_until_unready(pod, "may not update leases")
        grant("*", "get list watch")
        self.wait_until_unready(pod, "may not create configmaps")
        self.worker.home_config_maps.merge("hubtether-state", data={"state.json": "{"})
        grant("*", "*")
        self.wait_until_unready(pod, "hubtether-state")
        leader.stop()
        wait_until("the new pod to lead", lambda: pod.status()["leader"])
        self.wait_until_unready(pod, "hubtether-state")
        self.worker.home_config_maps.delete("hubtether-state")
        self.wait_until_ready(pod)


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
