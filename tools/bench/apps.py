"""`fleet apply --dry-run` and `fleet apps` over thousands of records and reports."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from tools.lab import running_workloads

from . import charts
from .command import COMMAND_HEADINGS, Command
from .copies import Copies
from .enrolled import EnrolledFleet, worker_name
from .report import Figure, number, print_figures, print_heading, print_table, progress

_LARGE = "large"
_APPS = [_LARGE, "dns", "ingress", "logging", "metrics"]
_DRY_RUN = "fleet apply --dry-run"


def run(count: int, rounds: int, chart: charts.LargeChart) -> None:
    with EnrolledFleet.running(1, with_bundles=True) as fleet:
        progress(f"shipping {len(_APPS)} applications to one worker")
        fleet.start()
        fleet.promote(fleet.hubs[0])  # So that the records have claims, as after any drill.
        fleet.wait_until_all_follow(fleet.hubs[0])
        file = fleet.operator.folder / "release.yaml"
        with running_workloads(fleet.operator.scenario.worker.cluster):
            for app in _APPS:
                file.write_text(chart.text(app, 1) if app == _LARGE else charts.small(app, 1))
                fleet.command("apply", app, "-f", file, "--soak", "0s", "--timeout", "3m", "--yes").run(timed=False)
        fleet.wait_until_all_follow(fleet.hubs[0], chart.manifests + len(_APPS) - 1)

        progress(f"storing {count:,} records and reports on each hub")
        copies = Copies(fleet, count)
        file.write_text(chart.text(_LARGE, 2))
        commands = _commands(fleet, file, count)
        stored = [fleet.operator.bundles(hub).items() for hub in fleet.hubs]
        progress(f"running each command {rounds} times")
        for _ in range(rounds):
            for name, (command, is_whole) in commands.items():
                copies.keep_fresh()
                if not is_whole(output := command.run(timed=True)):
                    raise AssertionError(f"{name} does not account for {count} workers:\n{output[:2000]}")
        load = os.getloadavg()[0]
        _check_that_the_last_worker_counts(fleet, file, worker_name(count - 1))
        if stored != [fleet.operator.bundles(hub).items() for hub in fleet.hubs]:
            raise AssertionError("a dry run changed the bundles")
    print_heading(
        f"Applications, with {count:,} records and reports on each hub",
        f"Copies of a real agent's, of {copies.report_bytes:,} bytes as JSON, with {len(_APPS)} applications and none "
        f"silent. The dry run is of the next revision of {chart.manifests:,} manifests in "
        f"{number(len(chart.text(_LARGE, 2)) / 2**20)} MiB. Three in four have placeholders, one in four has one in "
        f"its name, and no two workers have the same values. The load average was {load:.1f}.",
    )
    _print_results({name: command for name, (command, _) in commands.items()})


def _commands(fleet: EnrolledFleet, file: Path, count: int) -> dict[str, tuple[Command, Callable[[str], bool]]]:
    """Each with a check of its output."""

    def plans_for_all(output: str) -> bool:
        plan = json.loads(output)
        staged = {worker for stage in plan["stages"] for worker in stage["workers"]}
        return (plan["revision"], len(plan["changes"]), len(staged)) == (2, 1, count)

    def all_are_healthy(output: str) -> bool:
        shown = {
            app["name"]: [(each["revision"], each["state"], each["silent"]) for each in app["workers"]]
            for app in json.loads(output)["apps"]
        }
        return shown == dict.fromkeys(_APPS, [(1, "healthy", False)] * count)

    def has_a_row_for_each_app(output: str) -> bool:
        rows = [line.replace(",", "").split() for line in output.splitlines()]
        return {row[0] for row in rows if str(count) in row} >= set(_APPS)

    def has_a_row_for_each_worker(output: str) -> bool:
        return sum(line.startswith("worker-") for line in output.splitlines()) == count

    dry_run = fleet.command("apply", _LARGE, "-f", file, "--stage", "1%", "--stage", "10%", "--dry-run", "-o", "json")
    return {
        _DRY_RUN: (dry_run, plans_for_all),
        "fleet status": (fleet.command("status"), has_a_row_for_each_worker),
        "fleet apps": (fleet.command("apps"), has_a_row_for_each_app),
        "fleet status -o json": (
            fleet.command("status", "-o", "json"),
            lambda output: len(json.loads(output)["workers"]) == count,
        ),
        "fleet apps -o json": (fleet.command("apps", "-o", "json"), all_are_healthy),
    }


def _check_that_the_last_worker_counts(fleet: EnrolledFleet, file: Path, worker: str) -> None:
    for hub in fleet.hubs:
        fleet.operator.records(hub).annotate(worker, "values.hubtether.io/site", None)
    result = fleet.operator.run("apply", _LARGE, "-f", file, "--dry-run")
    if result.returncode != 1 or worker not in result.stderr:
        raise AssertionError(f"the dry run missed that {worker} lacks a value:\n{result.stderr}")


def _print_results(commands: dict[str, Command]) -> None:
    print_table(["Command", *COMMAND_HEADINGS], [[f"`{name}`", *each.cells()] for name, each in commands.items()])
    figures = {
        f"`{_DRY_RUN}`: time": Figure(commands[_DRY_RUN].timings.median, "s", 10),
        f"`{_DRY_RUN}`: peak memory": Figure(commands[_DRY_RUN].peak_mib, "MiB", 200),
    }
    for option in ("", " -o json"):
        apps, status = (commands[f"fleet {name}{option}"].timings.median for name in ("apps", "status"))
        figures[f"`fleet apps{option}`: time"] = Figure(apps / status, "× fleet status", 2)
    print_figures(figures)
