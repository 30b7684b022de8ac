"""`fleet holds`, `approve`, `disown`, `pause` and `resume`, and the mailbox that they go through."""

import json
from datetime import UTC, datetime

from bundles import config_map
from fleets import RBAC, status_as
from losses import LossTest

from tools.lab import ApiError, Client, wait_for_value, wait_until


class RequestTest(LossTest):
    def outcomes(self, *arguments, expect=0):
        return {each["name"]: each["state"] for each in self.fleet_json(*arguments, "--yes", expect=expect)["workers"]}

    def leave_for(self, worker, *arguments):
        """Stops the worker, and stores a request for it. Returns the id."""
        self.agents[worker].stop()
        (errand,) = self.fleet_json(*arguments, "--workers", worker, "--yes", expect=1)["workers"]
        self.assertEqual(errand["state"], "stored")
        return errand["request"]

    def answers(self, hub, worker, request):
        return [each["reason"] for each in self.report(hub, worker).get("answers", []) if each["id"] == request]

    def wait_for_answer(self, hub, worker, request, reason):
        wait_for_value(f"the answer to {request}", lambda: self.answers(hub, worker, request), [reason])

    def put_inbox(self, hub, worker, requests):
        """As a restore or a replication would: it is another object."""
        if self.mailbox(hub).get(f"{worker}.requests"):
            self.mailbox(hub).delete(f"{worker}.requests")
        self.mailbox(hub).create(f"{worker}.requests", data=requests)


class Decisions(RequestTest):
    def test_equal_holds_are_one_row_and_each_is_settled_alone_also_on_a_worker_that_is_off(self):
        self.start_fleet("w1", "w2")
        self.let_hub_b_miss_a_release()
        for worker in self.workers:
            self.operator.put(self.hub_a, worker, "recent", "1")
        self.everywhere("recent", "1")
        self.lose_hub_a()
        self.wait_for_holds("w1 change image", "w2 change image", "w1 prune recent", "w2 prune recent")
        _heading, *rows = self.fleet_command("holds").stdout.splitlines()
        self.assertEqual([row.split()[0] for row in rows], ["w1,w2"] * 2)
        self.assertEqual(self.holds("--selector", "ring=canary"), {"w1 change image", "w1 prune recent"})

        self.fleet_command("approve", "--all", expect=2)
        self.fleet_command("approve", "--all", "--dry-run")
        self.fleet_command("approve", "configmap/image", "configmap/mistyped", "--yes", expect=1)
        self.assertEqual(self.outcomes("approve", "configmap/image", "--workers", "w2"), {"w2": "executed"})
        self.assertEqual((self.values("image"), self.values("recent")), (["v2", "v1"], ["1", "1"]))
        own = "-n", self.operator.apps_of("${worker}")
        self.assertEqual(self.outcomes("disown", "configmap/recent", *own, "-l", "ring=canary"), {"w1": "executed"})
        self.assertNotIn("hubtether.io/agent", self.on_worker("w1")["recent"]["metadata"].get("labels", {}))
        self.assertEqual(self.holds(), {"w1 change image", "w2 prune recent"})
        self.assertEqual([self.inbox(self.hub_b, worker) for worker in self.workers], [{}, {}])

        late = self.leave_for("w1", "approve", "--all", "--expires", "1s")
        in_time = self.leave_for("w2", "approve", "--all")
        expires = datetime.fromisoformat(json.loads(self.inbox(self.hub_b, "w1")[late])["expires"])
        wait_until("its end", lambda: (datetime.now(UTC) - expires).total_seconds() > 1)  # A hub's Date is in seconds.
        for agent in self.agents.values():
            agent.start()
        self.wait_for_answer(self.hub_b, "w1", late, "Expired")
        self.wait_for_answer(self.hub_b, "w2", in_time, "Approved")
        self.wait_for_holds("w1 change image")
        self.assertEqual((self.values("image"), self.values("recent")), (["v2", "v1"], ["1", None]))

    def test_a_long_list_is_complete_and_leaves_the_hubs_with_its_holds(self):
        self.start_fleet("w1")
        names = {f"item-{index}" for index in range(2000)}
        self.put_bundle(self.hub_a, "many", *map(config_map, names))
        wait_for_value("the objects", lambda: self.agents["w1"].count("objects"), len(names))
        self.agents["w1"].wait_until_settled(timeout=120)
        self.bundles(self.hub_a).delete("many")
        wait_for_value("the holds", lambda: len(self.holds()), len(names))
        self.assertEqual(self.holds() ^ {f"w1 prune {name}" for name in names}, set())
        self.assertEqual(self.fleet_json("holds")["unlisted"], 0)
        self.assertEqual(len(self.fleet_command("holds").stdout.splitlines()), 1 + len(names))
        (errand,) = self.fleet_json("approve", "--rule", "apps", "--dry-run")["workers"]
        self.assertEqual(len(errand["holds"]), len(names))
        self.assertEqual(self.outcomes("approve", "configmap/item-999"), {"w1": "executed"})
        self.assertEqual(names - self.on_worker("w1").names(), {"item-999"})

        self.put_bundle(self.hub_a, "many", *map(config_map, names))
        wait_until("the lists to go", lambda: not any(self.mailbox(hub).get("w1.holds") for hub in self.hubs))

    def test_an_approval_runs_once_and_only_under_the_claim_that_it_was_made_for(self):
        def hold_a_prune():
            self.put_bundle(self.hub_a, "shop", config_map("image"))
            self.arrives("image", "1")
            self.bundles(self.hub_a).delete("shop")
            self.wait_for_holds("w1 prune image")

        self.start_fleet("w1")
        hold_a_prune()
        first = self.leave_for("w1", "approve", "--all")
        backup = self.inbox(self.hub_a, "w1")
        self.agents["w1"].start()
        self.arrives("image", None)
        self.wait_for_answer(self.hub_a, "w1", first, "Approved")

        hold_a_prune()
        self.restart("w1", "hub-a", killed=True)
        self.put_inbox(self.hub_a, "w1", backup)
        self.stays("image", "1")

        second = self.leave_for("w1", "approve", "--all")
        self.put_inbox(self.hub_b, "w1", self.inbox(self.hub_a, "w1"))
        self.operator.run("promote", "hub-b", "--yes", "--force")
        self.agents["w1"].start()
        self.wait_for_answer(self.hub_b, "w1", second, "OtherHub")
        self.wait_for_holds("w1 prune image")

        third = self.leave_for("w1", "approve", "--all")
        for hub in ("hub-a", "hub-b"):
            self.operator.run("promote", hub, "--yes", "--force")
        self.agents["w1"].start()
        self.wait_for_answer(self.hub_b, "w1", third, "OtherClaim")
        self.stays("image", "1")
        self.assertEqual(self.answers(self.hub_b, "w1", first), ["Approved"])


class Pauses(RequestTest):
    def change(self, hub, value):
        for worker in self.workers:
            self.operator.put(hub, worker, "setting", value)

    def test_a_worker_that_returns_pauses_before_it_writes_and_no_copy_pauses_it_again(self):
        self.start_fleet("w1", "w2")
        self.assertEqual(self.outcomes("pause", "--workers", "w1"), {"w1": "executed"})
        self.change(self.hub_a, "1")
        self.arrives("setting", None, "1")
        self.assertIn("pause", str(self.operator.rows()["w1"]["problems"] + self.operator.rows()["w1"]["notes"]))
        self.assertEqual(self.outcomes("resume"), {"w1": "executed", "w2": "executed"})
        self.everywhere("setting", "1")

        pause = self.leave_for("w1", "pause", "--for", "1h")
        backup = self.inbox(self.hub_a, "w1")
        self.change(self.hub_a, "2")
        trail = self.audit_of("w1")
        self.agents["w1"].start()
        self.wait_for_answer(self.hub_a, "w1", pause, "Paused")
        self.stays("setting", "1", "2")
        self.assertEqual(trail.writes(self.operator.apps_of("w1")), [])
        self.fleet_command("resume", "--workers", "w1", "--yes")
        self.everywhere("setting", "2")

        for hub in self.hubs:
            self.put_inbox(hub, "w1", backup)
        self.put_inbox(self.hub_b, "w2", backup)  # New to w2, but on its standby.
        self.restart("w1", "hub-a")
        self.change(self.hub_a, "3")
        self.everywhere("setting", "3")
        self.assertEqual(self.answers(self.hub_a, "w2", pause), [])

        self.change(self.hub_b, "3")
        for worker in self.workers:
            self.operator.put(self.hub_b, worker, "extra", "1")
        self.lose_hub_a()
        self.wait_for_answer(self.hub_b, "w2", pause, "Paused")
        self.change(self.hub_b, "4")
        self.arrives("setting", "4", "3")
        self.stays("extra", "1", None)


class Rights(RequestTest):
    def test_a_worker_writes_no_request_and_reads_nothing_of_another(self):
        self.operator.enroll("w1")
        maps, secrets = self.mailbox(self.hub_a), self.mailbox(self.hub_a, "Secret")
        token = self.token_of("w1", self.hub_a)
        client = Client(self.hub_a.cluster.port, self.hub_a.cluster.ca_file, token)
        self.addCleanup(client.close)
        for kind, name in (("ConfigMap", "w1.requests"), ("ConfigMap", "w2.holds"), ("Secret", "w1.rescue")):
            own = client.objects("v1", kind, self.mailbox_namespace)
            for make in (own.create, own.apply):
                with self.subTest(name), self.assertRaises(ApiError) as refusal:
                    make(name)
                self.assertEqual(refusal.exception.status, 403)

        paths = {"ConfigMaps": maps.path, "Secrets": secrets.path}
        for objects, suffix in ((maps, "requests"), (maps, "holds"), (secrets, "rescue")):
            for name in (f"w1.{suffix}", f"w2.{suffix}"):
                objects.apply(name)
                paths[name] = f"{objects.path}/{name}"
        allowed = {
            f"{method} {name}"
            for name, path in paths.items()
            for method, body in (("GET", None), ("PUT", {}), ("PATCH", {}), ("DELETE", None))
            if status_as(self.hub_a.cluster, token, method, path, body) != 403
        }
        own_writes = {f"{method} w1.{suffix}" for method in ("PATCH", "DELETE") for suffix in ("holds", "rescue")}
        self.assertEqual(allowed, {"GET w1.requests", *own_writes})

    def test_a_worker_without_a_mailbox_is_named_until_it_is_enrolled_again_and_its_removal_empties_that(self):
        self.workers = ("w1",)
        self.operator.enroll("w1")
        namespace = self.mailbox_namespace
        for hub in self.hubs:
            for kind in ("RoleBinding", "Role"):
                hub.cluster.objects(RBAC, kind, namespace).delete_all()
        agent = self.launch("w1")
        self.put_bundle(self.hub_a, "shop", config_map("image"))
        self.arrives("image", "1")
        self.bundles(self.hub_a).delete("shop")
        wait_for_value("what it reports as held", lambda: self.report(self.hub_a, "w1").get("held"), 1)
        self.assertTrue(agent.hub("hub-a")["mailboxError"])
        self.assertIn("mailbox", str(self.operator.rows()["w1"]["notes"]))
        for command in (["holds"], ["approve", "--all", "--yes"], ["pause", "--yes"], ["rescue", "hub-b", "--yes"]):
            self.assertRegex(self.fleet_command(*command, expect=1).stderr, "w1: .*enroll", command)
        check = agent.command("check")
        self.assertEqual(check.returncode, 0, check.stdout)
        self.assertIn(namespace, check.stdout)

        del self.operator.contexts["w1"]
        self.fleet_command("enroll", "--rights-only")
        self.assertEqual(self.outcomes("pause"), {"w1": "executed"})
        self.assertEqual(self.holds(), {"w1 prune image"})
        self.assertNotIn(namespace, agent.command("check").stdout)
        self.enroll_on_hubs("w1", out="w1")
        self.assertEqual(self.outcomes("resume"), {"w1": "executed"})

        self.mailbox(self.hub_a, "Secret").apply("w1.rescue")
        self.operator.add_context("w1")
        self.fleet_command("remove", "w1", "--yes")
        kinds = ("v1", "ConfigMap"), ("v1", "Secret"), (RBAC, "Role"), (RBAC, "RoleBinding")
        left = [name for hub in self.hubs for kind in kinds for name in hub.cluster.objects(*kind, namespace).names()]
        self.assertEqual(left, [])
