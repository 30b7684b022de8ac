"""Upgrades of the DaemonSet, to a good image and to bad ones."""

from artifacts import IMAGE
from installed import InstalledTest
from pods import PATIENCE, container_of, is_ready, name_of, waits_for
from tools.lab import wait_until


class Rollouts(InstalledTest):
    def test_no_node_is_without_a_ready_pod(self):
        self.site.registry.push(f"oci-archive:{IMAGE}", "hubtether:next")
        greeting = self.synced["greeting"]["metadata"]["resourceVersion"]
        pods = {name_of(pod): pod for pod in self.pods.items()}
        old = set(pods)
        nodes = {node.name for node in self.site.nodes}

        with self.pods.watch(PATIENCE) as events:
            self.user.helm_install("--set", "image.tag=next")
            self.wait_for_rollout()
            while old:
                event = next(events)
                pod = pods[name_of(event["object"])] = event["object"]
                self.assertEqual({each["spec"]["nodeName"] for each in pods.values() if is_ready(each)}, nodes)
                if event["type"] == "DELETED":
                    old.remove(name_of(pod))
                    # It would be 137 if the kubelet had had to kill it.
                    self.assertEqual(container_of(pod)["state"]["terminated"]["exitCode"], 0)

        self.assertEqual([pod["spec"]["containers"][0]["image"][-5:] for pod in self.pods.items()], [":next"] * 2)
        wait_until("a new pod to lead", lambda: self.holder() in self.pods.names(), PATIENCE)
        wait_until("it to try every object", lambda: self.status_in(self.holder()).get("synced"), PATIENCE)
        self.assertEqual(self.synced["greeting"]["metadata"]["resourceVersion"], greeting)
        self.change_arrives(*self.site.hubs)

    def test_the_active_dies_while_an_image_cannot_be_pulled(self):
        self.fail_over_while_stuck("missing", lambda pod: waits_for(pod) in ("ErrImagePull", "ImagePullBackOff"))

    def test_the_active_dies_while_an_image_crashes(self):
        # Busybox has no command `run`.
        self.site.registry.push(f"docker://{self.site.registry.address}/busybox:1", "hubtether:crashing")
        self.fail_over_while_stuck("crashing", lambda pod: container_of(pod).get("restartCount"))

    def fail_over_while_stuck(self, tag, is_stuck):
        before = self.containers()
        self.user.helm_install("--set", f"image.tag={tag}")
        (stuck,) = wait_until("a stuck pod", lambda: list(filter(is_stuck, self.pods.items())), PATIENCE)

        self.lose_the_active()
        self.assertEqual(self.containers(), before)
        self.assertEqual(self.pods.names(), {*before, name_of(stuck)})

        # The way back works too, with that hub still dead.
        self.user.type("helm --namespace hubtether rollback hubtether")
        self.wait_for_rollout()
        self.assertEqual(self.containers(), before)
