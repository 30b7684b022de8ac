"""The applications that `rollout` ships: a real chart, and a made-up one as large as a ConfigMap holds."""

import copy
import itertools
import subprocess
from pathlib import Path

import yaml

from tools import REPOSITORY
from tools.lab import Json
from tools.lab.programs import program

from . import content

OWN_CHART = REPOSITORY / "packaging/chart"
OWN_VALUES = Path(__file__).with_name("chart_values.yaml")
WORKER, SITE = "${hubtether.worker}", "${hubtether.values.site}"
MARK = "bench.example.com/release"

_LARGE_BYTES = 2**20 - 100  # The rest is for the key.


def template(chart: Path, values: Path | None, namespace: str) -> list[Json]:
    words: list[str | Path] = [program("helm"), "template", "shop", chart, "--namespace", namespace, "--no-hooks"]
    if values:
        words += ["--values", values]
    result = subprocess.run(words, capture_output=True, text=True)
    if result.returncode != 0:
        raise AssertionError(f"helm cannot render {chart}:\n{result.stderr}")
    return list(filter(None, yaml.safe_load_all(result.stdout)))


def mark(release: int, site: str = SITE) -> str:
    return f"{release} at {site}"


def marked(manifests: list[Json], release: int) -> str:
    """Changes every object and every pod template, as a chart's new version does with its labels."""
    manifests = copy.deepcopy(manifests)
    templates = [each["spec"]["template"] for each in manifests if each["apiVersion"] == "apps/v1"]
    for each in manifests + templates:
        metadata = each.setdefault("metadata", {})
        metadata["annotations"] = {**(metadata.get("annotations") or {}), MARK: mark(release)}
    return _to_yaml(manifests)


def small(app: str, release: int) -> str:
    """One ConfigMap, which has the application's name."""
    return _to_yaml([_manifest("v1", "ConfigMap", app, data={"value": mark(release)})])


class LargeChart:
    """1 MiB of YAML. Three manifests in four have placeholders, and one in four has one in its name."""

    def __init__(self) -> None:
        self._fixed = ""
        self.manifests = 1
        for index in itertools.count():
            manifests = _component(f"part-{index}")
            text = _to_yaml(manifests)
            if len(self.text("large", 1)) + len(text) > _LARGE_BYTES:
                break
            self._fixed += text
            self.manifests += len(manifests)

    def text(self, app: str, release: int) -> str:
        """Releases differ only in the manifest of small()."""
        return small(app, release) + self._fixed


def _component(name: str) -> list[Json]:
    labels, config = {"app": name}, f"{name}-{WORKER}"
    container = {
        "name": "main",
        "image": f"${{hubtether.values.registry:-registry.example.com}}/{name}:1.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "SITE", "value": SITE}, {"name": "RING", "value": "${hubtether.labels.ring}"}],
        "envFrom": [{"configMapRef": {"name": config}}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}},
    }
    deployment = {
        "replicas": "${{hubtether.values.replicas:-0}}",
        "selector": {"matchLabels": dict(labels)},
        "template": {"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}},
    }
    service = {"clusterIP": "None", "selector": {**labels, "site": SITE}, "ports": [{"name": "http", "port": 80}]}
    return [
        _manifest("v1", "ServiceAccount", name),
        _manifest("v1", "ConfigMap", config, data={"site": SITE, "settings": content.settings(name)}),
        _manifest("v1", "Service", name, spec=service),
        _manifest("apps/v1", "Deployment", name, spec=deployment),
    ]


def _to_yaml(manifests: list[Json]) -> str:
    return str(yaml.safe_dump_all(manifests, explicit_start=True, sort_keys=False))


def _manifest(api_version: str, kind: str, name: str, **fields: Json) -> Json:
    labels = {"app.kubernetes.io/part-of": "shop", "app.kubernetes.io/managed-by": "Helm"}
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": labels}, **fields}
