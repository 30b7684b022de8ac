"""The sections that take every rule through several numbers of sources."""

import math
from collections.abc import Callable, Sequence

from tools.lab import Fleet, Scenario

from . import sync
from .report import progress
from .rules import Rule
from .stage import Stage

SECTIONS = {"sync", "large", "huge"}
_SCALES = {"sync": 1, "large": 10, "huge": 100}


def run(sections: set[str], rules: Sequence[type[Rule]], objects: int, rounds: int, samples: int) -> None:
    base: dict[str, sync.Results] = {}
    for section, scale in _SCALES.items():
        if section not in sections | {"sync"}:  # The others are compared with it.
            continue
        results = _for_each(
            rules, objects * scale, lambda stage: sync.measure(stage, math.ceil(rounds / scale), samples)[0]
        )
        if section == "sync":
            base = results
            figures = {rule: sync.base_figures(each) for rule, each in results.items()}
        else:
            large = section == "large"
            figures = {rule: sync.scaling_figures(results[rule], base[rule], with_targets=large) for rule in results}
        sync.print_results(results, figures)


def _for_each(
    rules: Sequence[type[Rule]], size: int, measure: Callable[[Stage], sync.Results]
) -> dict[str, sync.Results]:
    """One after another on the same servers. `measure` must leave all the copies on the worker."""
    results = {}
    with Fleet.running(audited=False) as fleet:
        for rule in rules:
            progress(f"{rule.name}: storing {size:,} sources on each hub")
            with Scenario(fleet, relayed=False) as scenario:
                stage = Stage(rule(scenario), size)
                results[rule.name] = measure(stage)
            if rule is not rules[-1]:
                stage.delete_copies()  # The next rule's lists would have to pass over them.
    return results
