"""Config files: as people save them, as they get them wrong, and as they change them."""

import signal

import yaml

from tools.e2e import EndToEndTest
from tools.lab import keeps_value, wait_for_value, wait_until


class Loading(EndToEndTest):
    def setUp(self):
        super().setUp()
        self.agent = self.scenario.new_agent()
        self.text = self.agent.config_file.read_text()

    def refusal_of(self, text):
        self.agent.config_file.write_text(text)
        result = self.agent.command("run")
        self.assertEqual(result.returncode, 2, result)
        self.assertIn(self.agent.config_file.name, result.stderr)
        return result.stderr

    def test_a_bom_crlf_a_document_marker_and_anchors(self):
        settings = self.agent.config
        settings["hubs"][0]["tokenFile"] = self.hub_a.token_file.name
        del settings["sync"]
        text = f"""\
---
{yaml.safe_dump(settings)}
sync:
  - name: config  # A comment.
    mirror: &common {{apiVersion: v1, kind: ConfigMap, toNamespace: {self.worker.namespace}}}
  - name: secrets
    mirror: {{<<: *common, kind: Secret}}"""
        self.agent.config_file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        self.hub_a.secrets.apply("merged")
        self.agent.start()
        wait_for_value("the worker's Secrets", self.worker.secrets.names, {"merged"})

    def test_a_misspelt_key_is_located_and_corrected(self):
        line = next(number for number, text in enumerate(self.text.splitlines(), 1) if "pollInterval" in text)
        complaint = self.refusal_of(self.text.replace("pollInterval", "polIntervall"))
        for part in (f":{line}", "polIntervall", "pollInterval"):
            self.assertIn(part, complaint)

    def test_a_bad_value_is_refused_with_its_key(self):
        self.assertIn("pollInterval", self.refusal_of(self.text.replace("250ms", "250")))
        self.assertIn("endpoint", self.refusal_of(self.text.replace("https://", "http://")))

    def test_files_past_the_limits_are_refused(self):
        aliases = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
        for name, text in {
            "size": self.text + "#" * (1 << 20),
            "depth": self.text + "log: " + "[" * 10_000 + "]" * 10_000,
            "aliases": self.text + "a0: &a0 x\n" + aliases,
        }.items():
            with self.subTest(name):
                self.refusal_of(text)


class Reloading(EndToEndTest):
    def add_a_rule_for_secrets(self, agent):
        self.hub_a.secrets.apply("added")
        agent.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        agent.save_config()

    def test_a_changed_file_takes_effect_and_rewrites_nothing(self):
        agent = self.follow_hub_a()
        trail = self.worker.audit()
        self.add_a_rule_for_secrets(agent)
        wait_for_value("the worker's Secrets", self.worker.secrets.names, {"added"})
        agent.wait_until_settled()
        self.assertEqual([write for write in trail.writes(self.worker.namespace) if "configmaps" in write], [])

    def test_sighup_rereads_what_the_config_points_to(self):
        kubeconfig = self.scenario.folder / "hub-b.kubeconfig"
        self.fleet.hub_b.write_kubeconfig(kubeconfig, self.hub_b.identity.token, self.hub_b.endpoint)
        self.config["hubs"][1] = {"name": "hub-b", "identity": "hub-b", "kubeconfig": kubeconfig.name}
        self.hub_b.relay.cut()
        agent = self.follow_hub_a()
        agent.wait_for_verdict("hub-b", "Unreachable")
        self.fleet.hub_b.write_kubeconfig(kubeconfig, self.hub_b.identity.token)
        agent.send_signal(signal.SIGHUP)
        agent.wait_for_verdict("hub-b", "Standby")

    def test_a_bad_file_is_reported_and_the_old_config_kept(self):
        agent = self.follow_hub_a()
        agent.config_file.write_text(agent.config_file.read_text() + "prun: {}\n")
        agent.send_signal(signal.SIGHUP)
        wait_until("the error", lambda: "prun" in (agent.status().get("configError") or ""))
        self.assertEqual(agent.metric("hubtether_config_reload_success"), 0)
        self.hub_a.put("origin", "changed")
        self.worker.wait_for("origin", "changed")

        self.add_a_rule_for_secrets(agent)
        wait_for_value("the worker's Secrets", self.worker.secrets.names, {"added"})
        self.assertFalse(agent.status().get("configError"))
        self.assertEqual(agent.metric("hubtether_config_reload_success"), 1)

    def test_the_elections_memory_outlasts_a_reload(self):
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.hub_b.relay.cut()
        self.add_a_rule_for_secrets(agent)
        wait_until("the new rule", lambda: agent.rule("secrets"))
        agent.wait_for_verdict("hub-a", "Superseded")
        keeps_value("the phase", agent.phase, ("Searching", None), 1)

    def test_a_followed_hub_that_leaves_the_config_concedes(self):
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        del agent.config["hubs"][1]
        agent.save_config()
        self.worker.wait_for("origin", "hub-a")
