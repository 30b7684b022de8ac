"""A fleet whose standby has missed changes, and an operator who has nothing but the hubs."""

import base64
import gzip
import json
import os

import yaml
from apps import BUNDLE, AppsTest
from bundles import config_map
from fleets import REPORT, FleetTest

from tools.lab import keeps_value, wait_for_value


def encoded(content):
    return base64.b64encode(content if isinstance(content, bytes) else content.encode()).decode()


def authored(source):
    """What people wrote of an object, which a rescue must bring back."""
    content = {key: value for key, value in source.items() if key != "metadata"}
    return {**content, **{key: source["metadata"].get(key, {}) for key in ("labels", "annotations")}}


class RemoteTest(FleetTest):
    @property
    def mailbox_namespace(self):
        return f"{self.operator.namespace}-hubtether"

    def mailbox(self, hub, kind="ConfigMap"):
        return hub.cluster.objects("v1", kind, self.mailbox_namespace)

    def inbox(self, hub, worker):
        return (self.mailbox(hub).get(f"{worker}.requests") or {}).get("data", {})

    def report(self, hub, worker):
        lease = self.operator.reports(hub)[f"hubtether-{worker}"]
        return json.loads(lease["metadata"].get("annotations", {}).get(REPORT, "{}"))

    def holds(self, *options):
        """Each as "w1 change image"."""
        holds = json.loads(self.operator.run("holds", "-o", "json", *options).stdout)["holds"]
        return {f"{each['worker']} {each['action']} {each['object'].split('/')[-1]}" for each in holds}

    def wait_for_holds(self, *expected):
        wait_for_value("the holds", self.holds, set(expected))

    def rescue(self, *options, expect=0):
        return self.fleet_json("rescue", "hub-b", "--yes", *options, expect=expect)

    def restored(self, result):
        """The action, by the source's name."""
        return {each["source"].split("/")[-1]: each["action"] for each in result["sources"] if each["restored"]}

    def refused(self, result):
        """The problem, by the name of the source or the object."""
        named = [(each["source"], each["problem"]) for each in result["sources"] if not each["restored"]]
        named += [(each["object"], each["problem"]) for each in result["losses"]]
        return {name.split("/")[-1]: problem for name, problem in named}

    def assert_nothing_handed_in_stays(self, *workers):
        self.assertEqual(self.mailbox(self.hub_b, "Secret").names(), set())
        self.assertEqual([self.inbox(self.hub_b, worker) for worker in workers], [{}] * len(workers))

    def user_on(self, cluster, worker):
        enrolled = self.enrolled_objects(cluster, worker)
        (user,) = [f"system:serviceaccount:{ns}:{name}" for kind, ns, name in enrolled if kind == "ServiceAccount"]
        return user

    def audit_of(self, worker):
        """What its agent asks of the worker's API server from now on."""
        return self.worker.cluster.audit(self.user_on(self.worker.cluster, worker))

    def kept_on(self, worker):
        """The size of the kept sources in each Secret that has any."""
        sizes = {}
        for secret in self.worker.cluster.objects("v1", "Secret", self.operator.home_of(worker)).items():
            pieces = [text for key, text in secret.get("data", {}).items() if key.startswith("_kept.")]
            if pieces or secret["metadata"]["name"].startswith("hubtether-kept-"):
                sizes[secret["metadata"]["name"]] = sum(len(base64.b64decode(text)) for text in pieces)
        return sizes


class LossTest(RemoteTest, AppsTest):
    """Beside the shared bundles, each worker mirrors the ConfigMaps of a namespace of its own."""

    def setUp(self):
        super().setUp()
        self.add_mirror_rule("config", "ConfigMap")

    def add_mirror_rule(self, name, kind):
        places = {"namespace": self.operator.sources_of("${worker}"), "toNamespace": self.operator.apps_of("${worker}")}
        self.operator.fleet_file["sync"].append({"name": name, "mirror": {"apiVersion": "v1", "kind": kind, **places}})

    def sources(self, hub, worker, kind="ConfigMap"):
        return hub.cluster.objects("v1", kind, self.operator.sources_of(worker))

    def put_heavy_bundle(self, name, size, value="1"):
        """On hub-a: one small ConfigMap, and a comment of `size` bytes that no compression shrinks."""
        text = f"# {encoded(os.urandom(size))}\n{yaml.safe_dump(config_map(name, value))}"
        files = {"all.yaml.gz": encoded(gzip.compress(text.encode(), 1))}
        self.bundles(self.hub_a).apply(name, metadata={"labels": {BUNDLE: "true"}}, binaryData=files)

    def everywhere(self, name, value):
        self.arrives(name, *[value] * len(self.workers))

    def stays(self, name, *values):
        keeps_value(name, lambda: self.values(name), list(values), 1.5)

    def let_hub_b_miss_a_release(self):
        """The bundle "shop" has the ConfigMap "image", which is v1 on hub-b, and v2 on hub-a and the workers."""
        for hub in self.hubs:
            self.put_bundle(hub, "shop", config_map("image", "v1"))
        self.everywhere("image", "v1")
        self.put_bundle(self.hub_a, "shop", config_map("image", "v2"))
        self.everywhere("image", "v2")

    def lose_hub_a(self):
        self.hub_a.relay.cut()
        self.fleet_command("promote", "hub-b", "--yes", "--force")

    def restart(self, worker, hub="hub-b", *, killed=False):
        agent = self.agents[worker]
        if killed:
            agent.kill()
            # Spares the test the wait for the Lease to run out.
            self.worker.cluster.objects("coordination.k8s.io/v1", "Lease", self.operator.home_of(worker)).delete_all()
        agent.restart()
        self.wait_until_following(worker, hub)

    def wait_until_following(self, worker, hub):
        self.agents[worker].wait_for_phase("Following", hub)
        wait_for_value(f"{worker}'s report", lambda: self.reported_hub(worker), hub)

    def reported_hub(self, worker):
        row = self.operator.rows()[worker]
        return None if row["silent"] else row["active"]

    def assert_same_bundles(self):
        stored = [self.bundles(hub).items() for hub in self.hubs]
        active, standby = ({each["metadata"]["name"]: authored(each) for each in items} for items in stored)
        # Without a diff, which takes minutes for large files.
        self.assertEqual([name for name in {*active, *standby} if active.get(name) != standby.get(name)], [])
