"""Runs the packaging tests one at a time, since the packaged agent has one port. Start it through ./run."""

import os
import sys
import tempfile
from pathlib import Path

from artifacts import DEB, unpack_program
from tools.e2e import EndToEndTest
from tools.e2e.runner import discover, report_all, run_all
from tools.lab import Fleet


def main() -> int:
    tests = discover(Path(__file__).parent, sys.argv[1:])
    with tempfile.TemporaryDirectory() as unpacked, Fleet.running(audited=False) as EndToEndTest.fleet:
        # What the lab starts as the agent is the packaged program too.
        os.environ["HUBTETHER"] = str(unpack_program(DEB, Path(unpacked)))
        return 0 if report_all(run_all(tests, jobs=1)) else 1


if __name__ == "__main__":
    sys.exit(main())
