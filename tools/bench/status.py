"""The fleet commands over thousands of reports, against kubectl listing the same Leases."""

import json
import subprocess
import time
from collections.abc import Callable
from datetime import UTC, datetime

from tools.lab import Hub, Json, Objects
from tools.lab.programs import hubtether, program

from .command import COMMAND_HEADINGS, Command
from .enrolled import EnrolledFleet, worker_name
from .report import Figure, print_figures, print_heading, print_table, progress
from .wire import Writer

_MODEL = worker_name(0)
_REFRESH_AFTER = 90.0  # Seconds. A report counts as silent after 120.


def run(count: int, rounds: int) -> None:
    with EnrolledFleet.running(1) as fleet:
        fleet.start()
        fleet.promote(fleet.hubs[0])  # So that the records have claims, as after any drill.
        fleet.wait_until_all_follow(fleet.hubs[0])
        progress(f"storing {count:,} records and reports on each hub")
        copies = _Copies(fleet, count)
        commands = _commands(fleet)
        progress(f"listing them {rounds} times")
        for timed in [False] + [True] * rounds:  # The first round fills kubectl's cache of discovery.
            for name, (command, count_workers) in commands.items():
                copies.keep_fresh()
                if (shown := count_workers(command.run(timed=timed))) != count:
                    raise AssertionError(f"{name} showed {shown} workers, not {count}")
    _print_results(count, copies.report_bytes, {name: command for name, (command, _) in commands.items()})


class _Copies:
    """The one real worker's record and report, stored under other names on both hubs."""

    def __init__(self, fleet: EnrolledFleet, count: int) -> None:
        self._fleet = fleet
        self._workers = [worker_name(index) for index in range(1, count)]
        self._fresh_since = 0.0
        for hub in fleet.hubs:
            records = fleet.operator.records(hub)
            self._store(hub, records, records[_MODEL])
        self._store_reports()
        reports = fleet.operator.reports(fleet.hubs[0])
        self.report_bytes, copy_bytes = (_size(reports[f"hubtether-{name}"]) for name in (_MODEL, self._workers[0]))
        if abs(copy_bytes - self.report_bytes) > 10:  # A resourceVersion may have more digits.
            raise AssertionError(f"a copy has {copy_bytes} bytes, and the real report {self.report_bytes}")

    def keep_fresh(self) -> None:
        if time.monotonic() - self._fresh_since > _REFRESH_AFTER:
            self._store_reports()

    def _store_reports(self) -> None:
        for hub in self._fleet.hubs:
            self._fresh_since = time.monotonic()  # A worker's newest report counts, which is on the last hub.
            reports = self._fleet.operator.reports(hub)
            model = reports[f"hubtether-{_MODEL}"]
            model["spec"]["renewTime"] = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
            self._store(hub, reports, model)

    def _store(self, hub: Hub, objects: Objects, model: Json) -> None:
        metadata = {key: value for key, value in model["metadata"].items() if key in ("name", "labels", "annotations")}
        text = json.dumps({**model, "metadata": metadata})
        manifests = (json.loads(text.replace(_MODEL, worker)) for worker in self._workers)
        with Writer(hub.cluster, hub.cluster.admin) as writer:
            writer.send_all([writer.encode_apply(objects, each, manager="hubtether") for each in manifests])


def _size(stored: Json) -> int:
    return len(json.dumps(stored, separators=(",", ":")))


def _commands(fleet: EnrolledFleet) -> dict[str, tuple[Command, Callable[[str], int]]]:
    """Each with the way to count the workers in its output."""
    operator = fleet.operator
    hub_a, hub_b = fleet.hubs

    def kubectl(*words: str) -> Command:
        where = "--kubeconfig", str(operator.kubeconfig), "--context", hub_a.name, "-n", operator.namespace
        return Command(operator.folder, program("kubectl"), *where, *words)

    def ours(*words: str) -> Command:
        files = "--config", operator.config_path, "--kubeconfig", operator.kubeconfig
        return Command(operator.folder, hubtether(), "fleet", *words, *files)

    def rows(output: str) -> int:
        return sum(line.startswith(("worker-", "hubtether-worker-")) for line in output.splitlines())

    def entries(key: str) -> Callable[[str], int]:
        return lambda output: len(json.loads(output)[key])

    return {
        "kubectl get leases": (kubectl("get", "leases"), rows),
        "fleet status": (ours("status"), rows),
        "kubectl get leases -o json": (kubectl("get", "leases", "-o", "json"), entries("items")),
        "fleet status -o json": (ours("status", "-o", "json"), entries("workers")),
        "fleet promote --dry-run": (ours("promote", hub_b.name, "--dry-run"), rows),
    }


def _print_results(count: int, report_bytes: int, commands: dict[str, Command]) -> None:
    version = subprocess.run([program("kubectl"), "version", "--client"], capture_output=True, text=True).stdout
    print_heading(
        f"{count:,} reports on each hub",
        f"Copies of a real agent's, of {report_bytes:,} bytes as JSON, and none silent. The fleet commands read both "
        f"hubs, and kubectl ({version.splitlines()[0].rpartition(' ')[2]}) only one. The commands take turns.",
    )
    print_table(["Command", *COMMAND_HEADINGS], [[f"`{name}`", *each.cells()] for name, each in commands.items()])
    figures = {}
    for option in ("", " -o json"):
        ours, kubectl = commands[f"fleet status{option}"], commands[f"kubectl get leases{option}"]
        figures[f"`fleet status{option}`: time"] = Figure(ours.timings.median / kubectl.timings.median, "× kubectl", 2)
        figures[f"`fleet status{option}`: peak memory"] = Figure(ours.peak_mib, "MiB", 100)
    print_figures(figures)
