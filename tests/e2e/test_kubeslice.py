"""The kubeslice rule on real API servers. What each field maps to is the unit tests' business."""

import os
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import yaml
from kubeslice import (
    CLUSTER,
    EXAMPLE,
    GATEWAY_FINALIZER,
    IMPORT_FINALIZER,
    NETWORKING,
    SLICE_FINALIZER,
    SYSTEM,
    WORKER,
    KubeSliceTest,
    cluster_definition_without_ha,
    definition,
    encoded,
    field,
    having,
    wait_for_field,
    wait_for_value,
    wait_until,
)

from tools.e2e.case import exclusive
from tools.lab import (
    RELOCATE,
    Agent,
    custom_resource_definition,
    keeps_value,
    repeatedly,
    run_hubtether,
)
from tools.lab.programs import hubtether


class Sync(KubeSliceTest):
    def test_hub_changes_arrive_beside_the_data_planes_status(self):
        self.project.put_everything()
        agent = self.start_synced()
        owner = field(self.gateways, self.gateway, "metadata", "ownerReferences")[0]
        self.assertEqual(owner["uid"], field(self.slices, self.slice, "metadata", "uid"))

        self.slices.merge_status(self.slice, dnsIP="10.96.0.53", applicationNamespaces=["shop"])
        self.gateways.merge_status(self.gateway, config={"sliceGatewayIntermediateDeployments": ["next"]})
        self.imports.merge_status("db", importStatus="READY")
        self.project.put_slice(ceiling=2000)
        self.project.put_gateway(port=30002)
        self.project.put_import(address="10.1.2.4")
        self.wait_for_sync(2000, 30002, "10.1.2.4")

        self.assertEqual(field(self.slices, self.slice, "status", "dnsIP"), "10.96.0.53")
        config = field(self.gateways, self.gateway, "status", "config")
        self.assertEqual(config["sliceGatewayIntermediateDeployments"], ["next"])
        self.assertEqual(field(self.imports, "db", "status", "importStatus"), "READY")
        onboarded = "status", "onboardedAppNamespaces"
        wait_for_field(self.project.slices, self.project.slice_config, *onboarded, value=[{"name": "shop"}])
        agent.wait_for_count("failed", 0)

    def test_drift_is_repaired(self):
        self.project.put_everything()
        self.start_synced()
        self.slices.merge_status(self.slice, sliceConfig={"qosProfileDetails": {"bandwidthCeilingKbps": 1}})
        self.imports.delete("db")
        self.keys.delete(f"{self.gateway}-1")
        self.wait_for_sync()
        wait_for_field(self.keys, f"{self.gateway}-1", "data", value=encoded("one"))

    def test_an_old_key_stays_until_the_stock_worker_or_its_gateway_is_done_with_it(self):
        def keys():
            found = self.keys.items(labelSelector=f"kubeslice.io/slice-gw={self.gateway}")
            return {secret["metadata"]["name"].rpartition("-")[2]: secret["data"] for secret in found}

        self.project.put_everything()
        agent = self.start_synced()
        self.project.issue_key(2, "two")
        wait_for_value("the keys", keys, {"1": encoded("one"), "2": encoded("two")})
        self.project.issue_key(3, "three")
        wait_until("the third key", lambda: "3" in keys())
        agent.wait_until_settled()
        self.keys.delete(f"{self.gateway}-1")
        keeps_value("the keys", keys, {"2": encoded("two"), "3": encoded("three")})
        agent.wait_for_count("failed", 0)

        self.project.gateways.delete(self.gateway)
        wait_for_value("the gateway and its keys", lambda: (self.gateways.get(self.gateway), keys()), (None, {}))

    def test_an_old_key_that_loses_its_label_gets_it_back(self):
        def assert_restored():
            keeps_value("the key", lambda: field(self.keys, old_key, "metadata", "uid"), uid)
            wait_for_field(self.keys, old_key, "metadata", "labels", label, value=self.gateway)
            self.assertEqual(field(self.keys, old_key, "data"), encoded("one"))

        old_key, label = f"{self.gateway}-1", "kubeslice.io/slice-gw"
        self.project.put_everything()
        agent = self.start_synced()
        self.project.issue_key(2, "two")
        wait_for_field(self.keys, f"{self.gateway}-2", "data", value=encoded("two"))
        uid = field(self.keys, old_key, "metadata", "uid")
        self.keys.merge(old_key, metadata={"labels": {label: None}})
        assert_restored()

        agent.stop()
        self.keys.merge(old_key, metadata={"labels": {label: None}})
        agent.start()
        assert_restored()

    def test_sources_that_a_list_shows_terminating_are_held(self):
        self.config["prune"]["hold"] = "1h"
        self.project.put_everything(finalizers=["example.com/slow"])
        self.put_export()
        self.exports.merge("web", metadata={"finalizers": ["example.com/slow"]})
        agent = self.start_synced()
        wait_for_value("the export", lambda: self.exported(self.project), ["10.1.1.5"])
        before = self.uids(), ["10.1.1.5"]
        agent.stop()
        self.project.slices.delete(self.project.slice_config)
        self.project.gateways.delete(self.gateway)
        self.project.imports.delete("db")
        self.exports.delete("web")
        self.addCleanup(self.exports.merge, "web", metadata={"finalizers": None})
        agent.start()
        wait_until("the slice, the gateway, its key, the import and the export", lambda: agent.count("held") >= 5)
        keeps_value("the uids and the export", lambda: (self.uids(), self.exported(self.project)), before)

    def test_an_export_waits_until_its_namespace_is_on_the_slice(self):
        self.project.put_everything()
        self.put_export(onboarded=False)
        self.start_synced()
        self.onboard("another")
        keeps_value("the hub's copy", lambda: self.project.exports.get(self.export_config), None)
        self.onboard("another", self.worker.namespace)
        wait_for_value("the export", lambda: self.exported(self.project), ["10.1.1.5"])

    def test_an_import_creates_the_vpc_access_namespace(self):
        self.project.apps = f"{self.slice}-vpc-access-gw-system"
        self.project.put_everything()
        self.imports = self.worker.cluster.objects(self.imports.api_version, self.imports.kind, self.project.apps)
        self.start_synced()

    def test_a_refused_list_deletes_nothing_and_stops_nothing_else(self):
        self.project.put_everything()
        agent = self.start_synced()
        before = self.uids()
        agent.stop()
        self.project.grant_role("workersliceconfigs")
        self.project.put_slice(ceiling=2000)
        agent.start()
        wait_for_value("the ceiling", self.ceiling, 2000)
        wait_until("the refusal to show", lambda: "workerslicegateways" in str(agent.rule("slices")))
        keeps_value("the uids", self.uids, before)


class Failover(KubeSliceTest):
    def test_a_switch_costs_the_worker_no_write_and_tells_the_new_hub_what_it_missed(self):
        self.project.put_everything()
        self.standby.put_everything(labels={"ha.kubeslice.io/synced-from": "hub-a"})
        self.put_export()
        standby_audit = self.hub_b.audit()
        agent = self.start_synced()
        self.slices.merge_status(self.slice, appPods=[{"podName": "web-0"}])
        pods = self.project.slice_config, "status", "connectedAppPods"
        wait_for_field(self.project.slices, *pods, value=[{"podName": "web-0"}])
        wait_for_value("the export", lambda: self.exported(self.project), ["10.1.1.5"])
        reasons = {"ControllerConnected": "Connected", "ControllerEndpointSynced": "EndpointUpToDate"}
        wait_for_value("the conditions", self.project.reasons, reasons)
        self.assertEqual(standby_audit.writes(), [])

        audit = self.worker.audit()
        self.hub_b.promote(at=60)
        agent.wait_for_phase("Following", "hub-b")
        wait_for_value("the export", lambda: self.exported(self.standby), ["10.1.1.5"])
        wait_for_field(self.standby.slices, *pods, value=[{"podName": "web-0"}])
        reasons["ControllerConnected"] = "ReconnectedAfterFailover"
        wait_for_value("the conditions", self.standby.reasons, reasons)
        self.assertEqual(self.standby.status("activeController"), self.hub_b.claim(at=60))
        keeps_value("the writes", lambda: audit.writes(SYSTEM) + audit.writes(self.worker.namespace), [])

        self.exports.delete("web")
        wait_for_value("the export", lambda: self.standby.exports.get(self.export_config), None)
        self.assertEqual(self.exported(self.project), ["10.1.1.5"])

    def test_a_lagging_standby_deletes_nothing_at_once(self):
        self.config["prune"]["hold"] = "1h"
        self.project.put_everything()
        self.standby.put_slice(ceiling=2000)
        agent = self.start_synced()
        before = self.uids()
        self.hub_b.promote(at=60)
        wait_for_value("the ceiling", self.ceiling, 2000)
        wait_until("the gateway, its key and the import to be held", lambda: agent.count("held") >= 3)
        keeps_value("the uids", self.uids, before)


class Takeover(KubeSliceTest):
    def write_as_the_stock_worker(self, finalizers=()):
        self.slices.create(self.slice, metadata={"finalizers": finalizers}, spec={})
        config = {"sliceId": "", "sliceDisplayName": self.slice, "sliceType": "Application"}
        self.slices.merge_status(self.slice, sliceConfig={**config, "sliceSubnet": "10.7.0.0/16"}, dnsIP="10.96.0.53")
        self.gateways.create(self.gateway, spec={"sliceName": self.slice})
        labels = {"kubeslice.io/slice-gw": self.gateway}
        self.keys.create(f"{self.gateway}-1", metadata={"labels": labels}, data=encoded("in use"))
        spec = {"slice": self.slice, "dnsName": "db", "ports": [], "aliases": ["dropped.example"]}
        self.imports.create("db", spec=spec)

    def delete_sources(self):
        self.project.slices.delete(self.project.slice_config)
        self.project.gateways.delete(self.gateway)
        self.project.imports.delete("db")

    def put_sources_with_finalizers(self):
        self.project.issue_key(1, "one")
        self.project.put_slice(finalizers=[SLICE_FINALIZER, "example.com/other"])
        self.project.put_gateway(finalizers=[GATEWAY_FINALIZER])
        self.project.put_import(finalizers=[IMPORT_FINALIZER])

    def finalizers(self):
        sources = self.project.slices.items() + self.project.gateways.items() + self.project.imports.items()
        return [name for source in sources for name in source["metadata"].get("finalizers", [])]

    def test_the_stock_workers_objects_are_adopted_in_place(self):
        self.write_as_the_stock_worker(finalizers=["networking.kubeslice.io/slice-finalizer"])
        self.put_export()
        stale = {"serviceName": "web", "sourceCluster": CLUSTER, "sliceName": self.slice}
        exported = self.project.exports.create(self.export_config, metadata={"finalizers": ["a.b/hub"]}, spec=stale)
        before = self.uids()
        self.project.put_everything()
        self.start_synced()

        self.assertEqual(self.uids(), before)
        adopted = self.slices[self.slice]
        self.assertEqual(adopted["metadata"]["finalizers"], ["networking.kubeslice.io/slice-finalizer"])
        self.assertEqual(adopted["status"]["sliceConfig"]["sliceSubnet"], "10.7.0.0/16")
        self.assertEqual(adopted["status"]["dnsIP"], "10.96.0.53")
        self.assertEqual(field(self.keys, f"{self.gateway}-1", "data"), encoded("in use"))
        wait_for_field(self.imports, "db", "spec", "aliases", value=None)
        wait_for_value("the export", lambda: self.exported(self.project), ["10.1.1.5"])
        metadata = field(self.project.exports, self.export_config, "metadata")
        self.assertEqual((metadata["uid"], metadata["finalizers"]), (exported["metadata"]["uid"], ["a.b/hub"]))

    def test_a_deletion_that_the_stock_worker_left_undone_is_finished(self):
        self.config["prune"]["hold"] = "1h"  # The hub waits for this deletion, so it is not held.
        self.write_as_the_stock_worker()
        self.put_sources_with_finalizers()
        self.delete_sources()
        self.start_agent()
        wait_for_value("the finalizers", self.finalizers, ["example.com/other"])
        self.assertEqual(self.uids(), [None] * 4)

    def test_a_freeze_holds_back_both_the_clean_up_and_the_finalizers(self):
        self.put_sources_with_finalizers()
        agent = self.start_synced()
        before = self.uids(), self.finalizers()
        self.hub_a.freeze()
        self.delete_sources()
        agent.wait_for_phase("Frozen", "hub-a")
        keeps_value("the uids and finalizers", lambda: (self.uids(), self.finalizers()), before)
        self.hub_a.thaw()
        wait_for_value("the finalizers", self.finalizers, ["example.com/other"])
        self.assertEqual(self.uids(), [None] * 4)

    def test_a_relocating_source_leaves_its_objects_behind(self):
        self.project.put_everything()
        self.start_synced()
        before = self.uids()
        self.project.put_slice(ceiling=2000, annotations={RELOCATE: "move/outgoing"})
        self.project.put_import(address="10.1.2.4")
        self.wait_for_sync(address="10.1.2.4")
        self.project.slices.delete(self.project.slice_config)
        keeps_value("the uids and the ceiling", lambda: (self.uids(), self.ceiling()), (before, 1000))


class AgentWithoutConfig(Agent):
    def launch(self):
        sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        env = {**sanitizers, **self.env, "HUBTETHER_LISTEN": self.config["listen"]}
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen([hubtether(), "run"], env=env, stdout=log, stderr=log)


class Configuration(KubeSliceTest):
    def stock_environment(self):
        env = {"CLUSTER_NAME": CLUSTER, "HUB_PROJECT_NAMESPACE": self.hub_a.namespace}
        env |= {"HUB_RESOLVE_INTERVAL": "250ms", "HUB_RESOLVE_TIMEOUT": "2s"}
        env |= {"KUBECONFIG": str(self.worker.kubeconfig), "POD_NAMESPACE": self.worker.home}
        for prefix, hub in zip(("HUB", "HUB_SECONDARY"), self.hubs):
            env[f"{prefix}_HOST_ENDPOINT"] = hub.endpoint
            env[f"{prefix}_TOKEN_FILE"] = str(hub.token_file)
            env[f"{prefix}_CA_FILE"] = str(hub.cluster.ca_file)
        return env

    def test_the_stock_workers_variables_stand_in_for_a_config_file(self):
        self.project.put_slice()
        self.standby.put_slice(ceiling=2000)
        agent = AgentWithoutConfig({}, self.scenario.folder, self.stock_environment())
        self.scenario.agents.append(agent)
        agent.start()
        agent.wait_for_phase("Following", "primary")
        wait_for_value("the ceiling", self.ceiling, 1000)
        self.hub_b.promote(at=60)
        agent.wait_for_phase("Following", "secondary")
        wait_for_value("the ceiling", self.ceiling, 2000)
        self.assertEqual(self.worker.leases.names(), {"hubtether"})

    def test_the_variables_take_every_form_that_the_stock_worker_takes(self):
        first, second = self.scenario.folder / "context.yaml", self.scenario.folder / "cluster.yaml"
        whole = yaml.safe_load(self.worker.kubeconfig.read_text())
        first.write_text(yaml.safe_dump({key: whole.pop(key) for key in ("contexts", "users")}))
        second.write_text(yaml.safe_dump(whole))
        env = self.stock_environment() | {"KUBECONFIG": f"{first}:{self.scenario.folder}/missing:{second}"}
        env["HUB_HOST_ENDPOINT"] = self.hub_a.relay.address
        env["EXCLUDED_NS"] = f"kube-system,{self.worker.namespace}"
        agent = AgentWithoutConfig({}, self.scenario.folder, env)
        self.scenario.agents.append(agent)
        agent.start()
        agent.wait_for_phase("Following", "primary")
        reported = {each["name"] for each in wait_until("the namespaces", lambda: self.project.status("namespaces"))}
        self.assertEqual(reported & {"default", "kube-system", self.worker.namespace}, {"default"})

    def test_a_bad_variable_is_named(self):
        result = run_hubtether("run", env={**self.stock_environment(), "HUB_RESOLVE_INTERVAL": "often"})
        self.assertEqual(result.returncode, 2)
        self.assertIn("HUB_RESOLVE_INTERVAL", result.stderr)

    def test_the_example_is_valid(self):
        for hub in self.hubs:
            (self.scenario.folder / hub.name).mkdir()
            (self.scenario.folder / hub.name / "ca.crt").symlink_to(hub.cluster.ca_file)
            (self.scenario.folder / hub.name / "token").symlink_to(hub.token_file)
        copy = self.scenario.folder / EXAMPLE.name
        copy.write_text(f"{EXAMPLE.read_text()}\nworker: {{kubeconfig: {self.worker.kubeconfig}}}\n")
        result = run_hubtether("check", "--offline", "--config", copy)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)


@exclusive
class WholeCluster(KubeSliceTest):
    """The Cluster's status reports every namespace and node, so these tests need the worker to themselves."""

    def install_network(self, cleanups):
        def add(api_version, kind, namespace, name, **fields):
            objects = self.worker.cluster.objects(api_version, kind, namespace)
            objects.create(name, **fields)
            cleanups.callback(objects.delete, name)
            return objects

        labels = {"app": "nsmgr"}
        pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "nsmgr"}]}}
        daemon_set = {"selector": {"matchLabels": labels}, "template": pod}
        add("apps/v1", "DaemonSet", SYSTEM, "nsmgr", metadata={"labels": labels}, spec=daemon_set)
        self.worker.cluster.objects("v1", "ServiceAccount", SYSTEM).apply("default")
        add("v1", "Pod", SYSTEM, "nsmgr", **pod).merge_status("nsmgr", phase="Running")
        prefixes = {"excluded_prefixes_output.yaml": "Prefixes:\n- 10.96.0.0/12\n"}
        add("v1", "ConfigMap", SYSTEM, "nsm-config", data=prefixes)
        nodes = add("v1", "Node", None, self.slice, metadata={"labels": {"kubeslice.io/node-type": "gateway"}})
        nodes.merge_status(self.slice, addresses=[{"type": "InternalIP", "address": "10.0.0.1"}])

    def use_only_the_printed_role(self):
        identity = self.worker.cluster.service_account(self.worker.namespace, "least")
        self.worker.cluster.write_kubeconfig(self.worker.kubeconfig, identity.token)
        printed = self.scenario.new_agent().command("manifests", "--user", identity.user)
        self.assertEqual(printed.returncode, 0, printed.stderr)
        for manifest in filter(None, yaml.safe_load_all(printed.stdout)):
            self.worker.cluster.api.apply(manifest)
        return identity

    def test_with_least_privilege_it_reports_the_cluster_and_then_writes_only_its_heartbeat(self):
        self.install_network(self.enterContext(ExitStack()))
        self.project.put_everything()
        self.put_export()
        worker_audit = self.worker.cluster.audit(self.use_only_the_printed_role().user)
        agent = self.start_synced()
        wait_for_value("the registration", lambda: self.project.status("registrationStatus"), "Registered")
        wait_for_value("the export", lambda: self.exported(self.project), ["10.1.1.5"])
        status = self.project.status()
        self.assertEqual((status["nodeIPs"], status["cniSubnet"]), (["10.0.0.1"], ["10.96.0.0/12"]))
        self.assertIn({"name": self.worker.namespace}, status["namespaces"])
        self.assertIn(
            {"component": "nsmgr", "componentHealthStatus": "Normal"}, status["clusterHealth"]["componentStatuses"]
        )
        agent.wait_until_settled()

        def writes():
            return hub_audit.writes() + worker_audit.writes(SYSTEM) + worker_audit.writes(self.worker.namespace)

        hub_audit = self.hub_a.audit()
        before = writes()
        almost_due = datetime.now(UTC) - timedelta(seconds=118)
        self.hub_a.records.merge_status(CLUSTER, clusterHealth={"lastUpdated": f"{almost_due:%Y-%m-%dT%H:%M:%SZ}"})
        after = [f"patch clusters/status {CLUSTER}", *before]
        wait_for_value("the writes", writes, after)
        keeps_value("the writes", writes, after, duration=1)
        heartbeat = datetime.fromisoformat(self.project.status("clusterHealth", "lastUpdated"))
        self.assertGreater(heartbeat - almost_due, timedelta(seconds=119))
        self.assertEqual([str(each) for each in worker_audit.requests() if each.status == 403], [])
        self.standby.put_everything()
        self.assertEqual(agent.command("check").returncode, 0)

    def test_it_does_not_take_turns_with_a_stock_worker_that_erases_the_conditions(self):
        def erase(_round):
            self.hub_a.records.merge_status(CLUSTER, conditions=None)

        def reports():  # One that was rendered before the last came back on the watch is refused, and is no turn.
            return sum(each.resource == "clusters/status" and each.status == 200 for each in audit.requests())

        agent = self.start_agent()
        wait_until("the conditions", self.project.reasons)
        agent.stop()
        recently = datetime.now(UTC) - timedelta(seconds=10)
        self.hub_a.records.merge_status(CLUSTER, clusterHealth={"lastUpdated": f"{recently:%Y-%m-%dT%H:%M:%SZ}"})
        erase(0)
        audit = self.hub_a.audit()
        with repeatedly(erase, 0.05):
            agent.start()
            wait_until("the first report", reports)
            agent.wait_until_settled()
            keeps_value("the reports", reports, reports())

    def test_a_gateway_routes_the_entire_slice_only_where_the_workers_schema_has_the_field(self):
        def install(cluster, group, kind, version, schema=None):
            self.addCleanup(cluster.install, definition(group, kind))
            cluster.install(custom_resource_definition(group, kind, [version], schema=schema))

        def wait_until_stored(kept, store):
            wait_until("the new schema", lambda: (flag in store()) == kept)

        def set_on_hub():
            return self.project.gateways.merge(self.gateway, spec={flag: True})["spec"]

        def set_on_worker():
            return self.gateways.merge_status("probe", config={flag: True})["status"]["config"]

        flag = "routeEntireSliceSubnet"
        self.project.put_everything()
        agent = self.start_synced()
        agent.stop()  # A watch that is open while a schema changes goes on with the old one for some seconds.
        self.gateways.create("probe", spec={})
        self.addCleanup(self.gateways.delete, "probe")
        known = field(self.gateways, self.gateway, "status", "config")
        config = {"type": "object", "properties": dict.fromkeys(known, {"x-kubernetes-preserve-unknown-fields": True})}
        install(self.worker.cluster, NETWORKING, "SliceGateway", "v1beta1", having(status=having(config=config)))
        wait_until_stored(False, set_on_worker)
        install(self.hub_a.cluster, WORKER, "WorkerSliceGateway", "v1alpha1")
        wait_until_stored(True, set_on_hub)
        audit = self.worker.audit()
        agent.start()
        wait_until("one attempt", lambda: audit.writes(SYSTEM))
        agent.wait_until_settled()
        audit = self.worker.audit()
        keeps_value("the writes", lambda: audit.writes(SYSTEM), [])

        install(self.worker.cluster, NETWORKING, "SliceGateway", "v1beta1")
        wait_until_stored(True, set_on_worker)
        agent.restart()
        wait_for_field(self.gateways, self.gateway, "status", "config", flag, value=True)
        self.project.gateways.merge(self.gateway, spec={flag: False})
        wait_for_field(self.gateways, self.gateway, "status", "config", flag, value=None)

    def test_a_hub_from_before_ha_is_followed_without_repeated_writes(self):
        for hub in self.hubs:
            hub.store_claim(None)
        self.hub_a.cluster.install(cluster_definition_without_ha())  # The lab's own returns when the test ends.
        wait_until(
            "the schema to drop conditions",
            lambda: "conditions" not in self.hub_a.records.merge_status(CLUSTER, conditions=[]).get("status", {}),
        )
        self.project.put_everything()
        agent = self.start_synced()
        wait_for_value("the registration", lambda: self.project.status("registrationStatus"), "Registered")
        agent.wait_until_settled()
        agent.wait_for_count("failed", 0)  # A report that was rendered from the record before is refused.
        keeps_value("the writes to the hub", self.hub_a.audit().writes, [])
        self.assertEqual(agent.count("failed"), 0)
