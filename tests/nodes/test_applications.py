"""`fleet apply`, to a worker that runs pods."""

import json

from installed import InstalledTest
from pods import PATIENCE, is_ready, is_running
from tools.lab import keeps_value, wait_for_value, wait_until
from tools.nodes.site import BUSYBOX

WEB = f"""
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  replicas: 2
  selector: {{matchLabels: {{app: web}}}}
  template:
    metadata: {{labels: {{app: web}}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: web
          image: {BUSYBOX}
          args: [httpd, -f, -p, "8080", -h, /dev/shm]
          readinessProbe: {{httpGet: {{path: /ready, port: 8080}}, periodSeconds: 2, timeoutSeconds: 10}}
"""


class Applications(InstalledTest):
    def state_of(self, app):
        apps = self.user.json("hubtether fleet apps")["apps"]
        return [row["state"] for each in apps if each["name"] == app for row in each["workers"]]

    def test_the_gate_waits_until_every_pod_is_ready(self):
        pods = self.worker.objects("v1", "Pod", "apps")
        (self.user.folder / "shop.yaml").write_text(WEB)
        applying = self.enterContext(self.user.start("hubtether fleet apply shop -f shop.yaml --yes --soak 2s -o json"))
        self.addCleanup(applying.terminate)
        wait_for_value("the running pods", lambda: sum(map(is_running, pods.items())), 2, PATIENCE)
        wait_for_value("the state", lambda: self.state_of("shop"), ["unhealthy"], PATIENCE)

        for name in pods.names():
            keeps_value("the exit status", applying.poll, None, duration=10)
            self.user.type(f"kubectl --namespace apps exec {name} -- busybox touch /dev/shm/ready")
            wait_until(f"{name} to be ready", lambda: is_ready(pods[name]), PATIENCE)

        output, errors = applying.communicate()
        self.assertEqual(applying.returncode, 0, errors)
        self.assertEqual([stage["passed"] for stage in json.loads(output)["stages"]], [True])
        self.assertEqual(self.state_of("shop"), ["healthy"])

        self.user.type("hubtether fleet delete shop --yes")
        wait_for_value("the pods", pods.names, set(), PATIENCE)
