"""The smallest fleet that can fail over: two hubs and a worker."""

import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .control_plane import ControlPlane
from .manifests import custom_resource_definition

RECORD_GROUP = "controller.kubeslice.io"
RECORD_API_VERSION = f"{RECORD_GROUP}/v1alpha1"


class Fleet:
    def __init__(self, folder: Path, *, audited: bool = True) -> None:
        self.folder = folder
        self.hub_a = ControlPlane("hub-a", folder / "hub-a", audited=audited)
        self.hub_b = ControlPlane("hub-b", folder / "hub-b", audited=audited)
        self.worker = ControlPlane("worker", folder / "worker", audited=audited)
        self.hubs = (self.hub_a, self.hub_b)
        self.clusters = (*self.hubs, self.worker)

    @staticmethod
    @contextmanager
    def running(*, audited: bool = True) -> Iterator["Fleet"]:
        """A ready fleet in a temporary folder. Both go when the block ends, by Ctrl-C or SIGTERM too."""
        unwind_on_termination()
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="hubtether-"))
            fleet = Fleet(Path(folder), audited=audited)
            stack.callback(fleet.close)
            fleet.start()
            yield fleet

    def start(self) -> None:
        """Starts or resumes every server, and waits until all are ready."""
        for cluster in self.clusters:
            cluster.launch()
        for cluster in self.clusters:
            cluster.resume()
        for hub in self.hubs:
            hub.install(custom_resource_definition(RECORD_GROUP, "Cluster", ["v1alpha1"]))

    def close(self) -> None:
        for cluster in self.clusters:
            cluster.close()


def unwind_on_termination() -> None:
    """By default these signals end Python without running `finally` blocks, which would orphan the servers."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _frame: sys.exit(128 + received))
