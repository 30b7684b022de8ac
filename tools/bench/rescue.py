"""`fleet rescue` from many agents after the Active has died, against the promotion before it."""

import json
import time

from tools.lab import Hub, Json, Objects, wait_until

from .command import COMMAND_HEADINGS
from .content import config_map, value_of
from .enrolled import OBJECTS, EnrolledFleet, wait_for_verdict
from .report import Figure, duration, print_figures, print_heading, print_table, progress

_BUNDLE, _PRIVATE = "shared", "private"
_PARTS = [f"{_BUNDLE}-{index}" for index in range(3)]
_REST = 2.0  # Seconds before whatever is timed, so that no agent is still waiting to write its next report.
_PATIENCE = 120.0


def run(count: int, rounds: int) -> None:
    progress(f"enrolling {count} workers")
    with EnrolledFleet.running(count, with_bundles=True) as fleet:
        active, standby = fleet.hubs
        progress(f"starting {count} agents")
        fleet.start()
        fleet.promote(active)  # So that the records have claims, and the other hub is a standby.
        rescues = _Rescues(fleet)
        for hub in fleet.hubs:
            rescues.store(hub, "0")
        for value in range(1, rounds + 1):
            rescues.play(active, standby, str(value))
            active, standby = standby, active
            if value < rounds:
                standby.cluster.resume()
                wait_for_verdict(fleet.operator, standby, "Superseded", _PATIENCE)
                fleet.promote(active)  # It takes the old claim away.
    rescues.print_results()


class _Rescues:
    def __init__(self, fleet: EnrolledFleet) -> None:
        self._fleet = fleet
        self._operator = fleet.operator
        self._promote, self._rescue = fleet.command("promote"), fleet.command("rescue")

    def store(self, hub: Hub, value: str) -> None:
        files = {f"{name}.yaml": json.dumps(config_map(name, value)) for name in _PARTS}
        self._operator.bundles(hub).apply(_BUNDLE, metadata={"labels": {"hubtether.io/bundle": "true"}}, data=files)
        for worker in self._fleet.workers:
            self._sources_of(hub, worker).apply(_PRIVATE, **config_map(_PRIVATE, value))

    def play(self, active: Hub, standby: Hub, value: str) -> None:
        """The standby misses a change of each source, and the Active dies."""
        fleet, shipped = self._fleet, len(_PARTS) + 1
        fleet.wait_until_all_follow(active, shipped)
        self.store(active, value)
        wait_until("the workers to get the change", lambda: self._all_have(value), _PATIENCE)
        sources, objects = self._sources(active), self._objects()
        active.cluster.kill()
        wait_for_verdict(fleet.operator, active, "Unreachable", _PATIENCE)

        time.sleep(_REST)
        self._promote.run(standby.name, "--yes", timed=True)
        wait_until("every worker to hold the change", lambda: self._all_hold(shipped), _PATIENCE)
        time.sleep(_REST)
        result = json.loads(self._rescue.run(standby.name, "--yes", "-o", "json", timed=True))
        progress(f"promoted in {duration(self._promote.timings[-1])}, rescued in {duration(self._rescue.timings[-1])}")

        if sum(each["restored"] for each in result["sources"]) != len(sources) or self._sources(standby) != sources:
            raise AssertionError(f"{standby.name} did not get back what {active.name} had: {str(result)[:2000]}")
        wait_until("every hold to end", lambda: self._all_hold(0), _PATIENCE)
        if self._objects() != objects:
            raise AssertionError("the workers' objects were written")

    def print_results(self) -> None:
        print_heading(
            f"A rescue from {len(self._fleet.workers)} agents",
            f"The Active is killed, and the standby has missed a change of one shared bundle of {len(_PARTS)} "
            "ConfigMaps, and of one private ConfigMap for each worker, each of 1 KiB. Both commands are timed from "
            f"start to exit. A promotion changes {len(OBJECTS)} other objects on each worker, and a rescue waits until "
            "all report that nothing is held. All workers share one API server.",
        )
        commands = {"`fleet promote`": self._promote, "`fleet rescue`": self._rescue}
        print_table(["Command", *COMMAND_HEADINGS], [[name, *each.cells()] for name, each in commands.items()])
        ratio = self._rescue.timings.median / self._promote.timings.median
        print_figures({"The rescue, against the promotion": Figure(ratio, "×", 3)})

    def _sources_of(self, hub: Hub, worker: str) -> Objects:
        return hub.cluster.objects("v1", "ConfigMap", self._operator.sources_of(worker))

    def _sources(self, hub: Hub) -> list[Json]:
        """The labels and data of those that change."""
        private = (self._sources_of(hub, worker)[_PRIVATE] for worker in self._fleet.workers)
        return [
            {"labels": each["metadata"].get("labels"), "data": each["data"]}
            for each in (self._operator.bundles(hub)[_BUNDLE], *private)
        ]

    def _objects(self) -> list[Json]:
        """What those sources have made on the workers, with their resourceVersions."""
        config_maps = self._operator.scenario.worker.cluster.objects("v1", "ConfigMap")
        found = config_maps.items(labelSelector="worker")  # The content's own label.
        return [each for each in found if each["metadata"]["name"] not in OBJECTS]

    def _all_have(self, value: str) -> bool:
        return list(map(value_of, self._objects())) == [value] * (len(_PARTS) + 1) * len(self._fleet.workers)

    def _all_hold(self, count: int) -> bool:
        return all(row["held"] == count for row in self._operator.rows().values())
