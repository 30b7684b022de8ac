"""Renders the packaged chart."""

import json
import subprocess

import yaml

from artifacts import CHART, attempt
from tools.lab import Json

PLAIN_CONFIG = {
    "cluster": {"namespace": "project", "name": "worker-1"},
    "hubs": [{"name": name, "endpoint": f"https://{name}.example.com"} for name in ("hub-a", "hub-b")],
}


def helm_template(values: Json) -> subprocess.CompletedProcess[str]:
    command = ("helm", "template", "hubtether", CHART, "--namespace=hubtether", "--values=-")
    return attempt(*command, input=json.dumps({"image": {"repository": "registry.example.com/hubtether"}, **values}))


def render(**values: Json) -> list[Json]:
    result = helm_template(values)
    assert result.returncode == 0, result.stderr
    return list(filter(None, yaml.safe_load_all(result.stdout)))


def only(documents: list[Json], kind: str, name: str = "hubtether") -> Json:
    (found,) = (each for each in documents if (each["kind"], each["metadata"]["name"]) == (kind, name))
    return found


def config_of(documents: list[Json]) -> str:
    return str(only(documents, "ConfigMap", "hubtether-config")["data"]["config.yaml"])
