"""The ways in which the soak moves the worker to the other hub."""

import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random

from tools.lab import RELOCATE, Agent, ApiError, ControlPlane, Hub, Worker, wait_for_value, wait_until

from .witness import CANARY, ORIGIN, Witness
from .workload import Workload

PATIENCE = 60.0
ELECTION_TIMEOUT = 2.0

_FREEZES = [
    (RELOCATE, "move/outgoing"),
    (RELOCATE, ""),
    ("hive.openshift.io/syncset-pause", "true"),
    ("hive.openshift.io/reconcile-pause", "1"),
]

Fault = Callable[[ControlPlane], None]


class Failovers:
    """Each public method makes exactly one switch, and leaves every server running and no record frozen."""

    def __init__(self, agent: Agent, worker: Worker, workload: Workload, witness: Witness, random: Random) -> None:
        self._agent = agent
        self._worker = worker
        self._workload = workload
        self._witness = witness
        self._random = random
        self._claim_times = itertools.count(1)
        self._claim = workload.active.claim()

    def planned(self) -> None:
        """The old Active concedes."""
        self._promote()
        self._mirror_the_claim()
        self._wait_for_switch()

    def split_brain(self) -> None:
        """The old Active goes on naming itself."""
        self._promote()
        self._wait_for_switch()

    def hub_hangs(self) -> None:
        with self._outage(self._workload.active, ControlPlane.hang):
            self.split_brain()

    def hub_hangs_past_the_timeout(self) -> None:
        with self._outage(self._workload.active, ControlPlane.hang):
            time.sleep(self._random.uniform(0, 1.5 * ELECTION_TIMEOUT))
            self.split_brain()
            self._agent.wait_for_verdict(self._workload.standby.name, "Unreachable")

    def hub_is_killed(self) -> None:
        with self._outage(self._workload.active, ControlPlane.kill):
            self._linger()
            self.split_brain()

    def worker_hangs(self) -> None:
        self._promote_without_the_worker(ControlPlane.hang)

    def worker_is_killed(self) -> None:
        self._promote_without_the_worker(ControlPlane.kill)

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
        with self._witness.nothing_later_lands():
            self._linger()
            source.annotate_record(RELOCATE, "move/complete")
            self._workload.swap_roles()
            self._workload.remove_from(source, 3)
            self._linger()
        destination.thaw()
        self._wait_for_switch()

        # The source becomes a standby again, for the failovers to come.
        self._store_new_claim()
        self._mirror_the_claim()
        source.thaw()

    def _promote(self) -> None:
        self._workload.swap_roles()
        self._store_new_claim()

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

    def _wait_for_switch(self) -> None:
        hub = self._workload.active.name
        wait_for_value("the worker's origin", lambda: self._witness.look().get(ORIGIN), hub, PATIENCE)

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
    Failovers.hub_hangs: 250,
    Failovers.hub_hangs_past_the_timeout: 10,
    Failovers.hub_is_killed: 12,
    Failovers.worker_hangs: 40,
    Failovers.worker_is_killed: 3,
    Failovers.after_a_freeze: 80,
    Failovers.during_a_freeze: 60,
    Failovers.relocation: 100,
}
FEWEST = 20


def schedule(count: int, random: Random) -> list[Failover]:
    """Dealt like cards, so that even a short run has every kind and a long one has a known length."""
    deck = [kind for kind, share in _SHARES.items() for _ in range(max(1, count * share // 1000))]
    deck += [Failovers.planned] * (count - len(deck))
    random.shuffle(deck)
    return deck
