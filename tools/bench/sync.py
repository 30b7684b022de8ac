"""Speed and memory of each rule at one size, beside the floor."""

from dataclasses import dataclass

from tools.lab import Agent

from . import process
from .probes import probing_health, slowest_health
from .report import TIMING_HEADINGS, Figure, Timings, print_columns, print_heading, print_table, progress
from .stage import Stage
from .timer import Timer, Times
from .wire import CONNECTIONS


@dataclass
class Results:
    size: int
    times: Times
    resident_mib: float
    peak_mib: float


def measure(stage: Stage, rounds: int, samples: int, promotions: int) -> tuple[Results, Agent]:
    """`rounds` first syncs, then `samples` of each single write on the last round's agent, which goes on running."""
    timer = Timer(stage)
    timer.warm_the_worker()
    for round_number in range(1, rounds + 1):
        progress(f"the floor and the first sync, {round_number} of {rounds}")
        timer.time_floor()
        agent = timer.time_first_sync()
        if round_number < rounds:
            agent.stop()
            stage.delete_copies()
    progress("single writes and promotions")
    timer.time_single_writes(min(samples, len(stage.names) - 1))
    timer.time_promotions(promotions)
    with probing_health(agent, timer.times.health):  # The probes would slow the samples, so these do not count.
        Timer(stage).time_promotions(2)
        stage.wait_until_warm(agent)
    return Results(len(stage.names), timer.times, process.resident_mib(agent.pid), process.peak_mib(agent.pid)), agent


def print_results(results: dict[str, Results], base: dict[str, Results] | None, *, with_targets: bool) -> None:
    """Both are by rule. `base` is a smaller run to compare with."""
    print_heading(
        f"{next(iter(results.values())).size:,} sources of one object each",
        "The object is a ConfigMap of 1 KiB, or for `kubeslice` a ServiceImport, which takes an apply and a status "
        "patch to create and a status patch to change. The floor makes the same writes straight to the worker, on "
        f"{CONNECTIONS} connections. Every time runs from sending the write, or starting the process, until a watch on "
        "the worker shows the result.",
    )
    rows = [
        [name, f"`{rule}`", *timings.cells()]
        for rule, each in results.items()
        for name, timings in _timings(each.times).items()
    ]
    print_table(["Time", "Rule", *TIMING_HEADINGS], rows)
    columns = {}
    for rule, each in results.items():
        figures = _scaling_figures(each, base[rule], with_targets=with_targets) if base else _base_figures(each)
        columns[f"`{rule}`"] = figures | _client_load(each.times)
    print_columns(columns)


def _timings(times: Times) -> dict[str, Timings]:
    return {
        "Floor: all objects": times.floor_all,
        "Process start to all synced": times.first_sync,
        "Floor: one write": times.floor_one,
        "One hub change to the worker": times.change,
        "Promotion to the one differing object": times.promotion,
        "Drift, and its repair": times.drift,
        "/healthz in first syncs and promotions": times.health,
        "Processor time of the agent's first sync": times.agent_cpu,
    }


def _client_load(times: Times) -> dict[str, Figure]:
    """Python cannot use more than one core, so well under 100% shows that the server was the limit."""
    return {"The floor's client was busy": Figure(100 * sum(times.floor_cpu) / sum(times.floor_all), "% of a core")}


def _base_figures(results: Results) -> dict[str, Figure]:
    times = results.times
    all_writes, one_write = times.floor_all.median, times.floor_one.median
    return {
        "Start to all synced, against the floor": Figure(times.first_sync.median / all_writes, "×", 1.5),
        "One hub change, against one floor write": Figure(times.change.median / one_write, "×", 2.8),
        "Promotion, against one floor write": Figure(times.promotion.median / one_write, "×", 4),
        "Drift repair, against one floor write": Figure(times.drift.median / one_write, "×", 5),
        "Slowest /healthz": slowest_health(times.health),
        "Resident memory, both hubs warm": Figure(results.resident_mib, "MiB", 18),
        "Peak memory": Figure(results.peak_mib, "MiB"),
    }


def _scaling_figures(results: Results, base: Results, *, with_targets: bool) -> dict[str, Figure]:
    """/healthz has a target at any size."""

    def figure(value: float, unit: str, at_most: float) -> Figure:
        return Figure(value, unit, at_most if with_targets else None)

    ours, theirs = results.times, base.times
    against, linear = f"against {base.size:,} sources", results.size / base.size
    return {
        "Start to all synced, against the floor": Figure(ours.first_sync.median / ours.floor_all.median, "×"),
        f"Start to all synced, {against}": figure(ours.first_sync.median / theirs.first_sync.median, "×", linear),
        f"The floor, {against}": Figure(ours.floor_all.median / theirs.floor_all.median, "×"),
        f"One hub change, {against}": Figure(ours.change.median / theirs.change.median, "×"),
        f"Promotion, {against}": figure(ours.promotion.median / theirs.promotion.median, "×", 1.5),
        "Slowest /healthz": slowest_health(ours.health, 50 if with_targets else 100),
        "Resident memory, both hubs warm": figure(results.resident_mib, "MiB", 64),
        "Peak memory": figure(results.peak_mib, "MiB", 96),
    }
