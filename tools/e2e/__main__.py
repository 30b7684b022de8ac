"""Runs the end-to-end tests against real API servers. The agent is $HUBTETHER, or build/hubtether."""

import argparse
from pathlib import Path

from tools import REPOSITORY
from tools.lab import Fleet
from tools.lab.programs import hubtether
from tools.running import run_as_command

from .case import EndToEndTest
from .runner import discover, report_all, run_all
from .sanitizing import TURNS, is_sanitized


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.e2e", description=__doc__)
    parser.add_argument("words", metavar="WORD", nargs="*", help="run only tests whose full name has one of these")
    parser.add_argument("-j", "--jobs", type=int, default=6, help="tests to run at once (default: %(default)s)")
    parser.add_argument("--folder", type=Path, default=REPOSITORY / "tests/e2e", help="where the tests are")
    parser.add_argument("--sanitized", type=Path, help="the agent for the tests of faults, and for a part of the rest")
    parser.add_argument("--turn", type=int, default=0, help=f"which part that is, modulo {TURNS} (default: 0)")
    options = parser.parse_args()

    tests = discover(options.folder, options.words)
    if not tests:
        parser.error("no test matches")
    print(f"Running {len(tests)} tests of {hubtether()}", flush=True)
    agents = {}
    if options.sanitized:
        sanitized = options.sanitized.resolve(strict=True)
        agents = {test.id(): sanitized for test in tests if is_sanitized(test.id(), options.turn)}
        print(f"With --turn {options.turn % TURNS}, {len(agents)} of them, marked *, run {sanitized}", flush=True)

    with Fleet.running() as EndToEndTest.fleet:
        return 0 if report_all(run_all(tests, options.jobs, agents)) else 1


if __name__ == "__main__":
    run_as_command(main)
