"""The ways to a hub: several addresses, private names, prefixes, IPv6 and proxies."""

from tools.e2e import EndToEndTest
from tools.lab import free_port, keeps_value, wait_until
from tools.lab.connect_proxy import ConnectProxy, HttpsProxy
from tools.lab.fault_proxy import Answer
from tools.lab.socks_proxy import SocksProxy


class Routes(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.settings = self.settings_of(self.hub_a)

    def assert_losing_the_busiest_address_is_no_failover(self, lose):
        servers = [self.scenario.new_relay(self.fleet.hub_a) for _ in range(2)]
        self.settings["addresses"] = [f"127.0.0.1:{free_port()}", *(server.address for server in servers)]
        agent = self.follow_hub_a()
        lose(max(servers, key=lambda server: server.open_connections))
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")
        agent.wait_for_phase("Following", "hub-a")
        self.assertEqual(agent.metric("hubtether_switches_total"), 0)
        self.assertEqual(self.hub_a.relay.accepted, 0, "the endpoint was dialled, although addresses are given")

    def test_one_address_of_several_dies(self):
        self.assert_losing_the_busiest_address_is_no_failover(lambda server: server.cut())

    def test_one_address_of_several_hangs(self):
        self.assert_losing_the_busiest_address_is_no_failover(lambda server: server.hang())

    def test_connections_that_die_in_silence_are_replaced(self):
        self.follow_hub_a()
        self.hub_a.relay.forget_connections()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")

    def test_polls_share_a_kept_alive_connection(self):
        agent = self.follow_hub_a()
        accepted, polls = self.hub_a.relay.accepted, agent.metric("hubtether_hub_probes_total", hub="hub-a")
        wait_until("six polls", lambda: agent.metric("hubtether_hub_probes_total", hub="hub-a") >= polls + 6)
        self.assertLessEqual(self.hub_a.relay.accepted - accepted, 2)  # Watches may still have been opening.

    def test_connections_that_the_server_closed_are_no_outage(self):
        agent = self.follow_hub_a()
        self.hub_a.relay.drop_connections()
        keeps_value("the phase", agent.phase, ("Following", "hub-a"))
        self.assertFalse(agent.metric("hubtether_hub_probes_total", hub="hub-a", result="failure"))

    def test_a_private_link_is_verified_against_the_endpoints_name(self):
        self.settings["endpoint"] = f"https://{self.fleet.hub_a.private_name}"
        self.settings["addresses"] = [self.hub_a.relay.address]
        self.follow_hub_a()

    def test_a_name_that_the_certificate_lacks_is_refused_unless_tls_server_name_is_given(self):
        link = self.scenario.new_relay(self.fleet.hub_a, host="127.0.0.2")
        self.settings["endpoint"] = link.endpoint
        agent = self.start_agent()
        agent.wait_for_verdict("hub-a", "CertVerificationFailed")
        agent.stop()
        self.settings["tlsServerName"] = self.fleet.hub_a.private_name
        self.follow_hub_a()

    def test_a_wrong_tls_server_name_is_refused(self):
        self.settings["tlsServerName"] = self.fleet.hub_b.private_name
        self.start_agent().wait_for_verdict("hub-a", "CertVerificationFailed")

    def test_a_path_prefix_is_on_every_request(self):
        prefix = "/k8s/clusters/c-42"

        def route(request):
            if not request.path.startswith(f"{prefix}/api"):
                return Answer.html(404)
            request.path = request.path.removeprefix(prefix)

        self.intercept(self.hub_a, route)
        self.settings["endpoint"] += f"{prefix}/"
        self.follow_hub_a()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")

    def test_ipv6(self):
        self.settings["endpoint"] = self.scenario.new_relay(self.fleet.hub_a, host="::1").endpoint
        self.follow_hub_a()


class Proxies(EndToEndTest):
    def new_proxy(self, credentials=None, kind=ConnectProxy):
        proxy = kind(credentials)
        self.addCleanup(proxy.close)
        return proxy

    def new_https_proxy(self, credentials=None, name="127.0.0.1"):
        """Its certificate is from hub-a's CA."""
        serving = self.fleet.hub_a.authority.issue("proxy", [name])
        return self.new_proxy(credentials, lambda login: HttpsProxy(serving, login))

    def put_behind_proxy(self, hub):
        """Gives the hub a name that only the proxy can resolve."""
        target = f"{hub.cluster.private_name}:{hub.relay.port}"
        self.settings_of(hub)["endpoint"] = f"https://{target}"
        return target

    def test_proxy_url_is_for_its_hub_alone(self):
        proxy = self.new_proxy()
        target = self.put_behind_proxy(self.hub_a)
        self.settings_of(self.hub_a)["proxyURL"] = proxy.url
        self.follow_hub_a().wait_for_verdict("hub-b", "Standby")
        self.assertEqual(proxy.targets, {target})

    def test_a_password_is_sent_to_the_proxy_and_shown_nowhere(self):
        proxy = self.new_proxy("agent:open@sesame")
        for hub, password in zip(self.hubs, ("open%40sesame", "close-sesame")):
            self.put_behind_proxy(hub)
            self.settings_of(hub)["proxyURL"] = f"http://agent:{password}@{proxy.address}"
        agent = self.follow_hub_a()
        wait_until("the proxy's refusal", lambda: "407" in agent.hub("hub-b")["detail"])
        self.assertNotIn("sesame", agent.log() + agent.http("/status")[1])

    def test_https_proxy_with_a_name_in_no_proxy(self):
        proxy = self.new_proxy()
        self.settings_of(self.hub_b)["endpoint"] = f"https://localhost:{self.hub_b.relay.port}"
        target = self.put_behind_proxy(self.hub_a)
        agent = self.follow_hub_a({"HTTPS_PROXY": proxy.url, "NO_PROXY": ".example.com, localhost,127.0.0.1"})
        agent.wait_for_verdict("hub-b", "Standby")
        self.assertEqual(proxy.targets, {target})

    def test_https_proxy_with_a_range_in_no_proxy(self):
        proxy = self.new_proxy()
        target = self.put_behind_proxy(self.hub_a)
        agent = self.follow_hub_a({"https_proxy": proxy.url, "no_proxy": "10.0.0.0/8,127.0.0.0/8"})
        agent.wait_for_verdict("hub-b", "Standby")
        self.assertEqual(proxy.targets, {target})

    def test_a_socks_proxy_gets_the_name_and_a_password_that_is_shown_nowhere(self):
        proxy = self.new_proxy("agent:open@sesame", SocksProxy)
        targets = [self.put_behind_proxy(hub) for hub in self.hubs]
        for hub, password in zip(self.hubs, ("open%40sesame", "close-sesame")):
            self.settings_of(hub)["proxyURL"] = f"socks5://agent:{password}@{proxy.address}"
        agent = self.follow_hub_a()
        wait_until("the proxy's refusal", lambda: "refused the user or the password" in agent.hub("hub-b")["detail"])
        self.assertEqual(proxy.targets, {targets[0]})
        self.assertNotIn("sesame", agent.log() + agent.http("/status")[1] + agent.command("check").stdout)

    def test_a_socks_proxy_from_the_environment(self):
        proxy = self.new_proxy(kind=SocksProxy)
        target = self.put_behind_proxy(self.hub_a)
        self.follow_hub_a({"HTTPS_PROXY": f"socks5h://{proxy.address}"}).wait_for_verdict("hub-b", "Standby")
        self.assertEqual(proxy.targets, {target, self.hub_b.relay.address})

    def test_a_proxy_behind_tls_carries_large_objects_and_kept_alive_polls(self):
        proxy = self.new_https_proxy("agent:sesame")
        target = self.put_behind_proxy(self.hub_a)
        self.settings_of(self.hub_a)["proxyURL"] = f"https://agent:sesame@{proxy.address}"
        agent = self.follow_hub_a()
        accepted, polls = self.hub_a.relay.accepted, agent.metric("hubtether_hub_probes_total", hub="hub-a")
        wait_until("six polls", lambda: agent.metric("hubtether_hub_probes_total", hub="hub-a") >= polls + 6)
        self.assertLessEqual(self.hub_a.relay.accepted - accepted, 2)

        proxy.drop_connections()
        self.hub_a.put("origin", "x" * 500_000)
        self.worker.wait_for("origin", "x" * 500_000)
        self.assertEqual(proxy.targets, {target})

    def test_a_proxy_behind_tls_needs_its_own_name_from_the_hubs_ca(self):
        proxies = self.new_https_proxy(name=self.fleet.hub_a.private_name), self.new_https_proxy()
        for hub, proxy in zip(self.hubs, proxies):
            self.put_behind_proxy(hub)
            self.settings_of(hub)["proxyURL"] = proxy.url
        agent = self.start_agent()
        for hub, proxy in zip(self.hubs, proxies):
            agent.wait_for_verdict(hub.name, "CertVerificationFailed")
            self.assertIn(f"proxy {proxy.address}: its certificate", agent.hub(hub.name)["detail"])
            self.assertEqual(proxy.targets, set())

    def test_the_hub_is_still_verified_inside_the_proxys_tls(self):
        proxy = self.new_https_proxy()
        self.settings_of(self.hub_a).update(proxyURL=proxy.url, tlsServerName=self.fleet.hub_b.private_name)
        self.start_agent().wait_for_verdict("hub-a", "CertVerificationFailed")
        self.assertEqual(proxy.targets, {self.hub_a.relay.address})
