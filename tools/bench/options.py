"""The benchmark's command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from .charts import OWN_CHART, OWN_VALUES
from .rules import RULES, Rule

_DEFAULT_SECTIONS = {"sync", "large", "cpu", "sets", "link", "idle"}
_OTHER_SECTIONS = {"huge", "limits", "fleet", "status", "drill", "rollout", "standby", "rescue", "update"}

# Each with its default, its least value and its meaning.
_NUMBERS = {
    "objects": (1000, 2, "sources in `sync` and `link`; a tenth as many in `sets`; the targets are for the default"),
    "rounds": (5, 1, "first syncs to time in `sync`; half as many in `link`, and a tenth in `large`"),
    "samples": (80, 1, "single writes to time; a quarter as many promotions, and writes in `cpu`, `sets` and `link`"),
    "sets": (10, 1, "sets of 1 MiB in `sets`"),
    "outage": (20, 0, "seconds for which `link` loses the links"),
    "seconds": (60, 1, "how long `idle` and `drill` rest; `fleet` rests half as long"),
    "agents": (100, 1, "agents in `fleet`, `drill`, `rollout`, `rescue` and `update`"),
    "reports": (5000, 2, "reports on each hub in `status` and `rollout`; the targets are for the default"),
    "listings": (7, 1, "times that `status` runs each command; half as many in `rollout`"),
    "drills": (10, 0, "times that `drill` starts all agents, and promotes hub-b and then hub-a"),
    "busy": (2, 0, "busy processes that run beside `drill`, until it rests"),
    "rests": (3, 0, "times that `drill` rests with reports off and then on"),
    "upgrades": (2, 1, "times that `rollout` upgrades the chart, and promotes the other hub"),
    "workers": (200, 2, "enrolled workers in `standby`, which first counts its connections with a tenth as many"),
    "sources": (10_000, 2, "sources of all those workers together; the targets are for the default"),
    "rescues": (3, 1, "times that `rescue` kills the Active"),
    "updates": (5, 1, "times that `update` runs each command"),
}


@dataclass(frozen=True)
class Options:
    sections: set[str]
    rules: list[type[Rule]]
    objects: int
    rounds: int
    samples: int
    sets: int
    outage: int
    seconds: int
    agents: int
    reports: int
    listings: int
    drills: int
    busy: int
    rests: int
    upgrades: int
    workers: int
    sources: int
    rescues: int
    updates: int
    chart: Path
    values: Path | None

    @property
    def few_objects(self) -> int:
        """At least one source to change, besides the one that differs between the hubs."""
        return max(self.objects // 10, 2)

    @property
    def few_samples(self) -> int:
        """For what is slow to sample."""
        return max(self.samples // 4, 1)


def parse_options(description: str) -> Options:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.bench", description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = [rule.name for rule in RULES]
    parser.add_argument("sections", metavar="SECTION", nargs="*", help="default: from sync to idle, without huge")
    meaning = "for `sync`, `large`, `huge` and `cpu` (default: %(default)s)"
    parser.add_argument("--rules", default=",".join(known), metavar="LIST", help=meaning)
    meaning = "for `rollout`, in place of the project's own; it must stay in its namespace, and have no Secret"
    parser.add_argument("--chart", type=Path, metavar="DIR", help=meaning)
    parser.add_argument("--values", type=Path, metavar="FILE", help="that chart's values")
    for name, (default, _, meaning) in _NUMBERS.items():
        parser.add_argument(f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} (default: {default})")
    given = vars(parser.parse_args())
    sections, rules = set(given.pop("sections") or _DEFAULT_SECTIONS), set(given.pop("rules").split(","))
    if unknown := sections - _DEFAULT_SECTIONS - _OTHER_SECTIONS:
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    if unknown := rules - set(known):
        parser.error(f"no such rule: {', '.join(map(repr, sorted(unknown)))}; there are {', '.join(known)}")
    for name, (_, least, _) in _NUMBERS.items():
        if given[name] < least:
            parser.error(f"--{name} must be at least {least}")
    if "rollout" in sections and given["agents"] < 3:
        parser.error("--agents must be at least 3 for the three stages of `rollout`")
    if "standby" in sections and given["sources"] < given["workers"]:
        parser.error("--sources must be at least --workers")
    if not given["chart"]:
        given |= {"chart": OWN_CHART, "values": given["values"] or OWN_VALUES}
    return Options(sections, [rule for rule in RULES if rule.name in rules], **given)
