"""`fleet apply` of a chart to many agents in three stages, against promotions of each stage's workers."""

import json
import os
import statistics
import time
from collections import defaultdict
from pathlib import Path

from tools.lab import ControlPlane, Hub, Json, running_workloads

from . import charts, traffic
from .enrolled import CANARIES, EnrolledFleet, site_of
from .report import Figure, Timings, duration, number, print_figures, print_heading, print_table, progress
from .traffic import Traffic

_APP = "shop"
_STAGES = (CANARIES, "10%", "The rest")
_REST = 2.0  # Seconds before whatever is timed, so that no agent is still waiting to write its next report.


def run(count: int, upgrades: int, chart: Path, values: Path | None) -> None:
    progress(f"enrolling {count} workers")
    with EnrolledFleet.running(count, with_bundles=True) as fleet:
        rollouts = _Rollouts(fleet, charts.template(chart, values, fleet.operator.apps_of(charts.WORKER)))
        active, standby = fleet.hubs
        worker_cluster = fleet.operator.scenario.worker.cluster
        _put_leases_first(worker_cluster)
        with running_workloads(worker_cluster):
            progress(f"starting {count} agents")
            fleet.start()
            fleet.promote(active)  # So that the records have claims, and the other hub is a standby.
            fleet.wait_until_all_follow(active)
            rollouts.ship(1, active, standby)
            for release in range(2, upgrades + 2):
                rollouts.ship(release, active, standby)
                active, standby = standby, active
                rollouts.promote_by_stages(active)
    rollouts.print_results(chart)


def _put_leases_first(cluster: ControlPlane) -> None:
    """A real worker has an API server to itself, so its Lease does not wait behind a hundred others' charts."""
    version = "flowcontrol.apiserver.k8s.io/v1"
    queuing = {"queues": 128, "handSize": 4, "queueLengthLimit": 200}
    limited = {
        "nominalConcurrencyShares": 3,  # About 8 requests at once.
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Queue", "queuing": queuing},
    }
    cluster.objects(version, "PriorityLevelConfiguration").apply("agents", spec={"type": "Limited", "limited": limited})
    agents = [{"kind": "Group", "group": {"name": "system:serviceaccounts"}}]
    for precedence, (level, resource) in enumerate({"exempt": "leases", "agents": "*"}.items(), 100):
        rule = {"verbs": ["*"], "apiGroups": ["*"], "resources": [resource], "namespaces": ["*"]}
        spec = {
            "priorityLevelConfiguration": {"name": level},
            "matchingPrecedence": precedence,
            "distinguisherMethod": {"type": "ByUser"},
            "rules": [{"subjects": agents, "resourceRules": [rule]}],
        }
        cluster.objects(version, "FlowSchema").apply(f"bench-{level}", spec=spec)


class _Rollouts:
    def __init__(self, fleet: EnrolledFleet, manifests: list[Json]) -> None:
        self._fleet = fleet
        self._manifests = manifests
        self._stages: list[list[str]] = []
        # By stage. The first rollout installs the chart, and the others upgrade it.
        self._shipped = [Timings() for _ in _STAGES]
        self._promoted = [Timings() for _ in _STAGES]
        self._commands = Timings()
        self._traffic: dict[str, list[Traffic]] = defaultdict(list)
        self._loads: list[float] = []
        self._chart_bytes = self._stored_bytes = 0

    def ship(self, release: int, active: Hub, standby: Hub) -> None:
        fleet = self._fleet
        file = fleet.operator.folder / "release.yaml"
        self._chart_bytes = file.write_text(charts.marked(self._manifests, release))
        stages = [word for stage in _STAGES[:-1] for word in ("--stage", stage)]
        options = "--soak", f"{_REST:g}s", "--timeout", "3m", "--yes", "-o", "json"
        command = fleet.command("apply", _APP, "-f", file, *stages, *options)
        time.sleep(_REST)
        with traffic.counting(fleet.agents, fleet.hubs) as counted:
            result = json.loads(command.run(timed=True))
        self._check_stages(result, release)
        self._check_objects(release)
        self._stored_bytes = self._size_on(standby, release)
        self._commands += command.timings
        self._loads.append(os.getloadavg()[0])
        for role, hub in {"Active": active, "standby": standby}.items():
            self._traffic[role].append(counted[hub.name])
        for timings, stage in zip(self._shipped, result["stages"]):
            timings.append(stage["seconds"])
        progress(f"revision {release}: {', '.join(duration(each[-1]) for each in self._shipped)}")
        fleet.wait_until_all_follow(active, len(self._manifests))

    def promote_by_stages(self, hub: Hub) -> None:
        for timings, workers in zip(self._promoted, self._stages):
            time.sleep(_REST)
            timings.append(self._fleet.promote(hub, workers))
        progress(f"promotions: {', '.join(duration(each[-1]) for each in self._promoted)}")
        self._fleet.wait_until_all_follow(hub, len(self._manifests))

    def _check_stages(self, result: Json, release: int) -> None:
        stages = [sorted(stage["workers"]) for stage in result["stages"] if stage["passed"]]
        self._stages = self._stages or stages
        shipped = result["revision"], len(stages), sorted(worker for stage in stages for worker in stage)
        if shipped != (release, len(_STAGES), self._fleet.workers) or stages != self._stages:
            raise AssertionError(f"revision {release} did not reach every worker in the same three stages: {result}")

    def _check_objects(self, release: int) -> None:
        """On the worker itself, whatever the reports say."""
        operator = self._fleet.operator
        found: dict[tuple[str, str], int] = defaultdict(int)
        for api_version, kind in {(each["apiVersion"], each["kind"]) for each in self._manifests}:
            for each in operator.scenario.worker.cluster.objects(api_version, kind).items():
                metadata = each["metadata"]
                found[metadata.get("namespace"), metadata.get("annotations", {}).get(charts.MARK)] += 1
                if api_version == "apps/v1" and each["status"].get("observedGeneration") != metadata["generation"]:
                    raise AssertionError(f"no controller has seen {kind} {metadata['namespace']}/{metadata['name']}")
        for worker in self._fleet.workers:
            count = found[operator.apps_of(worker), charts.mark(release, site_of(worker))]
            if count != len(self._manifests):
                raise AssertionError(f"{worker} has {count} objects of revision {release}, not {len(self._manifests)}")

    def _size_on(self, hub: Hub, release: int) -> int:
        return len(json.dumps(self._fleet.operator.bundles(hub)[f"{_APP}.v{release}"], separators=(",", ":")))

    def print_results(self, chart: Path) -> None:
        count = len(self._fleet.workers)
        print_heading(
            f"A rollout to {count} agents in three stages",
            f"`{os.path.relpath(chart)}` gives {len(self._manifests)} objects in "
            f"{number(self._chart_bytes / 1024)} KiB, and its bundle is {number(self._stored_bytes / 1024)} KiB as "
            "JSON. Each revision changes every object. A stage runs from its first write to its last worker's healthy "
            "report, and a promotion from its first claim to its last worker's report; it changes three ConfigMaps. "
            "All workers share one API server, which serves Leases first, and has real controllers and no nodes. "
            "Times are medians of "
            f"{len(self._commands) - 1}, with their range. The load average after a rollout was "
            f"{min(self._loads):.1f} to {max(self._loads):.1f}.",
        )
        rows = [
            [name, str(len(workers)), duration(shipped[0]), _spread(shipped[1:]), _spread(promoted)]
            for name, workers, shipped, promoted in zip(_STAGES, self._stages, self._shipped, self._promoted)
        ]
        whole = f"The command, with three soaks of {_REST:g} s"
        rows.append([whole, str(count), duration(self._commands[0]), _spread(self._commands[1:]), ""])
        print_table(["Stage", "Workers", "Install", "Upgrade", "Promotion"], rows)

        figures = {}
        for index, (shipped, promoted) in enumerate(zip(self._shipped, self._promoted), 1):
            for what, seconds in {"install": shipped[0], "upgrade": statistics.median(shipped[1:])}.items():
                figures[f"Stage {index}, {what}"] = Figure(seconds / promoted.median, "× a promotion", 2)
        print_figures(figures)

        print("All that an agent's connections carried while the command ran, with TLS, polls and reports.\n")
        rows = []
        for role, (install, *upgrades) in self._traffic.items():
            down = install.down, statistics.median(each.down for each in upgrades)
            up = install.up, statistics.median(each.up for each in upgrades)
            for way, sizes in {f"From the {role}": down, f"To the {role}": up}.items():
                rows.append([way, *(f"{number(size / count / 1024)} KiB" for size in sizes)])
        print_table(["For each worker", "Install", "Upgrade"], rows)


def _spread(seconds: list[float]) -> str:
    return f"{duration(statistics.median(seconds))} ({duration(min(seconds))} to {duration(max(seconds))})"
