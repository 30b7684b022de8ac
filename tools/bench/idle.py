"""What an agent costs while nothing happens."""

import time

from tools.lab.audit import AuditTrail

from . import process
from .report import Figure, print_figures, print_heading, progress
from .stage import POLL_INTERVAL, Stage

_OBJECTS = 10


def run(seconds: float) -> None:
    progress(f"idling for {seconds:g} s")
    with Stage.running(_OBJECTS, audited=True) as stage:
        agent = stage.start_agent()
        time.sleep(POLL_INTERVAL)

        hub_trails = {hub: hub.audit() for hub in stage.scenario.hubs}
        worker_trail = stage.worker.audit()
        start, cpu_at_start = time.monotonic(), process.cpu_seconds(agent.pid)
        time.sleep(seconds)
        load = (process.cpu_seconds(agent.pid) - cpu_at_start) / (time.monotonic() - start)

        figures = {
            "Resident memory": Figure(process.resident_mib(agent.pid), "MiB", 12),
            "Processor": Figure(100 * load, "% of a core", 0.1),
        }
        most_polls = seconds // POLL_INTERVAL + 1  # With one at each end of the time.
        for hub, trail in hub_trails.items():
            figures |= _requests(hub.name, trail, "clusters", "polls of the record", most_polls)
            figures[f"{hub.name}: connections"] = Figure(process.connections(agent.pid, hub.cluster.port))
        figures |= _requests("worker", worker_trail, "leases", "requests for the Lease", None)
        figures["worker: connections"] = Figure(process.connections(agent.pid, stage.worker.cluster.port))

    print_heading(f"Idle for {seconds:g} s", f"With {_OBJECTS} objects. Requests are counted by the audit logs.")
    print_figures(figures)


def _requests(cluster: str, trail: AuditTrail, resource: str, purpose: str, at_most: float | None) -> dict[str, Figure]:
    requests = trail.requests()
    watches = sum(each.verb == "watch" for each in requests)
    expected = sum(each.verb != "watch" and each.resource == resource for each in requests)
    return {
        f"{cluster}: {purpose}": Figure(expected, at_most=at_most),
        f"{cluster}: watch renewals": Figure(watches),
        f"{cluster}: other requests": Figure(len(requests) - watches - expected, at_most=0),
    }
