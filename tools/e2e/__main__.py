"""Runs the end-to-end tests against real API servers. The agent is $HUBTETHER, or build/hubtether."""

import argparse

from tools import REPOSITORY
from tools.lab import Fleet
from tools.lab.programs import hubtether
from tools.running import run_as_command

from .case import EndToEndTest
from .runner import discover, report, run_all


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.e2e", description=__doc__)
    parser.add_argument("words", metavar="WORD", nargs="*", help="run only tests whose full name has one of these")
    parser.add_argument("-j", "--jobs", type=int, default=6, help="tests to run at once (default: %(default)s)")
    options = parser.parse_args()

    tests = discover(REPOSITORY / "tests/e2e", options.words)
    if not tests:
        parser.error("no test matches")
    print(f"Running {len(tests)} tests of {hubtether()}", flush=True)

    failed = []
    with Fleet.running() as EndToEndTest.fleet:
        for outcome in run_all(tests, options.jobs):
            report(outcome)
            if outcome.complaints:
                failed.append(outcome.test)
    for test in failed:
        print(f"FAILED {test}")
    print(f"{len(tests) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    run_as_command(main)
