"""Runs the tests one at a time, since they share one worker and one release. Start it through ./run."""

import sys
import time
import unittest
from collections.abc import Iterator
from pathlib import Path

from installed import InstalledTest
from tools.e2e.runner import Outcome, discover, report_all, run_all
from tools.nodes.site import Site
from tools.running import run_as_command
from user import User

_EVIDENCE = """
kubectl get pods --all-namespaces -o wide || true
kubectl events --all-namespaces --types Warning | tail -15 || true
kubectl --namespace hubtether logs --selector app.kubernetes.io/name=hubtether --prefix --tail 15 || true
"""


def evidence(site: Site, user: User) -> str:
    return f"{user.type(_EVIDENCE)}\nThe end of the guest's journal:\n{site.guest.console()}"


def outcomes(tests: list[unittest.TestCase]) -> Iterator[Outcome]:
    """A failure comes with the cluster as that test left it."""
    for test in sorted(tests, key=lambda test: hasattr(test, "runs_last")):
        for outcome in run_all([test], jobs=1):
            if outcome.complaints:
                outcome.complaints.append(evidence(InstalledTest.site, InstalledTest.user))
            yield outcome


def main() -> int:
    tests = discover(Path(__file__).parent, sys.argv[1:])
    if not tests:
        sys.exit("no test matches")
    print("Booting the guest", flush=True)
    start = time.monotonic()
    with Site.running() as InstalledTest.site:
        print(f"The nodes are ready after {time.monotonic() - start:.0f} s", flush=True)
        InstalledTest.user = User(InstalledTest.site)
        InstalledTest.user.enroll()
        InstalledTest.user.push_image()
        return 0 if report_all(outcomes(tests)) else 1


if __name__ == "__main__":
    run_as_command(main)
