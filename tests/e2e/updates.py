"""The base of the tests of `fleet update`. Updates are read and forged with the openssl command alone."""

import base64
import json
import subprocess
from contextlib import contextmanager

from fleets import status_as
from losses import RemoteTest, encoded

from tools.lab import repeatedly, wait_for_value

TOKENS = "hubtether-tokens"


def openssl(*arguments, given=b""):
    return subprocess.run(["openssl", *map(str, arguments)], input=given, capture_output=True, check=True).stdout


def make_key(path):
    openssl("genpkey", "-algorithm", "ed25519", "-out", path)
    return path


class UpdateTest(RemoteTest):
    def setUp(self):
        super().setUp()
        self.key = self.operator.folder / "fleet.key"
        self.extra_namespace = f"{self.operator.namespace}-extra"

    def start_workers(self, *workers):
        """From then on the operator has no way to them."""
        agents = super().start_workers(*workers)
        for worker in workers:
            del self.operator.contexts[worker]
        return agents

    def update(self, *options, expect=0):
        """Each worker's state."""
        result = self.fleet_json("update", "--yes", *options, expect=expect)
        return {each["name"]: each["state"] for each in result["workers"]}

    def extra_rule(self, kind="ConfigMap"):
        mirror = {"apiVersion": "v1", "kind": kind, "namespace": self.extra_namespace}
        return {"name": "extra", "mirror": {**mirror, "toNamespace": self.operator.apps_of("${worker}")}}

    def add_extra_rule(self):
        """It copies the ConfigMap "extra", which holds its hub's name."""
        self.operator.fleet_file["sync"].append(self.extra_rule())
        for hub in self.hubs:
            hub.cluster.create_namespace(self.extra_namespace)
            hub.cluster.objects("v1", "ConfigMap", self.extra_namespace).apply("extra", data={"value": hub.name})

    def arrives(self, worker, name, value):
        wait_for_value(f"{worker}'s {name}", lambda: self.operator.value(worker, name), value)

    def still_follows(self, worker, hub):
        self.changes = getattr(self, "changes", 0) + 1
        for each in self.hubs:
            self.operator.put(each, worker, "alive", f"{self.changes} from {each.name}")
        self.arrives(worker, "alive", f"{self.changes} from {hub.name}")

    @contextmanager
    def changes_arriving(self, *workers, hubs):
        """Each is an object of its own, so one that is lost shows."""
        names = []

        def change(number):
            for hub in list(hubs):
                for worker in workers:
                    self.operator.put(hub, worker, f"change-{number}", str(number))
            names.append(number)

        with repeatedly(change, 0.25):
            yield
        for worker in workers:
            for number in names:
                self.arrives(worker, f"change-{number}", str(number))

    def in_force(self, worker):
        return self.agents[worker].status()["updates"] or {}

    def secrets_of(self, worker):
        return self.worker.cluster.objects("v1", "Secret", self.operator.home_of(worker))

    def stored(self, worker, entry):
        data = (self.secrets_of(worker).get(TOKENS) or {}).get("data", {})
        return json.loads(base64.b64decode(data[entry])) if entry in data else {}

    def accepts(self, hub, token, worker="w1"):
        path = f"/api/v1/namespaces/{self.operator.namespace}/configmaps/{worker}"
        return status_as(hub.cluster, token, "GET", path) == 200

    def accounts_on(self, hub, worker="w1"):
        return [name for kind, _, name in self.enrolled_objects(hub.cluster, worker) if kind == "ServiceAccount"]

    def posted(self, hub, worker="w1"):
        """The `data` of its Secret."""
        return self.mailbox(hub, "Secret")[f"{worker}.update"]["data"]

    def post(self, hub, data, worker="w1"):
        self.mailbox(hub, "Secret").merge(f"{worker}.update", data={"signature": None, **data})

    def secret_key(self, worker):
        return base64.b64decode((self.operator.folder / worker / "update.key").read_text()).hex()

    def decrypted(self, data, worker="w1"):
        encrypted = base64.b64decode(json.loads(base64.b64decode(data["update"]))["encrypted"])
        options = "-inform", "DER", "-binary", "-secretkey", self.secret_key(worker)
        return json.loads(openssl("cms", "-EncryptedData_decrypt", *options, given=encrypted))

    def signed(self, update, key, worker="w1"):
        options = "-aes-256-cbc", "-outform", "DER", "-binary", "-secretkey", self.secret_key(worker)
        encrypted = openssl("cms", "-EncryptedData_encrypt", *options, given=json.dumps(update).encode())
        heading = {"formatVersion": 1, "worker": update["worker"], "serial": update["serial"]}
        text = self.operator.folder / "to-sign"
        text.write_text(json.dumps({**heading, "encrypted": encoded(encrypted)}))
        signature = openssl("pkeyutl", "-sign", "-rawin", "-inkey", key, "-in", text)
        return {"update": encoded(text.read_bytes()), "signature": encoded(signature)}
