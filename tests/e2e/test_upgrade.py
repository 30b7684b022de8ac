"""What the last release stored and wrote opens whole in this version."""

from bundles import RBAC, job, manifest, web
from hive import HiveTest, patch_of
from kubeslice import SYSTEM, KubeSliceTest
from lagging import LaggingTest, wait_for_holds

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, wait_for_value, wait_until
from tools.lab.programs import hubtether, released_hubtether


def start_the_release(scenario):
    agent = scenario.new_agent()
    agent.program = released_hubtether()
    agent.start()
    return agent


def upgrade(agent):
    agent.stop()
    agent.program = hubtether()
    agent.start()
    agent.wait_until_settled()


class Mirror(EndToEndTest):
    def run_command(self, agent, *arguments):
        result = agent.command(*arguments)
        self.assertEqual(result.returncode, 0, result)

    def holds(self):
        """By reason: the stored ids, and the least time waited."""
        holds = {}
        for batch in self.worker.stored_state()["prune"]["holds"]:
            ids, waited = holds.get(batch["reason"], (set(), batch["waitedMs"]))
            ids |= {batch["objects"][start : start + 16] for start in range(0, len(batch["objects"]), 16)}
            holds[batch["reason"]] = ids, min(waited, batch["waitedMs"])
        return holds

    def test_the_election_the_holds_the_pin_and_the_marks(self):
        def summary():
            status = agent.status()
            return agent.phase(), status["switches"], status["pin"], agent.count("held"), agent.count("objects")

        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret"))
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            hub.put("origin", hub.name)
        self.hub_a.put("missing", "1")
        for index in range(12):
            self.hub_a.secrets.apply(f"one-of-many-{index}")
        agent = start_the_release(self.scenario)
        wait_for_value("the synced objects", lambda: agent.count("synced"), 14)
        self.hub_b.promote(at=60)
        agent.wait_for_count("held", 13)
        self.worker.wait_for("origin", "hub-b")
        self.worker.keeps("missing", "1", 1)  # Its timer runs until the pin stops it.
        self.run_command(agent, "pin", "hub-b")
        before = summary()
        agent.stop()
        holds, state = self.holds(), self.worker.stored_state()
        self.assertEqual({reason: len(ids) for reason, (ids, _) in holds.items()}, {"missing": 1, "mass": 12})
        self.assertGreater(holds["missing"][1], 0)

        audit = self.worker.audit()
        upgrade(agent)
        wait_for_value("(phase, switches, pin, held, objects)", summary, before)
        keeps_value("the writes", lambda: audit.writes(self.worker.namespace), [])
        agent.stop()
        self.assertEqual(self.holds(), holds)
        for part in ("election", "serving", "switches", "pin", "requests"):
            self.assertEqual(self.worker.stored_state()[part], state[part])

        agent.start()
        agent.wait_for_count("held", 13)
        self.run_command(agent, "unpin")
        self.run_command(agent, "approve", "--all")
        wait_for_value("the Secrets", self.worker.secrets.names, set())
        wait_for_value("the ConfigMaps", self.worker.config_maps.names, {"origin"})
        self.hub_b.relay.cut()
        agent.wait_for_phase("Searching")
        agent.wait_for_verdict("hub-a", "Superseded")


class RollbackGuard(LaggingTest):
    def test_it_guards_what_the_release_wrote(self):
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            hub.put("origin", hub.name)
        self.put_on_both("image", "v0")
        agent = start_the_release(self.scenario)
        agent.wait_for_count("synced", 2)
        upgrade(agent)
        self.change("image", "v1")
        self.fail_over()
        wait_for_holds(agent, image="change")

    def test_a_downgrade_keeps_the_prunes_held_and_forgets_the_rollbacks_and_the_pause(self):
        agent = self.fail_over_behind()
        self.run_command(agent, "pause")
        agent.stop()
        agent.program = released_hubtether()
        agent.start()
        wait_for_value("the worker's objects", self.values, {"image": "v0", "gone": "1", "recent": "1"})
        agent.wait_for_count("held", 1)
        upgrade(agent)
        wait_for_holds(agent, recent="prune")


class Workloads(EndToEndTest):
    def mirror(self, *objects):
        self.config["sync"] = []
        for each in objects:
            group, kind = each["apiVersion"].rpartition("/")[0], each["kind"]
            rule = self.scenario.mirror_rule(kind.lower(), each["apiVersion"], kind, labelSelector="ship=yes")
            self.config["sync"].append(rule)
            each["metadata"]["labels"] = {"ship": "yes"}
            self.hub_a.grant(allow("get list watch", f"{kind.lower()}s", group))
            self.hub_a.objects(each["apiVersion"], kind).create(each["metadata"]["name"], **each)

    def test_only_what_was_wrong_is_rewritten(self):
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
        token = {"name": "kube-api-access-x7k2p"}  # As the hub's admission adds it.
        main = {"name": "main", "image": "main", "volumeMounts": [{**token, "mountPath": "/var/run/secrets"}]}
        volume = {**token, "projected": {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}}
        pod = {"nodeName": "on-the-hub", "containers": [main], "volumes": [volume]}
        self.mirror(
            web(replicas=2),
            job("migrate:1", ttlSecondsAfterFinished=60),
            manifest("v1", "Service", "web", spec={"ports": [{"port": 80}]}),
            manifest("v1", "ServiceAccount", "default", imagePullSecrets=[{"name": "registry"}]),
            manifest("v1", "PersistentVolumeClaim", "data", spec=claim),
            manifest(f"{RBAC}/v1", "RoleBinding", "crew", roleRef=role),
            manifest("v1", "Pod", "placed", spec=pod),
        )
        self.scenario.make_hub_a_active()
        # As the hub's own controller does once there is a default class.
        claims = self.hub_a.objects("v1", "PersistentVolumeClaim")
        path, defaulted = f"{claims.path}/data?fieldManager=kube-controller-manager", {"storageClassName": "fast"}
        claims.client.request("PATCH", path, {"spec": defaulted}, "application/merge-patch+json")
        agent = start_the_release(self.scenario)
        wait_for_value("the synced objects", lambda: agent.count("synced"), 7)
        agent.stop()

        audit = self.worker.audit()
        upgrade(agent)
        wait_for_value("the synced objects", lambda: agent.count("synced"), 7)
        self.worker.objects("batch/v1", "Job").delete("migrate")  # As its TTL would.
        agent.restart()
        agent.wait_until_settled()
        # These two cannot lose the hub's node, volume and class in place, so they only get a new digest.
        rewritten = ["patch persistentvolumeclaims data", "patch pods placed"]
        keeps_value("the writes", lambda: sorted(audit.writes(self.worker.namespace)), rewritten)
        self.assertEqual(agent.count("synced"), 7)


class Publish(EndToEndTest):
    def test_nothing_is_rewritten_or_restarted_until_the_token_changes(self):
        def restarts():
            return deployments["operator"]["metadata"]["generation"] - 1

        labels = {"app": "operator"}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "operator"}]}}
        deployments = self.worker.objects("apps/v1", "Deployment")
        deployments.apply("operator", spec={"selector": {"matchLabels": labels}, "template": pod})
        secret = {"namespace": self.worker.namespace, "name": "hub"}
        self.config["publish"] = [{"secret": secret, "restart": ["deployment/operator"]}]
        self.scenario.make_hub_a_active()
        agent = start_the_release(self.scenario)
        wait_until("the Secret", lambda: self.worker.secrets.get("hub"))
        self.hub_b.promote(at=60)
        wait_for_value("the restarts", restarts, 1)
        agent.stop()

        audit = self.worker.audit()
        upgrade(agent)
        keeps_value("the writes", lambda: audit.writes(self.worker.namespace), [])
        draft = self.hub_b.token_file.with_suffix(".new")
        draft.write_text(self.fleet.hub_b.service_account(self.hub_b.namespace, "agent").token)
        draft.replace(self.hub_b.token_file)
        wait_for_value("the restarts", restarts, 2)


class SyncSets(HiveTest):
    def test_nothing_is_rewritten_and_only_what_a_sync_set_dropped_meanwhile_is_pruned(self):
        theirs = self.deployment("theirs")
        self.worker.cluster.api.apply(theirs)
        append = [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "-b"}]
        self.hub_a.secrets.apply("pull", data={"k": "b25l"})
        self.hive.put("base", self.config_map("x"), self.deployment("web"), patches=[patch_of(theirs, "json", append)])
        self.hive.put("synced", secretMappings=[self.secret_mapping("pull", "copy")])
        self.hive.put("upserted", self.config_map("kept"), resourceApplyMode="Upsert")
        agent = start_the_release(self.scenario)
        self.hive.wait_for_results(base="Success", synced="Success", upserted="Success")
        agent.stop()

        # No set names a Secret any more, so only the stored kinds lead to the copy.
        for name in ("synced", "upserted"):
            self.hive.sets.delete(name)
        audit = self.worker.audit()
        upgrade(agent)
        wait_for_value("the Secrets", self.worker.secrets.names, set())
        self.hive.wait_for_results(base="Success")
        self.worker.keeps("kept", "1")
        writes = [each for each in audit.writes(self.worker.namespace) if each != "patch configmaps kept"]
        self.assertEqual(writes, ["delete secrets copy"])


class KubeSlice(KubeSliceTest):
    def test_nothing_is_rewritten(self):
        self.project.put_everything()
        self.put_export()
        agent = start_the_release(self.scenario)
        self.wait_for_sync()
        wait_until("the export", lambda: self.exported(self.project))
        agent.wait_until_settled()
        agent.stop()

        worker_audit, hub_audit = self.worker.audit(), self.hub_a.audit()
        upgrade(agent)
        keeps_value("the writes", lambda: worker_audit.writes(SYSTEM) + worker_audit.writes(self.worker.namespace), [])
        # The agent also reports other tests' exports and namespaces, which come and go.
        own = self.export_config, self.project.slice_config
        self.assertEqual([each for each in hub_audit.writes() if each.endswith(own)], [])
        self.assertEqual(agent.status()["switches"], [])
