"""Rules and timers, through `fleet update`, and which config is in force."""

import itertools
import json
import subprocess

import yaml
from fleets import status_as
from updates import TOKENS, UpdateTest

from tools.lab import allow, keeps_value, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer, FaultProxy
from tools.lab.programs import hubtether


class Rules(UpdateTest):
    def may_read_extra(self, worker):
        path = f"/api/v1/namespaces/{self.extra_namespace}/configmaps"
        return status_as(self.hub_a.cluster, self.token_of(worker, self.hub_a), "GET", path) == 200

    def test_a_rule_comes_in_stages_and_its_rights_go_only_once_the_worker_has_dropped_it(self):
        _, off = self.start_workers("w1", "w2")
        self.fleet_command("set", "w1", "--label", "ring=canary")
        self.add_extra_rule()
        before = self.enrolled_objects(self.hub_a.cluster, "w1")
        self.assertRegex(self.fleet_command("update", "--dry-run").stdout, "w1,w2 +other rules")
        self.fleet_command("update", expect=2)
        self.assertEqual(self.enrolled_objects(self.hub_a.cluster, "w1"), before)
        self.assertEqual(self.mailbox(self.hub_a, "Secret").names(), set())

        self.assertEqual(self.update("--selector", "ring=canary"), {"w1": "taken"})
        self.arrives("w1", "extra", "hub-a")
        rows = self.operator.rows()
        self.assertGreater(rows["w1"]["serial"], rows["w2"]["serial"])
        self.assertEqual(["behind the fleet file" in str(row["notes"]) for row in rows.values()], [False, True])
        self.assertIn(str(rows["w1"]["serial"]), self.operator.run("status").stdout)
        self.assertFalse(self.may_read_extra("w2"))
        self.update()
        self.arrives("w2", "extra", "hub-a")

        off.stop()
        self.operator.fleet_file["sync"].pop()
        self.operator.enroll("w1")
        self.fleet_command("enroll", "--rights-only")
        self.assertTrue(self.may_read_extra("w1"))
        self.assertEqual(self.update(expect=1), {"w1": "taken", "w2": "sent"})
        wait_for_value("who may read", lambda: list(map(self.may_read_extra, ("w1", "w2"))), [False, True])
        self.operator.fleet_file["paused"] = True
        self.update(expect=1)
        off.start()
        off.wait_for_phase("Frozen", "hub-a")
        self.assertEqual([rule["name"] for rule in off.status()["sync"]], ["config"])
        del self.operator.fleet_file["paused"]
        wait_until("its report", lambda: not self.operator.rows()["w2"]["silent"])
        self.update()
        self.still_follows("w2", self.hub_a)
        self.assertFalse(self.may_read_extra("w2"))
        self.assertEqual(self.operator.value("w2", "extra"), "hub-a")  # A leftover.

    def test_a_rule_without_its_rights_on_the_worker_is_refused_until_they_are_granted(self):
        (agent,) = self.start_workers("w1")
        self.operator.fleet_file["sync"].append(self.extra_rule("Secret"))
        apps = self.operator.apps_of("w1")
        lacking = f"get, list, watch, create, patch, delete secrets in {apps}"
        self.assertIn(lacking, self.fleet_command("update", "--rotate", "--yes", expect=1).stderr)
        self.assertIn(lacking, self.fleet_command("status", expect=1).stdout)
        self.assertIn(lacking, agent.command("status").stdout)
        self.assertEqual(self.stored("w1", "_update"), {})
        self.still_follows("w1", self.hub_a)

        self.worker.cluster.grant("more", self.user_on(self.worker.cluster, "w1"), [allow("*", "secrets")], apps)
        wait_until("the rule", lambda: agent.rule("extra"))
        self.wait_until_well()

    def test_so_is_a_bundle_rule_until_the_manifests_of_enroll_are_applied(self):
        (agent,) = self.start_workers("w1")
        self.operator.add_bundle_rule()
        key = self.key.rename(self.scenario.folder / "elsewhere.key")
        result = self.fleet_command("update", "--yes", "--key", key, expect=1)
        self.assertIn(f"everything in {self.operator.apps_of('w1')}", result.stderr)
        self.enroll_on_hubs("w1", "--key", key, out="w1")
        for manifest in filter(None, yaml.safe_load_all((self.operator.folder / "w1/worker.yaml").read_text())):
            self.worker.cluster.api.apply(manifest)
        wait_until("the rule", lambda: agent.rule("apps"))
        self.assertFalse(self.key.exists())

    def test_a_way_that_does_not_lead_to_a_hub_is_refused(self):
        (agent,) = self.start_workers("w1")
        dead = self.scenario.new_relay(self.hub_a.cluster)
        dead.cut()
        for hub in self.operator.fleet_file["hubs"]:
            hub["addresses"] = [dead.endpoint.removeprefix("https://")]
            result = self.fleet_command("update", "--yes", expect=1)
            self.assertIn(f"it would cut this worker off from {hub['name']}", result.stderr)
            del hub["addresses"]
        self.operator.fleet_file["hubs"][1]["endpoint"] = dead.endpoint
        self.assertIn("cut this worker off from hub-b", self.fleet_command("update", "--yes", expect=1).stderr)
        self.operator.fleet_file["hubs"].pop(0)
        self.assertIn("promote another hub first", self.fleet_command("update", "--yes", expect=1).stderr)
        agent.restart()
        self.still_follows("w1", self.hub_a)
        self.assertEqual(self.in_force("w1")["source"], "file")

    def test_it_arrives_over_a_slow_link_while_the_standby_hangs(self):
        self.operator.fleet_file["election"] = {"timeout": "5s"}
        (agent,) = self.start_workers("w1")
        self.operator.contexts["hub-a"] = (self.hub_a.cluster, self.hub_a.cluster.endpoint)
        self.hub_a.relay.slow_down(0.3, 32 * 1024)
        self.hub_b.relay.hang()
        self.add_extra_rule()
        self.assertEqual(self.update(), {"w1": "taken"})
        self.arrives("w1", "extra", "hub-a")
        self.hub_b.relay.resume()
        agent.wait_for_verdict("hub-b", "NoClaim")


class InForce(UpdateTest):
    def test_every_instance_has_it_and_only_a_later_enroll_replaces_it(self):
        published = self.operator.folder / "w1/published"
        self.operator.fleet_file["publish"] = [{"kubeconfigFile": "published"}]
        (first,) = self.start_workers("w1")
        second = self.operator.new_agent("w1")
        second.config["publish"] = [{"kubeconfigFile": "second"}]
        second.save_config()
        second.start()
        self.add_extra_rule()
        self.operator.fleet_file["hubs"][1]["name"] = "standby"
        self.operator.contexts["standby"] = self.operator.contexts.pop("hub-b")
        self.update("--rotate")
        serial = self.in_force("w1")["serial"]
        origin = f"serial {serial}, an update that came through"
        for name in (published.name, "second"):
            (file,) = wait_until("a token", lambda: list(published.parent.glob(f"{name}.*.token")))
            wait_until("a published token that works", lambda: self.accepts(self.hub_a, file.read_text()))
        wait_until("the other instance's status", lambda: origin in second.command("status").stdout)
        self.assertIn(origin, second.command("check").stdout)
        self.assertIn("from the config file; an update", second.command("check", "--offline").stdout)
        self.assertEqual(json.loads(second.command("diff", "standby", "-o", "json").stdout)["errors"], [])

        first.stop()
        self.agents["w1"] = second
        self.still_follows("w1", self.hub_a)
        self.secrets_of("w1").delete(TOKENS)
        wait_for_value("the stored update", lambda: self.stored("w1", "_update").get("serial"), serial)
        second.config["paused"] = True
        second.reload()
        second.wait_for_phase("Frozen", "hub-a")
        self.assertTrue(second.rule("extra"))

        self.operator.fleet_file["sync"].pop()
        self.operator.enroll("w1")
        second.config = {
            **yaml.safe_load((published.parent / "config.yaml").read_text()),
            "listen": second.config["listen"],
        }
        second.reload()
        wait_for_value("the source of its config", lambda: self.in_force("w1").get("source"), "file")
        second.restart()
        self.still_follows("w1", self.hub_a)
        keeps_value("the rules", lambda: [rule["name"] for rule in second.status()["sync"]], ["config"], 1)

    def test_a_file_from_before_the_key_does_not_undo_it(self):
        (agent,) = self.start_workers("w1")
        self.update("--rotate")
        del agent.config["updates"]
        for take_effect in (agent.reload, agent.restart):
            take_effect()
            self.still_follows("w1", self.hub_a)
        self.assertIn("an update that came through", agent.command("check").stdout)
        self.assertEqual(self.update(), {"w1": "taken"})

    def test_nor_does_one_that_also_stops_the_reports_and_changes_the_way_to_the_worker(self):
        (agent,) = self.start_workers("w1")
        self.update("--rotate")
        del agent.config["updates"], agent.config["report"]
        agent.config["worker"]["context"] = "worker"
        agent.reload()
        wait_until("a second term", lambda: agent.log().count("holding the Lease") == 2)
        self.still_follows("w1", self.hub_a)
        self.operator.run("update", "--yes", "--timeout", "0s")
        serial = self.decrypted(self.posted(self.hub_a))["serial"]
        wait_for_value("the serial", lambda: self.in_force("w1").get("serial"), serial)

    def test_it_lifts_a_pause_that_came_from_the_fleet_file(self):
        self.operator.fleet_file["paused"] = True
        self.operator.enroll("w1")
        self.launch("w1").wait_for_phase("Frozen", "hub-a")
        del self.operator.fleet_file["paused"]
        self.update()
        self.still_follows("w1", self.hub_a)

    def test_nothing_runs_on_the_installed_config_while_the_stored_update_cannot_be_read(self):
        (agent,) = self.start_workers("w1")
        self.operator.fleet_file["sync"][0]["mirror"]["labelSelector"] = "!old"
        self.update()
        agent.stop()
        sources = self.hub_a.cluster.objects("v1", "ConfigMap", self.operator.sources_of("w1"))
        sources.apply("old", metadata={"labels": {"old": "yes"}}, data={"value": "1"})
        proxy = proxy_worker(self, lambda request: Answer.refusal(500, "No") if "/secrets" in request.path else None)
        agent.start()
        wait_until("the reason", lambda: "may hold an update" in agent.status()["reason"])
        keeps_value("the object", lambda: self.operator.value("w1", "old"), None, 1)
        proxy.heal()
        self.still_follows("w1", self.hub_a)
        self.assertIsNone(self.operator.value("w1", "old"))


def proxy_worker(test, intercept):
    """For w1's agents that start from now on."""
    proxy = FaultProxy(test.worker.cluster, intercept)
    test.addCleanup(proxy.close)
    file = test.operator.folder / "w1/worker.kubeconfig"
    file.write_text(file.read_text().replace(test.worker.endpoint, f"https://{proxy.address}"))
    return proxy


class Kills(UpdateTest):
    runs_first = True

    def test_the_command_is_killed_before_each_of_its_writes(self):
        (agent,) = self.start_workers("w1")
        stolen = self.token_of("w1", self.hub_a)
        self.operator.fleet_file["hubs"].reverse()  # So that it has something to restart for.
        for fatal in itertools.count(1):
            writes = itertools.count(1)

            def kill(request):
                if request.method != "GET" and "review" not in request.path and next(writes) == fatal:
                    command.kill()
                    return Answer.refusal(500, "Killed")

            proxy = self.intercept_operator(self.hub_a, kill)
            self.operator.save()
            files = "--config", self.operator.config_path, "--kubeconfig", self.operator.kubeconfig
            command = subprocess.Popen(
                [hubtether(), "fleet", "update", "--rotate", "--yes", *files], stdout=subprocess.DEVNULL
            )
            status = command.wait(90)
            proxy.heal()
            self.still_follows("w1", self.hub_a)
            if status >= 0:
                break
            if fatal % 3 == 0:
                self.update()  # The others leave their work to the next run that is killed.
        self.assertEqual(status, 0)
        self.assertGreater(fatal, 15)
        self.assertFalse(self.accepts(self.hub_a, stolen))
        self.assertEqual([len(self.accounts_on(hub)) for hub in self.hubs], [1, 1])
        agent.restart()
        self.wait_until_well()

    def test_the_agent_is_killed_as_it_tries_stores_and_reports(self):
        self.operator.enroll("w1")
        proxy = proxy_worker(self, lambda request: None)
        agent = self.launch("w1")
        self.wait_until_well()
        self.add_extra_rule()
        self.operator.fleet_file["sync"][-1]["mirror"]["kind"] = "Secret"
        user, apps = self.user_on(self.worker.cluster, "w1"), self.operator.apps_of("w1")
        self.worker.cluster.grant("more", user, [allow("*", "secrets")], apps)
        moments = {
            "trying": lambda request: "review" in request.path,
            "storing": lambda request: request.query.get("fieldManager") == "hubtether-_update",
            "stored": lambda request: self.stored("w1", "_update").get("serial", 0) > serial,
        }
        for name, has_come in moments.items():
            serial, killed = self.stored("w1", "_update").get("serial", 0), []

            def kill(request):
                if killed or has_come(request):
                    killed.append(name)
                    agent.kill()
                    return Answer.refusal(500, "Killed")

            proxy.intercept = kill
            self.operator.run("update", "--rotate", "--yes", "--timeout", "0s")
            wait_until(f"the kill while {name}", lambda: killed)
            agent.kill()
            proxy.heal()
            self.worker.cluster.objects("coordination.k8s.io/v1", "Lease", self.operator.home_of("w1")).delete(
                "hubtether"
            )
            agent.start()
            self.still_follows("w1", self.hub_a)
            wait_until(
                "the update",
                lambda: self.in_force("w1").get("serial", 0) == self.decrypted(self.posted(self.hub_a))["serial"],
            )
        self.update()
        self.assertEqual(len(self.accounts_on(self.hub_a)), 1)
