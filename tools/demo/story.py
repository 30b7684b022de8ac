"""The demo's steps. Each is checked, so the demo cannot tell of something that did not happen."""

import sys
import time

from tools.lab import RELOCATE, Agent, Scenario, wait_for_value

GREETING = "greeting"


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def say(text: str) -> None:
    print(f"   {text}", flush=True)


class Story:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.hub_a, self.hub_b = scenario.hubs
        self.worker = scenario.worker
        del scenario.config["election"]  # The lab polls faster than the defaults do.
        self.agent: Agent = scenario.new_agent()

    def tell(self) -> None:
        self._an_object_syncs()
        self._the_standby_takes_over()
        self._the_old_hub_returns()
        self._a_relocation_freezes_and_thaws()

    def _an_object_syncs(self) -> None:
        heading("1. hub-a is Active, and an object syncs")
        self.scenario.make_hub_a_active()
        for hub in self.scenario.hubs:
            hub.put("settings", "the same on both hubs")
            hub.put(GREETING, f"hello from {hub.name}")
        say("Both hubs hold two ConfigMaps for this worker. One differs between them.")
        self.agent.start()
        self.worker.wait_for(GREETING, "hello from hub-a")
        self.agent.wait_until_settled()
        self._show("Following", "hub-a", verdicts=("Active", "Standby"))

    def _the_standby_takes_over(self) -> None:
        heading("2. hub-a hangs, and hub-b is promoted")
        self.hub_a.cluster.hang()
        say("hub-a's API server is stopped with SIGSTOP: it accepts connections and never answers.")
        trail = self.worker.audit()
        with self.worker.config_maps.watch(timeout=20) as changes:
            start = time.perf_counter()
            self.hub_b.promote(at=60)
            next(changes)
            milliseconds = (time.perf_counter() - start) * 1000
        self.worker.wait_for(GREETING, "hello from hub-b")
        say(f"The worker changed {milliseconds:.0f} ms after the promotion was sent to hub-b.")
        self._show("Following", "hub-b", verdicts=("Unreachable", "Active"))
        wait_for_value("the writes", lambda: trail.writes(self.worker.namespace), [f"patch configmaps {GREETING}"])
        say("The worker's audit log shows one write to the synced objects. The agent did not restart.")

    def _the_old_hub_returns(self) -> None:
        heading("3. hub-a returns with its old claim, and is ignored")
        self.hub_a.cluster.resume()
        self.hub_a.put(GREETING, "stale news from hub-a")
        say("hub-a still says that it is Active, and changes its greeting.")
        self.agent.wait_for_verdict("hub-a", "Superseded")
        self.worker.keeps(GREETING, "hello from hub-b")
        self._show("Following", "hub-b", verdicts=("Superseded", "Active"))

    def _a_relocation_freezes_and_thaws(self) -> None:
        heading("4. A relocation freezes the worker")
        self.hub_b.freeze()
        self.hub_b.put(GREETING, "changed during the freeze")
        say(f"The record on hub-b gets {RELOCATE}. The greeting changes right behind it.")
        self.worker.keeps(GREETING, "hello from hub-b")
        self._show("Frozen", "hub-b", verdicts=("Superseded", "Active"))

        heading("5. The relocation is called off, and the worker catches up")
        self.hub_b.thaw()
        self.worker.wait_for(GREETING, "changed during the freeze")
        self._show("Following", "hub-b", verdicts=("Superseded", "Active"))

    def _show(self, phase: str, active: str, verdicts: tuple[str, str]) -> None:
        self.agent.wait_for_phase(phase, active)
        say(f"  agent   {phase}: {self.agent.status()['reason']}")
        for hub, verdict in zip(self.scenario.hubs, verdicts):
            self.agent.wait_for_verdict(hub.name, verdict)
            say(f"  {hub.name}   {verdict}")
        say(f'  worker  {GREETING} = "{self.worker.value(GREETING)}"')
