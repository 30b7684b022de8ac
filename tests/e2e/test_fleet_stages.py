"""The stages of a rollout: what passes one, and how it goes on after a promotion."""

import json
import os
import pty
import subprocess

from apps import AppsTest
from bundles import config_map, web

from tools.bench import charts
from tools.lab import keeps_value, wait_for_value, wait_until
from tools.lab.programs import hubtether


def image(name):
    return web(container={"image": name})


class Stages(AppsTest):
    def test_health_of_the_revision_before_does_not_count_and_atomic_goes_back(self):
        self.start_fleet("w1", "w2")
        first = self.in_background("apply", "shop", *self.release(image("web:1")), "--stage", "ring=canary")
        self.becomes_ready("w1", "web:1", None)
        self.becomes_ready("w2", "web:1", "web:1")
        self.finish(first)

        options = "--stage", "ring=canary", "--timeout", "8s", "--atomic"
        second = self.in_background("apply", "shop", *self.release(image("web:2")), *options)
        wait_for_value("the images", self.images, ["web:2", "web:1"])
        self.becomes_ready("w1", "web:1", "web:1")
        self.assertRegex(self.finish(second, expect=1), "(?s)image web:1 to web:2.*w1: unhealthy: Deployment.apps ")
        wait_for_value("the states", self.states, [(3, "healthy")] * 2)
        self.assertEqual(self.on_worker("w2", "apps/v1", "Deployment")["web"]["metadata"]["generation"], 1)

    def test_a_silent_worker_blocks_nothing_and_catches_up(self):
        self.start_fleet("w1", "w2")
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v1"), config_map("old")))
        self.agents["w2"].stop()
        result = self.fleet_json("apply", "shop", *self.release(config_map("image", "v2")))
        self.assertEqual((result["stages"][0]["silent"], self.values("image")), (["w2"], ["v2", "v1"]))
        self.agents["w2"].start()
        self.arrives("image", "v2", "v2")
        self.arrives("old", None, None)

    def test_a_revision_that_drops_most_objects_meets_the_brake_and_says_so(self):
        self.start_fleet("w1")
        many = [config_map(f"c{index}") for index in range(12)]
        self.fleet_command("apply", "shop", *self.release(*many))
        result = self.fleet_command("apply", "shop", *self.release(many[0]), "--soak", "1s")
        self.assertIn("prunes are held on w1", result.stderr)
        self.assertEqual(self.agents["w1"].count("held"), 11)

    def test_a_canary_that_dies_in_its_soak_does_not_pass(self):
        self.start_fleet("w1", "w2")
        options = "--stage", "ring=canary", "--soak"
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v1")), *options, "1s")
        release = self.release(config_map("image", "v2"))
        rollout = self.in_background("apply", "shop", *release, *options, "8s", "--timeout", "2s")
        self.arrives("image", "v2", "v1")
        wait_for_value("the canary's state", lambda: self.states()[0], (2, "healthy"))
        self.agents["w1"].kill()
        self.finish(rollout, expect=1)
        self.assertEqual(self.values("image"), ["v2", "v1"])

    def test_a_chart_goes_on_from_the_other_hub_when_the_active_dies_between_two_stages(self):
        self.start_fleet("w1", "w2", "w3")
        self.fleet_command("apply", "shop", *self.release(config_map("image", "v1")))
        self.hub_b.relay.slow_down(0.08, 250_000)
        chart = charts.template(charts.OWN_CHART, charts.OWN_VALUES, self.operator.apps_of(charts.WORKER))
        path = self.release(*chart)[1]
        command = "apply", "shop", "-f", "-", "--stage", "ring=canary", "--stage", "10%", "--soak", "0s", "--yes"

        def has_arrived(worker):
            return self.on_worker(worker, "apps/v1", "DaemonSet").items()

        def passes(worker):
            (daemon_set,) = wait_until(f"the chart on {worker}", lambda: has_arrived(worker))
            name = daemon_set["metadata"]["name"]
            self.on_worker(worker, "apps/v1", "DaemonSet").merge_status(name, observedGeneration=1)

        def on_standby():
            return self.bundles(self.hub_b)["shop.v2"]["metadata"]["annotations"]["hubtether.io/workers"]

        with path.open() as manifests:
            interrupted = self.in_background(*command, stdin=manifests)
        wait_until("the chart on the canary", lambda: has_arrived("w1"))
        self.hub_a.relay.cut()
        passes("w1")
        wait_for_value("whom the standby's copy selects", on_standby, "hubtether.io/worker in (w1,w2)")
        self.fleet_command("promote", "hub-b", "--yes")
        wait_until("the chart on w2", lambda: has_arrived("w2"))
        interrupted.kill()
        with path.open() as manifests:
            resumed = self.in_background(*command, stdin=manifests)
        keeps_value("the last stage", lambda: has_arrived("w3"), [], 1)
        passes("w2")
        passes("w3")
        self.assertIn("hub-a has missed this", self.finish(resumed))
        self.assertEqual(self.states(), [(2, "healthy")] * 3)
        self.assertIn("site-w3", json.dumps(has_arrived("w3")))
        self.fleet_command("rollback", "shop", "--yes", "--soak", "0s")
        self.assertEqual((self.states(), self.values("image")), ([(3, "healthy")] * 3, ["v1"] * 3))

    def test_with_manifests_from_a_pipe_it_asks_on_the_terminal_and_shows_progress(self):
        self.start_fleet("w1")
        self.operator.save()
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        files = "--config", self.operator.config_path, "--kubeconfig", self.operator.kubeconfig
        path = self.release(config_map("image"))[1]
        shell = ["setsid", "--ctty", "--wait", "sh", "-c", 'cat "$0" | "$@"', path]
        os.write(screen, b"y\n")
        command = [*shell, hubtether(), "fleet", "apply", "shop", "-f", "-", "--soak", "0s", *files]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        done = subprocess.run(command, **streams, env={"TERM": "xterm", "PATH": os.defpath}, timeout=60)
        os.close(terminal)
        shown = os.read(screen, 1 << 16).decode()
        self.assertEqual((done.returncode, self.values("image")), (0, ["1"]), shown)
        self.assertRegex(shown, r"(?s)Roll out shop on 1 worker\? .*\r0 of 1 healthy")
