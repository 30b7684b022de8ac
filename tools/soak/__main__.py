"""Takes one agent through many failovers on real API servers, under continuous change and a lagging standby.

Fails if an object is lost or rolled back, if no rollback ever had to be held, if an object is still held after the hub
has caught up on it, if a change made after a promotion does not arrive, if one lands during a freeze, if the agent
switches or reports a restore when it should not, if the worker does not converge, or if the agent's memory or
descriptors grow. The agent is $HUBTETHER, or build/hubtether.

With --rescues it takes several agents and `fleet sync --watch` through kills of the Active instead. That fails if,
after `fleet rescue`, the new hub lacks a change that any worker had; if a worker's object is rolled back or written
again; or if the old hub does not come back into step.
"""

import argparse
import json
import secrets
import time
from collections import Counter
from contextlib import ExitStack
from random import Random

from tools.bench import process
from tools.lab import Fleet, Scenario, wait_for_value
from tools.running import run_as_command

from . import rescues
from .failovers import ELECTION_TIMEOUT, FEWEST, Failover, Failovers, schedule
from .witness import CANARY, FIRST_VALUE, ORIGIN, PATIENCE, REVERTED, Witness, require_flat
from .workload import Workload

_OBJECTS = 50
_CHECKPOINTS = 10
_ALLOWED_MIB = 1.0
_ALLOWED_DESCRIPTORS = 4
_LOG_LINES_SHOWN = 40
_ROLLBACKS_SHOWN = 5


class Soak:
    def __init__(self, scenario: Scenario, seed: int, guarded: bool) -> None:
        self._random = Random(seed)
        scenario.config["election"]["timeout"] = f"{ELECTION_TIMEOUT:g}s"
        scenario.config["prune"] = {"hold": "0s"}  # So only the guard keeps what a promoted hub never had.
        if not guarded:
            scenario.config["rollback"] = {"hold": "0s"}
        scenario.make_hub_a_active()
        for hub in scenario.hubs:
            hub.put(ORIGIN, hub.name)
            hub.put(CANARY, CANARY)
        scenario.hub_a.put(REVERTED, FIRST_VALUE)
        self._workload = Workload(scenario.hub_a, scenario.hub_b, _OBJECTS, Random(self._random.random()))
        self._witness = Witness(scenario.worker, self._workload)
        self.agent = scenario.start_agent()
        self._failovers = Failovers(self.agent, scenario.worker, self._workload, self._witness, self._random)
        self._worker = scenario.worker
        self._caught_up = 0  # Holds that ended because the hub got the worker's content.
        self._memory: list[float] = []
        self._descriptors: list[int] = []
        self.step = "the start"

    def run(self, count: int) -> None:
        plan, restarts = schedule(count, self._random)
        checkpoints = {len(plan) * part // _CHECKPOINTS for part in range(1, _CHECKPOINTS + 1)}
        with self._witness.watching():
            self._converge()
            print("failovers  seconds  changes  holds  rollbacks  resident MiB  descriptors")
            start = time.monotonic()
            with self._workload.running():
                # The restarts come last, so that all checkpoints measure one process.
                for done, failover in enumerate(plan + restarts, 1):
                    self.step = f"failover {done}, {failover.__name__}"
                    self._witness.step = self.step
                    self._failovers.run(failover)
                    if done in checkpoints:
                        self.step = f"the checkpoint after {self.step}"
                        self._checkpoint(plan[:done], time.monotonic() - start)
            self.step = "the end"
            self._converge()

        self._report(plan + restarts, time.monotonic() - start)
        if rollbacks := self._witness.rollbacks:
            raise AssertionError(f"the worker was rolled back: {'; '.join(rollbacks[:_ROLLBACKS_SHOWN])}")
        missed = self._witness.missed
        if not (self._failovers.holds and missed.changes and missed.deletions and missed.creations):
            raise AssertionError("nothing was held, or the standby did not lag in every way, so the run proves nothing")
        if not self._caught_up:
            raise AssertionError("no hub ever caught up on a held object, so the run proves nothing about wrong holds")
        if self._worker.events("HubRestored"):
            raise AssertionError("the agent took an outage for a restore")
        require_flat("resident memory in MiB", self._memory, _ALLOWED_MIB)
        require_flat("the number of descriptors", self._descriptors, _ALLOWED_DESCRIPTORS)
        self.agent.stop()
        print("Passed. Nothing was lost, rolled back or wrongly held, and the changes after each promotion arrived.")

    def _report(self, plan: list[Failover], seconds: float) -> None:
        for kind, times in Counter(failover.__name__ for failover in plan).most_common():
            print(f"{times:9}  {kind.replace('_', ' ')}")
        missed = self._witness.missed
        print(f"{len(plan)} failovers and {self._workload.revision} changes in {seconds:.0f} s.")
        print(
            f"Summed over the failovers, the promoted hub had {missed.changes} objects older (by up to "
            f"{missed.most_versions} versions), still had {missed.deletions} that were deleted, and lacked "
            f"{missed.creations}."
        )
        print(f"Rollbacks held by the agent: {self._failovers.holds}")
        print(f"Holds that ended when the hub was given the worker's content: {self._caught_up}")
        print(f"Reverts right behind a switch that had to be made twice: {self._failovers.early_reverts}")
        print(f"Rollbacks seen on the worker: {len(self._witness.rollbacks)}")

    def _checkpoint(self, so_far: list[Failover], seconds: float) -> None:
        self._converge()
        done, switches = len(so_far), self.agent.metric("hubtether_switches_total") or 0
        # A switch is made again if the Lease ran out before the worker could store it.
        if not done <= switches <= done + so_far.count(Failovers.worker_is_killed):
            raise AssertionError(f"the agent has switched {switches:g} times in {done} failovers")
        memory, descriptors = process.resident_mib(self.agent.pid), len(process.descriptors(self.agent.pid))
        self._memory.append(memory)
        self._descriptors.append(descriptors)
        counts = f"{self._workload.revision:7}  {self._failovers.holds:5}  {len(self._witness.rollbacks):9}"
        print(f"{done:9}  {seconds:7.0f}  {counts}  {memory:12.2f}  {descriptors:11}", flush=True)

    def _held(self) -> set[str]:
        """What the guard holds. The brake on mass deletion is another matter."""
        holds = json.loads(self.agent.command("holds", "-o", "json").stdout)["holds"]
        return {hold["object"].rpartition("/")[2] for hold in holds if hold["reason"] != "mass"}

    def _catch_up_on_half(self) -> None:
        """Gives the Active hub the worker's content for half of the held objects. Only the other half may stay held."""
        workload = self._workload
        behind = sorted((self._held() & self._witness.differences()) - workload.written_since_promotion.keys())
        on_the_worker = self._witness.revisions()
        for name in behind[::2]:
            workload.put_back(name, on_the_worker.get(name))
            self._caught_up += 1

        def wrong_holds() -> set[str]:
            return self._held() - (self._witness.differences() - workload.written_while_watched)

        wait_for_value("what is held though the hub has caught up on it", wrong_holds, set(), PATIENCE)

    def _converge(self) -> None:
        """Ends every hold, as an operator would who rescues some of the lost changes and gives up the others."""

        def differences() -> set[str]:
            found = self._witness.differences()
            if found and self.agent.count("held"):
                self.agent.command("approve", "--all")  # It fails if a listed hold has just ended by itself.
            return found

        with self._workload.at_rest(), ExitStack() as approval:
            self._witness.wait_for_changes_since_the_promotion()
            if self.agent.count("held"):
                self._catch_up_on_half()
            approval.enter_context(self._witness.holds_approved())
            wait_for_value("what differs on the worker", differences, set(), PATIENCE)
            self.agent.wait_for_phase("Following", self._workload.active.name, PATIENCE)
            self.agent.wait_until_settled(PATIENCE)
            self.agent.wait_for_count("failed", 0)
            self.agent.wait_for_count("held", 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.soak", description=__doc__)
    parser.add_argument("--failovers", type=int, default=1000, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=secrets.randbits(32), help="repeats the faults, not their timing")
    parser.add_argument("--no-guard", action="store_true", help="set rollback.hold to 0s, to see the soak fail")
    parser.add_argument("--rescues", type=int, metavar="N", help="kill the Active and rescue the standby N times")
    parser.add_argument("--workers", type=int, default=3, metavar="N", help="with --rescues (default: %(default)s)")
    parser.add_argument("--no-rescue", action="store_true", help="with --rescues: only promote, to see the soak fail")
    options = parser.parse_args()
    if options.rescues is not None:
        if options.rescues < 1 or options.workers < 2:
            parser.error("--rescues must be at least 1, and --workers at least 2")
        return rescues.run(options.rescues, options.workers, options.seed, rescued=not options.no_rescue)
    if options.failovers < FEWEST:
        parser.error(f"--failovers must be at least {FEWEST}, to make room for every kind")

    print(f"{options.failovers} failovers from seed {options.seed}", flush=True)
    with Fleet.running(audited=False) as fleet, Scenario(fleet, relayed=False) as scenario:
        soak = Soak(scenario, options.seed, guarded=not options.no_guard)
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
