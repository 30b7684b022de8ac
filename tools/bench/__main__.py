"""Measures $HUBTETHER, or build/hubtether, with its default settings on real API servers, and prints Markdown.

sections:
  sync    the floor, the first sync, one change, promotion, drift repair and memory, for each rule
  large   the same with 10 times the objects, compared with `sync`
  huge    the same with 100 times the objects; runs only when it is named
  idle    memory, processor time and requests while nothing happens
  fleet   many agents on one pair of hubs
  status  `fleet status` over thousands of reports, against kubectl
  drill   `fleet enroll` and `fleet promote` with many agents, and what reports cost a hub; runs only when it is named

A missed target is marked in its table and does not change the exit status.
"""

import argparse

from tools.running import run_as_command

from . import drill, fleet, idle, sizes, status
from .report import print_machine
from .rules import RULES

_DEFAULT_SECTIONS = ["sync", "large", "idle", "fleet", "status"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", metavar="SECTION", nargs="*", help="default: all but huge and drill")
    known = [rule.name for rule in RULES]
    parser.add_argument(
        "--rules", default=",".join(known), metavar="LIST", help="for `sync`, `large` and `huge` (default: %(default)s)"
    )
    numbers = {
        "objects": (1000, 2, "sources in `sync`; the targets are for the default"),
        "rounds": (5, 1, "first syncs to time in `sync`; a tenth as many in `large`"),
        "samples": (80, 1, "single writes to time; a quarter as many promotions"),
        "seconds": (60, 1, "how long `idle` and `drill` rest; `fleet` rests half as long"),
        "agents": (100, 1, "agents in `fleet` and `drill`"),
        "reports": (5000, 2, "reports on each hub in `status`; the targets are for the default"),
        "listings": (7, 1, "times that `status` runs each command"),
        "drills": (5, 0, "times that `drill` promotes hub-b and then hub-a"),
        "rests": (3, 0, "times that `drill` rests with reports off and then on"),
    }
    for name, (default, _, meaning) in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} (default: {default})")
    options = parser.parse_args()
    if unknown := set(options.sections) - {*_DEFAULT_SECTIONS, "huge", "drill"}:
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    chosen = set(options.rules.split(","))
    if unknown := chosen - set(known):
        parser.error(f"no such rule: {', '.join(map(repr, sorted(unknown)))}; there are {', '.join(known)}")
    options.rules = [rule for rule in RULES if rule.name in chosen]
    for name, (_, least, _) in numbers.items():
        if getattr(options, name) < least:
            parser.error(f"--{name} must be at least {least}")
    return options


def main() -> None:
    options = parse_options()
    sections = set(options.sections or _DEFAULT_SECTIONS)
    print_machine()
    if sections & sizes.SECTIONS:
        sizes.run(sections, options.rules, options.objects, options.rounds, options.samples)
    if "idle" in sections:
        idle.run(options.seconds)
    if "fleet" in sections:
        fleet.run(options.agents, options.seconds / 2)
    if "status" in sections:
        status.run(options.reports, options.listings)
    if "drill" in sections:
        drill.run(options.agents, options.drills, options.rests, options.seconds)


if __name__ == "__main__":
    run_as_command(main)
