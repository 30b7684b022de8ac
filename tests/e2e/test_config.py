"""Config files: as people save them, as they get them wrong, and as they change them."""

import signal

import yaml

from tools.e2e import EndToEndTest
from tools.lab import Agent, keeps_value, repeatedly, wait_for_value, wait_until


def edit_while_stopped(agent):
    agent.stop()
    agent.save_config()
    agent.start()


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

    def test_sync_goes_on_through_reloads_that_come_faster_than_a_hanging_standby_times_out(self):
        def reload(count):
            agent.config["prune"] = {"hold": f"{count}h"}
            agent.reload()

        agent = self.follow_hub_a()
        self.hub_b.relay.hang()
        agent.config["election"]["timeout"] = "10s"
        with repeatedly(reload, 2):
            self.worker.keeps("origin", "hub-a", 0.5)
            for value in ("changed", "changed again"):
                self.hub_a.put("origin", value)
                self.worker.wait_for("origin", value)
                self.worker.keeps("origin", value, 2)

    def test_a_followed_hub_that_leaves_the_config_concedes(self):
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        del agent.config["hubs"][1]
        agent.save_config()
        self.worker.wait_for("origin", "hub-a")


class RenamingHubs(EndToEndTest):
    """A hub is known by its endpoint, and its name is only a label."""

    def rename(self, agent, *names):
        for settings, name in zip(agent.config["hubs"], names):
            settings["name"] = name

    def waited(self):
        return sum(batch["waitedMs"] for batch in self.worker.stored_state()["holds"]["holds"])

    def assert_no_switch_and_the_hold_goes_on(self, names, take_effect):
        self.config["rollback"] = {"hold": "40s"}  # The time waited is stored after each tenth.
        self.hub_a.put("missing", "1")
        agent = self.follow_hub_a()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        waited = wait_until("the time waited to be stored", self.waited)
        audit = self.worker.audit()

        self.rename(agent, *names)
        take_effect(agent)
        agent.wait_for_phase("Following", names[1])
        agent.wait_for_count("held", 1)
        self.assertEqual(len(agent.status()["switches"]), 1)
        agent.stop()
        self.assertGreaterEqual(self.waited(), waited)
        self.assertEqual(audit.writes(self.worker.namespace), [])

    def assert_the_pin_stays(self, names, take_effect):
        agent = self.follow_hub_a()
        self.assertEqual(agent.command("pin", "hub-b").returncode, 0)
        self.worker.wait_for("origin", "hub-b")
        until = agent.status()["pin"]["until"]

        self.rename(agent, *names)
        take_effect(agent)
        wait_for_value("the pin", lambda: agent.status().get("pin"), {"hub": names[1], "until": until})
        agent.wait_for_phase("Following", names[1])
        self.worker.keeps("origin", "hub-b", 1)
        self.assertEqual(len(agent.status()["switches"]), 1)

    def test_new_names_keep_the_hold(self):
        self.assert_no_switch_and_the_hold_goes_on(("east", "west"), Agent.reload)

    def test_swapped_names_keep_the_hold_across_a_restart(self):
        self.assert_no_switch_and_the_hold_goes_on(("hub-b", "hub-a"), edit_while_stopped)

    def test_new_names_keep_the_pin_across_a_restart(self):
        self.assert_the_pin_stays(("east", "west"), edit_while_stopped)

    def test_swapped_names_keep_the_pin(self):
        self.assert_the_pin_stays(("hub-b", "hub-a"), Agent.reload)
