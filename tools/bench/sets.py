"""Large inputs to the syncSets rule: sets for other clusters, large sets, and sets that name many objects."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tools.lab import Agent, Fleet, Json, Scenario, wait_for_value

from . import content, cpu, process
from .probes import counting_connections, probing_health, slowest_health, wait_until_quiet
from .report import Figure, Timings, print_figures, print_heading, progress
from .rules import SyncSets
from .stage import PATIENCE, POLL_INTERVAL, Stage

_NOISE = 1.25  # Two measurements of the same processor time can differ by this factor.


def run(count: int, sets: int, samples: int) -> None:
    """`count` small sources, mappings or patches; `sets` sets of 1 MiB."""
    with Fleet.running(audited=False) as fleet:
        with _stage(fleet, count) as (stage, rule):
            _others_sets(stage, rule, sets, samples)
        with _stage(fleet, 1) as (stage, rule):
            _secret_mappings(stage, rule, count)
        with _stage(fleet, 1) as (stage, rule):
            _patches(stage, rule, count)
        with _stage(fleet, 1) as (stage, rule):
            _own_sets(stage, rule, sets)


@contextmanager
def _stage(fleet: Fleet, size: int) -> Iterator[tuple[Stage, SyncSets]]:
    with Scenario(fleet, relayed=False) as scenario:
        rule = SyncSets(scenario)
        stage = Stage(rule, size)
        yield stage, rule
    stage.delete_copies()


@contextmanager
def _new_agent(stage: Stage, health: Timings) -> Iterator[Agent]:
    """It is warm when the block begins, and probed from its start until it is quiet after the block."""
    agent = stage.new_agent()
    agent.launch()
    with probing_health(agent, health):
        stage.wait_until_warm(agent)
        yield agent
    wait_until_quiet(agent)


def _others_sets(stage: Stage, rule: SyncSets, sets: int, samples: int) -> None:
    progress("SelectorSyncSets for other clusters")
    agent = stage.start_agent()
    cost_without, peak_without = cpu.per_change(stage, agent, samples), process.peak_mib(agent.pid)
    agent.stop()
    stage.delete_copies()

    selector = {"matchLabels": {"region": "elsewhere"}}
    for index in range(sets):
        spec = {"clusterDeploymentSelector": selector, "resources": content.roles(f"other-{index}", "default")}
        for hub in stage.scenario.hubs:
            rule.selector_sets(hub).apply(f"other-{index}", spec=spec)
    health = Timings()
    with _new_agent(stage, health) as agent:
        pass  # The changes come after the probes, whose answers would add to their cost.
    cost, peak = cpu.per_change(stage, agent, samples), process.peak_mib(agent.pid)
    agent.stop()
    for hub in stage.scenario.hubs:
        rule.selector_sets(hub).delete_all()

    print_heading(
        f"{sets} MiB of SelectorSyncSets for other clusters",
        f"On both hubs, beside {len(stage.names):,} small SyncSets for this one. The target for a change is no cost, "
        "with room for noise.",
    )
    print_figures(
        {
            "Peak memory without them": Figure(peak_without, "MiB"),
            "Peak memory with them": Figure(peak, "MiB", 32),
            "Processor time for one change without them": Figure(1000 * cost_without, "ms"),
            "Processor time for one change with them": Figure(1000 * cost, "ms"),
            "With them, against without": Figure(cost / cost_without, "×", _NOISE),
            "Slowest /healthz": slowest_health(health),
        }
    )


def _own_sets(stage: Stage, rule: SyncSets, sets: int) -> None:
    progress("large sets")
    resources = {f"own-{index}": content.roles(f"own-{index}", rule.namespace) for index in range(sets)}
    synced_mib = len(json.dumps(resources, separators=(",", ":"))) / 2**20
    _store(stage, *(rule.sync_set(name, resources=each) for name, each in resources.items()))
    health = Timings()
    with _new_agent(stage, health) as agent:
        added = rule.placed_copy("added", "first")
        _store(stage, rule.sync_set("own-0", resources=[*resources["own-0"], added]))
        wait_for_value("the added object", lambda: stage.worker.value("added"), "first", PATIENCE)
        stage.wait_until_warm(agent)

    print_heading(f"{sets} own sets of 1 MiB", "On both hubs. A first sync, and then a change to one set.")
    print_figures(
        {
            "Synced, as JSON": Figure(synced_mib, "MiB"),
            "Peak memory": Figure(process.peak_mib(agent.pid), "MiB", 24 + 2 * synced_mib),
            "Resident memory afterwards": Figure(process.resident_mib(agent.pid), "MiB"),
            "Slowest /healthz": slowest_health(health),
        }
    )


def _secret_mappings(stage: Stage, rule: SyncSets, count: int) -> None:
    names = [f"secret-{index}" for index in range(count)]
    for hub in stage.scenario.hubs:
        for name in names:
            hub.secrets.apply(name, stringData={"key": name})
    mappings = [
        {"sourceRef": {"name": name}, "targetRef": {"name": name, "namespace": rule.namespace}} for name in names
    ]
    _store(stage, rule.sync_set("mappings", secretMappings=mappings))
    _count_connections(stage, f"{count} secret mappings")
    if missing := set(names) - stage.worker.secrets.names():
        raise AssertionError(f"{len(missing)} Secrets were not copied")


def _patches(stage: Stage, rule: SyncSets, count: int) -> None:
    names = [f"target-{index}" for index in range(count)]
    for name in names:
        stage.worker.config_maps.apply(name, data={"value": "theirs"})
    common = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": rule.namespace, "patchType": "merge"}
    patches = [{**common, "name": name, "patch": json.dumps({"data": {"value": "patched"}})} for name in names]
    _store(stage, rule.sync_set("patches", patches=patches))
    _count_connections(stage, f"{count} patch targets")
    if missing := [name for name in names if stage.worker.value(name) != "patched"]:
        raise AssertionError(f"{len(missing)} targets were not patched")


def _count_connections(stage: Stage, title: str) -> None:
    progress(title)
    health, agent = Timings(), stage.new_agent()
    clusters = [site.cluster for site in (*stage.scenario.hubs, stage.worker)]
    agent.launch()
    with counting_connections(agent, clusters) as most, probing_health(agent, health):
        stage.wait_until_warm(agent)
        time.sleep(POLL_INTERVAL)

    print_heading(f"{title} in one set", f"From the agent's start until {POLL_INTERVAL:g} s after it has synced them.")
    figures = {f"Most connections to {name} at once": Figure(count, at_most=32) for name, count in most.items()}
    print_figures({**figures, "Slowest /healthz": slowest_health(health)})


def _store(stage: Stage, *sets: Json) -> None:
    for hub in stage.scenario.hubs:
        stage.store(hub, sets)
