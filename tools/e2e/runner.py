"""Runs unittest cases side by side. They spend most of their time waiting, so threads will do."""

import time
import unittest
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

from .case import EndToEndTest

_LOG_LINES_SHOWN = 25


@dataclass(frozen=True)
class Outcome:
    test: str
    seconds: float
    complaints: list[str]


def discover(folder: Path, words: Sequence[str]) -> list[unittest.TestCase]:
    """The tests whose module.Class.method has one of the words; all, without words."""
    tests = _flatten(unittest.TestLoader().discover(str(folder)))
    return [test for test in tests if not words or any(word in test.id() for word in words)]


def run_all(tests: Sequence[unittest.TestCase], jobs: int) -> Iterator[Outcome]:
    """Yields outcomes as they come. Those of a class with `runs_first` start first; exclusive ones run last, alone."""
    tests = sorted(tests, key=lambda test: not hasattr(test, "runs_first"))
    classes = list(dict.fromkeys(type(test) for test in tests))
    for each in classes:
        each.setUpClass()
    alone = [test for test in tests if isinstance(test, EndToEndTest) and test.is_exclusive]
    pool = ThreadPoolExecutor(jobs)
    try:
        for finished in as_completed([pool.submit(_run, test) for test in tests if test not in alone]):
            yield finished.result()
    finally:
        # After Ctrl-C, the tests under way end soonest once the caller has stopped their servers.
        pool.shutdown(wait=False, cancel_futures=True)
    yield from map(_run, alone)
    for each in classes:
        each.tearDownClass()
        each.doClassCleanups()


def report(outcome: Outcome) -> None:
    print(f"{'FAILED' if outcome.complaints else 'ok':6} {outcome.seconds:5.1f} s  {outcome.test}", flush=True)
    for complaint in outcome.complaints:
        print(indent(complaint.rstrip(), "    "), end="\n\n", flush=True)


def _flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        if isinstance(member, unittest.TestSuite):
            yield from _flatten(member)
        else:
            yield member


def _run(test: unittest.TestCase) -> Outcome:
    result = unittest.TestResult()
    start = time.monotonic()
    test.run(result)
    complaints = [f"{case}\n{trace}" for case, trace in result.errors + result.failures]
    complaints += [f"skipped, which counts as a failure: {reason}" for _, reason in result.skipped]
    if complaints and isinstance(test, EndToEndTest) and hasattr(test, "scenario"):
        for agent in test.scenario.agents:
            tail = agent.log().splitlines()[-_LOG_LINES_SHOWN:]
            complaints.append("\n".join([f"The end of {agent.log_file.name}:", *tail]))
    return Outcome(test.id(), time.monotonic() - start, complaints)
