"""The demo's steps. Each is checked, so the demo cannot tell of something that did not happen."""

import shlex
import subprocess
import sys
import time

from tools.lab import RELOCATE, Agent, Scenario, keeps_value, wait_for_value, wait_until
from tools.lab.programs import program

GREETING = "greeting"
REPLICAS = "replicas"
FEATURE = "new-feature"


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def say(text: str) -> None:
    print(f"   {text}", flush=True)


def _show_command(command: str, output: str) -> None:
    say(f"$ {command}")
    for line in output.splitlines():
        say(f"  {line}")


def _output_of(result: subprocess.CompletedProcess[str]) -> str:
    if result.returncode != 0:
        raise AssertionError(f"{shlex.join(map(str, result.args))} failed: {result.stderr}")
    return result.stdout


class Story:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.hub_a, self.hub_b = scenario.hubs
        self.worker = scenario.worker
        config = dict(scenario.config)
        del config["election"]  # The lab polls faster than the defaults do.
        self.agent: Agent = scenario.new_agent(config)

    def tell(self) -> None:
        self._an_object_syncs()
        self._the_standby_falls_behind()
        self._the_standby_takes_over()
        self._the_missed_changes_are_held()
        self._they_are_rescued()
        self._the_old_hub_returns()
        self._a_relocation_freezes_and_thaws()

    def _an_object_syncs(self) -> None:
        heading("1. hub-a is Active, and an object syncs")
        self.scenario.make_hub_a_active()
        for hub in self.scenario.hubs:
            hub.put("settings", "the same on both hubs")
            hub.put(GREETING, f"hello from {hub.name}")
            hub.put(REPLICAS, "1")
        say("Both hubs hold three ConfigMaps for this worker. One differs between them.")
        self.agent.start()
        self.worker.wait_for(GREETING, "hello from hub-a")
        self.agent.wait_until_settled()
        self._show("Following", "hub-a", verdicts=("Active", "Standby"))

    def _the_standby_falls_behind(self) -> None:
        heading("2. hub-b falls behind")
        self.hub_a.put(REPLICAS, "8")
        self.hub_a.put(FEATURE, "on")
        say(f"On hub-a, {REPLICAS} goes from 1 to 8, and {FEATURE} is created. Neither is copied to hub-b.")
        self.worker.wait_for(REPLICAS, "8")
        self.worker.wait_for(FEATURE, "on")
        wait_for_value("what hub-b would roll back", lambda: self.agent.hub("hub-b")["wouldRollBack"], 1)
        wait_for_value("what hub-b would prune", lambda: self.agent.hub("hub-b")["wouldPrune"], 1)
        say("The worker has both, and the agent knows that hub-b has one object older and lacks one.")

    def _the_standby_takes_over(self) -> None:
        heading("3. hub-a hangs, and hub-b is promoted")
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

    def _the_missed_changes_are_held(self) -> None:
        heading("4. The worker keeps what hub-b has missed")
        wait_until("both holds", lambda: all(name in self._holds() for name in (REPLICAS, FEATURE)))
        _show_command("hubtether holds", self._holds())
        self.worker.keeps(REPLICAS, "8")
        self.worker.wait_for(FEATURE, "on")
        say(f"hub-b says {REPLICAS} = 1. The worker still has 8, and {FEATURE}: the only copy of either.")
        say("No timer ends these holds. They last until hub-b catches up on each object, or someone approves.")
        self.hub_b.config_maps.annotate(REPLICAS, "note", "checked after the failover")
        self.worker.keeps(REPLICAS, "8")
        say(f"Someone adds a note to hub-b's {REPLICAS}. Its content is still older, so it stays held.")
        self.hub_b.config_maps.annotate(REPLICAS, "note", None)

    def _they_are_rescued(self) -> None:
        heading("5. The changes are rescued from the worker, so hub-b catches up")
        trail = self.worker.audit()
        sources = _output_of(self.agent.command("rescue", "hub-b"))
        apply = [str(program("kubectl")), "--kubeconfig", str(self.hub_b.cluster.admin_kubeconfig), "apply", "-f", "-"]
        applied = _output_of(subprocess.run(apply, input=sources, capture_output=True, text=True, timeout=60))
        _show_command("hubtether rescue hub-b | kubectl --context hub-b apply -f -", applied)
        self.hub_b.wait_for(REPLICAS, "8")
        self.hub_b.wait_for(FEATURE, "on")
        wait_for_value("the holds", self._holds, "nothing is held\n")
        _show_command("hubtether holds", self._holds())
        keeps_value("the writes", lambda: trail.writes(self.worker.namespace), [], duration=1)
        say("hub-b has caught up on both. The audit log shows no write to the worker's objects.")
        self.hub_b.put(REPLICAS, "1")
        self.worker.wait_for(REPLICAS, "1")
        say(f"So hub-b may now take them back: it sets {REPLICAS} to 1 again, and this time the worker follows.")

    def _the_old_hub_returns(self) -> None:
        heading("6. hub-a returns with its old claim, and is ignored")
        self.hub_a.cluster.resume()
        self.hub_a.put(GREETING, "stale news from hub-a")
        say("hub-a still says that it is Active, and changes its greeting.")
        self.agent.wait_for_verdict("hub-a", "Superseded")
        self.worker.keeps(GREETING, "hello from hub-b")
        self._show("Following", "hub-b", verdicts=("Superseded", "Active"))

    def _a_relocation_freezes_and_thaws(self) -> None:
        heading("7. A relocation freezes the worker")
        self.hub_b.freeze()
        self.hub_b.put(GREETING, "changed during the freeze")
        say(f"The record on hub-b gets {RELOCATE}. The greeting changes right behind it.")
        self.worker.keeps(GREETING, "hello from hub-b")
        self._show("Frozen", "hub-b", verdicts=("Superseded", "Active"))

        heading("8. The relocation is called off, and the worker catches up")
        self.hub_b.thaw()
        self.worker.wait_for(GREETING, "changed during the freeze")
        self._show("Following", "hub-b", verdicts=("Superseded", "Active"))

    def _holds(self) -> str:
        return _output_of(self.agent.command("holds"))

    def _show(self, phase: str, active: str, verdicts: tuple[str, str]) -> None:
        self.agent.wait_for_phase(phase, active)
        say(f"  agent   {phase}: {self.agent.status()['reason']}")
        for hub, verdict in zip(self.scenario.hubs, verdicts):
            self.agent.wait_for_verdict(hub.name, verdict)
            say(f"  {hub.name}   {verdict}")
        say(f'  worker  {GREETING} = "{self.worker.value(GREETING)}"')
