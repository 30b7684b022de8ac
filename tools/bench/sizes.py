"""The sections that take every rule through several numbers of sources. They share stages, which are slow to fill."""

import math
from collections import defaultdict

from tools.lab import Fleet, Scenario

from . import cpu, sync
from .options import Options
from .report import progress
from .stage import Stage

SECTIONS = {"sync", "large", "huge", "cpu"}


def run(options: Options) -> None:
    sections, rules, objects = options.sections, options.rules, options.objects
    small, large, huge = options.few_objects, objects * 10, objects * 100
    timed = {size for section, size in {"sync": objects, "large": large, "huge": huge}.items() if section in sections}
    if timed:
        timed.add(objects)  # The others are compared with it.
    costed = {small, objects, large} if "cpu" in sections else set()
    results: dict[int, dict[str, sync.Results]] = defaultdict(dict)
    costs: dict[int, dict[str, cpu.Costs]] = defaultdict(dict)

    def measure(stage: Stage, size: int) -> None:
        rule = stage.rule.name
        if size in timed:
            rounds = math.ceil(options.rounds * objects / size)
            results[size][rule], agent = sync.measure(stage, rounds, options.samples, options.few_samples)
        else:
            agent = stage.start_agent()
        if size in costed:
            of_changes, of_record = size in (small, large), size != large
            costs[size][rule] = cpu.measure(
                stage, agent, options.few_samples, of_changes=of_changes, of_record=of_record
            )

    for size in sorted(timed | costed):
        with Fleet.running(audited=False) as fleet:
            for rule in rules:
                progress(f"{rule.name}: storing {size:,} sources on each hub")
                with Scenario(fleet, relayed=False) as scenario:
                    stage = Stage(rule(scenario), size)
                    measure(stage, size)
                if rule is not rules[-1]:
                    stage.delete_copies()  # The next rule's lists would have to pass over them.
        if size in timed:
            sync.print_results(results[size], None if size == objects else results[objects], with_targets=size != huge)
        if costed and size == large:
            cpu.print_results(costs, options.few_samples)
