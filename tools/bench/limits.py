"""Sources at and past the stated limits: the memory that they take, and how soon /healthz answers meanwhile."""

import base64
import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass

from tools.lab import Agent, Fleet, Hub, Json, Scenario, custom_resource_definition, wait_until

from . import process
from .probes import probing_health, slowest_health, wait_until_quiet
from .report import Figure, Timings, print_columns, print_heading, progress
from .rules import SyncSets
from .stage import PATIENCE, Stage

_CHART_LIMIT_MIB = 128
_GROUP = "bench.example.com"


def _config_maps(count: int, size: int, value: str) -> str:
    head = "---\napiVersion: v1\nkind: ConfigMap\n"
    return "".join(f"{head}metadata:\n  name: c{i}\ndata:\n  value: '{value:x<{size}}'\n" for i in range(count))


def _dense(count: int, values: int, value: str) -> list[str]:
    """As JSON. Empty maps under distinct keys take the most memory for their size."""
    spec = {"value": value, "rows": [{chr(97 + i): {} for i in range(24)}] * (values // 25)}
    head = {"apiVersion": f"{_GROUP}/v1", "kind": "Table"}
    return [json.dumps({**head, "metadata": {"name": f"t{i}"}, "spec": spec}) for i in range(count)]


def _padded(text: str) -> str:
    """To the limit on text, with line ends that the parser must rewrite."""
    comment = f"---\r\n# {'-' * 1000}\r\n"
    return text + comment * (((16 << 20) - len(text)) // len(comment))


@dataclass(frozen=True)
class _Shape:
    text: Callable[[str], str]  # By its version.
    objects: int  # None of a bundle that is refused.


_SHAPES = {
    "10,000 manifests of 8 MiB": _Shape(lambda value: _padded(_config_maps(10_000, 730, value)), 10_000),
    "8 manifests of 8 MiB": _Shape(lambda value: _padded(_config_maps(8, 1_000_000, value)), 8),
    "Dense JSON": _Shape(lambda value: "\n".join(_dense(20, 49_900, value)), 20),
    "Dense YAML": _Shape(lambda value: _padded("".join(f"---\n{each}\n" for each in _dense(10, 32_000, value))), 10),
    "Too many manifests": _Shape(lambda value: _config_maps(150_000, 1, value), 0),
    "Too large": _Shape(lambda value: _config_maps(9_000, 1_700, value), 0),
}

# By their version. Each is about the most that an API server stores.
_SETS: dict[str, Callable[[str], list[Json]]] = {
    "13,000 resources": lambda value: [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"c{i}"}, "data": {"v": value}}
        for i in range(13_000)
    ],
    "200,000 values in one": lambda value: [json.loads(each) for each in _dense(1, 200_000, value)],
}


def run() -> None:
    columns, sets = {}, {}
    with Fleet.running(audited=False) as fleet:
        fleet.worker.install(custom_resource_definition(_GROUP, "Table"))
        for name, shape in _SHAPES.items():
            progress(name)
            with Scenario(fleet, relayed=False) as scenario:
                columns[name] = _measure(scenario, shape)
        for name, resources in _SETS.items():
            progress(name)
            with Scenario(fleet, relayed=False) as scenario:
                sets[name] = _measure_set(SyncSets(scenario), resources)
    print_heading(
        "Bundles at their limits",
        "Each hub has another version of one bundle. The Active's is applied, and then a third takes its place. "
        "All but the dense JSON and the last two are padded to 16 MiB of text. The last two are refused.",
    )
    print_columns(columns)
    print_heading("One SyncSet of 1.5 MiB", "Each hub gets another version of it, and the Active's is applied.")
    print_columns(sets)


def _store(hub: Hub, text: str) -> None:
    files = {"all.yaml.gz": base64.b64encode(gzip.compress(text.encode(), 6)).decode()}
    hub.config_maps.apply("shop", metadata={"labels": {"hubtether.io/bundle": "true"}}, binaryData=files)


def _measure(scenario: Scenario, shape: _Shape) -> dict[str, Figure]:
    del scenario.config["election"]
    scenario.config["sync"] = [{"name": "apps", "bundle": {"toNamespace": scenario.worker.namespace}}]
    scenario.make_hub_a_active()
    for hub in scenario.hubs:
        _store(hub, shape.text(hub.name))
    change = shape.text("third")
    agent, health = scenario.new_agent(), Timings()
    agent.launch()

    def has_ended() -> bool:
        return (agent.count("synced"), agent.count("failed")) == (shape.objects, 0 if shape.objects else 1)

    def settle() -> None:
        agent.wait_until_listening()
        wait_until_quiet(agent)
        wait_until("the bundle's outcome", has_ended, PATIENCE)

    with probing_health(agent, health):
        settle()
    _store(scenario.hubs[0], change)  # This process is busy meanwhile, and would slow its own probes.
    with probing_health(agent, health):
        settle()
    return _figures(agent, health)


def _measure_set(rule: SyncSets, resources: Callable[[str], list[Json]]) -> dict[str, Figure]:
    stage, health = Stage(rule, 1), Timings()
    agent = stage.start_agent()
    for hub in (stage.standby, stage.active):
        placed = [
            {**each, "metadata": {**each["metadata"], "namespace": rule.namespace}} for each in resources(hub.name)
        ]
        sources = rule.sources(hub)
        sources.client.request("POST", sources.path, rule.sync_set("large", resources=placed))  # An apply doubles it.
        with probing_health(agent, health):
            wait_until_quiet(agent)
    wait_until("the set's objects", lambda: agent.count("synced") > len(placed), PATIENCE)
    return _figures(agent, health)


def _figures(agent: Agent, health: Timings) -> dict[str, Figure]:
    return {
        "Peak memory": Figure(process.peak_mib(agent.pid), "MiB", _CHART_LIMIT_MIB),
        "Resident memory": Figure(process.resident_mib(agent.pid), "MiB"),
        "Slowest /healthz": slowest_health(health),
    }
