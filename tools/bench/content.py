"""What the benchmark's objects hold. It is the same in every run, and no two objects hold the same."""

import hashlib
import random
from collections.abc import Callable

from tools.lab import Json
from tools.lab.scenario import RECORD_NAME

_WORDS = """
    access address auth backend batch buffer cache client cluster compression connection database enabled endpoint
    format gateway header health host idle index interval level limit listener log max memory metrics min mode path
    policy pool port proxy queue read region replica request retry route server service session size storage threads
    timeout tls token trace upstream user worker write
""".split()


def noise(name: str) -> str:
    """1 KiB of hexadecimal digits."""
    return hashlib.shake_128(name.encode()).hexdigest(512)


def settings(name: str) -> str:
    """1 KiB of an application's config file. Unlike copies of one text, it does not gzip to almost nothing."""
    dice = random.Random(name)

    def words(count: int, joint: str) -> str:
        return joint.join(dice.choices(_WORDS, k=count))

    text = ""
    while len(text) < 1024:
        text += f"# The {words(4, ' ')}.\n{words(1, '')}:\n"
        for _ in range(5):
            values = ["true", "false", dice.randrange(100), f"{dice.randrange(60)}s", f"https://{words(2, '.')}.svc"]
            text += f"  {words(2, '_')}: {dice.choice(values)}\n"
    return text[:1024]


def roles(prefix: str, namespace: str) -> list[Json]:
    """1 MiB of JSON in many small values, which take far more memory to parse than one long string."""
    rules = [{"apiGroups": ["apps"], "resources": [f"kind-{n}"], "verbs": ["get", "list"]} for n in range(590)]
    common = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": rules}
    return [{**common, "metadata": {"name": f"{prefix}-{index}", "namespace": namespace}} for index in range(25)]


def config_map(name: str, value: str, payload: Callable[[str], str] = noise) -> Json:
    metadata = {"name": name, "labels": {"worker": RECORD_NAME}}
    data = {"value": value, "payload": payload(name)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def value_of(found: Json) -> str | None:
    value: str | None = found.get("data", {}).get("value")
    return value
