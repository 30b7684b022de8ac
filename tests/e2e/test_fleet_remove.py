"""`fleet remove`: the worker's access goes, and nothing else does."""

from fleets import RBAC, FleetTest, status_as

from tools.lab import keeps_value, wait_for_value
from tools.lab.fault_proxy import Answer


class Remove(FleetTest):
    def remains_of(self, worker):
        labelled = [name for cluster in self.fleet.clusters for name in self.enrolled_objects(cluster, worker)]
        return labelled + [hub.name for hub in self.hubs if self.operator.reports(hub).get(f"hubtether-{worker}")]

    def test_a_running_agent_moves_to_no_other_hub_and_keeps_its_objects(self):
        self.operator.fleet_file["election"] |= {"olderClaims": "follow"}
        self.operator.fleet_file["prune"] = {"hold": "0s", "maxPercent": 100}
        agent, _ = self.start_workers("w1", "w2")
        self.wait_for_origin("w1", "hub-a")
        others = [self.enrolled_objects(cluster, "w2") for cluster in self.fleet.clusters]
        # Without its context, the agent keeps its rights on the worker, and could do harm there.
        del self.operator.contexts["w1"]
        self.assertIn("its account on the worker stays", self.fleet_command("remove", "w1", "--yes").stderr)
        self.operator.put(self.hub_a, "w1", "origin", "after the removal")

        agent.wait_for_phase("Searching")
        keeps_value("its origin", lambda: self.operator.value("w1", "origin"), "hub-a")
        self.assertEqual(agent.status()["switches"], [])
        self.assertEqual([row["name"] for row in self.fleet_json("status")["workers"]], ["w2"])
        self.assertEqual([self.enrolled_objects(cluster, "w2") for cluster in self.fleet.clusters], others)
        self.assertIsNotNone(
            self.hub_a.cluster.objects("v1", "ConfigMap", self.operator.sources_of("w1")).get("origin")
        )

    def test_all_that_was_enrolled_goes_and_it_can_be_enrolled_again(self):
        (agent,) = self.start_workers("w1")
        secrets = self.worker.cluster.objects("v1", "Secret", self.operator.home_of("w1"))
        entries = {"hub-a", "hub-b", "_hash-key"}
        wait_for_value("the tokens", lambda: set((secrets.get("hubtether-tokens") or {}).get("data", {})), entries)
        agent.stop()
        token, record = self.token_of("w1", self.hub_b), f"{self.operator.records(self.hub_b).path}/w1"
        self.operator.fleet_file["sync"] = []  # What an earlier fleet file asked for goes too.
        self.assertIn("w1 is removed", self.fleet_command("remove", "w1", "--yes").stdout)
        self.assertEqual((self.remains_of("w1"), secrets.names()), ([], set()))
        self.assertIn(status_as(self.hub_b.cluster, token, "GET", record), (401, 403))
        self.assertEqual(self.operator.value("w1", "origin"), "hub-a")
        self.assertIn("found nothing", self.fleet_command("remove", "w1", "--yes").stdout)

        self.operator.enroll("w1")
        self.launch("w1").wait_for_phase("Following", "hub-a")

    def test_the_followed_hub_comes_last_and_no_record_goes_before_every_right_has(self):
        self.start_workers("w1")
        self.fleet_command("promote", "hub-b", "--yes")
        deletions = []
        for hub in self.hubs:

            def note(request, hub=hub):
                if request.method == "DELETE":
                    deletions.append((hub.name, "configmaps" in request.path or "leases" in request.path))

            self.intercept_operator(hub, note)
        self.fleet_command("remove", "w1", "--yes")
        rights = [("hub-a", False)] * 7 + [("hub-b", False)] * 7
        self.assertEqual(deletions, rights + [("hub-b", True)] * 2 + [("hub-a", True)] * 2)

    def test_a_run_that_fails_or_misses_a_hub_is_finished_by_the_next(self):
        (agent,) = self.start_workers("w1")
        del self.operator.contexts["w1"]
        refuse = Answer.refusal(403, "Forbidden")
        proxy = self.intercept_operator(self.hub_b, lambda request: refuse if request.method == "DELETE" else None)
        self.assertIn("run this command again", self.fleet_command("remove", "w1", "--yes", expect=1).stderr)
        self.assertEqual(agent.phase(), ("Following", "hub-a"))

        proxy.intercept = lambda _request: Answer.html(503)
        result = self.fleet_command("remove", "w1", "--yes")
        self.assertIn("keeps its account on hub-b", result.stderr)
        self.assertNotIn("removed", result.stdout)
        agent.wait_for_phase("Searching")
        keeps_value("the switches", lambda: agent.status()["switches"], [])

        proxy.heal()
        self.operator.add_context("w1")
        self.fleet_command("remove", "w1", "--yes")
        self.assertEqual(self.remains_of("w1"), [])

    def test_a_run_that_fails_on_a_hub_leaves_no_token_on_the_worker(self):
        self.start_workers("w1")
        secrets = self.worker.cluster.objects("v1", "Secret", self.operator.home_of("w1"))
        wait_for_value("the Secrets", secrets.names, {"hubtether-tokens"})
        self.agents["w1"].stop()
        refuse = Answer.refusal(403, "Forbidden")
        self.intercept_operator(self.hub_b, lambda request: refuse if request.method == "DELETE" else None)
        self.fleet_command("remove", "w1", "--yes", expect=1)
        self.assertEqual(secrets.names(), set())

    def test_a_worker_that_was_set_up_by_hand_is_not_said_to_be_cut_off(self):
        self.start_workers("w1")
        for hub in self.hubs:
            for kind, namespace, name in self.enrolled_objects(hub.cluster, "w1"):
                objects = hub.cluster.objects(RBAC if "Role" in kind else "v1", kind, namespace)
                objects.merge(name, metadata={"labels": None})
        self.assertIn("take its access away by hand", self.fleet_command("remove", "w1", "--yes").stderr)

    def test_it_shows_its_plan_and_asks_and_names_what_a_finalizer_holds(self):
        self.operator.enroll("w1")
        records, before = self.operator.records(self.hub_b), self.remains_of("w1")
        records.merge("w1", metadata={"finalizers": ["example.test/backup"]})
        for options, expect in ((["--dry-run", "--yes"], 0), ([], 2)):
            plan = self.fleet_command("remove", "w1", *options, expect=expect).stdout
            self.assertRegex(plan, r"(?m)^hub-b +ConfigMap \S+/w1 +waits for example.test/backup")
            self.assertEqual(self.remains_of("w1"), before)
        for _run in range(2):
            result = self.fleet_command("remove", "w1", "--yes", "--timeout", "0s", expect=1)
            self.assertRegex(result.stderr, "hub-b: ConfigMap .* is still there.*example.test/backup")
            self.assertNotIn("removed", result.stdout)
        records.merge("w1", metadata={"finalizers": None})
        self.assertEqual(self.remains_of("w1"), [])

    def test_a_record_that_someone_else_made_stays(self):
        for hub in self.hubs:
            hub.cluster.create_namespace(self.operator.namespace)
            self.operator.records(hub).create("w1", data={"owner": "platform"})
        self.operator.enroll("w1")
        self.fleet_command("remove", "w1", "--yes")
        self.assertEqual([self.operator.records(hub)["w1"]["data"] for hub in self.hubs], [{"owner": "platform"}] * 2)
