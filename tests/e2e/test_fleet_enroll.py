"""`fleet enroll`: what it makes, what it refuses, and that workers are kept apart."""

import base64
import json
import stat
import subprocess

import yaml
from fleets import RBAC, FleetTest, status_as

from tools import REPOSITORY
from tools.e2e import exclusive
from tools.lab import run_hubtether, wait_for_value
from tools.lab.fault_proxy import Answer


class Files(FleetTest):
    def test_they_are_private_pass_the_check_and_no_credential_is_printed(self):
        outputs = [self.operator.enroll("w1"), self.operator.enroll("w1", "-o", "json")]
        folder = self.operator.folder / "w1"
        modes = {str(path.relative_to(folder)): stat.S_IMODE(path.stat().st_mode) for path in folder.rglob("*")}
        hubs = {
            f"{hub.name}{file}": 0o600 if file else 0o700 for hub in self.hubs for file in ("", "/token", "/ca.crt")
        }
        files = dict.fromkeys(("config.yaml", "values.yaml", "worker.kubeconfig", "update.key"), 0o600)
        self.assertEqual(modes, {**files, **hubs})
        self.assertEqual(stat.S_IMODE(folder.stat().st_mode), 0o700)
        for output in outputs:
            self.assertEqual(output.stderr, "")
            self.assertNotIn("eyJ", output.stdout)
        self.assertEqual(json.loads(outputs[1].stdout)["hubs"], ["hub-a", "hub-b"])

        moved = folder.rename(self.operator.folder / "elsewhere")
        config = yaml.safe_load((moved / "config.yaml").read_text())
        self.assertEqual([config["report"], config["worker"]["renew"], config["hubs"][1]["renew"]], [True] * 3)
        wait_for_value("check", lambda: run_hubtether("check", "--config", moved / "config.yaml").returncode, 0)

    def test_a_fleet_file_as_people_type_it_keeps_its_meaning(self):
        self.operator.add_context("123")
        self.operator.save()
        self.operator.config_path.write_bytes(
            f"""\ufeff---
x-common: &common {{apiVersion: v1, kind: ConfigMap}}
cluster: {{<<: *common, namespace: {self.operator.namespace}}}
hubs:
  - {{name: hub-a, identity: 007, endpoint: "{self.hub_a.endpoint}/", renew: no}}
  - {{name: hub-b, identity: yes, endpoint: "{self.hub_b.endpoint}"}}
worker:
  namespace: {self.operator.home_of("${worker}")}
prune:
sync:
  - name: apps
    bundle:
""".replace(
                "\n", "\r\n"
            ).encode()
        )
        out = self.operator.folder / "123"
        login = ["--config", self.operator.config_path, "--kubeconfig", self.operator.kubeconfig]
        result = run_hubtether("fleet", "enroll", "123", "--out", f"{out}/", *login)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(stat.S_IMODE(out.stat().st_mode), 0o700)
        config = yaml.safe_load((out / "values.yaml").read_text())["config"]
        self.assertEqual([(hub["identity"], hub["renew"]) for hub in config["hubs"]], [("007", False), ("yes", True)])
        self.assertEqual((config["cluster"]["name"], config["sync"]), ("123", [{"name": "apps", "bundle": {}}]))
        self.assertEqual(run_hubtether("check", "--offline", "--config", out / "config.yaml").returncode, 0)


class Several(FleetTest):
    def test_each_gets_a_folder_and_a_labelled_record_and_one_failure_stops_no_other(self):
        self.operator.enroll("taken")
        for worker in ("w1", "w2"):
            self.operator.add_context(worker)
        self.operator.contexts["taken"] = (self.hub_b.cluster, self.hub_b.cluster.endpoint)
        proxy = self.intercept_operator(self.hub_a, lambda request: None)
        out, options = self.operator.folder / "sites", ["--label", "ring=main", "--value", "zone=a,b"]
        result = self.fleet_json("enroll", "w1", "taken", "w2", "--out", out, *options, expect=1)
        outcomes = {row["name"]: row["ok"] for row in result["workers"]}
        self.assertEqual(outcomes, {"w1": True, "taken": False, "w2": True})
        self.assertEqual({path.parent.name for path in out.glob("*/worker.kubeconfig")}, {"w1", "w2"})
        self.assertEqual(self.attributes_on(self.hub_a, "taken"), ({}, {}))
        attributes = [self.attributes_on(hub, worker) for hub in self.hubs for worker in ("w1", "w2")]
        self.assertEqual(attributes, [({"ring": "main"}, {"zone": "a,b"})] * 4)
        on_records = [request for request in proxy.requests if "/configmaps" in request.path]
        self.assertEqual([request.method for request in on_records if request.method != "GET"], ["POST"] * 2)
        self.assertEqual(sum(request.lists("configmaps") for request in on_records), 1)

    def test_a_second_context_for_one_cluster_takes_nothing_from_the_first(self):
        self.operator.fleet_file["worker"]["namespace"] = self.operator.home_of("any")
        for worker in ("w1", "w2"):
            self.operator.add_context(worker)
        result = self.fleet_json("enroll", "w1", "w2", "--out", self.operator.folder / "sites", expect=1)
        self.assertEqual([row["ok"] for row in result["workers"]], [True, False])
        self.assertEqual([self.enrolled_objects(cluster, "w2") for cluster in self.fleet.clusters], [{}] * 3)

    def test_attributes_stay_and_a_record_that_was_lost_gets_those_of_the_followed_hub(self):
        self.operator.enroll("w1", "--label", "ring=main", "--label", "old=1", "--value", "zone=north")
        self.operator.records(self.hub_b).delete("w1")
        self.operator.enroll("w1", "--label", "old-", "--value", "size=2")
        self.operator.enroll("w1")
        wanted = ({"ring": "main"}, {"zone": "north", "size": "2"})
        self.assertEqual([self.attributes_on(hub, "w1") for hub in self.hubs], [wanted] * 2)

        self.operator.records(self.hub_b).delete("w1")
        self.hub_a.relay.cut()
        self.assertIn("fleet set", self.operator.enroll("w1").stderr)


class HubsOnly(FleetTest):
    def issued_to(self, hub):
        account = hub.cluster.objects("v1", "ServiceAccount", self.operator.namespace)["hubtether-w1"]
        return account["metadata"]["annotations"]["hubtether.io/issued-to"]

    def test_its_files_run_an_agent_whose_name_is_then_taken(self):
        self.enroll_on_hubs("w1", out="w1")
        self.assertEqual(self.enrolled_objects(self.worker.cluster, "w1"), {})
        folder, cluster = self.operator.folder / "w1", self.worker.cluster
        on_site = ["--kubeconfig", cluster.write_kubeconfig(self.operator.folder / "site", cluster.admin.token)]
        on_site += ["--cache-dir", self.operator.folder / "cache"]
        for command in (["kubectl", "apply", "-f", folder / "worker.yaml"], ["sh", folder / "make-kubeconfig.sh"]):
            subprocess.run([*command, *on_site], check=True, stdout=subprocess.DEVNULL, timeout=60)
        self.assertEqual(stat.S_IMODE((folder / "worker.kubeconfig").stat().st_mode), 0o600)
        self.operator.put(self.hub_a, "w1", "origin", "hub-a")
        self.operator.put(self.hub_b, "w1", "origin", "hub-b")
        agent = self.launch("w1")
        self.wait_for_origin("w1", "hub-a")
        self.wait_until_well()
        self.assertEqual(agent.command("check").returncode, 0)

        self.assertIn("--replace", self.enroll_on_hubs("w1", out="other", expect=1).stderr)
        self.assertEqual(list((self.operator.folder / "other").iterdir()), [])
        installed = self.enrolled_objects(cluster, "w1").keys()
        self.operator.enroll("w1")
        self.assertEqual(self.enrolled_objects(cluster, "w1").keys(), installed)
        self.assertFalse((folder / "worker.yaml").exists())
        self.hub_b.cluster.objects("v1", "ServiceAccount", self.operator.namespace).delete("hubtether-w1")
        self.enroll_on_hubs("w1", out="w1")
        identity = cluster.objects("v1", "Namespace")["kube-system"]["metadata"]["uid"]
        self.assertEqual([self.issued_to(hub) for hub in self.hubs], [identity] * 2)
        self.assertTrue((folder / "worker.kubeconfig").exists())

    def test_a_worker_that_was_never_installed_can_be_enrolled_in_full_or_removed(self):
        self.enroll_on_hubs("w1", "w2")
        self.operator.enroll("w1")
        self.fleet_command("remove", "w2", "--yes")
        self.assertEqual([self.enrolled_objects(hub.cluster, "w2") for hub in self.hubs], [{}] * 2)


class Lifetimes(FleetTest):
    def test_how_long_a_worker_may_be_off_comes_from_the_tokens_that_were_given(self):
        self.assertIn("for 45 days", self.operator.enroll("w1").stdout)
        claims = base64.urlsafe_b64encode(json.dumps({"iat": 1, "exp": 1 + 24 * 3600}).encode()).decode().rstrip("=")
        capped = Answer(201, json.dumps({"kind": "TokenRequest", "status": {"token": f"e30.{claims}.e30"}}).encode())
        self.intercept_operator(self.hub_b, lambda request: capped if request.path.endswith("/token") else None)
        self.assertIn("for 12h", self.operator.enroll("w1").stdout)


class SecondCluster(FleetTest):
    """hub-b's API server also plays the cluster that is not the worker."""

    def enroll_elsewhere(self, *options, expect):
        self.operator.contexts["w1"] = (self.hub_b.cluster, self.hub_b.cluster.endpoint)
        return self.fleet_command("enroll", "w1", "--out", self.operator.folder / "second", *options, expect=expect)

    def test_it_gets_the_name_only_with_replace_which_ends_the_first_ones_tokens(self):
        (agent,) = self.start_workers("w1")
        before = [self.enrolled_objects(cluster, "w1") for cluster in self.fleet.clusters]
        self.assertIn("--replace", self.enroll_elsewhere(expect=1).stderr)
        self.assertEqual([self.enrolled_objects(cluster, "w1") for cluster in self.fleet.clusters], before)
        self.assertEqual(list((self.operator.folder / "second").iterdir()), [])

        self.enroll_elsewhere("--replace", expect=0)
        for hub in self.hubs:
            record = f"{self.operator.records(hub).path}/w1"
            answers = [status_as(hub.cluster, self.token_of(each, hub), "GET", record) for each in ("w1", "second")]
            self.assertEqual(answers, [401, 200])
            agent.wait_for_verdict(hub.name, "Unauthorized")
        self.assertEqual(agent.status()["switches"], [])
        self.enroll_elsewhere(expect=0)
        self.operator.add_context("w1")
        self.fleet_command("enroll", "w1", "--out", self.operator.folder / "w1", expect=1)

    def test_nor_that_of_a_worker_whose_accounts_name_no_cluster(self):
        self.operator.enroll("w1")
        for hub in self.hubs:
            accounts = hub.cluster.objects("v1", "ServiceAccount", self.operator.namespace)
            accounts.merge("hubtether-w1", metadata={"annotations": None})
        self.enroll_elsewhere(expect=1)
        self.operator.enroll("w1")

    def test_replace_ends_the_tokens_also_with_no_way_to_either_cluster(self):
        self.operator.enroll("w1")
        token = self.token_of("w1", self.hub_a)
        self.enroll_on_hubs("w1", "--replace", out="w1")
        record = f"{self.operator.records(self.hub_a).path}/w1"
        tokens = (token, self.token_of("w1", self.hub_a))
        self.assertEqual([status_as(self.hub_a.cluster, each, "GET", record) for each in tokens], [401, 200])
        self.assertFalse((self.operator.folder / "w1/worker.kubeconfig").exists())
        self.enroll_elsewhere(expect=0)


class Isolation(FleetTest):
    def test_a_worker_can_read_or_change_nothing_of_another(self):
        sources = self.operator.sources_of("${worker}")
        apps = self.operator.apps_of("${worker}")
        up = {"direction": "up", "namespace": apps, "toNamespace": sources}
        self.operator.fleet_file["sync"] += [
            {
                "name": "secrets",
                "mirror": {"apiVersion": "v1", "kind": "Secret", "namespace": sources, "toNamespace": apps},
            },
            {"name": "apps", "bundle": {"kind": "Secret", "namespace": sources, "namespaces": [apps]}},
            {"name": "up", "mirror": {"apiVersion": "v1", "kind": "LimitRange", **up}},
        ]
        self.start_workers("w1", "w2")
        fleet, theirs = self.operator.namespace, self.operator.sources_of("w2")
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{fleet}/leases"
        for hub in self.hubs:
            token = self.token_of("w1", hub)
            refused = [
                ("GET", f"/api/v1/namespaces/{theirs}/secrets"),
                ("GET", f"/api/v1/namespaces/{theirs}/configmaps/origin"),
                ("POST", f"/api/v1/namespaces/{theirs}/limitranges"),
                ("GET", "/api/v1/secrets"),
                ("GET", f"/api/v1/namespaces/{fleet}/configmaps"),
                ("GET", f"/api/v1/namespaces/{fleet}/configmaps/w2"),
                ("PATCH", f"/api/v1/namespaces/{fleet}/configmaps/w2"),
                ("PATCH", f"/api/v1/namespaces/{fleet}/configmaps/w1"),
                ("POST", f"/api/v1/namespaces/{fleet}/serviceaccounts/hubtether-w2/token"),
                ("GET", leases),
                ("POST", leases),
                ("PATCH", f"{leases}/hubtether-w2"),
                ("DELETE", f"{leases}/hubtether-w1"),
            ]
            for method, path in refused:
                with self.subTest(hub=hub.name, method=method, path=path):
                    self.assertEqual(status_as(hub.cluster, token, method, path, {}), 403)
            self.assertEqual(status_as(hub.cluster, token, "GET", f"/api/v1/namespaces/{fleet}/configmaps/w1"), 200)

            # The list above is a sample. The roles are all that it has.
            mailbox = {"w1.requests", "w1.holds", "w1.rescue", "w1.update"}
            named = {fleet: {"w1", "hubtether-w1"}, f"{fleet}-hubtether": mailbox}
            for kind, namespace, name in self.enrolled_objects(hub.cluster, "w1"):
                self.assertIn(namespace, (*named, self.operator.sources_of("w1")), kind)
                if kind == "Role" and namespace in named:
                    rules = hub.cluster.objects(RBAC, kind, namespace)[name]["rules"]
                    self.assertEqual({name for rule in rules for name in rule["resourceNames"]}, named[namespace])

    def test_the_example_shares_only_its_bundles_and_draws_no_warning(self):
        text = (REPOSITORY / "config/fleet.yaml").read_text()
        shared = f"{self.scenario.name}-bundles"
        text = text.replace("fleet-${worker}", self.operator.sources_of("${worker}"))
        self.operator.fleet_file["sync"] = yaml.safe_load(text.replace(": bundles", f": {shared}"))["sync"]
        self.assertEqual(self.enroll_on_hubs("w1", "w2", out=".").stderr, "")
        token, own, theirs = self.token_of("w1", self.hub_a), *map(self.operator.sources_of, ("w1", "w2"))
        paths = [f"{shared}/configmaps", f"{own}/secrets", f"{shared}/secrets", f"{theirs}/secrets"]
        wait_for_value(
            "the answers",
            lambda: [status_as(self.hub_a.cluster, token, "GET", f"/api/v1/namespaces/{path}") for path in paths],
            [200, 200, 403, 403],
        )

    def test_a_layout_that_shares_sources_is_called_so(self):
        self.operator.fleet_file["sync"] = [
            self.scenario.mirror_rule("secrets", "v1", "Secret", labelSelector="for=${worker}")
        ]
        self.assertRegex(
            self.operator.enroll("w1").stderr,
            rf"every worker can reach all secrets in {self.operator.namespace}.*\$\{{worker\}}",
        )

    def test_the_rights_of_a_removed_rule_go_when_it_is_enrolled_again(self):
        self.operator.enroll("w1")
        path = f"/api/v1/namespaces/{self.operator.sources_of('w1')}/configmaps"
        token = self.token_of("w1", self.hub_a)
        wait_for_value("the answer", lambda: status_as(self.hub_a.cluster, token, "GET", path), 200)
        self.operator.fleet_file["sync"] = []
        self.operator.enroll("w1")
        wait_for_value("the answer", lambda: status_as(self.hub_a.cluster, token, "GET", path), 403)


class TheClaim(FleetTest):
    def promote_hub_a_and_lose_it(self):
        """A worker that is there already is not waited for, and a claim that it has never read would be new to it."""
        self.fleet_command("promote", "hub-a", "--yes")
        wait_for_value("w1's reason", lambda: "names itself" in self.agents["w1"].status()["reason"], True)
        self.hub_a.relay.cut()

    def test_a_worker_that_is_enrolled_after_a_failover_follows_the_new_hub(self):
        self.start_workers("w1")
        self.fleet_command("promote", "hub-b", "--yes")
        self.start_workers("w2")
        self.wait_for_origin("w2", "hub-b")
        self.assertEqual([self.claim_on(hub, "w2") for hub in self.hubs], [self.claim_on(self.hub_b, "w1")] * 2)

    def test_also_while_the_old_hub_is_dead_and_when_it_returns_with_its_old_claim(self):
        self.start_workers("w1")
        self.promote_hub_a_and_lose_it()
        self.fleet_command("promote", "hub-b", "--yes")
        self.assertIn("hub-a is down", self.operator.enroll("w2").stderr)
        agent = self.launch("w2")
        agent.wait_for_phase("Following", "hub-b")

        self.hub_a.relay.resume()
        self.operator.enroll("w2")
        agent.wait_for_verdict("hub-a", "Standby")
        self.assertEqual(agent.status()["switches"], [])

    def test_a_canary_does_not_draw_new_workers_and_stays_where_it_is_when_enrolled_again(self):
        self.start_workers("w1", "w2")
        self.fleet_command("promote", "hub-b", "--workers", "w2", "--yes")
        self.operator.enroll("w2")
        self.start_workers("w3")
        self.assertEqual(self.follows(), {"w1": "hub-a", "w2": "hub-b", "w3": "hub-a"})

    def test_nor_does_it_draw_a_worker_that_is_stopped_or_has_never_reported(self):
        self.start_workers("canary", "w1")
        self.fleet_command("promote", "hub-b", "--workers", "canary", "--yes")
        self.agents["w1"].stop()
        self.operator.enroll("w1")
        for hub in self.hubs:
            self.operator.reports(hub).delete("hubtether-w1")
        self.operator.enroll("w1")
        self.launch("w1").wait_for_phase("Following", "hub-a")

    def test_the_old_hubs_claim_does_not_count_while_the_new_one_is_down(self):
        self.start_workers("w1")
        self.promote_hub_a_and_lose_it()
        self.fleet_command("promote", "hub-b", "--yes")
        self.hub_b.relay.cut()
        self.hub_a.relay.resume()
        wait_for_value("hub-a's verdict", lambda: self.operator.rows()["w1"]["hubs"][0]["verdict"], "Superseded")
        self.assertIn("to follow hub-b", self.operator.enroll("w2").stdout)
        self.assertEqual(self.claim_on(self.hub_a, "w2"), self.claim_on(self.hub_b, "w1"))

    def test_a_followed_hub_that_has_lost_the_record_may_have_been_rebuilt(self):
        self.start_workers("w1")
        self.fleet_command("promote", "hub-a", "--yes")
        self.operator.records(self.hub_a).delete("w1")
        self.assertIn("promote another hub before", self.operator.enroll("w1").stderr)


class Again(FleetTest):
    def test_a_second_run_changes_nothing_on_a_cluster_and_the_running_agent_goes_on(self):
        (agent,) = self.start_workers("w1")
        before = [self.enrolled_objects(cluster, "w1") for cluster in self.fleet.clusters]
        self.operator.enroll("w1")
        self.assertEqual([self.enrolled_objects(cluster, "w1") for cluster in self.fleet.clusters], before)
        self.operator.put(self.hub_a, "w1", "origin", "later")
        self.wait_for_origin("w1", "later")
        self.assertEqual(agent.status()["switches"], [])

    def test_a_run_that_fails_at_any_write_is_finished_by_the_next(self):
        self.start_workers("first")
        self.fleet_command("promote", "hub-b", "--yes")
        writes_left = 0

        def fail_from_some_write(request):
            nonlocal writes_left
            writes_left -= request.method != "GET"
            return Answer.refusal(403, "Forbidden") if writes_left < 0 else None

        self.intercept_operator(self.hub_a, fail_from_some_write)
        for allowed in range(20):
            worker, writes_left = f"w{allowed}", allowed
            self.operator.add_context(worker)
            if self.operator.run("enroll", worker, "--out", self.operator.folder / worker).returncode == 0:
                break
            writes_left = 100
            self.operator.enroll(worker)
            self.assertEqual(self.claim_on(self.hub_a, worker), self.claim_on(self.hub_a, "first"), worker)
            self.assertEqual(len(self.enrolled_objects(self.hub_a.cluster, worker)), 8, worker)
        self.assertIn(allowed, range(8, 19))

    def test_no_role_is_made_from_a_guess_while_discovery_fails(self):
        self.operator.fleet_file["sync"].append(
            self.scenario.mirror_rule("policies", "policy/v1", "PodDisruptionBudget")
        )
        self.operator.fleet_file["sync"].append(self.scenario.mirror_rule("widgets", "absent.test/v1", "Widget"))
        self.assertIn("hub-a does not serve Widget", self.operator.enroll("w1").stderr)
        failing = Answer.refusal(503, "ServiceUnavailable")
        proxy = self.intercept_operator(
            self.hub_a, lambda request: failing if request.path == "/apis/policy/v1" else None
        )
        self.assertIn("hub-a is down", self.operator.enroll("w1").stderr)
        self.assertEqual({request.method for request in proxy.requests}, {"GET"})

    def test_a_hub_that_is_added_later_becomes_a_standby(self):
        added = self.operator.fleet_file["hubs"].pop(0)
        self.operator.enroll("w1")
        agent = self.launch("w1")
        agent.wait_for_phase("Following", "hub-b")
        self.wait_until_well()

        self.operator.fleet_file["hubs"].insert(0, added)
        self.assertIn("its config lacks that hub", self.problems()["w1"][0])
        self.operator.enroll("w1")
        agent.config |= yaml.safe_load((self.operator.folder / "w1/config.yaml").read_text())
        agent.reload()
        self.wait_until_well()
        self.assertEqual((agent.phase(), agent.hub("hub-a")["verdict"]), (("Following", "hub-b"), "Standby"))

    @exclusive
    def test_a_hub_that_hangs_keeps_its_token_from_the_run_before(self):
        self.operator.enroll("w1")
        token = self.token_of("w1", self.hub_b)
        self.hub_b.cluster.hang()
        self.assertIn("hub-b is down", self.operator.enroll("w1").stderr)
        values = yaml.safe_load((self.operator.folder / "w1/values.yaml").read_text())
        self.assertEqual([self.token_of("w1", self.hub_b), values["hubSecrets"]["hub-b"]["token"]], [token] * 2)


class Mistakes(FleetTest):
    def refused(self, culprit, *arguments, worker="w1", out="w1", expect=2):
        result = self.fleet_command("enroll", worker, "--out", self.operator.folder / out, *arguments, expect=expect)
        self.assertIn(culprit, result.stderr)
        for cluster, namespace in (
            (self.hub_a.cluster, self.operator.namespace),
            (self.worker.cluster, self.operator.home_of("w1")),
        ):
            self.assertIsNone(cluster.objects("v1", "Namespace").get(namespace))

    def test_each_is_named_before_anything_is_made(self):
        self.refused("--context w1=CONTEXT")
        self.operator.add_context("w1")
        self.refused("cannot name a worker", worker="W 1")
        self.refused("a hub's name", worker="hub-a")
        self.refused("is not a namespace's name", worker="w" * 60)
        self.refused("--context w2=CONTEXT", "w2")
        self.refused("cannot name a worker", "W 2")
        self.refused("named twice", "w1")
        self.refused("a label's value", "--label", "ring=a b")
        self.refused("--token-lifetime", "--token-lifetime", "1m")
        self.refused("NAME=CONTEXT", "--context", "hub-a")
        self.refused("which is hub-b and not hub-a", "--context", "hub-a=hub-b", "--context", "hub-b=hub-a")
        self.refused("workers would not trust hub-b", "--context", "hub-b=w1")
        self.refused("cannot write in", out="fleet.yaml")
        (self.operator.folder / "other").mkdir()
        (self.operator.folder / "other/config.yaml").write_text("cluster: {name: other}\n")
        self.refused("is not w1's config", out="other")
        (self.operator.folder / "worker.yaml").write_text("kind: Deployment\n")
        self.refused("worker.yaml was not written by", "--hubs-only", out=".")
        (self.operator.folder / "values.yaml").write_text("replicas: 3\n")
        self.refused("does not hold w1's values", out=".")
        self.worker.relay.cut()
        self.refused("check its context", expect=1)

    def test_a_context_that_leads_to_another_worker_takes_nothing_from_it(self):
        self.operator.fleet_file["worker"]["namespace"] = self.operator.home_of("any")
        self.operator.enroll("w1")
        before = self.enrolled_objects(self.worker.cluster, "w1")
        self.operator.add_context("w2")
        result = self.fleet_command("enroll", "w2", "--out", self.operator.folder / "w2", expect=1)
        self.assertIn(f"already enrolled, as {self.operator.namespace}.w1", result.stderr)
        self.fleet_command("remove", "w2", "--yes")
        self.assertEqual(self.enrolled_objects(self.worker.cluster, "w1"), before)

    def test_an_agents_config_is_no_fleet_file(self):
        self.operator.add_context("w1")
        self.operator.fleet_file["hubs"][1]["tokenFile"] = "token"
        self.refused("hubs[1].tokenFile: has no place in a fleet file")
        self.operator.fleet_file["cluster"]["name"] = "w1"
        self.refused("cluster.name: has no place in a fleet file")

    def test_a_fleet_file_can_be_checked_offline_and_is_no_agents_config(self):
        self.assertIn(
            "a fleet file", run_hubtether("check", "--offline", "-c", REPOSITORY / "config/fleet.yaml").stdout
        )
        self.operator.save()
        result = run_hubtether("run", "--config", self.operator.config_path)
        self.assertEqual(result.returncode, 2)
        self.assertIn("hubtether fleet enroll", result.stderr)
        del self.operator.fleet_file["hubs"][1]["endpoint"]
        self.operator.save()
        result = run_hubtether("check", "--offline", "--config", self.operator.config_path)
        self.assertEqual(result.returncode, 2)
        self.assertIn("hubs[1].endpoint: is required", result.stderr)


class Kubeconfigs(FleetTest):
    def test_contexts_come_from_a_list_in_the_environment_and_can_be_renamed(self):
        self.operator.contexts["admin@edge=1"] = (self.worker.cluster, self.worker.endpoint)
        self.operator.save()
        env = {"KUBECONFIG": f"{self.operator.folder}/absent:{self.worker.kubeconfig}:{self.operator.kubeconfig}"}
        arguments = ["--context", "w1=admin@edge=1", "w1", "--out", self.operator.folder / "w1"]
        result = run_hubtether("fleet", "enroll", *arguments, "--config", self.operator.config_path, env=env)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.launch("w1").wait_for_phase("Following", "hub-a")
