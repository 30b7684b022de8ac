"""Lets workloads roll out on a cluster that has no nodes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tools.running import in_background

from .client import ApiError
from .control_plane import ControlPlane

_CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset")
_INTERVAL = 0.1


@contextmanager
def running_workloads(cluster: ControlPlane) -> Iterator[None]:
    """Runs the real controllers. In place of a kubelet, it calls every new pod ready. A DaemonSet needs no pod."""
    pods = cluster.objects("v1", "Pod")

    def start_pods(finished: threading.Event) -> None:
        while not finished.wait(_INTERVAL):
            for pod in pods.items(fieldSelector="status.phase=Pending", resourceVersion="0"):
                _call_ready(cluster, pod["metadata"]["namespace"], pod["metadata"]["name"])

    with cluster.controllers(*(f"{name}-controller" for name in _CONTROLLERS)), in_background(start_pods):
        yield


def _call_ready(cluster: ControlPlane, namespace: str, name: str) -> None:
    ready = {"type": "Ready", "status": "True"}
    try:
        cluster.objects("v1", "Pod", namespace).merge_status(name, phase="Running", conditions=[ready])
    except ApiError as error:
        if error.status != 404:  # Its controller may have deleted it already.
            raise
