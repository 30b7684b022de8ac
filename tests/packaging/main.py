"""Runs the packaging tests one at a time, since the packaged agent has one port. Start it through ./run."""

import os
import sys
import tempfile
from pathlib import Path

from artifacts import DEB, run
from tools.e2e import EndToEndTest
from tools.e2e.runner import discover, report, run_all
from tools.lab import Fleet


def main() -> int:
    tests = discover(Path(__file__).parent, sys.argv[1:])
    failed = 0
    with tempfile.TemporaryDirectory() as unpacked, Fleet.running(audited=False) as EndToEndTest.fleet:
        # What the lab starts as the agent is the packaged program too.
        run("dpkg-deb", "--extract", DEB, unpacked)
        os.environ["HUBTETHER"] = f"{unpacked}/usr/bin/hubtether"
        for outcome in run_all(tests, jobs=1):
            report(outcome)
            failed += bool(outcome.complaints)
    print(f"{len(tests) - failed} passed, {failed} failed")
    return 1 if failed or not tests else 0


if __name__ == "__main__":
    sys.exit(main())
