"""What the last release stored and wrote opens whole in this version.

Each test starts from what that release really left on the clusters, in tests/data/upgrade. The stories that led there
are in tests/upgrade, which runs the same tests after the release itself.
"""

import json

from bundles import RBAC, job, manifest, web
from hive import HiveTest
from kubeslice import KubeSliceTest

from tools import REPOSITORY
from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, snapshot, wait_for_value, wait_until
from tools.lab.scenario import RECORD_NAME

MARK = "hubtether.io/"
MANY = [f"many-{index}" for index in range(12)]


def holds_of(agent):
    result = agent.command("holds", "-o", "json")
    assert result.returncode == 0, result
    return {hold["object"].rpartition(" ")[2].rpartition("/")[2]: hold for hold in json.loads(result.stdout)["holds"]}


def reasons(agent):
    """By the name of the object: what is held back, and why."""
    return {name: (hold["action"], hold["reason"]) for name, hold in holds_of(agent).items()}


def marks_of(item):
    both = item["metadata"].get("labels", {}) | item["metadata"].get("annotations", {})
    return {key: value for key, value in both.items() if key.startswith(MARK)}


class UpgradeTest(EndToEndTest):
    """Digests cover namespaces, so each class has one test, and a scenario with a name of its own."""

    def leave_as_the_release_did(self):
        snapshot.restore(self.scenario, REPOSITORY / f"tests/data/upgrade/{self.scenario.name}.json")

    def upgrade(self):
        self.audit = self.worker.audit()
        agent = self.start_agent()
        agent.wait_until_settled(timeout=60)
        return agent

    def run_command(self, agent, *arguments, expect=0):
        result = agent.command(*arguments)
        self.assertEqual(result.returncode, expect, result)

    def written(self):
        """The names of the objects that have been written since the upgrade."""
        requests = self.audit.requests()
        return {each.name for each in requests if each.is_write and each.namespace != self.worker.home}


class Holds(UpgradeTest):
    """The worker has failed over to a hub-b that was behind, and something is held for each reason that there is."""

    scenario_name = "upgrade-holds"
    HELD = {
        "image": ("change", "rollback"),
        "gone": ("create", "rollback"),
        "password": ("change", "rollback"),
        "revoked": ("create", "rollback"),
        "recent": ("prune", "missing"),  # hub-b never had it.
        "upgrade-holds-shop": ("prune", "cascading"),
        **dict.fromkeys(MANY, ("prune", "mass")),
    }
    OF_SECRETS = {"password", "steady", "from-a-secret", "login", "upgrade-holds-shop"}

    def setUp(self):
        super().setUp()
        self.config["prune"] = {"maxPercent": 90}  # So that one rule loses too many, and not all rules together.
        self.config["sync"] += [
            self.scenario.mirror_rule("many", "v1", "ConfigMap", labelSelector="many=yes"),
            self.scenario.mirror_rule("secrets", "v1", "Secret", labelSelector="ship=yes"),
            {"name": "apps", "bundle": {"kind": "Secret", "toNamespace": self.worker.namespace}},
        ]

    def leave_as_the_release_did(self):
        """The state has the resource version of hub-b's promotion, which no restore can keep."""
        super().leave_as_the_release_did()
        state = self.worker.stored_state()
        state["rollback"]["promoted"]["version"] = int(self.hub_b.records[RECORD_NAME]["metadata"]["resourceVersion"])
        self.worker.home_config_maps.merge("hubtether-state", data={"state.json": json.dumps(state)})

    def objects(self):
        shop = self.fleet.worker.objects("v1", "Namespace")[f"{self.scenario.name}-shop"]
        found = [shop, *self.worker.config_maps.items(), *self.worker.secrets.items()]
        return {each["metadata"]["name"]: each for each in found}

    def contents(self):
        return {name: (each["metadata"]["uid"], each.get("data")) for name, each in self.objects().items()}

    def digests(self):
        return {name: marks_of(each).get(f"{MARK}digest") for name, each in self.objects().items()}

    def test_they_go_on_without_timers_and_can_be_ended_and_no_content_changes(self):
        self.leave_as_the_release_did()
        contents, state, digests = self.contents(), self.worker.stored_state(), self.digests()
        self.config["prune"]["hold"] = "1s"  # The release had counted more than that for "recent".
        agent = self.upgrade()

        wait_for_value("the marks of the disowned object", lambda: marks_of(self.objects()["theirs"]), {})
        wait_for_value("the holds", lambda: reasons(agent), self.HELD)
        keeps_value("the worker's objects", self.contents, contents)
        self.assertEqual(self.written() - self.OF_SECRETS, {"theirs"})
        self.assertEqual(agent.phase(), ("Following", "hub-b"))
        self.assertEqual({hold.get("secondsLeft") for hold in holds_of(agent).values()}, {None})
        for name in ("steady", "login", "from-a-secret"):  # The release's digests had no key.
            wait_until(f"a new digest on {name}", lambda: self.digests()[name] not in (digests[name], None))

        agent.restart()
        agent.wait_until_settled()
        wait_for_value("the holds", lambda: reasons(agent), self.HELD)
        self.assertEqual(self.contents(), contents)
        stored = self.worker.stored_state()
        del stored["serving"]["latest"]  # New in this format.
        for part in ("election", "serving", "switches"):
            self.assertEqual(stored[part], state[part])

        self.hub_b.secrets.merge("password", stringData={"value": "new"})
        wait_for_value("the holds", lambda: reasons(agent).keys(), self.HELD.keys() - {"password"})
        self.assertEqual(self.contents(), contents)
        self.run_command(agent, "approve", "--rule", "many")
        self.run_command(agent, "approve", "configmap/image", "configmap/recent")
        self.assertEqual(self.worker.config_maps.names(), {"origin", "image", "same", "theirs", "from-a-secret"})
        self.assertEqual(self.worker.value("image"), "v0")

        self.hub_b.relay.cut()
        agent.wait_for_phase("Searching")
        agent.wait_for_verdict("hub-a", "Superseded")


class Evidence(UpgradeTest):
    """The worker follows hub-a. hub-b is behind, and is promoted only after the upgrade."""

    scenario_name = "upgrade-evidence"

    def setUp(self):
        super().setUp()
        self.config["sync"].append(self.scenario.mirror_rule("secrets", "v1", "Secret", labelSelector="ship=yes"))

    def test_what_the_release_knew_to_be_older_or_wrote_last_is_held(self):
        self.leave_as_the_release_did()
        agent = self.upgrade()
        self.hub_a.put("same", "2")
        self.worker.wait_for("same", "2")
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        held = {name: Holds.HELD[name] for name in ("image", "gone", "password", "revoked", "recent")}
        wait_for_value("the holds", lambda: reasons(agent), held | {"same": ("change", "rollback")})


class Workloads(UpgradeTest):
    scenario_name = "upgrade-workloads"

    def setUp(self):
        super().setUp()
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
        token = {"name": "kube-api-access-x7k2p"}  # As the hub's admission adds it.
        main = {"name": "main", "image": "main", "volumeMounts": [{**token, "mountPath": "/var/run/secrets"}]}
        volume = {**token, "projected": {"sources": [{"configMap": {"name": "kube-root-ca.crt"}}]}}
        pod = {"nodeName": "on-the-hub", "containers": [main], "volumes": [volume]}
        self.sources = [
            web(replicas=2),
            job("migrate:1", ttlSecondsAfterFinished=60),
            manifest("v1", "Service", "web", spec={"ports": [{"port": 80}]}),
            manifest("v1", "ServiceAccount", "default", imagePullSecrets=[{"name": "registry"}]),
            manifest("v1", "PersistentVolumeClaim", "data", spec=claim),
            manifest(f"{RBAC}/v1", "RoleBinding", "crew", roleRef=role),
            manifest("v1", "Pod", "placed", spec=pod),
        ]
        self.config["sync"] = []
        for each in self.sources:
            group, kind = each["apiVersion"].rpartition("/")[0], each["kind"]
            rule = self.scenario.mirror_rule(kind.lower(), each["apiVersion"], kind, labelSelector="ship=yes")
            self.config["sync"].append(rule)
            self.hub_a.grant(allow("get list watch", f"{kind.lower()}s", group))

    def test_nothing_is_rewritten_and_no_job_runs_again(self):
        self.leave_as_the_release_did()
        agent = self.upgrade()
        agent.wait_for_count("synced", len(self.sources))
        self.worker.objects("batch/v1", "Job").delete("migrate")  # As its TTL would.
        agent.restart()
        agent.wait_until_settled()
        keeps_value("the objects written", self.written, set())
        self.assertEqual(agent.count("synced"), len(self.sources))


class Nulls(UpgradeTest):
    """The release hashed a manifest's nulls. hub-b is behind, and is followed."""

    scenario_name = "upgrade-nulls"

    def setUp(self):
        super().setUp()
        self.config["sync"] = [{"name": "apps", "bundle": {"toNamespace": self.worker.namespace}}]
        self.jobs, self.deployments = self.worker.objects("batch/v1", "Job"), self.worker.objects("apps/v1", "Deployment")

    def put_bundle(self, hub, image):
        manifests = [web(container={"image": image}), job("migrate:1", ttlSecondsAfterFinished=60)]
        for each in manifests:
            each["spec"]["template"].setdefault("metadata", {})["creationTimestamp"] = None
        data = {f"{each['kind']}.json": json.dumps(each) for each in manifests}
        hub.config_maps.apply("shop", metadata={"labels": {f"{MARK}bundle": "true"}}, data=data)

    def test_older_content_stays_held_and_no_job_runs_again(self):
        self.leave_as_the_release_did()
        spec = self.deployments["web"]["spec"]
        agent = self.upgrade()
        wait_for_value("the holds", lambda: reasons(agent), {"web": ("change", "rollback")})
        self.put_bundle(self.hub_b, "web:2")
        wait_for_value("the holds", lambda: reasons(agent), {})
        agent.wait_until_settled()
        self.assertEqual((self.deployments["web"]["spec"], self.jobs.names()), (spec, set()))


class SyncSets(UpgradeTest, HiveTest):
    scenario_name = "upgrade-syncsets"

    def test_nothing_is_rewritten_and_only_what_a_sync_set_dropped_meanwhile_is_pruned(self):
        self.leave_as_the_release_did()
        # No set names a Secret any more, so only the stored kinds lead to the copy.
        for name in ("synced", "upserted"):
            self.hive.sets.delete(name)
        self.upgrade()
        wait_for_value("the Secrets", self.worker.secrets.names, set())
        self.hive.wait_for_results(base="Success")
        self.worker.keeps("kept", "1")
        self.assertEqual(self.written() - {"kept"}, {"copy"})


class KubeSlice(UpgradeTest, KubeSliceTest):
    scenario_name = "upgrade-kubeslice"

    def test_nothing_is_rewritten_but_the_marks_of_the_key(self):
        self.leave_as_the_release_did()
        key = f"{self.gateway}-1"
        uids, data, hub_audit = self.uids(), self.keys[key]["data"], self.hub_a.audit()
        agent = self.upgrade()
        self.wait_for_sync()
        keeps_value("the objects written", lambda: self.written() - {key}, set())
        self.assertEqual((self.uids(), self.keys[key]["data"]), (uids, data))
        # The agent also reports other tests' exports and namespaces, which come and go.
        own = self.export_config, self.project.slice_config
        self.assertEqual([each for each in hub_audit.writes() if each.endswith(own)], [])
        self.assertEqual(agent.status()["switches"], [])
