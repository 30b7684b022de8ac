"""The real upgrade, which `./dev upgrade` runs. $HUBTETHER_RELEASED plays a story, and this version takes over.

What each story leaves is saved in build/released, as a fixture for tests/data/upgrade.
"""

import base64
import os
from pathlib import Path

import test_upgrade as stored
import yaml
from bundles import config_map, container_of, manifest
from hive import GROUP, INTERNAL_GROUP, append, patch_of
from kubeslice import CONTROLLER, NETWORKING, WORKER
from publishing import publish_to_an_operator
from test_upgrade import MANY, reasons

from tools import REPOSITORY
from tools.lab import keeps_value, snapshot, wait_for_value, wait_until
from tools.lab.fault_proxy import Answer

RELEASE = Path(os.environ["HUBTETHER_RELEASED"]).absolute()
SAVED = REPOSITORY / "build/released"
COMMON_KINDS = [
    *(("v1", kind) for kind in ("Namespace", "ConfigMap", "Secret")),
    ("coordination.k8s.io/v1", "Lease"),
    (f"{CONTROLLER}/v1alpha1", "Cluster"),
]


def start_the_release(scenario):
    agent = scenario.new_agent()
    agent.program = RELEASE
    agent.start()
    return agent


class Played:
    """Plays story() in place of restoring its fixture."""

    kinds = []

    def leave_as_the_release_did(self):
        kinds = COMMON_KINDS + self.kinds
        set_up = snapshot.take(self.scenario, kinds)
        self.story().stop()
        left = [each for each in snapshot.take(self.scenario, kinds) if each not in set_up]
        SAVED.mkdir(parents=True, exist_ok=True)
        snapshot.save(self.scenario, left, SAVED / f"{self.scenario.name}.json")


class Lagging(Played):
    def put_secret(self, hub, name, value):
        hub.secrets.apply(name, metadata={"labels": {"ship": "yes"}}, stringData={"value": value})

    def secret(self, name):
        found = self.worker.secrets.get(name)
        return found and base64.b64decode(found["data"]["value"]).decode()

    def let_hub_b_fall_behind(self):
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            for name, value in (("origin", hub.name), ("image", "v0"), ("gone", "1"), ("same", "1")):
                hub.put(name, value)
            for name in ("password", "revoked", "steady"):
                self.put_secret(hub, name, "old")
        agent = start_the_release(self.scenario)
        self.worker.wait_for("origin", "hub-a")
        wait_until("the Secrets", lambda: self.worker.secrets.names() >= {"password", "revoked", "steady"})
        agent.wait_until_settled()

        for name, value in (("image", "v1"), ("image", "v2"), ("recent", "1")):
            self.hub_a.put(name, value)
            self.worker.wait_for(name, value)
        self.put_secret(self.hub_a, "password", "new")
        self.hub_a.config_maps.delete("gone")
        self.hub_a.secrets.delete("revoked")
        self.worker.wait_for("gone", None)
        wait_for_value("the Secrets", lambda: (self.secret("password"), self.secret("revoked")), ("new", None))
        return agent


class Evidence(Lagging, stored.Evidence):
    def story(self):
        return self.let_hub_b_fall_behind()


class Holds(Lagging, stored.Holds):
    def put_bundle(self, hub, name, *objects):
        metadata = {"labels": {"hubtether.io/bundle": "true"}}
        hub.secrets.apply(name, metadata=metadata, stringData={"all.yaml": yaml.safe_dump_all(objects)})

    def story(self):
        shop = manifest("v1", "Namespace", f"{self.scenario.name}-shop")
        login = manifest("v1", "Secret", "login", stringData={"value": "old"})
        for hub in self.hubs:
            self.put_bundle(hub, "app", config_map("from-a-secret"), login)
            self.put_bundle(hub, "shop", shop)
            for name in MANY:
                hub.config_maps.apply(name, metadata={"labels": {"many": "yes"}})
        self.hub_a.put("theirs", "1")
        proxy = self.intercept(self.worker)
        agent = self.let_hub_b_fall_behind()

        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")
        self.hub_b.secrets.delete("shop")
        wait_until("the Namespace's hold", lambda: shop["metadata"]["name"] in reasons(agent))
        self.hub_b.cluster.api.request("DELETE", f"{self.hub_b.config_maps.path}?labelSelector=many")
        wait_for_value("the holds", lambda: reasons(agent), self.HELD | {"theirs": ("prune", "missing")})

        proxy.intercept = lambda request: Answer.refusal(403, "Forbidden") if request.path.endswith("/theirs") else None
        self.run_command(agent, "disown", "configmap/theirs", expect=1)
        self.assertEqual(reasons(agent)["theirs"][1], "disowned")
        agent.stop()
        proxy.heal()
        return agent


class Workloads(Played, stored.Workloads):
    @property
    def kinds(self):
        return [(each["apiVersion"], each["kind"]) for each in self.sources]

    def story(self):
        for each in self.sources:
            each["metadata"]["labels"] = {"ship": "yes"}
            self.hub_a.objects(each["apiVersion"], each["kind"]).create(each["metadata"]["name"], **each)
        self.scenario.make_hub_a_active()
        # As the hub's own controller does once there is a default class.
        claims = self.hub_a.objects("v1", "PersistentVolumeClaim")
        path, defaulted = f"{claims.path}/data?fieldManager=kube-controller-manager", {"storageClassName": "fast"}
        claims.client.request("PATCH", path, {"spec": defaulted}, "application/merge-patch+json")
        agent = start_the_release(self.scenario)
        agent.wait_for_count("synced", len(self.sources))
        return agent


class Nulls(Played, stored.Nulls):
    kinds = [("apps/v1", "Deployment")]

    def story(self):
        self.scenario.make_hub_a_active()
        for hub in self.hubs:
            self.put_bundle(hub, "web:1")
        agent = start_the_release(self.scenario)
        agent.wait_for_count("synced", 2)
        self.jobs.delete("migrate")  # As its TTL would.
        self.put_bundle(self.hub_a, "web:2")
        wait_for_value("the image", lambda: container_of(self.deployments["web"])["image"], "web:2")
        self.hub_b.promote(at=60)
        wait_for_value("the holds", lambda: reasons(agent), {"web": ("change", "rollback")})
        return agent


class SyncSets(Played, stored.SyncSets):
    kinds = [("apps/v1", "Deployment"), (f"{GROUP}/v1", "SyncSet"), (f"{INTERNAL_GROUP}/v1alpha1", "ClusterSync")]

    def story(self):
        theirs = self.deployment("theirs")
        self.worker.cluster.api.apply(theirs)
        self.hub_a.secrets.apply("pull", data={"k": "b25l"})
        patches = [patch_of(theirs, "json", [append("-b")])]
        self.hive.put("base", self.config_map("x"), self.deployment("web"), patches=patches)
        self.hive.put("synced", secretMappings=[self.secret_mapping("pull", "copy")])
        self.hive.put("upserted", self.config_map("kept"), resourceApplyMode="Upsert")
        agent = start_the_release(self.scenario)
        self.hive.wait_for_results(base="Success", synced="Success", upserted="Success")
        return agent


class KubeSlice(Played, stored.KubeSlice):
    kinds = [
        *((f"{CONTROLLER}/v1alpha1", kind) for kind in ("VpnKeyRotation", "ServiceExportConfig")),
        *((f"{WORKER}/v1alpha1", f"Worker{kind}") for kind in ("SliceConfig", "SliceGateway", "ServiceImport")),
        *((f"{NETWORKING}/v1beta1", kind) for kind in ("Slice", "SliceGateway", "ServiceImport", "ServiceExport")),
    ]

    def story(self):
        self.project.put_everything()
        self.put_export()
        agent = start_the_release(self.scenario)
        self.wait_for_sync()
        wait_until("the export", lambda: self.exported(self.project))
        agent.wait_until_settled()
        return agent


class BeyondFixtures(stored.UpgradeTest):
    """A stored pin would run out, and what is published has the hub's address, CA and token in its digest."""

    def test_a_pin_goes_on(self):
        self.scenario.make_hub_a_active()
        released = start_the_release(self.scenario)
        released.wait_for_phase("Following", "hub-a")
        self.run_command(released, "pin", "hub-b")
        released.wait_for_phase("Following", "hub-b")
        pin = released.status()["pin"]
        released.stop()

        agent = self.upgrade()
        self.assertEqual((agent.phase(), agent.status()["pin"]), (("Following", "hub-b"), pin))
        self.run_command(agent, "unpin")
        agent.wait_for_phase("Following", "hub-a")

    def test_no_workload_is_restarted_until_the_published_token_changes(self):
        def restarts():
            return deployments["operator"]["metadata"]["generation"] - 1

        deployments = publish_to_an_operator(self)
        self.scenario.make_hub_a_active()
        released = start_the_release(self.scenario)
        wait_until("the Secret", lambda: self.worker.secrets.get("hub"))
        self.hub_b.promote(at=60)
        wait_for_value("the restarts", restarts, 1)
        released.stop()

        data = self.worker.secrets["hub"]["data"]
        self.upgrade()
        keeps_value("the objects written", lambda: self.written() - {"hub"}, set())
        self.assertEqual(self.worker.secrets["hub"]["data"], data)
        draft = self.hub_b.token_file.with_suffix(".new")
        draft.write_text(self.fleet.hub_b.service_account(self.hub_b.namespace, "agent").token)
        draft.replace(self.hub_b.token_file)
        wait_for_value("the restarts", restarts, 2)
