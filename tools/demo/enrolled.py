"""A small fleet on the demo's clusters, for trying the `fleet` commands. The story's agent is no part of it."""

from tools.lab import Operator, Scenario, free_port, wait_for_value

from .story import GREETING

WORKERS = ("edge-1", "edge-2")
NEWCOMER = "edge-3"  # Has a context and sources, and is left for the reader to enroll.


def start(scenario: Scenario) -> Operator:
    """Returns when every worker reports that it follows hub-a and could follow hub-b."""
    operator = Operator(scenario)
    del operator.fleet_file["election"]  # The lab polls faster than the defaults do.
    for worker in (*WORKERS, NEWCOMER):
        operator.add_context(worker)
        for hub in scenario.hubs:
            hub.cluster.create_namespace(operator.sources_of(worker))
            operator.put(hub, worker, GREETING, f"hello to {worker} from {hub.name}")
    for worker in WORKERS:
        operator.enroll(worker)
        operator.new_agent(worker).start()
    # The newcomer's agent takes its port from the fleet file, and the default one may be in use on this machine.
    operator.fleet_file["listen"] = f"127.0.0.1:{free_port()}"

    def summaries() -> list[tuple[object, ...]]:
        rows = operator.rows().values()
        return [(row["active"], row["problems"], [hub["wouldChange"] for hub in row["hubs"]]) for row in rows]

    wait_for_value("the workers' reports", summaries, [("hub-a", [], [None, 1])] * len(WORKERS))
    return operator
