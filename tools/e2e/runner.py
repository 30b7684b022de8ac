"""Runs unittest cases side by side. They spend most of their time waiting, so threads will do."""

import time
import unittest
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from tools.lab.programs import chosen_hubtether

from .case import EndToEndTest

_LOG_LINES_SHOWN = 25
_SLOWEST_SHOWN = 15


@dataclass(frozen=True)
class Outcome:
    test: str
    seconds: float
    complaints: list[str]
    has_own_agent: bool

    def __str__(self) -> str:
        return f"{self.seconds:5.1f} s {'*' if self.has_own_agent else ' '} {self.test}"


def discover(folder: Path, words: Sequence[str]) -> list[unittest.TestCase]:
    """The tests whose module.Class.method has one of the words; all, without words."""
    tests = _flatten(unittest.TestLoader().discover(str(folder)))
    return [test for test in tests if not words or any(word in test.id() for word in words)]


def run_all(tests: Sequence[unittest.TestCase], jobs: int, agents: Mapping[str, Path] = {}) -> Iterator[Outcome]:
    """Yields outcomes as they come. Those of a class with `runs_first` start first; exclusive ones run last, alone.

    `agents` has, by a test's id, the program that it runs in place of the usual one.
    """

    def run(test: unittest.TestCase) -> Outcome:
        return _run(test, agents.get(test.id()))

    tests = sorted(tests, key=lambda test: not hasattr(test, "runs_first"))
    classes = list(dict.fromkeys(type(test) for test in tests))
    for each in classes:
        each.setUpClass()
    alone = [test for test in tests if isinstance(test, EndToEndTest) and test.is_exclusive]
    pool = ThreadPoolExecutor(jobs)
    try:
        for finished in as_completed([pool.submit(run, test) for test in tests if test not in alone]):
            yield finished.result()
    finally:
        # After Ctrl-C, the tests under way end soonest once the caller has stopped their servers.
        pool.shutdown(wait=False, cancel_futures=True)
    yield from map(run, alone)
    for each in classes:
        each.tearDownClass()
        each.doClassCleanups()


def report_all(outcomes: Iterable[Outcome]) -> bool:
    """Prints each as it comes, and then a summary. Returns whether there were tests, and all passed."""
    seen = []
    for outcome in outcomes:
        seen.append(outcome)
        print(f"{'FAILED' if outcome.complaints else 'ok':6} {outcome}", flush=True)
        for complaint in outcome.complaints:
            print(indent(complaint.rstrip(), "    "), end="\n\n", flush=True)

    if len(seen) > _SLOWEST_SHOWN:
        print(f"\nThe slowest, of {sum(each.seconds for each in seen):.0f} s in all:")
        for outcome in sorted(seen, key=lambda each: -each.seconds)[:_SLOWEST_SHOWN]:
            print(f"{'':6} {outcome}")
    failed = [each for each in seen if each.complaints]
    for outcome in failed:
        print(f"FAILED {outcome}")
    print(f"{len(seen) - len(failed)} passed, {len(failed)} failed")
    return bool(seen) and not failed


def _flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        if isinstance(member, unittest.TestSuite):
            yield from _flatten(member)
        else:
            yield member


def _run(test: unittest.TestCase, program: Path | None) -> Outcome:
    chosen_hubtether.set(program)
    result = unittest.TestResult()
    start = time.monotonic()
    test.run(result)
    complaints = [f"{case}\n{trace}" for case, trace in result.errors + result.failures]
    complaints += [f"skipped, which counts as a failure: {reason}" for _, reason in result.skipped]
    if complaints and isinstance(test, EndToEndTest) and hasattr(test, "scenario"):
        for agent in test.scenario.agents:
            tail = agent.log().splitlines()[-_LOG_LINES_SHOWN:]
            complaints.append("\n".join([f"The end of {agent.log_file.name}:", *tail]))
    return Outcome(test.id(), time.monotonic() - start, complaints, program is not None)
