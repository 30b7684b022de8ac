"""A fleet with a shared namespace of bundles, whose operator reaches the hubs and no worker."""

import subprocess

import yaml
from fleets import FleetTest

from tools.lab import wait_for_value
from tools.lab.programs import hubtether

BUNDLE = "hubtether.io/bundle"


class AppsTest(FleetTest):
    def setUp(self):
        super().setUp()
        self.operator.fleet_file["sync"] = []
        self.operator.add_bundle_rule()
        self.rule = self.operator.fleet_file["sync"][0]["bundle"]
        self.bundles = self.operator.bundles
        self.releases = 0

    def start_fleet(self, *workers):
        """The first is labelled ring=canary. Each has the value `site`."""
        self.workers = workers
        for worker in workers:
            ring = "canary" if worker == workers[0] else "main"
            self.operator.enroll(worker, "--label", f"ring={ring}", "--value", f"site=site-{worker}")
            del self.operator.contexts[worker]
            self.launch(worker)
        self.wait_until_well()

    def release(self, *manifests):
        """The options that give these to `fleet apply`, with no question and no soak."""
        self.releases += 1
        path = self.operator.folder / f"release-{self.releases}.yaml"
        path.write_text(yaml.safe_dump_all(manifests))
        return "-f", path, "--yes", "--soak", "0s"

    def in_background(self, *arguments, **streams):
        self.operator.save()
        files = "--config", self.operator.config_path, "--kubeconfig", self.operator.kubeconfig
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **streams}
        process = subprocess.Popen([hubtether(), "fleet", *arguments, *files], text=True, **streams)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, expect=0):
        output = process.stdout.read()
        self.assertEqual(process.wait(), expect, output)
        return output

    def put_bundle(self, hub, name, *manifests, **annotations):
        """As kubectl would. The annotations are under hubtether.io/."""
        annotations = {f"hubtether.io/{key}": str(value) for key, value in annotations.items()}
        metadata = {"labels": {BUNDLE: "true"}, "annotations": annotations}
        self.bundles(hub).apply(name, metadata=metadata, data={"all.yaml": yaml.safe_dump_all(manifests)})

    def stored(self, selector="hubtether.io/revision-of"):
        """The names on each hub."""
        return [self.bundles(hub).names(labelSelector=selector) for hub in self.hubs]

    def on_worker(self, worker, api_version="v1", kind="ConfigMap"):
        return self.worker.cluster.objects(api_version, kind, self.operator.apps_of(worker))

    def values(self, name):
        return [self.operator.value(worker, name) for worker in self.workers]

    def arrives(self, name, *values):
        wait_for_value(name, lambda: self.values(name), list(values))

    def states(self, app="shop"):
        """Each worker's revision and state."""
        rows = [row for each in self.fleet_json("apps")["apps"] if each["name"] == app for row in each["workers"]]
        return [(row["revision"], row["state"]) for row in rows]

    def make_ready(self, worker):
        """As the controllers and kubelets would, for the Deployment `web`."""
        deployments = self.on_worker(worker, "apps/v1", "Deployment")
        web = deployments["web"]
        counts = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
        status = dict.fromkeys(counts, web["spec"]["replicas"])
        deployments.merge_status("web", observedGeneration=web["metadata"]["generation"], **status)

    def images(self):
        found = [self.on_worker(worker, "apps/v1", "Deployment").get("web") for worker in self.workers]
        return [web and web["spec"]["template"]["spec"]["containers"][0]["image"] for web in found]

    def becomes_ready(self, worker, *images):
        wait_for_value("the images", self.images, list(images))
        self.make_ready(worker)
