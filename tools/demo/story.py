"""The demo's steps. Each is checked, so the demo cannot tell of something that did not happen."""

import json
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.lab.sync_service import SyncService
from tools.lab import Hub, Json, Operator, Scenario, keeps_value, wait_for_value

from .narration import heading, output_of, quote, say

WORKERS = ("edge-1", "edge-2", "edge-3")
CANARY = WORKERS[0]
GREETING, LIMIT = "greeting", "rate-limit"  # The canary's own ConfigMaps.
_FEATURE = "new-feature"  # A bundle for all workers, and the ConfigMap in it.

SHOP = Path(__file__).with_name("shop.yaml")
_OLD, _NEW = "shop:1.0", "shop:2.0"


class Story:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.hub_a, self.hub_b = scenario.hubs
        self.operator = Operator(scenario)
        del self.operator.fleet_file["election"]  # The lab polls faster than the defaults do.
        self.operator.add_bundle_rule()
        self.manifest = self.operator.folder / SHOP.name
        self.manifest.write_text(SHOP.read_text())
        self._last_on_hub_a: dict[str, Json] = {}

    def tell(self) -> None:
        self._workers_are_enrolled()
        self._an_application_is_shipped()
        self._the_standby_falls_behind()
        self._the_active_dies_in_a_rollout()
        self._the_application_is_rolled_back()
        self._the_missed_changes_are_held_and_rescued()
        self._the_old_hub_returns()

    def _workers_are_enrolled(self) -> None:
        heading("1. Three workers follow hub-a. One is the canary, and has a value of its own")
        for worker in WORKERS:
            self.operator.enroll(worker)
            self.operator.new_agent(worker).start()
        for hub in self.scenario.hubs:
            self.operator.put(hub, CANARY, GREETING, "hello")
            self.operator.put(hub, CANARY, LIMIT, "100")
        wait_for_value("the exit status of `fleet status`", lambda: self.operator.run("status").returncode, 0)
        output_of(self.operator.run("promote", "hub-a", "--yes"))
        self._wait_for_reports("Active", "Standby")
        say("Each has a real agent, and a namespace of the one worker cluster.")
        self._fleet("set", CANARY, "--label", "ring=canary", "--value", "replicas=2")

    def _an_application_is_shipped(self) -> None:
        heading("2. One manifest goes to all of them, the canary first")
        say(f"{SHOP.name} is a Deployment of {_OLD}, with replicas: ${{{{hubtether.values.replicas:-1}}}}.")
        self._fleet(*self._apply(soak="0s"))
        wait_for_value("the replicas", lambda: [each["replicas"] for each in self._deployments()], [2, 1, 1])
        self._show_images(_OLD, _OLD, _OLD)
        self._fleet("apps")

    def _the_standby_falls_behind(self) -> None:
        heading("3. hub-b misses two changes that are made by hand")
        self.operator.put(self.hub_a, CANARY, LIMIT, "800")
        feature = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _FEATURE}, "data": {"value": "on"}}
        bundle = {"metadata": {"labels": {"hubtether.io/bundle": "true"}}, "data": {"all.yaml": json.dumps(feature)}}
        self.operator.bundles(self.hub_a).create(_FEATURE, **bundle)
        self._last_on_hub_a = self._sources(self.hub_a)
        say(f"On hub-a alone, {CANARY}'s {LIMIT} goes from 100 to 800, and the bundle {_FEATURE} is made for all.")
        wait_for_value("the workers' settings", self._settings, ["800", "on", "on", "on"])
        for count in ("wouldRollBack", "wouldPrune"):
            wait_for_value(f"hub-b's {count}", lambda: self.scenario.agents[0].hub("hub-b")[count], 1)
        say(f"The workers have them, and {CANARY} knows that hub-b has one object older and lacks one.")

    def _the_active_dies_in_a_rollout(self) -> None:
        heading(f"4. hub-a dies between two stages of the rollout of {_NEW}")
        self.manifest.write_text(SHOP.read_text().replace(_OLD, _NEW))
        words = self._apply(soak="3s")
        self._show_command(*words, suffix=" &")
        with ThreadPoolExecutor(1) as pool:
            rollout = pool.submit(self.operator.run, *words)
            wait_for_value("the canary's report", self._canarys_report, (2, "healthy"))
            self.hub_a.cluster.kill()
            say(f"{CANARY} has reported revision 2 healthy. Now hub-a's API server is killed.")
            self._wait_for_reports("Unreachable", "Standby")
            self._show_images(_NEW, _OLD, _OLD)
            self._fleet("promote", "hub-b", "--yes")
            say("The same `fleet apply` goes on from hub-b. No controller runs on either hub.")
            quote(output_of(rollout.result()) + rollout.result().stderr)
        self._show_images(_NEW, _NEW, _NEW)

    def _the_application_is_rolled_back(self) -> None:
        heading("5. The release is taken back, with hub-a still down")
        self._fleet("rollback", "shop", "--soak", "0s", "--force", "--yes")
        self._show_images(_OLD, _OLD, _OLD)
        self._fleet("apps", "shop")

    def _the_missed_changes_are_held_and_rescued(self) -> None:
        heading("6. The workers have kept what hub-b missed, and hand it back")
        wait_for_value("the number of holds", self._count_holds, 1 + len(WORKERS))
        self._fleet("holds")
        wait_for_value("the workers' settings", self._settings, ["800", "on", "on", "on"], timeout=0)
        say(f"hub-b says {LIMIT} = 100. {CANARY} still has 800, and all have {_FEATURE}. No timer ends these holds.")
        versions = self._versions()
        self._fleet("rescue", "hub-b", "--yes")
        wait_for_value("hub-b's sources", lambda: self._sources(self.hub_b), self._last_on_hub_a, timeout=0)
        wait_for_value("the number of holds", self._count_holds, 0)
        wait_for_value("the versions of the workers' ConfigMaps", self._versions, versions, timeout=0)
        say("hub-b has both as hub-a had them, nothing is held, and no worker's ConfigMap was written.")

    def _the_old_hub_returns(self) -> None:
        heading("7. hub-a returns with its old claim and its old revisions, and becomes the standby")
        self.hub_a.cluster.resume()
        self._wait_for_reports("Superseded", "Active")
        keeps_value("the images", self._images, (_OLD, _OLD, _OLD), duration=1)
        say("The workers ignore it. One command takes its claim away, and one brings it up to date.")
        self._fleet("promote", "hub-b", "--yes")
        self._fleet("sync", "hub-a", "--yes")
        self._show_command("sync", "--watch", suffix=" &")
        with SyncService(self.operator) as service:
            service.start()
            self.operator.put(self.hub_b, CANARY, LIMIT, "900")
            wait_for_value(f"hub-a's {LIMIT}", lambda: self._sources(self.hub_a)[LIMIT], {"value": "900"})
            wait_for_value("what hub-a lacks", lambda: service.backlog(self.hub_a), {})
            service.stop()
        say(f"{LIMIT} is set to 900 on hub-b alone, and hub-a gets it too.")
        wait_for_value("the workers' settings", self._settings, ["900", "on", "on", "on"])
        self._wait_for_reports("Standby", "Active")
        wait_for_value("the exit status of `fleet status`", lambda: self.operator.run("status").returncode, 0)
        self._fleet("status")

    def _apply(self, soak: str) -> tuple[str | Path, ...]:
        return "apply", "shop", "-f", self.manifest, "--stage", "ring=canary", "--soak", soak, "--yes"

    def _fleet(self, *words: str | Path) -> None:
        self._show_command(*words)
        quote(output_of(self.operator.run(*words)))

    def _show_command(self, *words: str | Path, suffix: str = "") -> None:
        say(f"$ hubtether fleet {shlex.join(word.name if isinstance(word, Path) else word for word in words)}{suffix}")

    def _wait_for_reports(self, *verdicts: str) -> None:
        def reported() -> list[tuple[str, ...]]:
            return [tuple(hub["verdict"] for hub in row["hubs"]) for row in self.operator.rows().values()]

        wait_for_value("the reported verdicts", reported, [verdicts] * len(WORKERS))

    def _canarys_report(self) -> tuple[int, str]:
        lease = self.operator.reports(self.hub_b)[f"hubtether-{CANARY}"]
        apps = json.loads(lease["metadata"]["annotations"]["hubtether.io/report"])["apps"]
        (app,) = (each for each in apps if each["name"] == "shop")
        return app["revision"], app["state"]

    def _count_holds(self) -> int:
        return len(json.loads(output_of(self.operator.run("holds", "-o", "json")))["holds"])

    def _sources(self, hub: Hub) -> dict[str, Json]:
        """The data of the two that were changed by hand."""
        limit = hub.cluster.objects("v1", "ConfigMap", self.operator.sources_of(CANARY))[LIMIT]
        return {LIMIT: limit["data"], _FEATURE: (self.operator.bundles(hub).get(_FEATURE) or {}).get("data", {})}

    def _settings(self) -> list[str | None]:
        return [self.operator.value(CANARY, LIMIT), *(self.operator.value(worker, _FEATURE) for worker in WORKERS)]

    def _versions(self) -> list[str]:
        objects = self.scenario.worker.cluster.objects
        lists = (objects("v1", "ConfigMap", self.operator.apps_of(worker)).items() for worker in WORKERS)
        return [each["metadata"]["resourceVersion"] for items in lists for each in items]

    def _deployments(self) -> list[Json]:
        objects = self.scenario.worker.cluster.objects
        return [objects("apps/v1", "Deployment", self.operator.apps_of(worker))["shop"]["spec"] for worker in WORKERS]

    def _images(self) -> tuple[str, ...]:
        return tuple(each["template"]["spec"]["containers"][0]["image"] for each in self._deployments())

    def _show_images(self, *images: str) -> None:
        """They must be there already: a command that has ended has waited for them."""
        if (found := self._images()) != images:
            raise AssertionError(f"the workers run {found}, not {images}")
        counts = (each["replicas"] for each in self._deployments())
        say(f"Now {', '.join(f'{name} has {n} × {image}' for name, n, image in zip(WORKERS, counts, images))}.")
