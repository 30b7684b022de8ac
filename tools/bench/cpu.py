"""The agent's processor time for one small write. It should not depend on how many sources there are."""

import time
from collections.abc import Callable, Iterator

from tools.lab import Agent, Json
from tools.lab.scenario import RECORD_NAME

from . import process
from .probes import wait_until_quiet
from .report import Figure, print_columns, print_heading, progress
from .rules import KubeSlice
from .stage import PATIENCE, Stage, changes

Costs = dict[str, float]  # In seconds, by what was written.

_CHANGE = "One change"
_EXPORT = "One export's change"
_RECORD = "An unread write to the record"

_SPACING = 0.2
_AFTERMATH = 5.0  # Long enough for batched work, such as status writes to the hub.


def measure(stage: Stage, agent: Agent, samples: int, *, of_changes: bool, of_record: bool) -> Costs:
    progress("processor time")
    rule, costs = stage.rule, {}
    if isinstance(rule, KubeSlice):
        _add_exports(stage, rule)
        if of_changes:
            costs[_EXPORT] = _per_export(stage, rule, agent, samples)
    if of_changes:
        costs[_CHANGE] = per_change(stage, agent, samples)
    if of_record:
        records = rule.records(stage.active)
        costs[_RECORD] = _per_write(
            agent, samples, lambda: records.annotate(RECORD_NAME, "note", stage.next_change()[1])
        )
    return costs


def per_change(stage: Stage, agent: Agent, samples: int) -> float:
    """The standby gets each change too, as a mirror of the Active would."""
    rule = stage.rule
    sources = [rule.sources(hub) for hub in (stage.active, stage.standby)]
    with stage.copies.watch(PATIENCE) as events:

        def change() -> None:
            name, value = stage.next_change()
            for each in sources:
                each.apply(name, **rule.source(name, value))
            _see(events, rule.value_of, value)

        return _per_write(agent, samples, change)


def _add_exports(stage: Stage, rule: KubeSlice) -> None:
    """As many as there are imports."""
    exports, configs = rule.exports(), rule.export_configs(stage.active)
    with stage.worker_writer() as writer, configs.watch(PATIENCE) as events:
        with writer.sending_all([writer.encode_apply(exports, rule.export(name)) for name in stage.names]):
            sent: set[str] = set()
            for _, name, _ in changes(events):
                sent.add(name)
                if len(sent) == len(stage.names):
                    break


def _per_export(stage: Stage, rule: KubeSlice, agent: Agent, samples: int) -> float:
    exports = rule.exports()
    with rule.export_configs(stage.active).watch(PATIENCE) as events:

        def change() -> None:
            name, value = stage.next_change()
            exports.merge_status(name, **rule.export_status(value))
            _see(events, rule.exported_value, value)

        return _per_write(agent, samples, change)


def _see(events: Iterator[Json], value_of: Callable[[Json], str | None], value: str) -> None:
    """Waiting for each change keeps a slow agent from dealing with several at once."""
    next(name for _, name, seen in changes(events, value_of) if seen == value)


def _per_write(agent: Agent, samples: int, write: Callable[[], object]) -> float:
    wait_until_quiet(agent)
    cpu_at_start = process.cpu_seconds(agent.pid)
    for _ in range(samples):
        next_at = time.monotonic() + _SPACING
        write()
        time.sleep(max(next_at - time.monotonic(), 0))
    time.sleep(_AFTERMATH)
    return (process.cpu_seconds(agent.pid) - cpu_at_start) / samples


def print_results(costs: dict[int, dict[str, Costs]], samples: int) -> None:
    """`costs` is by the number of sources, from fewest to most, and then by rule."""
    print_heading(
        "The agent's processor time for one write",
        f"Over {samples} writes, at most {1 / _SPACING:g} a second, and the {_AFTERMATH:g} s after them; polls in that "
        "time are included. Both hubs get each change. `kubeslice` has as many exports as imports. A write that "
        "renders nothing costs the same with any number of sources.",
    )
    fewest = min(costs)
    columns: dict[str, dict[str, Figure]] = {}
    for rule, base in costs[fewest].items():
        figures = columns[f"`{rule}`"] = {}
        for what in filter(base.__contains__, (_CHANGE, _EXPORT, _RECORD)):
            by_size = {size: each[rule][what] for size, each in costs.items() if what in each[rule]}
            figures |= {f"{what}, {size:,} sources": Figure(1000 * cost, "ms") for size, cost in by_size.items()}
            most = max(by_size)
            figures[f"{what}, {most:,} against {fewest:,}"] = Figure(by_size[most] / base[what], "×", 2)
            if what == _RECORD:
                load = Figure(100 * by_size[most] / _SPACING, "% of a core")
                figures[f"{1 / _SPACING:g} such writes a second, {most:,} sources"] = load
    print_columns(columns)
