"""Hashes of Secrets are keyed, so whoever reads the marks or the state cannot test guesses of a password."""

import base64
import re

import yaml
from bundles import config_map, job
from hive import HiveTest
from kubeslice import encoded, field

from tools.lab import allow, wait_for_value, wait_until

KEY_SECRET = "hubtether-tokens"
SECRETS = ("mirrored", "mapped", "inline")


def pieces(text, length):
    return set(re.findall("." * length, text))


class SecretHashes(HiveTest):
    """Secrets arrive by `mirror` and by `syncSets`, and a Secret bundle ships the ConfigMap "shipped" and a Job."""

    def setUp(self):
        super().setUp()
        self.config["sync"] += [
            self.scenario.mirror_rule("plain", "v1", "ConfigMap", labelSelector="worker=worker-1"),
            self.scenario.mirror_rule("secrets", "v1", "Secret", labelSelector="worker=worker-1"),
            {"name": "apps", "bundle": {"kind": "Secret", "toNamespace": self.worker.namespace}},
        ]
        self.jobs = self.worker.objects("batch/v1", "Job")
        self.home_secrets = self.worker.cluster.objects("v1", "Secret", self.worker.home)

    def put(self, version):
        self.hub_a.put("plain", version)
        self.hub_a.secrets.apply("mirrored", metadata={"labels": {"worker": "worker-1"}}, data=encoded(version))
        self.hub_a.secrets.apply("source", data=encoded(version))
        inline = {**self.config_map("inline"), "kind": "Secret", "data": encoded(version)}
        self.hive.put("base", inline, secretMappings=[self.secret_mapping("source", "mapped")])
        text = yaml.safe_dump_all([config_map("shipped", version), job("migrate:1", ttlSecondsAfterFinished=60)])
        bundle = {"all.yaml": base64.b64encode(text.encode()).decode()}
        self.hub_a.secrets.apply("shop", metadata={"labels": {"hubtether.io/bundle": "true"}}, data=bundle)

    def wait_for(self, version):
        def values():
            secrets = [field(self.worker.secrets, name, "data") for name in SECRETS]
            return self.worker.value("plain"), self.worker.value("shipped"), secrets, self.jobs.names()

        wait_for_value("the worker", values, (version, version, [encoded(version)] * len(SECRETS), {"migrate"}))

    def ship(self, version):
        self.put(version)
        self.wait_for(version)

    def key(self):
        return field(self.home_secrets, KEY_SECRET, "data", "_hash-key")

    def hashes_on_a_new_worker(self):
        """By where they are kept, after a change and a deletion. Leaves the worker empty."""
        self.put("v1")
        agent = self.start_agent()
        self.wait_for("v1")
        self.ship("v2")
        hashes = {}
        for objects in (self.worker.config_maps, self.worker.secrets, self.jobs):
            for each in objects.items():
                marks = each["metadata"]["annotations"]
                older = pieces(marks.get("hubtether.io/replaced", ""), 8)
                hashes[each["metadata"]["name"]] = {marks["hubtether.io/digest"][:8], *older}
        self.hub_a.secrets.delete("mirrored")
        wait_for_value("the deleted Secret", lambda: self.worker.secrets.get("mirrored"), None)
        agent.stop()

        state = self.worker.stored_state()
        hashes["runs"] = pieces(state["jobRuns"], 16)
        # A tombstone has 18 characters that say whose it is, and then its contents.
        hashes["tombstones"] = pieces("".join(each[18:] for each in state["guard"]["tombstones"]), 8) - {"-" * 8}
        for objects in (self.worker.config_maps, self.worker.secrets, self.jobs):
            for name in objects.names():
                objects.delete(name)
        self.worker.home_config_maps.delete_all()
        self.home_secrets.delete_all()
        return hashes

    def test_two_workers_have_none_in_common(self):
        self.hub_b.secrets.apply("mirrored", metadata={"labels": {"worker": "worker-1"}}, data=encoded("v1"))
        first, second = self.hashes_on_a_new_worker(), self.hashes_on_a_new_worker()
        self.assertEqual(first.keys(), {"plain", "shipped", "migrate", "runs", "tombstones", *SECRETS})
        self.assertTrue(all(first.values()), first)
        common = {place: first[place] & second[place] for place in first if first[place] & second[place]}
        self.assertEqual(common, {"plain": first["plain"]})

    def test_the_key_is_stored_again_when_its_secret_is_deleted(self):
        agent = self.start_agent()
        self.ship("v1")
        agent.wait_until_settled()
        key, trail = wait_until("the key", self.key), self.worker.audit()
        self.home_secrets.delete(KEY_SECRET)
        wait_for_value("the key", self.key, key)
        agent.restart()
        agent.wait_until_settled()
        self.assertEqual(trail.writes(self.worker.namespace), [])
        self.assertNotIn(key, agent.log())

    def test_without_the_right_to_the_key_only_secrets_fail_until_it_is_granted(self):
        def failing():
            return {each["object"].split("/")[-1] for each in agent.problems() if KEY_SECRET in each["message"]}

        cluster, home = self.worker.cluster, self.worker.home
        identity = cluster.service_account(home, "restricted")
        cluster.write_kubeconfig(self.worker.kubeconfig, identity.token, self.worker.endpoint)
        cluster.grant(f"{home}-reader", identity.user, [allow("get list watch", "configmaps jobs", "*")])
        cluster.grant("apps", identity.user, [allow("*", "*", "*")], self.worker.namespace)
        cluster.grant("home", identity.user, [allow("*", "configmaps events leases", "*")], home)
        self.put("v1")
        agent = self.start_agent()
        self.worker.wait_for("plain", "v1")
        wait_for_value("what fails for want of the key", failing, {"shipped", "migrate", *SECRETS})
        self.assertEqual(self.worker.secrets.names(), set())

        cluster.grant("key", identity.user, [allow("*", "secrets")], home)
        wait_until("the key", self.key, timeout=60)
        self.wait_for("v1")
        agent.wait_for_count("failed", 0)
