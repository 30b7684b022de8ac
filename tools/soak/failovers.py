"""The ways in which the soak moves the worker to the other hub."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from random import Random

from tools.lab import RELOCATE, Agent, ApiError, ControlPlane, Hub, Worker, wait_until

from .witness import CANARY, FIRST_VALUE, ORIGIN, PATIENCE, REVERTED, Witness
from .workload import Workload

ELECTION_TIMEOUT = 2.0

_STALLED = 1_000_000
_LAGS = (0, 1, 2, 4, 8, _STALLED)  # In changes.
_MOST_VERSIONS_MISSED = 60  # More than an object remembers regardless of where the standby is.

_FREEZES = [
    (RELOCATE, "move/outgoing"),
    (RELOCATE, ""),
    ("hive.openshift.io/syncset-pause", "true"),
    ("hive.openshift.io/reconcile-pause", "1"),
]

Fault = Callable[[ControlPlane], None]


class Failovers:
    """Each kind of failover makes exactly one switch, and leaves every server running and no record frozen."""

    def __init__(self, agent: Agent, worker: Worker, workload: Workload, witness: Witness, random: Random) -> None:
        self._agent = agent
        self._worker = worker
        self._workload = workload
        self._witness = witness
        self._random = random
        self._claim_times = itertools.count(1)
        self._edits = itertools.count(1)
        self._claim = workload.active.claim()
        self.holds = 0  # Rollbacks that the agent said it held, summed over all switches.
        self.early_reverts = 0  # Those that came too soon after a switch to be obeyed.

    def run(self, failover: "Failover") -> None:
        """Leaves the standby some changes behind, and then fails over to it."""
        self._workload.lag = self._random.choice(_LAGS)
        for _ in range(self._random.randint(1, 4)):
            self._workload.change()
        self._change_the_reverted_object()
        self._witness.wait_for_changes_since_the_promotion()
        failover(self)

    def planned(self) -> None:
        """The old Active concedes."""
        self._promote()
        self._mirror_the_claim()
        self._wait_for_switch()

    def split_brain(self) -> None:
        """The old Active goes on naming itself."""
        self._promote()
        self._wait_for_switch()

    def standby_is_far_behind(self) -> None:
        self._stall_the_mirror()
        self.split_brain()

    def hub_hangs(self) -> None:
        with self._outage(self._workload.active, ControlPlane.hang):
            self.split_brain()

    def hub_hangs_past_the_timeout(self) -> None:
        with self._outage(self._workload.active, ControlPlane.hang):
            time.sleep(self._random.uniform(0, 1.5 * ELECTION_TIMEOUT))
            self.split_brain()
            self._agent.wait_for_verdict(self._workload.standby.name, "Unreachable")

    def hub_is_killed(self) -> None:
        self._stall_the_mirror()
        with self._outage(self._workload.active, ControlPlane.kill):
            self._linger()
            self.split_brain()

    def worker_hangs(self) -> None:
        self._promote_without_the_worker(ControlPlane.hang)

    def worker_is_killed(self) -> None:
        self._stall_the_mirror()
        self._promote_without_the_worker(ControlPlane.kill)

    def agent_is_stopped(self) -> None:
        self._promote_without_the_agent(Agent.stop)

    def agent_is_killed(self) -> None:
        self._promote_without_the_agent(Agent.kill)

    def agent_restarts_while_it_holds(self) -> None:
        self.standby_is_far_behind()
        self._workload.end_history()
        self._agent.restart()
        self._change_the_reverted_object()
        self._agent.wait_until_settled(PATIENCE)
        self._workload.start_history()

    def after_a_freeze(self) -> None:
        """An aborted relocation or a pause. Drift stays unrepaired until it ends."""
        hub, (key, value) = self._workload.active, self._random.choice(_FREEZES)
        hub.annotate_record(key, value)
        with self._witness.nothing_later_lands():
            self._agent.wait_for_phase("Frozen", hub.name, PATIENCE)
            self._worker.config_maps.merge(CANARY, data={"value": "drift"})
            self._linger()
            if self._worker.value(CANARY) != "drift":
                raise AssertionError("drift was repaired during a freeze")
        hub.annotate_record(key, None)
        self._worker.wait_for(CANARY, CANARY, PATIENCE)
        self.planned()

    def during_a_freeze(self) -> None:
        hub = self._workload.active
        hub.freeze()
        with self._witness.nothing_later_lands():
            self._linger()
        self.split_brain()
        hub.thaw()

    def relocation(self) -> None:
        """As Hive does it: no new claim moves the worker, and the source then deletes what it had."""
        source, destination = self._workload.active, self._workload.standby
        destination.annotate_record(RELOCATE, "move/incoming")
        source.annotate_record(RELOCATE, "move/outgoing")
        with ExitStack() as until_the_switch:
            with self._witness.nothing_later_lands():
                self._linger()
                source.annotate_record(RELOCATE, "move/complete")
                self._swap_roles()
                until_the_switch.enter_context(self._workload.missing_from_the_standby(3))
                self._linger()
            destination.thaw()
            self._wait_for_switch()

        # The source becomes a standby again, for the failovers to come.
        self._store_new_claim()
        self._mirror_the_claim()
        source.thaw()

    def _stall_the_mirror(self) -> None:
        """The standby misses a deletion, a creation and many versions of one object, which all reach the worker."""
        workload = self._workload
        versions = self._random.randint(2, _MOST_VERSIONS_MISSED)
        with workload.lock:
            workload.lag = _STALLED
            deleted = workload.common_object(self._witness.revisions())
            workload.replace(deleted)
            changed = workload.common_object(self._witness.revisions())
            for _ in range(versions):
                workload.write(changed)
        self._witness.wait_for(deleted, None)
        self._witness.wait_for_changes_since_the_promotion()

    def _swap_roles(self) -> None:
        self._witness.note_what_the_standby_missed()
        self._workload.swap_roles()

    def _promote(self) -> None:
        self._swap_roles()
        self._store_new_claim()

    def _revert(self) -> None:
        """A fix and its undoing, right behind the switch. That content is older, and must arrive all the same.

        Until the agent has made sure that its copy of the hub is current, it cannot tell them from a replay, and holds.
        Nothing shows when that is over, so there is one more try.
        """
        self._fix_and_undo()
        if not self._witness.gets(REVERTED, FIRST_VALUE, within=ELECTION_TIMEOUT):
            self.early_reverts += 1
            self._fix_and_undo()
            self._witness.wait_for(REVERTED, FIRST_VALUE)

    def _fix_and_undo(self) -> None:
        self._change_the_reverted_object()
        self._workload.active.put(REVERTED, FIRST_VALUE)

    def _change_the_reverted_object(self) -> None:
        value = f"edit {next(self._edits)}"
        self._workload.active.put(REVERTED, value)
        self._witness.wait_for(REVERTED, value)

    def _store_new_claim(self) -> None:
        self._claim = self._workload.active.claim(at=next(self._claim_times))
        self._workload.active.store_claim(self._claim)

    def _mirror_the_claim(self) -> None:
        self._workload.standby.store_claim(self._claim)

    def _promote_without_the_worker(self, fault: Fault) -> None:
        fault(self._worker.cluster)
        self._promote()
        self._linger()
        self._worker.cluster.resume()
        self._wait_for_switch()

    def _promote_without_the_agent(self, end: Callable[[Agent], None]) -> None:
        self._stall_the_mirror()
        self._workload.end_history()
        end(self._agent)
        self._promote()
        self._agent.start()
        self._wait_for_switch()

    def _wait_for_switch(self) -> None:
        self._witness.wait_for(ORIGIN, self._workload.active.name)
        self._revert()
        self._workload.start_history()
        self.holds += self._agent.count("rollbacks")

    def _linger(self) -> None:
        time.sleep(self._random.uniform(0, 0.2))

    @contextmanager
    def _outage(self, hub: Hub, fault: Fault) -> Iterator[None]:
        with self._workload.lock:
            self._workload.down.add(hub)
        fault(hub.cluster)
        yield
        hub.cluster.resume()
        wait_until(f"{hub.name} to serve its records", lambda: _serves_records(hub), PATIENCE)
        self._workload.down.remove(hub)


def _serves_records(hub: Hub) -> bool:
    try:
        return bool(hub.records.items())
    except ApiError:
        return False


Failover = Callable[[Failovers], None]

# In a thousand. A killed server takes seconds to return, and the rest take a tenth of one.
_SHARES: dict[Failover, int] = {
    Failovers.split_brain: 200,
    Failovers.standby_is_far_behind: 15,
    Failovers.hub_hangs: 250,
    Failovers.hub_hangs_past_the_timeout: 10,
    Failovers.hub_is_killed: 12,
    Failovers.worker_hangs: 40,
    Failovers.worker_is_killed: 3,
    Failovers.after_a_freeze: 80,
    Failovers.during_a_freeze: 60,
    Failovers.relocation: 100,
}
# A killed agent's Lease takes 15 s to run out.
_RESTART_SHARES: dict[Failover, int] = {
    Failovers.agent_is_stopped: 4,
    Failovers.agent_restarts_while_it_holds: 4,
    Failovers.agent_is_killed: 1,
}
FEWEST = 20


def schedule(count: int, random: Random) -> tuple[list[Failover], list[Failover]]:
    """The failovers that leave the agent running, and those that restart it.

    They are dealt like cards, so that even a short run has every kind and a long one has a known length.
    """
    deck, restarts = (
        [kind for kind, share in shares.items() for _ in range(max(1, count * share // 1000))]
        for shares in (_SHARES, _RESTART_SHARES)
    )
    deck += [Failovers.planned] * (count - len(deck) - len(restarts))
    random.shuffle(deck)
    random.shuffle(restarts)
    return deck, restarts
