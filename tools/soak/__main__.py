"""Takes one agent through many failovers on real API servers, under continuous change and a lagging standby.

Fails if an object is lost or recreated, if a change lands during a freeze, if the agent switches when it should not,
if the worker does not converge, or if the agent's memory or descriptors grow. The agent is $HUBTETHER, or
build/hubtether.
"""

import argparse
import secrets
import time
from collections import Counter
from random import Random

from tools.bench import process
from tools.lab import Fleet, Scenario, wait_for_value
from tools.running import run_as_command

from .failovers import ELECTION_TIMEOUT, FEWEST, PATIENCE, Failover, Failovers, schedule
from .witness import CANARY, ORIGIN, Witness, require_flat
from .workload import Workload

_OBJECTS = 50
_CHECKPOINTS = 10
_ALLOWED_MIB = 1.0
_ALLOWED_DESCRIPTORS = 4
_LOG_LINES_SHOWN = 40


class Soak:
    def __init__(self, scenario: Scenario, seed: int) -> None:
        self._random = Random(seed)
        scenario.config["election"]["timeout"] = f"{ELECTION_TIMEOUT:g}s"
        scenario.make_hub_a_active()
        for hub in scenario.hubs:
            hub.put(ORIGIN, hub.name)
            hub.put(CANARY, CANARY)
        self._workload = Workload(scenario.hub_a, scenario.hub_b, _OBJECTS, Random(self._random.random()))
        self._witness = Witness(scenario.worker, self._workload)
        self.agent = scenario.start_agent()
        self._failovers = Failovers(self.agent, scenario.worker, self._workload, self._witness, self._random)
        self._memory: list[float] = []
        self._descriptors: list[int] = []
        self.step = "the start"

    def run(self, count: int) -> None:
        plan = schedule(count, self._random)
        checkpoints = {count * part // _CHECKPOINTS for part in range(1, _CHECKPOINTS + 1)}
        self._converge()
        print("failovers  seconds  changes  resident MiB  descriptors")
        start = time.monotonic()
        with self._workload.running():
            for done, failover in enumerate(plan, 1):
                self.step = f"failover {done}, {failover.__name__}"
                failover(self._failovers)
                if done in checkpoints:
                    self.step = f"the checkpoint after {self.step}"
                    self._checkpoint(plan[:done], time.monotonic() - start)

        self.step = "the end"
        require_flat("resident memory in MiB", self._memory, _ALLOWED_MIB)
        require_flat("the number of descriptors", self._descriptors, _ALLOWED_DESCRIPTORS)
        self.agent.stop()
        for kind, times in Counter(failover.__name__ for failover in plan).most_common():
            print(f"{times:9}  {kind.replace('_', ' ')}")
        print(f"Passed. The only objects deleted were the {len(self._workload.retired)} that the hubs had dropped.")

    def _checkpoint(self, so_far: list[Failover], seconds: float) -> None:
        self._converge()
        done, switches = len(so_far), self.agent.metric("hubtether_switches_total") or 0
        # A switch is made again if the Lease ran out before the worker could store it.
        if not done <= switches <= done + so_far.count(Failovers.worker_is_killed):
            raise AssertionError(f"the agent has switched {switches:g} times in {done} failovers")
        memory, descriptors = process.resident_mib(self.agent.pid), len(process.descriptors(self.agent.pid))
        self._memory.append(memory)
        self._descriptors.append(descriptors)
        print(f"{done:9}  {seconds:7.0f}  {self._workload.revision:7}  {memory:12.2f}  {descriptors:11}", flush=True)

    def _converge(self) -> None:
        """A deletion that a switch overtook is held for ten minutes. An operator would approve it, so this does."""

        def differences() -> set[str]:
            found = self._witness.differences()
            if found and found <= self._workload.retired.keys() and self.agent.count("held"):
                self.agent.command("approve-prune").check_returncode()
            return found

        with self._workload.at_rest():
            wait_for_value("what differs on the worker", differences, set(), PATIENCE)
            self.agent.wait_for_phase("Following", self._workload.active.name, PATIENCE)
            self.agent.wait_until_settled(PATIENCE)
            self.agent.wait_for_count("failed", 0)
            self.agent.wait_for_count("held", 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.soak", description=__doc__)
    parser.add_argument("--failovers", type=int, default=1000, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="repeats the faults, not their timing")
    options = parser.parse_args()
    if options.failovers < FEWEST:
        parser.error(f"--failovers must be at least {FEWEST}, to make room for every kind")

    print(f"{options.failovers} failovers from seed {options.seed}", flush=True)
    with Fleet.running(audited=False) as fleet, Scenario(fleet, relayed=False) as scenario:
        soak = Soak(scenario, options.seed)
        try:
            soak.run(options.failovers)
        except AssertionError as failure:
            print("The end of the agent's log:", *soak.agent.log().splitlines()[-_LOG_LINES_SHOWN:], sep="\n")
            print(f"Its problems: {soak.agent.problems()}")
            print(f"FAILED at {soak.step}, from seed {options.seed}: {failure}")
            return 1
    return 0


if __name__ == "__main__":
    run_as_command(main)
