"""What a hub's servers do over a stretch of time, by their own metrics and the kernel's accounts."""

import http.client
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from tools.lab import ControlPlane

from . import process

REQUESTS = "Requests"
REPORTS = "Of these, reports"
REPORT_KIB = "The reports' bodies, KiB"
TRAFFIC_KIB = "The API server's traffic, KiB"
API_SERVER_MS = "The API server's processor time, ms"
ETCD_MS = "etcd's processor time, ms"

Load = dict[str, float]  # By the names above.


@contextmanager
def measuring(hubs: Sequence[ControlPlane], loads: Sequence[list[Load]], *, per_second: bool) -> Iterator[None]:
    """Appends each hub's load during the block to its list. Reading the metrics is work, and is kept outside."""
    metrics_before = list(map(_by_metrics, hubs))
    start, kernel_before = time.monotonic(), list(map(_by_kernel, hubs))
    yield
    divisor, kernel_after = time.monotonic() - start if per_second else 1, list(map(_by_kernel, hubs))
    for index, hub in enumerate(hubs):
        before, after = metrics_before[index] | kernel_before[index], _by_metrics(hub) | kernel_after[index]
        loads[index].append({name: (after[name] - before[name]) / divisor for name in after})


def _by_kernel(hub: ControlPlane) -> Load:
    api_server, etcd = hub.pids
    return {
        TRAFFIC_KIB: process.bytes_moved(api_server) / 1024,
        API_SERVER_MS: process.cpu_seconds(api_server) * 1000,
        ETCD_MS: process.cpu_seconds(etcd) * 1000,
    }


def _by_metrics(hub: ControlPlane) -> Load:
    tls = ssl.create_default_context(cafile=hub.ca_file)
    with closing(http.client.HTTPSConnection("127.0.0.1", hub.port, timeout=60, context=tls)) as connection:
        connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {hub.admin.token}"})
        lines = connection.getresponse().read().decode().splitlines()

    def total(metric: str, *labels: str) -> float:
        series = (line for line in lines if line.startswith(metric + "{") and all(each in line for each in labels))
        return sum(float(line.rpartition(" ")[2]) for line in series)

    # Nothing but a report patches a Lease on a hub: the API server renews its own with PUT.
    reports = 'resource="leases"', 'verb="patch"'
    return {
        REQUESTS: total("apiserver_request_total") - total("apiserver_selfrequest_total"),
        REPORTS: total("apiserver_request_body_size_bytes_count", *reports),
        REPORT_KIB: total("apiserver_request_body_size_bytes_sum", *reports) / 1024,
    }
