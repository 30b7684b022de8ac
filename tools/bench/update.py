"""`fleet update` for many agents, against their promotion."""

import time

from .command import COMMAND_HEADINGS
from .enrolled import OBJECTS, EnrolledFleet
from .report import Figure, duration, print_figures, print_heading, print_table, progress

_REST = 3.0  # Seconds before whatever is timed, so that no agent is still busy with the step before.


def run(count: int, rounds: int) -> None:
    progress(f"enrolling {count} workers")
    with EnrolledFleet.running(count) as fleet:
        active, standby = fleet.hubs
        progress(f"starting {count} agents")
        fleet.start()
        fleet.promote(active)  # So that the records have claims, and the other hub is a standby.
        promote = fleet.command("promote", "--yes")
        updates = {
            "a timer": fleet.command("update", "--yes"),
            "fresh tokens": fleet.command("update", "--yes"),
            "`--rotate`": fleet.command("update", "--rotate", "--yes"),
        }
        for number in range(rounds):
            fleet.wait_until_all_follow(active)
            time.sleep(_REST)
            promote.run(standby.name, timed=True)
            active, standby = standby, active
            fleet.operator.fleet_file["prune"] = {"hold": f"{11 + number}m"}
            for name, command in updates.items():
                fleet.wait_until_all_follow(active)
                time.sleep(_REST)
                command.run(timed=True)
                progress(f"promoted in {duration(promote.timings[-1])}, {name} in {duration(command.timings[-1])}")
        fleet.wait_until_all_follow(active)

    print_heading(
        f"An update of {count} agents",
        "Each command is timed from start to exit, which is once every worker has reported. A promotion changes "
        f"{len(OBJECTS)} objects on each worker. A changed timer makes each agent read its sources again, as a new "
        "rule or hub does. All workers share one API server.",
    )
    rows = [[f"`fleet update`: {name}", *command.cells()] for name, command in updates.items()]
    print_table(["Command", *COMMAND_HEADINGS], [["`fleet promote`", *promote.cells()], *rows])
    ratios = {name: command.timings.median / promote.timings.median for name, command in updates.items()}
    print_figures({f"An update, against the promotion: {name}": Figure(each, "×", 3) for name, each in ratios.items()})
