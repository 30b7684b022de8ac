"""Starts two hubs, a worker cluster and three agents on loopback, and narrates a rollout, a failover and a rescue."""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tools.lab import Fleet, Scenario, running_workloads
from tools.lab.fleet import unwind_on_termination

from . import playground
from .narration import heading, say
from .story import Story


def run(keep: bool) -> None:
    unwind_on_termination()
    with ExitStack() as cleanups:
        if keep:
            playground.stop()
            cleanups.callback(playground.stop)
            folder = playground.FOLDER
        else:
            folder = Path(cleanups.enter_context(tempfile.TemporaryDirectory(prefix="hubtether-demo-")))

        heading("Starting three control planes, each an etcd and a kube-apiserver with its own CA")
        fleet = Fleet(folder, audited=False)
        cleanups.callback(fleet.close)
        fleet.start()
        for cluster in fleet.clusters:
            say(f"{cluster.name:7} {cluster.endpoint}")
        say("The worker cluster has real controllers and no kubelet, so the demo calls each new pod ready.")

        scenario = Scenario(fleet, "demo", relayed=False)
        cleanups.callback(_kill_agents, scenario)
        story = Story(scenario)
        try:
            with running_workloads(fleet.worker):
                story.tell()
        except (AssertionError, TimeoutError) as failure:
            logs = "".join(f"\n{agent.log_file.parent.name}'s log:\n{agent.log()}" for agent in scenario.agents)
            sys.exit(f"\nThis step failed: {failure}{logs}")

        if keep:
            playground.keep(fleet, story)
            cleanups.pop_all()
        else:
            scenario.close()
            heading("Every step held. To keep the clusters and play with them: ./dev demo --keep")


def _kill_agents(scenario: Scenario) -> None:
    for agent in scenario.agents:
        agent.kill()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--keep", action="store_true", help="leave everything running afterwards")
    mode.add_argument("--stop", action="store_true", help="stop what --keep left running")
    options = parser.parse_args()
    try:
        if options.stop:
            playground.stop()
        else:
            run(options.keep)
    except FileNotFoundError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("\nInterrupted. Every server has been stopped.", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
