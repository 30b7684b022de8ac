"""Tokens that renew themselves."""

import base64
import hashlib
import json
import stat
from datetime import UTC, datetime, timedelta

from tools.e2e import EndToEndTest, exclusive
from tools.lab import allow, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

SECRET = "hubtether-tokens"


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def bearer(request):
    return request.headers["Authorization"].removeprefix("Bearer ")


def asks_for_a_token(request):
    return request.path.endswith("/token")


class RenewalTest(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.secrets = self.worker.cluster.objects("v1", "Secret", self.worker.home)
        self.config["election"]["timeout"] = "20s"  # So that only a refusal fails a poll, and never a busy machine.

    def renew_on(self, *hubs, allowed=True):
        for hub in hubs:
            self.settings_of(hub)["renew"] = True
            if allowed:
                self.allow_renewal(hub)

    def allow_renewal(self, hub):
        hub.grant({**allow("create", "serviceaccounts/token"), "resourceNames": ["agent"]})

    def give_bound_token(self, hub, kind, **fields):
        """Puts a token in the file that lasts two hours, and is bound to a new object, "anchor"."""
        hub.objects("v1", kind).apply("anchor", **fields)
        spec = {"expirationSeconds": 7200, "boundObjectRef": {"apiVersion": "v1", "kind": kind, "name": "anchor"}}
        path = f"/api/v1/namespaces/{hub.namespace}/serviceaccounts/agent/token"
        token = hub.cluster.api.request("POST", path, {"spec": spec})["status"]["token"]
        hub.token_file.write_text(token)
        return token

    def store_unbound_token(self, hub):
        """As version 0.1.0 did when it renewed the token in the file."""
        origin = hashlib.sha256(hub.token_file.read_bytes()).hexdigest()[:32]
        renewal = {"token": hub.identity.token, "endpoint": hub.endpoint, "origin": origin}
        renewal["renewedAt"] = datetime.now(UTC).isoformat()
        self.secrets.apply(SECRET, stringData={hub.name: json.dumps(renewal)})
        return hub.identity.token

    def stored(self, hub):
        data = (self.secrets.get(SECRET) or {}).get("data", {})
        return json.loads(base64.b64decode(data[hub.name])) if hub.name in data else {}

    def renewed(self, hub, other_than=None):
        def fresh():
            token = self.stored(hub).get("token")
            return token != other_than and token

        return wait_until(f"a renewed token for {hub.name}", fresh, timeout=40)

    def refusing(self, site, refused):
        """Tokens in this set are no good. A real server would go on accepting one for 10 s."""
        return self.intercept(
            site, lambda request: Answer.refusal(401, "Unauthorized") if bearer(request) in refused else None
        )

    def failed_polls(self, agent, hub):
        """Since the agent's start. Each would have cost the hub its verdict, however briefly."""
        return agent.metric("hubtether_hub_probes_total", hub=hub.name, result="failure")

    def wait_until_used(self, proxy, token):
        wait_until(
            "the token to be used", lambda: bearer([r for r in proxy.requests if "/clusters/" in r.path][-1]) == token
        )


class Hubs(RenewalTest):
    def test_the_standbys_outlives_the_first_token_through_a_restart_and_for_the_commands(self):
        self.renew_on(*self.hubs)
        first = self.give_bound_token(self.hub_b, "Secret")
        refused = set()
        self.refusing(self.hub_b, refused)
        agent = self.follow_hub_a()
        tokens = [self.renewed(hub) for hub in self.hubs]
        self.assertEqual([claims_of(each)["exp"] - claims_of(each)["iat"] for each in tokens], [90 * 86400, 7200])
        self.assertEqual(claims_of(tokens[1])["kubernetes.io"], claims_of(first)["kubernetes.io"])
        refused.add(first)

        agent.restart()
        self.assertRegex(agent.command("check").stdout, r"hub-b +credential +ok .*renews itself")
        self.assertIn("origin", agent.command("diff", "hub-b").stdout)
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.assertEqual([self.stored(hub)["token"] for hub in self.hubs], tokens)
        self.assertNotIn("eyJ", agent.log() + json.dumps(agent.status()))
        self.assertEqual(self.failed_polls(agent, self.hub_b), 0)

    def test_an_unbound_one_that_stands_in_for_a_bound_one_is_replaced_and_can_then_be_revoked(self):
        self.renew_on(self.hub_b)
        given = self.give_bound_token(self.hub_b, "Secret")
        unbound = self.store_unbound_token(self.hub_b)
        self.refusing(self.hub_b, {given})  # As if it had expired.
        agent = self.follow_hub_a()
        renewed = self.renewed(self.hub_b, other_than=unbound)
        self.assertEqual(claims_of(renewed)["kubernetes.io"], claims_of(given)["kubernetes.io"])
        self.hub_b.secrets.delete("anchor")
        wait_for_value("the verdict", lambda: agent.hub("hub-b")["verdict"], "Unauthorized", timeout=40)

    def test_a_pods_is_left_alone(self):
        self.renew_on(*self.hubs)
        pod = {"serviceAccountName": "agent", "containers": [{"name": "agent", "image": "agent"}]}
        given = self.give_bound_token(self.hub_b, "Pod", spec=pod)
        self.store_unbound_token(self.hub_b)
        proxy = self.intercept(self.hub_b)
        agent = self.follow_hub_a()
        self.renewed(self.hub_a)
        keeps_value("the token requests", lambda: sum(map(asks_for_a_token, proxy.requests)), 0, 1)
        self.assertEqual({bearer(request) for request in proxy.requests}, {given})
        self.assertIsNone(agent.hub("hub-b")["renewalError"])

    @exclusive
    def test_a_change_of_issuer_is_survived(self):
        cluster = self.hub_b.cluster
        old, new = cluster.issuers[0], "https://new-issuer.invalid"

        def restart_with(*issuers):
            cluster.issuers = issuers
            cluster.kill()
            cluster.resume()

        self.addCleanup(restart_with, old)
        self.renew_on(self.hub_b)
        restart_with(new, old)
        agent = self.follow_hub_a()
        self.renewed(self.hub_b)
        restart_with(new)
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.assertIsNone(agent.hub("hub-b")["renewalError"])

    def test_it_is_renewed_again_at_half_its_lifetime_and_during_a_freeze(self):
        self.renew_on(self.hub_b)
        agent = self.follow_hub_a()
        token = self.renewed(self.hub_b)
        self.hub_a.freeze()

        def restart_after(days):
            agent.stop()
            aged = {**self.stored(self.hub_b), "renewedAt": (datetime.now(UTC) - timedelta(days=days)).isoformat()}
            self.secrets.merge(SECRET, stringData={"hub-b": json.dumps(aged)})
            agent.start()
            agent.wait_for_phase("Frozen", "hub-a")

        restart_after(44.9)
        keeps_value("the token", lambda: self.stored(self.hub_b)["token"], token)
        restart_after(45 - 4 / 86400)
        self.renewed(self.hub_b, other_than=token)

    def test_a_token_that_the_operator_puts_in_the_file_wins(self):
        self.renew_on(self.hub_b)
        proxy = self.intercept(self.hub_b)
        earlier = self.hub_b.cluster.service_account(self.hub_b.namespace, "other")  # It may do nothing.
        agent = self.follow_hub_a()
        renewed = self.renewed(self.hub_b)
        self.wait_until_used(proxy, renewed)
        self.hub_b.token_file.write_text(earlier.token)
        agent.wait_for_verdict("hub-b", "Unauthorized")
        agent.restart()
        wait_until("its refusal", lambda: earlier.user in agent.hub("hub-b").get("detail", ""))

        self.hub_b.token_file.write_text(self.hub_b.cluster.service_account(self.hub_b.namespace, "agent").token)
        self.wait_until_used(proxy, self.renewed(self.hub_b, other_than=renewed))

    def test_a_renewed_token_that_is_refused_gives_way_to_the_one_in_the_file(self):
        self.renew_on(self.hub_a)
        refused = set()
        self.refusing(self.hub_a, refused)
        agent = self.follow_hub_a()
        renewed = self.renewed(self.hub_a)
        refused.add(renewed)
        self.renewed(self.hub_a, other_than=renewed)
        self.assertEqual(self.failed_polls(agent, self.hub_a), 0)

    def test_another_instance_takes_over_although_its_own_file_is_no_good(self):
        self.renew_on(self.hub_a)
        stale = self.hub_a.cluster.service_account(self.hub_a.namespace, "agent").token
        self.refusing(self.hub_a, {stale})
        holder = self.follow_hub_a()
        self.renewed(self.hub_a)
        (self.scenario.folder / "stale.token").write_text(stale)
        self.settings_of(self.hub_a)["tokenFile"] = "stale.token"
        second = self.start_agent()
        second.wait_for_phase("Following", "hub-a")
        holder.stop()
        self.hub_a.put("origin", "later")
        self.worker.wait_for("origin", "later")
        self.assertEqual(self.failed_polls(second, self.hub_a), 0)

    def test_a_reload_keeps_it_under_a_new_name_and_drops_it_without_renew(self):
        self.renew_on(self.hub_b)
        proxy = self.intercept(self.hub_b)
        agent = self.follow_hub_a()
        renewed = self.renewed(self.hub_b)
        agent.config["hubs"][1] |= {"name": "west", "tlsServerName": self.hub_b.cluster.private_name}
        agent.reload()
        wait_until("the new key", lambda: "west" in self.secrets[SECRET]["data"])
        self.wait_until_used(proxy, renewed)
        self.assertEqual(sum(map(asks_for_a_token, proxy.requests)), 1)
        del agent.config["hubs"][1]["renew"]
        agent.reload()
        self.wait_until_used(proxy, self.hub_b.identity.token)

    def test_publish_hands_on_the_renewed_one_from_every_instance(self):
        self.renew_on(self.hub_a)
        files = [self.scenario.folder / f"{name}.kubeconfig" for name in ("first", "second")]
        secret = {"secret": {"namespace": self.worker.namespace, "name": "hub"}}
        self.config["publish"] = [secret, {"kubeconfigFile": str(files[0])}]
        self.follow_hub_a()
        self.config["publish"] = [secret, {"kubeconfigFile": str(files[1])}]
        self.start_agent()
        renewed = self.renewed(self.hub_a)
        wait_until(
            "the Secret", lambda: base64.b64decode(self.worker.secrets["hub"]["data"]["token"]).decode() == renewed
        )
        wait_until("the files", lambda: all(file.exists() and renewed in file.read_text() for file in files))


class Failures(RenewalTest):
    def wait_for_error(self, agent, words):
        wait_until(f"an error with {words!r}", lambda: words in (agent.hub("hub-a")["renewalError"] or ""))
        self.assertEqual(agent.metric("hubtether_credential_renewal_failing", hub="hub-a"), 1)
        self.assertIn(words, agent.command("status").stdout)
        self.hub_a.put("origin", words)
        self.worker.wait_for("origin", words)

    def test_one_that_is_forbidden_is_reported_at_once_and_tried_again(self):
        self.renew_on(self.hub_a, allowed=False)
        agent = self.follow_hub_a()
        self.wait_for_error(agent, "cannot renew the token: 403")
        self.assertIn("cannot create serviceaccounts/token agent", agent.command("check").stdout)
        self.allow_renewal(self.hub_a)
        self.renewed(self.hub_a)
        wait_for_value("the metric", lambda: agent.metric("hubtether_credential_renewal_failing"), 0)

    def test_an_account_that_is_refused_altogether_asks_for_no_more_tokens(self):
        self.renew_on(self.hub_b)
        refused = set()
        proxy = self.refusing(self.hub_b, refused)
        agent = self.follow_hub_a()
        refused |= {self.renewed(self.hub_b), self.hub_b.identity.token}
        agent.wait_for_verdict("hub-b", "Unauthorized")
        seen = len(proxy.requests)
        wait_until("many more polls", lambda: len(proxy.requests) > seen + 50)
        self.assertEqual(sum(map(asks_for_a_token, proxy.requests)), 1)
        refused.clear()
        agent.wait_for_verdict("hub-b", "Standby")

    def test_a_new_token_that_does_not_work_replaces_nothing(self):
        self.renew_on(self.hub_a)
        given = self.hub_a.identity.token
        self.intercept(
            self.hub_a, lambda request: None if bearer(request) == given else Answer.refusal(401, "Unauthorized")
        )
        self.wait_for_error(self.follow_hub_a(), "trying the new token")
        self.assertEqual(self.stored(self.hub_a), {})

    def test_one_that_cannot_be_stored_is_used_and_stored_later(self):
        self.renew_on(self.hub_a)
        hub = self.intercept(self.hub_a)
        worker = self.intercept(
            self.worker, lambda request: Answer.refusal(403, "Forbidden") if "/secrets" in request.path else None
        )
        agent = self.follow_hub_a()
        self.wait_for_error(agent, "a restart would lose the renewed token")
        worker.heal()
        renewed = self.renewed(self.hub_a)
        self.wait_until_used(hub, renewed)
        self.secrets.delete(SECRET)
        self.assertEqual((self.renewed(self.hub_a), sum(map(asks_for_a_token, hub.requests))), (renewed, 1))

    def test_a_secret_that_is_deleted_before_its_write_is_answered_is_written_again(self):
        self.renew_on(self.hub_a)
        with self.intercept(self.worker).late_answers(lambda call: call.query.get("fieldManager") == "hubtether-hub-a"):
            self.follow_hub_a()
            renewed = self.renewed(self.hub_a)
            self.secrets.delete(SECRET)
            keeps_value("the token", lambda: (self.secrets.get(SECRET) or {}).get("data", {}).get("hub-a"), None, 0.5)
        self.assertEqual(self.renewed(self.hub_a), renewed)

    def test_a_spoilt_secret_is_mended(self):
        self.renew_on(self.hub_a)
        self.secrets.apply(SECRET, stringData={"hub-a": '{"token": 7', "notes": "kept"})
        self.follow_hub_a()
        wait_until("a token", lambda: b"eyJ" in base64.b64decode(self.secrets[SECRET]["data"]["hub-a"]))
        self.assertIn("notes", self.secrets[SECRET]["data"])

    def test_a_credential_that_cannot_renew_itself_is_called_so(self):
        self.renew_on(self.hub_a)
        self.hub_a.token_file.write_text(self.hub_a.cluster.admin.token)
        agent = self.follow_hub_a()
        self.wait_for_error(agent, "not a ServiceAccount's token")
        self.assertEqual(agent.command("check", "--offline").returncode, 1)


class TheWorker(RenewalTest):
    def setUp(self):
        super().setUp()
        self.config["worker"]["renew"] = True

    def test_its_token_is_kept_in_the_state_directory_for_the_agent_and_the_commands(self):
        refused = set()
        self.refusing(self.worker, refused)
        file = self.scenario.folder / "state/worker-token.json"
        agent = self.follow_hub_a(env={"STATE_DIRECTORY": f"{file.parent}:/nowhere"})
        wait_until("the file", file.exists)
        self.assertEqual(stat.S_IMODE(file.stat().st_mode), 0o600)
        renewed = json.loads(file.read_text())["token"]
        refused.add(self.worker.identity.token)

        agent.restart()
        self.hub_a.put("origin", "later")
        self.worker.wait_for("origin", "later")
        self.assertEqual(agent.command("holds").returncode, 0)
        self.assertEqual(
            agent.metric("hubtether_worker_credential_expiry_timestamp_seconds"), claims_of(renewed)["exp"]
        )
        self.assertEqual(agent.metric("hubtether_worker_credential_renewal_failing"), 0)

    def test_without_a_state_directory_it_says_so(self):
        agent = self.follow_hub_a()
        wait_until("the error", lambda: "STATE_DIRECTORY is not set" in agent.command("status").stdout)
        self.assertEqual(agent.metric("hubtether_worker_credential_renewal_failing"), 1)
