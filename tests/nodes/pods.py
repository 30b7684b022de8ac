"""What a kubelet says about a pod of one container."""

from tools.lab import Json

# For whatever waits on an emulated node.
PATIENCE = 180


def name_of(pod: Json) -> str:
    return pod["metadata"]["name"]


def container_of(pod: Json) -> Json:
    """Its status, which is empty until the kubelet has seen the pod."""
    return pod["status"].get("containerStatuses", [{}])[0]


def is_running(pod: Json) -> bool:
    return "running" in container_of(pod).get("state", {})


def is_ready(pod: Json) -> bool:
    """And not on its way out."""
    return container_of(pod).get("ready", False) and "deletionTimestamp" not in pod["metadata"]


def waits_for(pod: Json) -> str | None:
    return container_of(pod).get("state", {}).get("waiting", {}).get("reason")
