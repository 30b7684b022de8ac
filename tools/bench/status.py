"""The fleet commands over thousands of reports, against kubectl listing the same Leases."""

import json
import subprocess
from collections.abc import Callable

from tools.lab.programs import program

from .command import COMMAND_HEADINGS, Command
from .copies import Copies
from .enrolled import EnrolledFleet
from .report import Figure, print_figures, print_heading, print_table, progress


def run(count: int, rounds: int) -> None:
    with EnrolledFleet.running(1) as fleet:
        fleet.start()
        fleet.promote(fleet.hubs[0])  # So that the records have claims, as after any drill.
        fleet.wait_until_all_follow(fleet.hubs[0])
        progress(f"storing {count:,} records and reports on each hub")
        copies = Copies(fleet, count)
        commands = _commands(fleet)
        progress(f"listing them {rounds} times")
        for timed in [False] + [True] * rounds:  # The first round fills kubectl's cache of discovery.
            for name, (command, count_workers) in commands.items():
                copies.keep_fresh()
                if (shown := count_workers(command.run(timed=timed))) != count:
                    raise AssertionError(f"{name} showed {shown} workers, not {count}")
    _print_results(count, copies.report_bytes, {name: command for name, (command, _) in commands.items()})


def _commands(fleet: EnrolledFleet) -> dict[str, tuple[Command, Callable[[str], int]]]:
    """Each with the way to count the workers in its output."""
    operator = fleet.operator
    hub_a, hub_b = fleet.hubs

    def kubectl(*words: str) -> Command:
        where = "--kubeconfig", str(operator.kubeconfig), "--context", hub_a.name, "-n", operator.namespace
        return Command(operator.folder, program("kubectl"), *where, *words)

    def rows(output: str) -> int:
        return sum(line.startswith(("worker-", "hubtether-worker-")) for line in output.splitlines())

    def entries(key: str) -> Callable[[str], int]:
        return lambda output: len(json.loads(output)[key])

    return {
        "kubectl get leases": (kubectl("get", "leases"), rows),
        "fleet status": (fleet.command("status"), rows),
        "kubectl get leases -o json": (kubectl("get", "leases", "-o", "json"), entries("items")),
        "fleet status -o json": (fleet.command("status", "-o", "json"), entries("workers")),
        "fleet promote --dry-run": (fleet.command("promote", hub_b.name, "--dry-run"), rows),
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
