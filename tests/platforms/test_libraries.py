"""The agent really runs on the libraries under $HUBTETHER_LIBRARIES."""

import os
import re
from pathlib import Path

from tools.e2e import EndToEndTest, exclusive


class Libraries(EndToEndTest):
    @exclusive
    def test_a_failover_from_a_dead_hub_loads_no_library_of_this_machine(self):
        agent = self.follow_hub_a()
        self.fleet.hub_a.kill()
        self.hub_b.promote(at=60)
        self.worker.wait_for("origin", "hub-b")

        maps = Path(f"/proc/{agent.pid}/maps").read_text()
        loaded = {Path(path) for path in re.findall(r"(?m) (/.*\.so[.\d]*)$", maps)}
        root = Path(os.environ["HUBTETHER_LIBRARIES"]).resolve()
        self.assertEqual({path for path in loaded if not path.is_relative_to(root)}, set())
        names = {re.split(r"[-.]", path.name)[0] for path in loaded}
        self.assertLessEqual({"ld", "libc", "libstdc++", "libgcc_s", "libssl", "libcrypto", "libyaml", "libz"}, names)
