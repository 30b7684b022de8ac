"""Measures $HUBTETHER, or build/hubtether, with its default settings on real API servers, and prints Markdown.

sections:
  sync     the floor, the first sync, one change, promotion, drift repair and memory, for each rule
  large    the same with 10 times the objects, compared with `sync`
  huge     the same with 100 times the objects; runs only when it is named
  cpu      the agent's processor time for one write, from a tenth of the objects to 10 times as many, for each rule
  sets     large SyncSets, sets for other clusters, and many secret mappings and patches
  link     a cold start, one change, promotion and an outage, with hubs that are far away
  idle     memory, processor time and requests while nothing happens
  limits   the memory and the health of an agent that reads the largest sources; runs only when it is named
  fleet    many agents on one pair of hubs; runs only when it is named
  status   `fleet status` over thousands of reports, against kubectl; runs only when it is named
  drill    `fleet enroll` and `fleet promote` with many agents, and what reports cost a hub; runs only when it is named
  rollout  `fleet apply` and `fleet apps` at scale, and bundles for other workers; runs only when it is named
  standby  `fleet sync --watch`: the first fill, one change, connections and memory; runs only when it is named
  rescue   `fleet rescue` from many agents, against their promotion; runs only when it is named
  update   `fleet update` for many agents, against their promotion; runs only when it is named

A missed target is marked in its table and does not change the exit status.
"""

import math

from tools.running import run_as_command

from . import apps, charts, drill, fleet, idle, limits, link, rescue, rollout, sets, sizes, standby, status
from . import unselected, update
from .options import parse_options
from .report import print_machine


def main() -> None:
    options = parse_options(__doc__)
    sections = options.sections
    print_machine()
    if sections & sizes.SECTIONS:
        sizes.run(options)
    if "sets" in sections:
        sets.run(options.few_objects, options.sets, options.few_samples)
    if "link" in sections:
        link.run(options.objects, math.ceil(options.rounds / 2), options.few_samples, options.outage)
    if "idle" in sections:
        idle.run(options.seconds)
    if "limits" in sections:
        limits.run()
    if "fleet" in sections:
        fleet.run(options.agents, options.seconds / 2)
    if "status" in sections:
        status.run(options.reports, options.listings)
    if "drill" in sections:
        drill.run(options.agents, options.drills, options.busy, options.rests, options.seconds)
    if "rollout" in sections:
        rollout.run(options.agents, options.upgrades, options.chart, options.values)
        large = charts.LargeChart()
        apps.run(options.reports, math.ceil(options.listings / 2), large)
        unselected.run(large)
    if "standby" in sections:
        standby.run(options.workers, options.sources, options.samples)
    if "rescue" in sections:
        rescue.run(options.agents, options.rescues)
    if "update" in sections:
        update.run(options.agents, options.updates)


if __name__ == "__main__":
    run_as_command(main)
