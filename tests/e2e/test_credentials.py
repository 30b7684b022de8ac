"""Credentials as people have them, and as they change."""

import base64
import json
import os
import shlex
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, kubeconfig, wait_until
from tools.lab.connect_proxy import ConnectProxy
from tools.lab.fault_proxy import Answer


def embedded(file):
    return base64.b64encode(file.read_bytes()).decode()


def project(folder, files):
    """Updates a folder as the kubelet updates a volume, by swapping one symlink. File times give nothing away."""
    folder.mkdir(exist_ok=True)
    version = folder / f"..{len(list(folder.iterdir()))}"
    version.mkdir()
    for name, content in files.items():
        (version / name).write_text(content)
        os.utime(version / name, (0, 0))
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")
    (folder / "..new").symlink_to(version.name)
    (folder / "..new").replace(folder / "..data")


class CredentialTest(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.folder = self.scenario.folder

    def client_certificate(self, hub):
        user = f"{self.scenario.name}-certificate"
        hub.cluster.grant(user, user, [allow("get list watch", "*", "*")], hub.namespace)
        return hub.cluster.authority.issue(user)

    def use_kubeconfig(self, hub, document, **settings):
        file = self.folder / "kube" / f"{hub.name}.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(yaml.safe_dump(document))
        self.config["hubs"][self.hubs.index(hub)] = {
            "name": hub.name,
            "identity": hub.name,
            "kubeconfig": str(file.relative_to(self.folder)),
            **settings,
        }

    def kubeconfig_for(self, hub, user):
        cluster = {"server": hub.endpoint, "certificate-authority-data": embedded(hub.cluster.ca_file)}
        return kubeconfig(cluster, user, hub.name)


class Files(CredentialTest):
    def test_one_hubs_token_is_useless_on_the_other(self):
        self.settings_of(self.hub_b)["tokenFile"] = str(self.hub_a.token_file)
        self.follow_hub_a().wait_for_verdict("hub-b", "Unauthorized")

    def test_an_account_without_the_role_is_unauthorized(self):
        self.hub_b.token_file.write_text(self.fleet.hub_b.service_account(self.hub_b.namespace, "nobody").token)
        self.follow_hub_a().wait_for_verdict("hub-b", "Unauthorized")

    def test_a_token_file_saved_on_windows(self):
        self.hub_a.token_file.write_bytes(f"\ufeff{self.hub_a.identity.token}\r\n".encode())
        self.follow_hub_a()

    def test_a_client_certificate_and_its_expiry(self):
        pair = self.client_certificate(self.hub_a)
        del self.settings_of(self.hub_a)["tokenFile"]
        self.settings_of(self.hub_a).update(certFile=str(pair.certificate), keyFile=str(pair.key))
        agent = self.follow_hub_a()
        for metric in ("hubtether_credential_expiry_timestamp_seconds", "hubtether_ca_expiry_timestamp_seconds"):
            expiry = datetime.fromtimestamp(agent.metric(metric, hub="hub-a"), UTC)
            self.assertAlmostEqual(expiry, datetime.now(UTC) + timedelta(days=90), delta=timedelta(days=1))

    def test_a_missing_file_is_named_and_used_once_it_is_there(self):
        self.hub_b.token_file.unlink()
        agent = self.follow_hub_a()
        wait_until("the file to be named", lambda: self.hub_b.token_file.name in agent.hub("hub-b")["detail"])
        self.hub_b.token_file.write_text(self.hub_b.identity.token)
        agent.wait_for_verdict("hub-b", "Standby")

    def test_a_ca_and_a_token_swapped_by_symlink(self):
        volume, token = self.folder / "volume", self.hub_b.identity.token
        self.settings_of(self.hub_b).update(caFile="volume/ca.crt", tokenFile="volume/token")
        project(volume, {"ca.crt": self.fleet.hub_a.ca_file.read_text(), "token": "x" * len(token)})
        agent = self.follow_hub_a()
        agent.wait_for_verdict("hub-b", "CertVerificationFailed")
        project(volume, {"ca.crt": self.fleet.hub_b.ca_file.read_text(), "token": "x" * len(token)})
        agent.wait_for_verdict("hub-b", "Unauthorized")
        project(volume, {"ca.crt": self.fleet.hub_b.ca_file.read_text(), "token": token})
        agent.wait_for_verdict("hub-b", "Standby")

    def test_a_client_certificate_swapped_by_symlink(self):
        def mount(pair):
            project(self.folder / "volume", {"tls.crt": pair.certificate.read_text(), "tls.key": pair.key.read_text()})

        del self.settings_of(self.hub_b)["tokenFile"]
        self.settings_of(self.hub_b).update(certFile="volume/tls.crt", keyFile="volume/tls.key")
        mount(self.fleet.hub_b.authority.issue("nobody"))
        agent = self.follow_hub_a()
        agent.wait_for_verdict("hub-b", "Unauthorized")
        mount(self.client_certificate(self.hub_b))
        agent.wait_for_verdict("hub-b", "Standby")

    def test_a_rotated_token_is_used_before_the_old_one_fails(self):
        proxy = self.intercept(self.hub_a)
        self.follow_hub_a()
        token = self.fleet.hub_a.service_account(self.hub_a.namespace, "agent").token
        self.hub_a.token_file.write_text(token)
        wait_until("the new token", lambda: proxy.requests[-1].headers["Authorization"] == f"Bearer {token}")


class Kubeconfigs(CredentialTest):
    def test_embedded_data(self):
        pair = self.client_certificate(self.hub_a)
        user = {"client-certificate-data": embedded(pair.certificate), "client-key-data": embedded(pair.key)}
        self.use_kubeconfig(self.hub_a, self.kubeconfig_for(self.hub_a, user))
        self.follow_hub_a()

    def test_files_relative_to_the_kubeconfig(self):
        cluster = {"server": self.hub_a.endpoint, "certificate-authority": "ca.crt"}
        self.use_kubeconfig(self.hub_a, kubeconfig(cluster, {"tokenFile": f"../{self.hub_a.token_file.name}"}))
        shutil.copy(self.fleet.hub_a.ca_file, self.folder / "kube/ca.crt")
        self.follow_hub_a()

    def test_the_current_context_or_a_named_one(self):
        first, second = (self.kubeconfig_for(hub, {"token": hub.identity.token}) for hub in self.hubs)
        merged = second | {key: first[key] + second[key] for key in ("clusters", "users", "contexts")}
        self.use_kubeconfig(self.hub_a, merged, context="hub-a")
        self.use_kubeconfig(self.hub_b, merged)
        self.follow_hub_a().wait_for_verdict("hub-b", "Standby")


class ExecPlugins(CredentialTest):
    def use_plugin(self, hub, script, user=None, cluster=None, **options):
        """The plugin notes each run's process id, and then runs `script`."""
        self.runs = self.folder / "runs"
        self.runs.touch()
        command = {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": "./plugin",
            "args": ["get-token", "two words"],
            "env": [{"name": "REGION", "value": "north"}],
            "interactiveMode": "Never",
            **options,
        }
        document = self.kubeconfig_for(hub, {"exec": command, **(user or {})})
        document["clusters"][0]["cluster"].update(cluster or {})
        self.use_kubeconfig(hub, document)
        plugin = self.folder / "kube/plugin"
        plugin.write_text(f"#!/bin/sh\necho $$ >>{shlex.quote(str(self.runs))}\n{script}\n")
        plugin.chmod(0o755)

    def issue(self, token, lifetime):
        """Prepares the plugin's answer, and returns the script that prints it."""
        status = {"token": token, "expirationTimestamp": f"{datetime.now(UTC) + lifetime:%Y-%m-%dT%H:%M:%SZ}"}
        answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
        draft = self.folder / "draft"
        draft.write_text(json.dumps(answer))
        return f"cat {shlex.quote(str(draft.replace(self.folder / 'answer.json')))}"

    def pids(self):
        return self.runs.read_text().split()

    def test_it_gets_its_arguments_and_runs_once_while_its_token_lasts(self):
        checks = '[ "$2" = "two words" ] && [ "$REGION" = north ] && [ -n "$KUBERNETES_EXEC_INFO" ]'
        self.use_plugin(self.hub_a, f"{checks} && {self.issue(self.hub_a.identity.token, timedelta(hours=1))}")
        self.follow_hub_a()
        keeps_value("the number of runs", lambda: len(self.pids()), 1, 1)

    def test_it_does_not_run_for_a_user_with_a_client_certificate(self):
        pair = self.client_certificate(self.hub_a)
        user = {"client-certificate": str(pair.certificate), "client-key": str(pair.key)}
        self.use_plugin(self.hub_a, "exit 1", user)
        self.follow_hub_a()
        self.assertEqual(self.pids(), [])

    def test_it_is_told_how_to_reach_the_cluster(self):
        proxy = ConnectProxy("agent:open@sesame")
        self.addCleanup(proxy.close)
        route = {"tls-server-name": self.fleet.hub_a.private_name}
        route["proxy-url"] = f"http://agent:open%40sesame@{proxy.address}"
        settings = {"audience": "hub", "retries": 3, "scopes": ["read"]}
        extensions = [{"name": "client.authentication.k8s.io/exec", "extension": settings}]
        extensions.append({"name": "example.com/other", "extension": {"audience": "other"}})
        told = self.folder / "told.json"
        script = f'printf %s "$KUBERNETES_EXEC_INFO" >{shlex.quote(str(told))}\n'
        script += self.issue(self.hub_a.identity.token, timedelta(hours=1))
        self.use_plugin(self.hub_a, script, cluster={**route, "extensions": extensions}, provideClusterInfo=True)
        self.follow_hub_a()
        server = {"server": self.hub_a.endpoint, "certificate-authority-data": embedded(self.fleet.hub_a.ca_file)}
        self.assertEqual(json.loads(told.read_text())["spec"]["cluster"], {**server, **route, "config": settings})

    def assert_a_second_token_is_fetched(self, lifetime, answer_to_the_first):
        first, second = self.hub_a.identity.token, self.fleet.hub_a.service_account(self.hub_a.namespace, "agent").token
        self.use_plugin(self.hub_a, self.issue(first, lifetime))
        proxy = self.intercept(self.hub_a)
        self.follow_hub_a()
        self.issue(second, timedelta(hours=1))
        proxy.intercept = lambda request: answer_to_the_first if first in request.headers["Authorization"] else None
        wait_until("the second token", lambda: second in proxy.requests[-1].headers["Authorization"])

    def test_it_runs_again_when_its_token_expires(self):
        self.assert_a_second_token_is_fetched(timedelta(seconds=5), None)

    def test_it_runs_again_when_its_token_is_refused(self):
        self.assert_a_second_token_is_fetched(timedelta(hours=1), Answer.refusal(401, "Unauthorized"))

    def test_every_instances_published_file_gets_a_new_token_when_the_old_one_is_refused(self):
        def publishes(file, token):
            return file.exists() and token in file.read_text()

        first, second = self.hub_a.identity.token, self.fleet.hub_a.service_account(self.hub_a.namespace, "agent").token
        self.use_plugin(self.hub_a, self.issue(first, timedelta(hours=1)))
        proxy = self.intercept(self.hub_a)
        self.scenario.make_hub_a_active()
        files = [self.folder / f"{name}.kubeconfig" for name in ("holder", "other")]
        for file in files:
            self.scenario.start_agent({**self.config, "publish": [{"kubeconfigFile": str(file)}]})
            wait_until(f"the first token in {file.name}", lambda: publishes(file, first))

        self.issue(second, timedelta(hours=1))
        revoked = Answer.refusal(401, "Unauthorized")
        proxy.intercept = lambda request: revoked if first in request.headers["Authorization"] else None
        for file in files:
            wait_until(f"the second token in {file.name}", lambda: publishes(file, second))

    def test_one_that_fails_is_named_but_its_output_is_not_shown(self):
        self.use_plugin(self.hub_b, "echo swordfish; echo swordfish >&2; exit 1")
        agent = self.follow_hub_a()
        agent.wait_for_verdict("hub-b", "Unauthorized")
        self.assertIn("/plugin", agent.hub("hub-b")["detail"])
        self.assertNotIn("swordfish", agent.log() + agent.http("/status")[1])

    def test_one_that_hangs_delays_nothing_else_and_does_not_outlive_the_agent(self):
        self.use_plugin(self.hub_b, "exec sleep 120")
        agent = self.follow_hub_a()
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")

        def running():
            return [pid for pid in self.pids() if Path(f"/proc/{pid}/exe").exists()]

        self.assertTrue(self.pids())
        self.assertLessEqual(len(running()), 1)
        agent.stop()
        wait_until("the plugin to end", lambda: not running())


class Expired(CredentialTest):
    def expired_token(self):
        """The server refuses it for its signature. The agent reads only its date."""
        parts = ({"alg": "RS256"}, {"exp": 1_700_000_000}, "signature")
        return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)

    def test_a_hubs_token_is_called_so_in_the_status_the_log_and_the_commands(self):
        self.hub_b.token_file.write_text(self.expired_token())
        agent = self.follow_hub_a()
        notice = f"the token expired at 2023-11-14T22:13:20Z; put a new one in {self.hub_b.token_file}"
        self.assertIn(notice, agent.hub("hub-b")["detail"])
        self.assertIn(notice, agent.log())
        for command in (["check"], ["diff", "hub-b"], ["rescue", "hub-b"], ["promote", "hub-b"], ["pin", "hub-b"]):
            with self.subTest(command):
                result = agent.command(*command)
                self.assertIn(notice, result.stdout + result.stderr)

    def test_the_workers_too(self):
        self.worker.cluster.write_kubeconfig(self.worker.kubeconfig, self.expired_token())
        agent = self.start_agent()
        notice = f"the token expired at 2023-11-14T22:13:20Z; put a new one in {self.worker.kubeconfig}"
        wait_until("the reason", lambda: notice in agent.status()["reason"])
        for command in ("holds", "pause"):
            self.assertIn(notice, agent.command(command).stderr)

    def test_one_that_is_merely_refused_is_not(self):
        self.hub_b.token_file.write_text(self.hub_a.identity.token)
        agent = self.follow_hub_a()
        self.assertRegex(agent.hub("hub-b")["detail"], "401 Unauthorized; check")
